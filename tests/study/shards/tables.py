"""Small tables with every awkward case, rules on every kind of key, and what two runs must agree on."""

import numpy as np

from synfid_pipeline.generators.simulator import simulate

COLUMNS = {
    "entity": "card",
    "time": "time",
    "label": "is_fraud",
    "amount": "amount",
    "merchant": "merchant",
    "counterparty": "counterparty",
}
CONDITIONS = {
    "own": 'count(window="1d") > 3',
    "tied": "since_previous() < 60",
    "shared": 'distinct(entity, window="7d", by=merchant) > 2',
    "shared_and_tied": "since_previous(by=merchant) < 3600",
    "two_columns": 'sum(amount, window="30d", by=[merchant, is_fraud]) > 300',
    "reads_own": 'max(count(window="1d"), window="7d", by=merchant) > 4',
    "own_reads_shared": 'sum(count(window="7d", by=merchant), window="7d") > 12',
    "two_rounds": 'max(count(window="7d", by=merchant), window="30d", by=counterparty) > 0 or amount > 400',
    "text": "previous(counterparty, by=merchant) == counterparty or previous(entity, by=merchant) == entity",
}
RULES = [{"name": name, "when": when, "action": "review"} for name, when in CONDITIONS.items()] + [
    {"name": "matched", "when": "count() > 0", "window": "30d", "by": {"counterparty": "entity"}, "action": "block"},
    {"name": "expression", "when": "count() > 3", "window": "1d", "by": "floor(amount / 5)"},
]
SETTINGS = {"columns": COLUMNS, "rules": RULES, "layers": [], "probes": False, "segments": ["channel"]}
MEMORY = "4MiB"


def payments(cards, seed):
    """With transfers between cards, rows of one time whose labels differ, and rows without an id or a time."""
    table = simulate(cards, seed, largest=60, transfers=True)[list(COLUMNS.values())]
    random = np.random.default_rng(seed)
    twins = table.sample(frac=0.1, random_state=seed).assign(is_fraud=lambda rows: 1 - rows["is_fraud"])
    table = table.iloc[np.append(table.index, twins.index)].reset_index(drop=True)
    table.loc[len(table) - len(twins) :, "is_fraud"] = twins["is_fraud"].to_numpy()
    table["channel"] = random.choice(["shop", "web", "app"], len(table))
    table["card"] = table["card"].astype("Int64").mask(random.random(len(table)) < 0.002)
    table["time"] = table["time"].mask(random.random(len(table)) < 0.002)
    return table


def exact(summary):
    """All of a summary that must not depend on `memory`."""
    [result] = summary["results"]
    of_result = ("rows", "dropped_rows", "size_ks", "scopes", "actions")
    of_decision = ("rules", "gaps")
    return (
        {"real": summary["real"]}
        | {key: result[key] for key in of_result}
        | {f"decision's {key}": result["decision"][key] for key in of_decision}
    )
