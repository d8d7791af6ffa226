from collections import Counter
from functools import cache

import numpy as np
import pytest

from synfid_pipeline import InputError, alert_table, evaluate
from synfid_pipeline.evaluation.decision.counts import Counts
from synfid_pipeline.evaluation.decision.probes import Probe, as_rules, counts_beside, counts_of, probes_for
from synfid_pipeline.evaluation.metrics.scopes import scopes_of
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.results.decision import PROBE_FAMILIES
from tests.support import COLUMNS, RULES, cards, events


@cache
def decisions():
    real = cards(600)
    tables = {
        "same": real,
        "dear": real.assign(amount=3 * real["amount"]),
        "unshared": real.assign(merchant=real["merchant"] + 10_000 * real["card"]),
        "mislabelled": real.assign(is_fraud=np.random.default_rng(0).permutation(real["is_fraud"])),
    }
    found = evaluate(cards(600), tables, columns=COLUMNS, rules=RULES[0], layers=[], gates={"probes": 0.8})
    return {result["generator"]: result for result in found.to_dict()["results"]}


def test_every_family_gets_probes_that_flag_neither_few_nor_nearly_all_entities():
    real = simulate(600, 0, largest=40)
    probes = probes_for(events(real, **ROLES))
    rules = [{"name": f"r{position}", "when": probe.when} for position, probe in enumerate(probes)]
    flagged = alert_table(real, columns=ROLES, rules=rules).groupby(real["card"].to_numpy()).any().sum()
    per_family = Counter(probe.family for probe in set(probes))
    assert per_family.keys() == PROBE_FAMILIES.keys()
    assert all(25 <= count <= 34 for count in per_family.values())
    assert flagged.between(20, 540).all()
    for word in ("since_previous", "hour()", "km(", "device", "merchant", "payment_method"):
        assert any(word in probe.when for probe in probes), word


def test_probes_ask_about_columns_without_a_role_and_name_no_id_and_no_rare_value():
    real, random = cards(400), np.random.default_rng(0)
    real["it's {odd}"] = np.where(real.card < 9, "SECRET", random.choice(['a "b" when {c}', "shop"], len(real)))
    real["terminal"] = random.choice([f"SECRET{number}" for number in range(20)], len(real))
    table = events(real, **COLUMNS)
    probes = probes_for(table)
    text = " ".join(probe.when for probe in probes)
    assert 'a "b" when {c}' in text
    assert "terminal" in text
    assert "SECRET" not in text
    assert len(as_rules(probes, table.schema.roles)) == len(probes)


def test_a_table_of_only_entities_and_times_has_probes_too():
    families = {probe.family for probe in probes_for(events(cards(400)[["card", "time"]], entity="card"))}
    assert {"windows", "calendar", "sequences"} <= families


def test_probes_see_a_fault_that_the_book_misses_and_leave_the_verdict():
    same, dear = (decisions()[name]["decision"] for name in ("same", "dear"))
    assert (same["probes"]["within_tolerance"], same["probes"]["fit"], same["probes"]["unreliable"]) == (1, 1, [])
    assert same["probes"]["rules"] == sum(family["rules"] for family in same["probes"]["families"].values()) > 150
    assert dear["probes"]["fit"] <= dear["probes"]["within_tolerance"] < 0.6
    assert same["verdict"] == dear["verdict"] == "fit"
    assert dear["detector"]["histories"] > 0.8
    assert "amount" in dear["detector"]["tells"][0]


def test_the_family_that_a_fault_breaks_is_named():
    """Every card gets merchants of its own, so only what cards share is lost."""
    probes = decisions()["unshared"]["decision"]["probes"]
    assert probes["unreliable"] == ["across_entities"]
    assert probes["families"]["windows"]["within_tolerance"] == 1


def test_a_probe_needs_its_precision_and_catch_rate_too():
    assert decisions()["mislabelled"]["decision"]["probes"]["within_tolerance"] < 0.8


def test_probes_across_entities_are_compared_at_one_size():
    real, larger = (events(cards(count, seed), **COLUMNS) for count, seed in [(600, 0), (2400, 1)])
    rules = as_rules([Probe("across_entities", 'distinct(entity, by=[merchant], window="1d") > 3')], real.schema.roles)
    scopes = scopes_of(real)
    counts = counts_beside(real, counts_of(real, rules, scopes, None), larger, rules, scopes, None)
    on_real, on_larger = (Counts(*side) for side in counts)
    assert on_larger.entities[0, 0] == 600
    assert on_larger.flagged[0, 0] == pytest.approx(on_real.flagged[0, 0], rel=0.25)


def test_a_gate_asks_for_a_share_of_the_probes():
    assert decisions()["same"]["failed_gates"] == []
    assert decisions()["dear"]["failed_gates"][0].endswith("of the probes are within tolerance, and 80.0% must be")


def test_a_table_too_small_for_probes_passes_no_gate_on_them():
    found = evaluate(cards(15), cards(15), columns=COLUMNS, rules=RULES, layers=[], gates={"probes": 0})
    [result] = found.to_dict()["results"]
    assert result["decision"]["probes"] == {
        "rules": 0,
        "within_tolerance": None,
        "fit": None,
        "families": {},
        "unreliable": [],
    }
    assert "too small for any probe" in result["failed_gates"][0]


def test_probes_can_be_turned_off_unless_a_gate_needs_them():
    options = {"columns": COLUMNS, "rules": RULES, "layers": [], "probes": False}
    decision = evaluate(cards(), cards(), **options).to_dict()["results"][0]["decision"]
    assert (decision["probes"], decision["detector"]) == (None, None)
    with pytest.raises(InputError, match="the probes are turned off"):
        evaluate(cards(), cards(), gates={"probes": 0.5}, **options)
