"""Rule books that suit any table: the cookbook's rules, with their windows and thresholds varied."""

from itertools import product

import numpy as np
import pandas as pd

from synfid_pipeline import alert_table
from synfid_pipeline.generators.simulator import ALL_ROLES

from .real_data import RealTable

FEWEST_FLAGGED, LARGEST_SHARE = 50, 0.4
Rule = dict[str, str]


def _variations(real: pd.DataFrame, roles: dict[str, str]) -> list[tuple[str, str]]:
    """Pairs of a window and a condition, under the name of the cookbook's rule."""
    small, *amounts = real[roles["amount"]].quantile([0.2, 0.5, 0.8, 0.95, 0.99]).round(2)
    limits = [round(amount * times, 2) for amount in amounts[1:] for times in (1.5, 4)]
    # daily_limit and crosses_monthly_limit
    rules = [(window, f"sum(amount) > {limit}") for window, limit in product(["day", "week"], limits)]
    rules += [("month", f"sum(amount) > {limit} and sum(amount, past=True) <= {limit}") for limit in limits]
    # far_above_usual, large_at_night and back_after_silence
    rules += [("90d", f"amount > {times} * median(amount, past=True) > 0") for times in (1.5, 2, 3, 5, 8)]
    rules += [("all", f"hour() < {hour} and amount > {amount}") for hour, amount in product([5, 12], amounts)]
    for days, amount in product([30, 60], amounts):
        rules.append(("all", f"coalesce(since_previous() / 86400, 999) > {days} and amount > {amount}"))
    # test_then_spend and split_to_one_payee
    for window, amount in product(["30m", "1d", "7d"], amounts[:2]):
        rules.append((window, f"previous(amount) < {small} and amount > {amount}"))
    rules += [("3d", f"max(amount) < {limit} and sum(amount) > {limit}") for limit in limits]
    if "merchant" in roles:
        # charged_twice, large_to_a_new_payee and one_bin_many_cards
        for window, count in product(["10m", "1d", "7d"], [1, 2]):
            rules.append((window, f"count(by=[entity, merchant]) > {count}"))
        rules += [("all", f"count(by=[entity, merchant], past=True) == 0 and amount > {amount}") for amount in amounts]
        rules += [("10m", f"distinct(entity, by=[merchant]) > {count}") for count in (1, 2, 3)]
    return rules


def varied_book(real: pd.DataFrame, roles: dict[str, str], size: int, random: np.random.Generator) -> list[Rule]:
    """Up to `size` rules at random, of those that flag neither very few nor very many real entities."""
    rules = [{"name": f"r{i}", "window": pair[0], "when": pair[1]} for i, pair in enumerate(_variations(real, roles))]
    flagged = alerts_by_entity(real, roles, rules) > 0
    counts = flagged.sum()
    usable = [rule for rule in rules if FEWEST_FLAGGED <= counts[rule["name"]] <= LARGEST_SHARE * len(flagged)]
    return [usable[position] for position in random.permutation(len(usable))[:size]]


def alerts_by_entity(table: pd.DataFrame, roles: dict[str, str], rules: list[Rule]) -> pd.DataFrame:
    return alert_table(table, columns=roles, rules=rules).groupby(table[roles["entity"]].to_numpy()).sum()


def random_halves(table: RealTable, random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """Two halves of the entities, and the roles. The columns take the simulator's names, which the faults use."""
    rows = table.rows.rename(columns={column: ALL_ROLES[role] for role, column in table.roles.items()})
    codes, entities = rows[ALL_ROLES["entity"]].factorize()
    is_first = random.permutation(len(entities))[codes] % 2 == 0
    return rows[is_first], rows[~is_first], {role: ALL_ROLES[role] for role in table.roles}
