"""Each remedy is followed as it is worded, with pandas and none of the diagnosis's own experiments."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import synfid_pipeline
from benchmarks import faults
from benchmarks.causes import RULES
from benchmarks.common import Bench
from synfid_pipeline.evaluation.diagnosis.advice import Advice
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.decision import decision
from synfid_pipeline.study.steps.diagnosis import diagnosis
from tests.support import RULES_ALONE

HISTORIES = "`model: histories`"


@cache
def draw(seed):
    return simulate(1200, seed, largest=60)


@cache
def all_rules():
    return Bench(draw(0), ROLES, RULES, **RULES_ALONE)


def one_rule(real, when, assignment=None, **rule):
    settings = {"assignment": assignment} if assignment else {}
    return Bench(real, ROLES, [{"name": "tried", "when": when, **rule}], **RULES_ALONE, **settings)


def rng():
    return np.random.default_rng(1)


def planted(fault):
    return fault(draw(1), draw(0), rng())


def diagnosed(bench, table):
    """The worst rule's diagnosis and its first cause."""
    worst = diagnosis.get(bench.against(table)).rules[0]
    return worst, worst.causes[0]


def assert_halved(bench, worst, mended, *, against="real"):
    """In the scope and measure of the finding. Without ids the generator answers for the gap to the `control`."""
    finding = worst.finding
    after = decision.get(bench.against(mended))[1][finding.scope][worst.rule][finding.measure]
    if against == "real":
        assert abs(after.synthetic - after.real) <= abs(finding.synthetic - finding.real) / 2, (finding, after)
    else:
        assert abs(after.synthetic - finding.control) <= abs(finding.synthetic - finding.control) / 2, (finding, after)


def number_after(words, text):
    return float(re.search(rf"{words} ([\d,.]*\d)", text)[1].replace(",", ""))


def onto_quantiles(values, real_values):
    ranks = (values.rank(method="first") - 0.5) / len(values)
    return pd.Series(np.quantile(real_values, ranks), values.index)


def amounts_mapped_by_class(table, real):
    classes = table.groupby("is_fraud")["amount"]
    mapped = [onto_quantiles(amounts, real["amount"][real["is_fraud"] == label]) for label, amounts in classes]
    return table.assign(amount=pd.concat(mapped))


def times_mapped(table, real):
    seconds = onto_quantiles(table["time"], (real["time"] - real["time"].min()).dt.total_seconds())
    return table.assign(time=real["time"].min() + pd.to_timedelta(seconds.round(), "s"))


def gaps_mapped(table, real):
    def gaps_by_size(rows):
        times = rows.sort_values("time").groupby("card")["time"]
        gaps = times.diff().dt.total_seconds().dropna().sample(frac=1, random_state=0)
        return gaps.groupby(np.log2(times.transform("size")).astype(int))

    table, real_gaps = table.sort_values("time"), gaps_by_size(real)
    gaps = pd.concat(onto_quantiles(gaps, real_gaps.get_group(size)) for size, gaps in gaps_by_size(table))
    elapsed = gaps.reindex(table.index).fillna(0).groupby(table["card"]).cumsum().round()
    return table.assign(time=table.groupby("card")["time"].transform("min") + pd.to_timedelta(elapsed, "s"))


def histories_ended(table, real):
    table = table.sort_values("time", ignore_index=True)
    lengths = onto_quantiles(table["card"].value_counts(), real["card"].value_counts()).round()
    return table[table.groupby("card").cumcount() < table["card"].map(lengths)]


def repeated_rows_dropped(table, real):
    return table.drop_duplicates()


def repeated_entities_replaced(table, real):
    histories = table.groupby("card")["time"].agg(tuple)
    repeated = histories.index[histories.duplicated()]
    new = draw(2)[draw(2)["card"].factorize()[0] < len(repeated)]
    return pd.concat([table[~table["card"].isin(repeated)], new.assign(card=new["card"].factorize()[0] + 10**6)])


def devices_from_a_pool(table, real):
    """Class by class and in order of time, entities fill made-up devices that have as many holders as real ones."""
    devices = []
    for label, rows in table.sort_values("time").groupby("is_fraud"):
        holders = real[real["is_fraud"] == label].groupby("device")["card"].nunique()
        holders = rng().permutation(np.tile(holders, 3))
        holding = rows.groupby(["card", "device"], sort=False).ngroup()
        devices.append(f"{label}-" + holding.map(pd.Series(np.repeat(np.arange(len(holders)), holders))).astype(str))
    return table.assign(device=pd.concat(devices))


@cache
def histories_generated():
    return synfid_pipeline.generate(draw(0), columns=ROLES, rules=RULES)


def own_generator(table, real):
    return histories_generated()


def short_gaps_stretched(rows, real, random):
    """No entity has two rows within three hours."""
    rows = rows.sort_values("time")
    times = rows.groupby("card")["time"]
    gaps = times.diff().dt.total_seconds()
    elapsed = (gaps + 3 * 3600).fillna(0).groupby(rows["card"]).cumsum()
    return rows.assign(time=times.transform("min") + pd.to_timedelta(elapsed, "s"))


@pytest.mark.parametrize(
    ("fault", "cause", "words", "follow"),
    [
        (faults.tripled_amounts, "column_distorted", "rows of class 1 and for the others", amounts_mapped_by_class),
        (short_gaps_stretched, "timestamps_distorted", "map the intervals between its rows", gaps_mapped),
        (faults.histories_lived_twice, "histories_long", "End each history at the real length", histories_ended),
        (faults.duplicated_rows, "duplicated_rows", "Drop each row that repeats", repeated_rows_dropped),
        (faults.duplicated_cards, "duplicated_entities", "with a newly generated one", repeated_entities_replaced),
        (faults.pooled_devices, "sharing_invented", "from a pool of made-up ones", devices_from_a_pool),
        (faults.broken_device_rings, "sharing_lost", "from a pool of made-up ones", devices_from_a_pool),
        (faults.histories_ended_early, "histories_short", HISTORIES, own_generator),
        (faults.dealt_out_rows, "independent_rows", HISTORIES, own_generator),
        (faults.permuted_labels, "labels_loose", HISTORIES, own_generator),
        (faults.one_merchant_a_card, "interaction_invented", HISTORIES, own_generator),
    ],
)
def test_following_the_remedy_halves_the_gap(fault, cause, words, follow):
    table = planted(fault).reset_index(drop=True)
    worst, first = diagnosed(all_rules(), table)
    assert (first.cause, words in first.remedy) == (cause, True), first
    assert_halved(all_rules(), worst, follow(table, draw(0)))


def test_shifted_hours_are_mended_by_mapping_the_times():
    bench, table = one_rule(draw(0), "hour() < 3"), planted(faults.shifted_hours)
    worst, first = diagnosed(bench, table)
    assert (first.cause, "map their times onto the real" in first.remedy) == ("timestamps_distorted", True)
    assert_halved(bench, worst, times_mapped(table, draw(0)))


def test_a_lost_link_between_two_columns_is_mended_by_redrawing_one_given_the_other():
    def dear_ones_fail(rows):
        return rows.assign(failed=(rows["amount"] > 150).astype(int))

    real, table = dear_ones_fail(draw(0)), faults.permuted_failures(dear_ones_fail(draw(1)), None, rng())
    bench = one_rule(real, "failed == 1 and amount > 200")
    worst, first = diagnosed(bench, table)
    assert first.cause == "interaction_lost"
    assert first.remedy == "Redraw 'failed' in each row, from its real distribution among rows with a like 'amount'."
    by_amount = real.sort_values("amount")
    alike = np.searchsorted(by_amount["amount"], table["amount"]).clip(max=len(real) - 1)
    assert_halved(bench, worst, table.assign(failed=by_amount["failed"].to_numpy()[alike]))


def test_a_label_that_no_longer_clusters_is_gathered_on_as_few_terminals_as_the_remedy_says():
    def with_terminals(rows, *, skimmed):
        """Fraud strikes 12 of 600 terminals, one after the other, or else any terminal."""
        rows = rows.sort_values("time", ignore_index=True)
        terminal = rng().integers(600, size=len(rows))
        if skimmed:
            terminal = np.where(rows["is_fraud"] == 1, rows.index * 12 // len(rows), terminal)
        return rows.assign(terminal=terminal)

    real, table = with_terminals(draw(0), skimmed=True), with_terminals(draw(1), skimmed=False)
    bench = one_rule(real, "sum(is_fraud, past=True) > 0", by=["terminal"], window="28d")
    worst, first = diagnosed(bench, table)
    assert (first.cause, first.column) == ("labels_unclustered", "terminal")
    terminals, is_fraud = int(number_after("about", first.remedy)), table["is_fraud"] == 1
    gathered = (is_fraud.cumsum() - 1) * terminals // is_fraud.sum()
    assert_halved(bench, worst, table.assign(terminal=table["terminal"].mask(is_fraud, gathered)))


def with_countries(rows, at_home):
    return rows.assign(country=np.where(rows["card"].factorize()[0] % 100 < at_home, "US", "NG"))


def test_a_category_is_told_its_shares():
    real, table = with_countries(draw(0), 90), with_countries(draw(1), 63)
    bench = one_rule(real, "country != 'US'")
    worst, first = diagnosed(bench, table)
    wanted, has = ((rows["country"] == "NG").mean() for rows in (real, table))
    assert f"'NG' should have {wanted:.1%}, not {has:.0%}" in first.remedy
    assert "change an entity's rows together" in first.remedy
    assert "quantile" not in first.evidence + first.remedy
    assert_halved(bench, worst, with_countries(table, 100 - number_after("should have", first.remedy)))


@pytest.mark.parametrize("assignment", [None, "consecutive"])
def test_a_value_that_few_real_entities_hold_is_not_named(assignment):
    busiest = draw(0)["card"].value_counts().index[:9]
    real = draw(0).assign(country=np.where(draw(0)["card"].isin(busiest), "Tuvalu", "US"))
    table = with_countries(draw(1), 40).replace("NG", "Tuvalu").drop(columns=["card"] if assignment else [])
    _, first = diagnosed(one_rule(real, "country != 'US'", assignment), table)
    assert "the real value #2 by frequency should have" in first.remedy
    assert "Tuvalu" not in first.model_dump_json()


@pytest.mark.parametrize(
    ("rule", "assignment"),
    [
        ({"when": "distinct(entity) > 5", "by": ["product"], "window": "1d"}, "consecutive"),
        ({"when": "distinct(product) > 4", "window": "30d"}, None),
    ],
)
def test_an_id_that_has_collapsed_is_told_its_frequencies_and_no_real_value(rule, assignment):
    def with_products(rows, commonest, values=500):
        others = rng().integers(values, size=len(rows))
        return rows.assign(
            product=700_000 + np.where(np.random.default_rng(2).random(len(rows)) < commonest, 0, others)
        )

    real, table = with_products(draw(0), 0.03), with_products(draw(1), 0.78)
    table = table.drop(columns=["card"] if assignment else [])
    bench = one_rule(real, assignment=assignment, **rule)
    worst, first = diagnosed(bench, table)
    assert first.remedy.startswith("Redraw 'product' from made-up values")
    assert f"not {(table['product'] == 700_000).mean():.0%}" in first.remedy
    assert not re.search("quantile|700,?000|each entity", first.evidence + first.remedy)
    mended = with_products(table, number_after("has", first.remedy) / 100, int(number_after("ones:", first.remedy)))
    assert_halved(bench, worst, mended, against="control" if assignment else "real")


def test_an_amount_that_matches_over_all_rows_is_called_distorted_only_within_a_segment():
    def dear_in(rows, country):
        return rows.assign(amount=rows["amount"].where(rows["country"] != country, rows["amount"] * 4))

    real, table = dear_in(draw(0), "GB"), dear_in(draw(1), "CA")
    table = table.assign(amount=onto_quantiles(table["amount"], real["amount"]))
    bench = Bench(real, ROLES, [{"name": "large", "when": "amount > 150"}], segments=["country"], **RULES_ALONE)
    worst, first = diagnosed(bench, table)
    assert first.title == f"The column 'amount' is distorted among rows with {worst.finding.scope}"
    assert first.remedy.endswith(f"Do so for the rows with {worst.finding.scope} and for the others apart.")
    country = worst.finding.scope.removeprefix("country=")
    parts = table["amount"].groupby(table["country"] == country)
    mapped = [onto_quantiles(part, real["amount"][(real["country"] == country) == inside]) for inside, part in parts]
    assert_halved(bench, worst, table.assign(amount=pd.concat(mapped)))


def test_round_amounts_that_were_lost_are_told_apart_from_the_bulk():
    def with_round_amounts(rows):
        is_near = (rows["amount"] - 100).abs() < 5
        return rows.assign(amount=rows["amount"].mask(is_near, 100))

    bench = one_rule(with_round_amounts(draw(0)), "amount % 100 == 0")
    table = draw(1).assign(amount=onto_quantiles(draw(1)["amount"], draw(0)["amount"]))
    worst, first = diagnosed(bench, table)
    assert first.remedy.startswith("The bulk of 'amount' matches already.")
    assert_halved(bench, worst, with_round_amounts(table))


@pytest.mark.parametrize(
    ("assignment", "fault", "cause"),
    [
        ("consecutive", lambda rows, real, random: rows.drop(columns="card"), "independent_rows"),
        ("learned", faults.independent_columns, "interaction_lost"),
    ],
)
def test_a_table_without_ids_is_sent_to_the_generator_of_histories(assignment, fault, cause):
    bench = Bench(draw(0), ROLES, RULES, assignment=assignment, **RULES_ALONE)
    rules = diagnosis.get(bench.against(planted(fault))).rules
    worst = next(rule for rule in rules if rule.causes[0].cause == cause)
    assert HISTORIES in worst.causes[0].remedy
    assert_halved(all_rules(), worst, histories_generated())


def test_a_larger_table_without_ids_is_mended_by_generating_as_many_rows():
    real = draw(0)[draw(0)["card"].factorize()[0] % 4 == 0]
    table = draw(1).drop(columns="card")
    bench = one_rule(real, "count() > 3", "consecutive", window="1h")
    worst, _ = diagnosed(bench, table)
    (larger,) = (cause for cause in worst.causes if cause.cause == "table_larger")
    assert larger.remedy == "Generate as many rows as the real table has."
    # A smaller run of the generator makes fewer cards. Dropping rows instead would also break up their bursts.
    smaller = draw(1).sort_values("card", key=lambda cards: cards.factorize()[0]).head(len(real))
    assert_halved(bench, worst, smaller.drop(columns="card"), against="control")


def test_no_generator_is_advised_to_do_what_it_does_already():
    assert HISTORIES not in Advice(uses_histories=True).histories
    assert "`calibrate: true`" in Advice(uses_histories=True).histories
    assert "calibrate" not in Advice(uses_histories=True, calibrated=True).histories


def test_our_own_table_is_sent_to_the_column_at_fault_and_not_to_another_seed():
    advice = Advice(uses_histories=True, calibrated=True).for_columns(["fee"])
    assert "how it reads 'fee'" in advice
    assert "another seed" not in advice
