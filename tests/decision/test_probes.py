from functools import cache

import pytest

from synfid_pipeline import InputError, alert_table, evaluate
from synfid_pipeline.decision.probes import probes_for
from synfid_pipeline.generators.simulator import ALL_ROLES, simulate
from tests.support import COLUMNS, RULES, cards, events


@cache
def decisions():
    tables = {"same": cards(600), "dear": cards(600).assign(amount=lambda rows: 3 * rows["amount"])}
    found = evaluate(cards(600), tables, columns=COLUMNS, rules=RULES[0], layers=[], gates={"probes": 0.8})
    return {result["generator"]: result for result in found.to_dict()["results"]}


def test_every_role_gets_probes_that_flag_neither_few_nor_most_entities():
    real = simulate(1500, 0, largest=40).assign(counterparty=lambda rows: rows["merchant"], bin=1)
    probes = probes_for(events(real[list(ALL_ROLES.values())], **ALL_ROLES))
    rules = [{"name": f"r{position}", **probe._asdict()} for position, probe in enumerate(probes)]
    flagged = alert_table(real, columns=ALL_ROLES, rules=rules).groupby(real["card"].to_numpy()).any().sum()
    assert len(set(probes)) == 60
    assert flagged.between(20, 600).all()
    for word in ("amount", "since_previous", "hour()", "km(", "device", "merchant", "country"):
        assert any(word in probe.when for probe in probes), word


def test_probes_see_a_fault_that_the_book_misses_and_leave_the_verdict():
    same, dear = (decisions()[name]["decision"] for name in ("same", "dear"))
    assert same["probes"] == {"rules": 60, "within_tolerance": 1, "fit": 1}
    assert dear["probes"]["fit"] <= dear["probes"]["within_tolerance"] < 0.6
    assert same["verdict"] == dear["verdict"] == "fit"


def test_a_gate_asks_for_a_share_of_the_probes():
    assert decisions()["same"]["failed_gates"] == []
    assert decisions()["dear"]["failed_gates"][0].endswith("of the probes are within tolerance, and 80.0% must be")


def test_a_table_too_small_for_probes_passes_no_gate_on_them():
    found = evaluate(cards(15), cards(15), columns=COLUMNS, rules=RULES, layers=[], gates={"probes": 0})
    [result] = found.to_dict()["results"]
    assert result["decision"]["probes"] == {"rules": 0, "within_tolerance": None, "fit": None}
    assert "too small for any probe" in result["failed_gates"][0]


def test_probes_can_be_turned_off_unless_a_gate_needs_them():
    options = {"columns": COLUMNS, "rules": RULES, "layers": [], "probes": False}
    assert evaluate(cards(), cards(), **options).to_dict()["results"][0]["decision"]["probes"] is None
    with pytest.raises(InputError, match="the probes are turned off"):
        evaluate(cards(), cards(), gates={"probes": 0.5}, **options)
