import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks import faults
from benchmarks.causes import RULES, retail
from benchmarks.common import Bench
from synfid_pipeline.engine.nodes import Node
from synfid_pipeline.engine.nodes import Test as Threshold
from synfid_pipeline.engine.triggers import Triggers, beyond
from synfid_pipeline.evaluation.diagnosis import sides
from synfid_pipeline.evaluation.diagnosis.evidence import threshold_curves
from synfid_pipeline.evaluation.diagnosis.lab import closed
from synfid_pipeline.evaluation.metrics.differences import amount, share
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.decision import decision
from synfid_pipeline.study.steps.diagnosis import diagnosis, diagnosis_of
from synfid_pipeline.study.steps.thresholds import thresholds
from synfid_pipeline.study.steps.velocity import velocity_summary
from tests.support import COLUMNS, RULES_ALONE, needs_shared


@cache
def draw(seed):
    return simulate(2500, seed, largest=100)


@cache
def bench():
    large_fraud = {"name": "large_failure", "when": "failed == 1 and amount > 300"}
    return Bench(draw(0), ROLES, ["standard", large_fraud])


def without_ids(rows, real, random):
    return rows.drop(columns="card")


def tripled_without_ids(rows, real, random):
    return faults.tripled_amounts(rows, real, random).drop(columns="card")


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("fault", "cause", "column"),
    [
        (faults.tripled_amounts, "column_distorted", "amount"),
        (tripled_without_ids, "column_distorted", "amount"),
        (faults.uniform_timestamps, "timestamps_distorted", "time"),
        (faults.evenly_spaced_gaps, "timestamps_distorted", "time"),
        (faults.dealt_out_rows, "independent_rows", None),
        (without_ids, "independent_rows", None),
        (faults.permuted_failures, "interaction_lost", "failed"),
    ],
)
def test_the_planted_fault_is_diagnosed_first(fault, cause, column, seed):
    worst = diagnosis.get(bench().against(fault(draw(seed), draw(0), np.random.default_rng(seed)))).to_json()["rules"][
        0
    ]
    first = worst["causes"][0]
    assert (first["cause"], first["column"]) == (cause, column), worst
    assert f"{first['share']:.0%}" in first["evidence"] or first["share"] == 1


@cache
def small(seed):
    return simulate(1200, seed, largest=60)


@cache
def all_rules():
    return Bench(small(0), ROLES, RULES, **RULES_ALONE)


def planted(fault):
    return fault(small(1), small(0), np.random.default_rng(1))


def first_cause(own):
    return own.causes[0].cause, own.causes[0].column


@pytest.mark.parametrize(
    ("fault", "cause", "column"),
    [
        (faults.histories_ended_early, "histories_short", None),
        (faults.histories_thinned, "histories_short", None),
        (faults.histories_lived_twice, "histories_long", None),
        (faults.permuted_labels, "labels_loose", "is_fraud"),
        (faults.half_the_labels_permuted, "labels_loose", "is_fraud"),
        (faults.broken_device_rings, "sharing_lost", "device"),
        (faults.pooled_devices, "sharing_invented", "device"),
        (faults.duplicated_cards, "duplicated_entities", None),
        (faults.duplicated_rows, "duplicated_rows", None),
        (faults.one_merchant_a_card, "interaction_invented", "merchant"),
    ],
)
def test_every_rule_that_is_off_is_diagnosed_where_it_is_off(fault, cause, column):
    work = all_rules().against(planted(fault))
    found, verdict = diagnosis.get(work).rules, decision.get(work)[0]
    assert first_cause(found[0]) == (cause, column), found[0]
    assert {own.rule for own in found if own.finding.off} == set(verdict.named("off")) != set()
    reasons = {(r.rule, r.scope, r.measure, r.real, r.synthetic, r.text) for r in verdict.reasons}
    for rule, own in ((own.rule, own.finding) for own in found if own.finding.off):
        assert (rule, own.scope, own.measure, own.real, own.synthetic, own.text) in reasons
        # The rule's gap, its first reason and its diagnosis quote one scope.
        gap, first_reason = verdict.gaps[rule], next(reason for reason in verdict.reasons if reason.rule == rule)
        assert (own.scope, gap.scope, gap.measure) == (gap.scope, first_reason.scope, first_reason.measure)


@needs_shared
def test_real_customers_drawn_with_replacement_are_duplicates_and_no_column_is_blamed():
    real_side, _, other = retail(np.random.default_rng(0))
    cards = other["card"].unique()
    drawn = pd.DataFrame({"card": np.random.default_rng(0).choice(cards, len(cards)), "new": np.arange(len(cards))})
    table = other.merge(drawn).drop(columns="card").rename(columns={"new": "card"})
    found = {own.rule: own for own in diagnosis.get(real_side.against(table)).rules}
    assert [cause.cause for cause in found["shared_merchant"].causes] == ["duplicated_entities"]


@pytest.mark.parametrize(("fault", "named"), [(faults.independent_columns, True), (faults.permuted_merchants, False)])
def test_linked_rows_are_blamed_on_all_their_columns_only_if_more_than_one_is_loose(fault, named):
    linked = Bench(small(0), ROLES, RULES, assignment="learned", **RULES_ALONE)
    found = diagnosis.get(linked.against(planted(fault).drop(columns="card", errors="ignore"))).rules
    assert (("interaction_lost", None) in {first_cause(own) for own in found if own.causes}) == named


def test_two_faults_are_each_named_for_their_own_rules():
    table = faults.pooled_devices(planted(faults.tripled_amounts), None, None)
    found = {own.rule: first_cause(own) for own in diagnosis.get(all_rules().against(table)).rules}
    assert (found["spend_24h"], found["ring"]) == (("column_distorted", "amount"), ("sharing_invented", "device"))


def test_a_fault_in_one_segment_is_diagnosed_in_that_segment():
    def dear_in(rows, country):
        return rows.assign(amount=rows["amount"].where(rows["country"] != country, rows["amount"] * 4))

    rules = [{"name": "large", "when": "amount > 150"}]
    work = Bench(dear_in(small(0), "GB"), ROLES, rules, segments=["country"]).against(dear_in(small(1), "CA"))
    (found,) = diagnosis.get(work).rules
    assert found.finding.scope in ("country=GB", "country=CA")
    assert first_cause(found) == ("column_distorted", "amount")


@pytest.mark.parametrize(
    ("before", "after", "explained"),
    [(4, 1, 0.75), (-4, -1, 0.75), (4, 0, 1), (4, -0.5, 0.875), (4, -2, 0), (4, 5, 0), (4, np.nan, 0), (0, 0, 0)],
)
def test_an_experiment_that_overshoots_or_moves_away_explains_nothing(before, after, explained):
    assert closed(before, after) == explained


def test_a_sample_of_entities_names_the_same_cause_and_quotes_the_whole_tables_figures(monkeypatch):
    monkeypatch.setattr(sides, "SAMPLE_ROWS", 5000)
    worst = diagnosis.get(all_rules().against(planted(faults.tripled_amounts))).rules[0]
    assert first_cause(worst) == ("column_distorted", "amount")
    show = amount if worst.finding.measure.startswith("alerts") else share
    assert f"this table from {show(worst.finding.synthetic)} to" in worst.causes[0].evidence


@pytest.mark.parametrize(
    ("assignment", "shortfall"), [("consecutive", "independent_rows"), ("learned", "linker_misses")]
)
def test_without_ids_the_generator_is_blamed_only_for_its_distance_from_the_one_control(assignment, shortfall):
    def with_tokens(rows):
        """Each is made from its card's last one, by a law that no linker learns."""
        step = rows.groupby("card").cumcount()
        return rows.assign(
            token=[card * pow(7919, n, 100_003) % 100_003 for card, n in zip(rows["card"], step, strict=True)]
        )

    real, own = (with_tokens(small(seed)[list(COLUMNS.values())]) for seed in (0, 1))
    rules = [{"name": "chained", "when": "previous(token) * 7919 % 100003 == token"}, "standard"]
    work = Bench(real, COLUMNS, rules, assignment=assignment).against(
        faults.tripled_amounts(own, None, None).drop(columns="card")
    )
    found = {own.rule: own for own in diagnosis.get(work).rules}
    assert first_cause(found["chained"]) == (shortfall, None)
    assert first_cause(found["spend_24h"]) == ("column_distorted", "amount")
    for own in found.values():
        if own.finding.measure == "entity_share":
            assert own.finding.control == velocity_summary.get(work).scopes[own.finding.scope].rules[own.rule].control
        control = own.finding.text.rsplit(" ", 1)[1].rstrip(".")
        quoted = re.findall(r"(?:control from|, give) (\S+)", " ".join(cause.evidence for cause in own.causes))
        assert set(quoted) <= {control}


def test_explaining_one_rule_gives_the_summarys_answer_or_no_cause():
    work = all_rules().against(planted(faults.tripled_amounts))
    worst = diagnosis.get(work).rules[0]
    assert diagnosis_of(work, work.rules.named(worst.rule)) == worst
    assert diagnosis_of(work, work.rules.named("ips_24h")).causes == []


def test_threshold_transfer_names_its_quantity_unless_that_spells_out_an_id():
    secret = {"name": "secret", "window": "1d", "when": "count(where=device == 'd17') >= 0"}
    found = thresholds.get(Bench(small(0), ROLES, ["standard", secret]).against(small(1))).transfers
    assert found["amount_spike"][0].quantity == "amount / median(amount, past=True) in 30d"
    assert "d17" not in found["secret"][0].quantity


FORMS = {
    "lists": {"watched": ["debit"]},
    "features": {"today": "sum(amount, window='day')"},
    "rules": [
        {"name": "daily", "when": "today > 400 and payment_method in watched"},
        {"name": "recent", "last": 3, "when": "mean(amount) > 150"},
        {"name": "often", "window": "30d", "when": "sum(rule('daily')) > 1"},
        {"name": "band", "by": ["entity", "floor(amount / 200)"], "when": "amount > 200 and count() > 2"},
        {"name": "prefix", "by": ["left(device, 12)"], "window": "30d", "when": "distinct(entity) > 3"},
    ],
}


def test_calendar_windows_lists_features_named_rules_and_computed_keys_are_diagnosed(tmp_path):
    (file := tmp_path / "rules.json").write_text(json.dumps(FORMS))
    table = faults.pooled_devices(planted(faults.tripled_amounts), None, None)
    found = {own.rule: first_cause(own) for own in diagnosis.get(Bench(small(0), ROLES, [file]).against(table)).rules}
    amounts = dict.fromkeys(["daily", "recent", "often", "band"], ("column_distorted", "amount"))
    assert found == amounts | {"prefix": ("sharing_invented", "device")}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.assign(amount=np.nan), ("column_distorted", "amount")),
        (lambda rows: rows.assign(device=None), ("column_distorted", "device")),
        (lambda rows: rows.assign(is_fraud=0), ("column_distorted", "is_fraud")),
        (lambda rows: rows.assign(time=rows["time"].min()), ("timestamps_distorted", "time")),
        (lambda rows: rows.assign(card=np.arange(len(rows))), ("histories_short", None)),
        (lambda rows: rows.assign(card=rows["card"] % 30), ("histories_long", None)),
    ],
)
def test_a_collapsed_table_is_diagnosed(change, cause):
    assert first_cause(diagnosis.get(all_rules().against(change(small(1)))).rules[0]) == cause


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize("dropped", [[], ["card"]])
def test_every_diagnosis_of_a_tiny_table_has_a_cause(rows, dropped):
    table = small(1).head(rows).assign(amount=5000).drop(columns=dropped)
    found = diagnosis.get(Bench(small(0).head(2000), ROLES, RULES).against(table))
    assert all(own.causes for own in found.rules)
    assert len(found.plots.volumes) == 15


@pytest.mark.parametrize("op", [">", ">=", "<", "<="])
def test_a_threshold_curve_counts_ties_and_nulls_as_the_rule_does(op):
    peak = np.array([1, 2, 2, 3, np.nan])
    curves = threshold_curves(Threshold(Node("column"), op, 2, ()), {"real": [Triggers(peak > 2, peak)]})
    assert curves.rates["real"] == [beyond(peak, op, level).mean() for level in curves.thresholds]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_fresh_draw_gets_no_diagnosis(seed):
    assert diagnosis.get(bench().against(draw(seed))).to_json()["rules"] == []


@pytest.mark.parametrize("swap", [{"US": "NG", "NG": "US"}, {"NG": "DE"}])
def test_a_category_that_the_rule_names_is_compared_by_value(swap):
    real, own = (
        draw(seed).assign(country=lambda t: np.where(t["card"].factorize()[0] % 10, "US", "NG")) for seed in (0, 1)
    )
    own["country"] = own["country"].replace(swap)
    rule = {"name": "abroad", "when": "country == 'NG'"}
    first = diagnosis.get(Bench(real, ROLES, [rule]).against(own)).to_json()["rules"][0]["causes"][0]
    assert (first["cause"], first["column"]) == ("column_distorted", "country")


def test_alert_volume_is_per_day_at_the_real_size_and_counts_what_falls_outside_the_span():
    real = pd.DataFrame({"card": np.arange(27), "time": np.arange(27) * 86400, "amount": [9] * 2 + [1] * 25})
    own = pd.DataFrame({"card": np.arange(54), "time": np.arange(54) * 86400, "amount": [9, 1] * 27})
    columns = {"entity": "card", "time": "time", "amount": "amount"}
    work = Bench(real, columns, [{"name": "large", "when": "amount > 5"}], time_unit="s").against(own)
    volume = diagnosis.get(work).plots.volumes["large"]
    assert volume.per_day == {"real": [1, 1] + [0] * 24, "synthetic": [0.5, 0] * 12 + [0.5, 0.5]}
    assert volume.outside == pytest.approx(13 / 27)
