"""What the look at a table shows, and that nothing real gets into it."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import evaluate
from synfid_pipeline.engine.rules import load_rules
from synfid_pipeline.engine.triggers import run_rules
from synfid_pipeline.report.preview import crowds
from synfid_pipeline.report.preview.cells import Cells
from synfid_pipeline.report.preview.columns import compare_columns
from synfid_pipeline.report.preview.samples import samples
from synfid_pipeline.report.preview.typical import typical_entity
from tests.support import COLUMNS, RULES, cards, events, publish


def payments(first_card=0, seed=0):
    """Eighty cards with five rows each. A person has two, which share a device. One card has a rare plan."""
    rng, card = np.random.default_rng(seed), np.repeat(np.arange(80), 5)
    return pd.DataFrame(
        {
            "entity": [f"card{first_card + number}" for number in card],
            "time": rng.permutation(10**6)[:400],
            "amount": rng.integers(100, 9000, 400) / 100,
            "device": [f"device{first_card + number // 2}" for number in card],
            "plan": np.where(card == 0, "Only Me Ltd", "basic"),
        }
    ).assign(plan=lambda rows: rows["plan"].mask(card > 40, "gold"))


def bins(real, synthetic, listed=()):
    compared = compare_columns(events(real), events(synthetic), listed)
    return {own.column: [(bin.label, bin.real, bin.synthetic) for bin in own.bins] for own in compared}


def test_identifiers_are_compared_by_how_they_are_shared():
    found = bins(payments(), payments(100).assign(device=lambda rows: rows["entity"]))
    assert list(found) == list(payments())
    assert found["device"] == [("under 2", None, 1), ("2", 1, 0)]
    assert found["entity"] == [("5", 1, 1)]


def test_a_rare_category_is_neither_named_nor_counted():
    assert bins(payments(), payments(100))["plan"] == [
        ("basic", pytest.approx(40 / 79), 0.5),
        ("gold", pytest.approx(39 / 79), 0.4875),
        ("(other values)", None, 0.0125),
    ]


def test_a_column_that_is_looked_up_in_a_list_goes_by_rank():
    assert [label for label, *_ in bins(payments(), payments(100), ["plan"])["plan"]][:2] == ["value #1", "value #2"]


@pytest.mark.parametrize("seed", range(5))
def test_ten_people_are_in_every_bin_though_one_has_half_of_the_rows(seed):
    rng = np.random.default_rng(seed)
    person = np.concatenate([np.zeros(300, np.int32), rng.integers(1, 100, 300, np.int32)])
    amounts = rng.lognormal(3, 1, 600) + 5000 * (person == 0)
    edges = crowds.edges(amounts, person)
    assert 0 < edges.max() < 5000
    assert pd.Series(person).groupby(np.digitize(amounts, edges)).nunique().min() >= 10


@pytest.mark.parametrize(("ones", "expected"), [(20, [("0", 0.9, 0.9), ("1", 0.1, 0.1)]), (9, [("any value", 1, 1)])])
def test_a_flag_has_a_bin_for_each_value_if_ten_people_hold_it(ones, expected):
    table = pd.DataFrame({"entity": range(200), "time": 0, "failed": 1 * (np.arange(200) < ones)})
    assert bins(table, table)["failed"] == expected


def test_the_median_entity_is_given_only_among_enough_people():
    many, few = events(payments()), events(payments().head(25))
    traits = {own.about: (own.real, own.synthetic) for own in typical_entity(many, few)}
    assert (traits["Rows"], traits["Distinct device"]) == ((5, 5), (1, 1))
    assert {own.real for own in typical_entity(few, many)} == {None}


def cells_of(synthetic, real=None):
    cells = Cells([events(payments() if real is None else real)], events(synthetic), ())
    return cells.of(np.arange(len(synthetic)))


def test_a_real_extreme_and_a_rare_value_reach_no_cell():
    real = payments()
    real.loc[0, "amount"] = 98765.43
    cells = cells_of(payments(100, 1).assign(amount=98765.43), real)
    tenth_highest = real.groupby("device")["amount"].max().nlargest(10).min()
    assert set(cells["amount"]) == {f"over {int(tenth_highest)}"}
    assert set(cells["plan"]) == {"basic", "gold", "(a rare value)"}


def test_one_real_identifier_hides_its_whole_column_and_no_other():
    synthetic = payments(100, 1)
    synthetic.loc[7, "device"] = "device3"
    cells = cells_of(synthetic)
    assert set(cells["device"]) == {f"#{number}" for number in range(1, 42)}
    assert set(cells["entity"]) == set(synthetic["entity"])


def samples_of(synthetic, *, holdout=None):
    table, real = events(synthetic), [events(own) for own in (payments(), holdout) if own is not None]
    rules = load_rules([{"name": "large", "when": "amount > 60"}], table.schema.roles, Path()).active
    return samples(Cells(real, table, ()), {"large": run_rules(table, rules, alerts=True)[0]})


def test_a_history_is_its_entitys_rows_with_their_alerts():
    synthetic = payments(100, 1).assign(amount=lambda rows: rows["amount"].clip(30, 70))
    found = samples_of(synthetic)
    assert [history.why for history in found.histories] == ["typical", "busy", "flagged"]
    for history in found.histories:
        rows = synthetic[synthetic["entity"] == history.entity].sort_values("time")
        assert history.amounts == list(rows["amount"])
        assert history.days == pytest.approx(list((rows["time"] - rows["time"].min()) / 86400), abs=1e-4)
        assert history.alerted == list(rows["amount"] > 60)
        assert history.alerts.get("large", 0) == sum(history.alerted)
    assert [row.alerts for row in found.rows] == [["large"] * (float(row.cells["amount"]) > 60) for row in found.rows]


def test_no_real_row_is_shown_even_under_new_identifiers():
    assert samples_of(payments(100, seed=0)).rows == []
    assert samples_of(payments(100, seed=1), holdout=payments(200, seed=1)).rows == []
    partly_real = payments(100, 1)
    partly_real.iloc[::5] = payments(100, 0).iloc[::5]
    found = samples_of(partly_real)
    assert [(len(history.days), history.is_whole) for history in found.histories] == [(4, False)] * 3
    assert {row.cells["time"] for row in found.rows}.isdisjoint(cells_of(payments())["time"])


@cache
def fresh():
    return cards(600, 1)


@pytest.mark.parametrize(
    ("table", "options", "has_columns", "has_rows"),
    [
        (fresh, {"layers": ["copying"]}, True, True),
        (fresh, {"layers": []}, True, False),
        (fresh, {"layers": ["copying"], "sample": 0.9}, True, False),
        (lambda: cards(600), {"layers": ["copying"]}, False, False),
    ],
)
def test_only_a_clear_table_shows_its_rows_and_one_that_leaks_nothing(table, options, has_columns, has_rows):
    found = evaluate(cards(600), table(), columns=COLUMNS, rules=RULES, probes=False, tolerance=0.9, **options)
    assert (found.to_dict()["preview"] is not None, found._content.samples is not None) == (has_columns, has_rows)


def test_a_reference_is_not_shown_even_where_it_is_recommended(project):
    cards(600).to_parquet(project.path / "real.parquet")
    project.rules([{"name": "large", "when": "amount > 50"}])
    generators = {"mixed": {"reference": "independent_columns"}}
    project.set(
        real="real.parquet",
        generators=generators,
        columns={"entity": "card", "time": "time"},
        probes=False,
        tolerance=0.9,
    )
    page, summary = publish(project.config)
    assert "<h2>Use mixed" in page
    assert summary["preview"] is None
