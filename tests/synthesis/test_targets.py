"""What calibration may know of the real table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline.config.method import Method
from synfid_pipeline.engine.rules import load_rules
from synfid_pipeline.evaluation.metrics.scopes import scopes_of
from synfid_pipeline.store.cache import ARRAYS
from synfid_pipeline.store.code import reach
from synfid_pipeline.study.making import targets_for
from synfid_pipeline.synthesis.calibration.calibrating import calibrate
from synfid_pipeline.synthesis.calibration.fitting import fit_targets
from synfid_pipeline.synthesis.calibration.habits import habit_parts
from synfid_pipeline.synthesis.calibration.targets import TEAM_WEIGHT, Targets
from tests.support import events

ROLES = {"entity": "card", "time": "time", "amount": "amount"}
RULES = load_rules([{"name": "large", "when": "amount > 1000"}], ROLES, Path()).active
ROWS, FLAGGED, ALERTS = 1, 3, 4
"""Positions among the totals, where there is one scope."""


def payments(large: list[int], cards: int = 200, seed: int = 0) -> pd.DataFrame:
    """Five small payments on each card, and on the first few cards so many large ones."""
    random = np.random.default_rng(seed)
    card = np.append(np.repeat(np.arange(cards), 5), np.repeat(np.arange(len(large)), large)).astype(int)
    amount = random.uniform(1, 100, len(card)) + 2000 * (np.arange(len(card)) >= 5 * cards)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 10**7, len(card)), "s")
    return pd.DataFrame({"card": card, "time": time, "amount": amount})


def targets_of(table: pd.DataFrame, **roles: str) -> Targets:
    real = events(table, **ROLES, **roles)
    return fit_targets(real, rules=RULES, tolerances=[0.2], scopes=scopes_of(real))


def totals_of(table: pd.DataFrame, **roles: str) -> np.ndarray:
    return targets_of(table, **roles).goals.per_entity[-1] * table.card.nunique()


def test_one_person_adds_little_more_than_the_next_few_and_no_total_is_exact():
    totals = totals_of(payments([500] + [2] * 40))
    assert 0 < abs(totals[ALERTS] - (3 + 80)) < 2.1
    assert 0 < abs(totals[FLAGGED] - 41) < 1
    assert totals[ROWS] == pytest.approx(10.5 + 40 * 7 + 159 * 5, abs=5.5)


def test_nothing_is_known_of_a_total_of_nine_people_however_many_cards_they_have():
    table = payments([3] * 45)
    assert np.isfinite(totals_of(table)[[FLAGGED, ALERTS]]).all()
    assert np.isnan(totals_of(table.assign(owner=table.card // 5), person="owner")[[FLAGGED, ALERTS]]).all()


def test_no_threshold_is_anyones_value():
    table = payments([1] * 60)
    thresholds = {rule.threshold for rule in targets_of(table).plan.added}
    assert len(thresholds) > 30
    assert not thresholds & set(table.amount)


def test_a_rule_that_few_real_people_trigger_flags_few_entities():
    pool = events(payments([1] * 100, cards=600, seed=1), **ROLES)
    kept = pool.of_entities(calibrate(pool, targets_of(payments([40] * 3)), entities=200, seed=0))
    assert (kept.role("amount").values > 1000).sum() < 15


def test_the_share_of_entities_that_go_below_zero_is_matched():
    def with_balance(table, overdrawn):
        return table.assign(balance=np.where(table.card % 100 < overdrawn, -5.0, 50.0) + table.amount / 100)

    pool = events(with_balance(payments([], cards=900, seed=1), 50), **ROLES)
    kept = pool.of_entities(calibrate(pool, targets_of(with_balance(payments([], 300), 10)), entities=300, seed=0))
    assert len(set(kept.entity.codes[kept.columns["balance"].values < 0])) == pytest.approx(30, abs=3)


@pytest.mark.parametrize("together", ["in a row", "in neighbouring rows"])
def test_the_shares_of_columns_together_are_matched(together):
    """Half of the real entities have their two letters alike, and a quarter of the pool's. No letter is commoner."""

    def with_letters(table, alike):
        table, random = table.sort_values(["card", "time"]), np.random.default_rng(len(table))
        is_alike, turn = table.card.to_numpy() % 4 < alike, table.groupby("card").cumcount().to_numpy()
        if together == "in a row":
            first = random.integers(0, 2, len(table))
            return table.assign(colour=np.array(["a", "b"])[first], shade=np.array(["a", "b"])[first ^ is_alike])
        start = random.integers(0, 2, table.card.max() + 1)[table.card]
        return table.assign(colour=np.array(["a", "b"])[(start + turn * ~is_alike) % 2])

    real, pool = with_letters(payments([], 2000), 2), events(with_letters(payments([], 6000, seed=1), 1), **ROLES)
    targets = targets_of(real)
    is_rule = targets.goals.weight == 1  # The grid's rules are silenced, so the shares alone must do it.
    targets.goals.weight[is_rule] = 0
    kept = pool.of_entities(calibrate(pool, targets, entities=2000, seed=0))
    assert np.mean(kept.entity.level_numbers % 4 < 1) == pytest.approx(0.5, abs=0.1)


def test_a_rule_that_names_a_real_identifier_is_not_calibrated_on():
    table = payments([]).assign(shop=lambda rows: "S" + (rows.card % 5).astype(str))
    roles = ROLES | {"merchant": "shop"}
    book = [{"name": "named", "when": 'shop != "S1" and amount > 90'}, {"name": "plain", "when": "amount > 90"}]
    targets = targets_for(events(table, **roles), Method(columns=roles), load_rules(book, roles, Path()).active)
    assert targets.goals.weight[[FLAGGED, FLAGGED + 3]].tolist() == [0, TEAM_WEIGHT]
    assert 0 not in {rule.template for rule in targets.plan.added}


def test_the_largest_merchant_gets_its_share_whatever_its_name():
    def with_shops(table, prefix, one_in):
        return table.assign(shop=prefix + (table.card % 50).where(table.card % one_in > 0, -1).astype(str))

    pool = events(with_shops(payments([], 1200, seed=1), "new", 3), **ROLES, merchant="shop")
    targets = targets_of(with_shops(payments([], 300), "real", 5), merchant="shop")
    targets.goals.weight[targets.goals.weight == 1] = 0  # The grid's rules are silenced.
    kept = pool.of_entities(calibrate(pool, targets, entities=300, seed=0))
    assert kept.columns["shop"].counts().max() / len(kept) == pytest.approx(0.2, abs=0.02)


def test_stored_targets_choose_the_same_entities():
    targets, pool = targets_of(payments([2] * 40)), events(payments([2] * 60, cards=600, seed=1), **ROLES)
    restored = Targets.from_arrays(ARRAYS.decode(ARRAYS.encode(targets.to_arrays())), RULES)
    kept = calibrate(pool, targets, entities=100, seed=0)
    assert np.array_equal(calibrate(pool, restored, entities=100, seed=0), kept)
    assert (pool.of_entities(kept).role("amount").values > 1000).sum() == pytest.approx(40, abs=4)


def test_choosing_entities_cannot_reach_the_code_that_reads_the_real_table():
    reached = {"/".join(path.parts[-2:]) for path in reach(calibrate.__module__)}
    assert "calibration/targets.py" in reached
    assert not reached & {"calibration/fitting.py", "calibration/grid.py", "synthesis/real.py", "schema/table.py"}


def test_each_entity_counts_once_for_each_habit():
    bins, starts = np.array([0, 0, 0, 0, 4, 0, 4], np.int32), np.array([0, 4, 7], np.int32)
    usual, spread, steadiness = (parts.toarray() for parts in habit_parts(bins, 5, starts))
    assert [habit.sum(axis=1).tolist() for habit in (usual, spread, steadiness)] == [[1, 1]] * 3
    assert [habit.argmax(axis=1).tolist() for habit in (usual, spread, steadiness)] == [[0, 7], [0, 9], [8, 0]]


def test_the_grid_follows_only_totals_that_few_people_stand_behind():
    """Following the common ones too tells members from others, and helps no rule."""
    real = events(payments([1] * 300, cards=2000), **ROLES)
    targets = fit_targets(real, rules=RULES, tolerances=[0.2], scopes=scopes_of(real, []))
    within = targets.plan.layout.within
    flagged = slice(FLAGGED, FLAGGED + 3 * len(within), 3)
    share, slack = targets.goals.per_entity[-1, flagged], targets.goals.slack[flagged]
    assert (share[0], slack[0]) == pytest.approx((0.15, 0.02), abs=0.002), "the team's rule is matched closely"
    assert np.median(slack[share > 0.1]) == pytest.approx(0.17)
    assert np.median(slack[(share > 0.012) & (share < 0.06)]) == pytest.approx(0.02)
