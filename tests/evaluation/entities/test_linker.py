from functools import cache

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import compiled, evaluate, link_entities
from synfid_pipeline.evaluation.entities.linking import Linker, fit
from synfid_pipeline.evaluation.inference.ranks import ks_statistic
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.store.cache import ARRAYS
from tests.support import COLUMNS, RETAIL, cards, conformance_rules, events, needs_shared, retail_config


@cache
def traffic(count, seed):
    return simulate(count, seed, largest=60)


@pytest.fixture(scope="module")
def real():
    return events(traffic(400, 0), **ROLES)


@pytest.fixture(scope="module")
def linker(real):
    return fit(real)


def pairs_found(true, linked):
    """The share of rows whose entity's previous row is in their linked entity too."""
    frame = pd.DataFrame({"true": true, "linked": linked})
    before = frame.groupby("true")["linked"].shift()
    return (before == frame["linked"])[before.notna()].mean()


@pytest.mark.parametrize(("count", "limit"), [(40, 0.2), (400, 0.06), (1200, 0.06)])
def test_unseen_cards_are_found_again_in_a_table_of_any_size(real, linker, count, limit):
    rows = events(traffic(count, 1), **ROLES)
    linked = linker.link(rows.with_ids(None), 0)
    assert pairs_found(rows.entity.codes, linked) > 0.8
    assert ks_statistic(np.bincount(linked), real.sizes) < limit
    assert np.array_equal(pd.unique(linked), np.arange(linked.max() + 1))


@pytest.mark.parametrize(
    "device",
    [lambda ids: None, lambda ids: ids.str[-1], lambda ids: ids.mask(np.arange(len(ids)) % 3 == 0, "other")],
    ids=["null", "few values", "a lump"],
)
def test_a_collapsed_private_column_makes_no_giant(real, linker, device):
    rows = events(traffic(400, 1).assign(device=lambda table: device(table["device"])), **ROLES)
    sizes = np.bincount(linker.link(rows, 0))
    assert sizes.max() < 3 * real.sizes.max()
    assert ks_statistic(sizes, real.sizes) < 0.1


def test_fraud_finds_its_card_among_thousands():
    """It shares no device with its card, and many cards are as old."""
    real, other = traffic(6000, 0), traffic(6000, 1)
    linked = link_entities(real, other.drop(columns="card"), columns=ROLES)
    shares = linked.groupby("card")["is_fraud"].mean()
    assert (shares > 0).sum() == pytest.approx(real.groupby("card")["is_fraud"].any().sum(), rel=0.15)
    assert np.mean(shares[shares > 0] == 1) < 0.2


def test_the_stored_linker_links_as_the_fitted_one(real, linker):
    stored = Linker.from_arrays(ARRAYS.decode(ARRAYS.encode(linker.to_arrays())))
    assert np.array_equal(stored.link(real, 3), linker.link(real, 3))
    assert not np.array_equal(stored.link(real, 4), linker.link(real, 3))


def test_a_real_row_is_linked_by_its_own_folds_weights_alone(real, linker):
    part = real.of_entities(linker.folds == 0)
    owners = part.entity.positions_in(real.entity.text)
    arrays = linker.to_arrays()
    others = {name: np.concatenate([arrays[name][:1], -arrays[name][1:]]) for name in ("weights", "prefilter_weights")}
    spoilt = Linker.from_arrays(arrays | others)
    assert np.array_equal(spoilt.link(part, 0, owners), linker.link(part, 0, owners))
    assert not np.array_equal(spoilt.link(part, 0), linker.link(part, 0))


def test_a_folds_weights_learn_nothing_from_its_own_entities():
    """Only one fold's cards stay with a shop. Its own weights must not know that any card does."""
    random, count = np.random.default_rng(0), 300
    table = pd.DataFrame({"entity": np.tile(np.arange(count), 6), "time": random.permutation(6 * count) * 1e4})
    table["merchant"] = random.integers(count, size=len(table))
    real = events(table)
    fold = dict(zip(map(int, real.entity.text.to_pylist()), fit(real).folds, strict=True))
    loyal = table["entity"].map(fold) == 0
    real = events(table.assign(merchant=table["merchant"].mask(loyal, table["entity"])))
    linker = fit(real)
    part = real.of_entities(linker.folds == 0)
    owners = part.entity.positions_in(real.entity.text)
    stranger = np.full_like(owners, np.flatnonzero(linker.folds == 1)[0])
    held_out, seen = (pairs_found(owners, linker.link(part, 0, given)) for given in (owners, stranger))
    assert held_out < seen / 2


def test_rows_stay_whole_and_neither_their_order_nor_the_threads_matter(monkeypatch):
    rows = cards(120, 1, ids=False).assign(time=lambda table: table["time"].dt.floor("D"))
    rows.index = [f"row {i}" for i in range(len(rows))]
    monkeypatch.setattr(compiled, "threads", lambda: 1)
    linked = link_entities(cards(700), rows, columns=COLUMNS)
    pd.testing.assert_frame_equal(linked.drop(columns="card"), rows)
    monkeypatch.setattr(compiled, "threads", lambda: 3)
    again = link_entities(
        cards(700).sample(frac=1, random_state=0), rows.sample(frac=1, random_state=1), columns=COLUMNS
    )
    pd.testing.assert_frame_equal(again.loc[rows.index], linked)


def holed(table):
    return table.mask(
        np.random.default_rng(0).random(table.shape) < np.where(table.columns.isin(["card", "time"]), 0, 0.3)
    )


CASES = {
    "only ids and times": (lambda table: table[["card", "time"]], {"entity": "card", "time": "time"}),
    "no amount": (lambda table: table.drop(columns="amount"), {k: v for k, v in COLUMNS.items() if k != "amount"}),
    "no label": (lambda table: table.drop(columns="is_fraud"), {k: v for k, v in COLUMNS.items() if k != "label"}),
    "nulls": (holed, COLUMNS),
    "no amount at all": (lambda table: table.assign(amount=np.nan), COLUMNS),
    "one time": (lambda table: table.assign(time=pd.Timestamp("2025-01-01")), COLUMNS),
    "unseen merchants": (lambda table: table.assign(merchant=table["merchant"] + 10**4 * len(table)), COLUMNS),
    "one row each": (lambda table: table.assign(card=np.arange(len(table))), COLUMNS),
    "an entity of two columns": (
        lambda table: table.assign(bank=table["card"] % 7, card=table["card"] // 7),
        COLUMNS | {"entity": ["bank", "card"]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_sizes_follow_the_real_ones_with(case):
    change, columns = CASES[case]
    real, ids = change(cards(300)), columns["entity"]
    linked = link_entities(real, change(cards(300, 1)).drop(columns=ids), columns=columns)
    assert ks_statistic(linked.iloc[:, -1].value_counts(), real.groupby(ids).size()) < 0.1


@pytest.mark.parametrize(("known", "rows"), [(1, 1), (1, 50), (3, 1), (200, 2)])
def test_the_smallest_tables_are_linked(known, rows):
    linked = link_entities(cards().head(known), cards(seed=1).head(rows), columns=COLUMNS)
    assert len(linked) == rows
    assert linked["card"].iloc[0] == "syn_0"
    assert linked["card"].str.fullmatch(r"syn_\d+").all()


def test_one_entity_stays_one():
    linked = link_entities(cards().assign(card=1), cards(seed=1, ids=False), columns=COLUMNS)
    assert linked["card"].value_counts(normalize=True).iloc[0] > 0.9


def test_a_counterparty_tells_senders_apart():
    def transfers(seed):
        random = np.random.default_rng(seed)
        sender = random.integers(150, size=1500)
        payee = 10**6 * seed + 2 * sender + random.integers(2, size=1500)
        return pd.DataFrame({"entity": sender, "time": np.sort(random.random(1500)) * 1e7, "counterparty": payee})

    rows = transfers(1)
    linked = link_entities(transfers(0), rows, columns={name: name for name in rows}, time_unit="s")
    assert linked.groupby("counterparty")["entity"].nunique().mean() < 1.1


@needs_shared
def test_real_customers_linked_anew_come_close_to_their_own_ids():
    orders = pd.read_csv(RETAIL / "orders.csv", dtype={"product": str})
    real, rows = orders[orders["customer"] % 2 == 0], orders[orders["customer"] % 2 == 1].drop(columns="customer")
    options = {"columns": retail_config()["columns"], "rules": conformance_rules(), "layers": [], "probes": False}
    (result,) = evaluate(real, rows, assignment="learned", **options).to_dict()["results"]
    assert max(result["scopes"]["all"]["dr"], result["scopes"]["all"]["dr_control"]) < 2
    assert result["scopes"]["all"]["dr_consecutive"] > 15
    assert result["size_ks"] < 0.05
