"""How the linker sees a table's columns: as keys, whose values recur within an entity, and as measures."""

import json
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..compiled import Floats, Hashes, Ints, Longs, kernel
from ..tables.columns import Numbers
from ..tables.events import Events
from ..tables.times import SECOND
from .bins import DAY, HOUR, count_bin, gap_bin
from .records import FACTS, KEY, TIERS, Census, KeyArray, Rows

MOST_KEYS, MOST_MEASURES = 12, 4
"""Each one costs time at every candidate, so a wide table keeps its roles and its most telling other columns."""
NAMED = 8
"""So many of a key's commonest values have weights of their own. The rest are known by how rare they are."""
_SCORES = np.linspace(-4, 4, 257)
_PAIRS = 20_000
_FEW_VALUES = 8
_PLACE_DEGREES = 0.25


class View(NamedTuple):
    form: Literal["value", "origin", "hour", "place"]
    """`origin` is the day from which a column counts days, as an account's age does."""
    column: str = ""

    def numbers(self, events: Events) -> Floats:
        if self.form == "hour":
            return np.asarray(events.time // int(2 * HOUR * SECOND) % 12, float)
        if self.form == "place":
            north, east = (np.floor(own / _PLACE_DEGREES) for own in _degrees(events))
            return np.asarray(north * 10_000 + east)
        values = events.columns[self.column].values
        return np.floor(events.time / (DAY * SECOND) - values) if self.form == "origin" else values

    def codes(self, events: Events) -> tuple[Ints, Hashes]:
        """Each row's value and each value's hash. Null is a value: an entity that lacks one often lacks it again."""
        column = events.columns[self.column] if self.form == "value" else Numbers(self.numbers(events))
        codes, hashes = pd.factorize(column.hashes())
        return codes.astype(np.int32), hashes


@dataclass(frozen=True, eq=False)
class Views:
    """What the real table decides about reading any table."""

    keys: list[View]
    measures: list[View]
    commonest: Hashes
    """(key, NAMED); a key with fewer common values repeats its first."""
    rarest: Longs
    """Each key's last bin of rarity. A larger table has rarer values, for which there would be no weights."""
    quantiles: Floats
    """(measure, score)"""
    usual_class: Hashes
    usual_amount: Floats
    agreement: Floats
    """Of each key, between rows that follow each other within an entity."""

    @classmethod
    def of(cls, real: Events) -> "Views":
        keys, measures = _telling(real, pairs := _Pairs.of(real))
        counted = [(np.bincount(codes), hashes) for codes, hashes in (key.codes(real) for key in keys)]
        label, amount = _role(real, "label"), _amounts(real)
        classes, sizes = np.unique(real.role("label").hashes() if label else np.zeros(1, np.uint64), return_counts=True)
        return cls(
            keys,
            measures,
            np.array([_commonest(*own) for own in counted], np.uint64),
            np.array([_rarity(counts).max() for counts, _ in counted]),
            np.array([_quantiles(measure.numbers(real)) for measure in measures]).reshape(-1, len(_SCORES)),
            classes[[sizes.argmax()]],
            np.array([np.median(amount[amount > 0]) if amount.any() else 1.0]),
            np.array([max(0, pairs.agreement(key)) for key in keys]),
        )

    def rows(self, events: Events) -> tuple[Rows, Census]:
        """The table as the kernels read it, and its values."""
        facts = np.zeros(len(events), FACTS)
        facts["time"] = time = (events.time - events.time[0]) / SECOND
        facts["spend"] = np.minimum(_amounts(events) / self.usual_amount, 1e9)
        facts["tier"] = np.searchsorted(np.quantile(facts["spend"], TIERS), facts["spend"])
        if _role(events, "label"):
            facts["rare"] = events.role("label").hashes() != self.usual_class
        facts["x"], facts["y"], facts["z"] = _on_sphere(events) if View("place") in self.keys else (np.nan,) * 3
        keys, parts = np.empty((len(events), len(self.keys)), KEY), list[Census]()
        for k, key in enumerate(self.keys):
            codes, hashes = key.codes(events)
            own = np.bincount(codes)
            sorts = NAMED + np.minimum(_rarity(own), self.rarest[k])
            for position in reversed(range(NAMED)):
                sorts[hashes == self.commonest[k, position]] = position
            _look_ahead(keys, k, codes, sum(len(part.keys) for part in parts), sorts, time)
            parts.append(Census(np.full(len(own), k), own, hashes + np.uint64(k), hashes == 0))
        scores = np.empty((len(events), len(self.measures)), np.float32)
        for m, measure in enumerate(self.measures):
            scores[:, m] = _scores(measure.numbers(events), self.quantiles[m])
        return Rows(facts, keys, scores, float(time[-1 - len(time) // 1000])), Census(
            *map(np.concatenate, zip(*parts, strict=True))
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return arrays | {"views": np.frombuffer(json.dumps([self.keys, self.measures]).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Views":
        keys, measures = ([View(*view) for view in own] for own in json.loads(arrays["views"].tobytes()))
        names = ("commonest", "rarest", "quantiles", "usual_class", "usual_amount", "agreement")
        return cls(keys, measures, *(arrays[name] for name in names))


@kernel
def _look_ahead(keys: KeyArray, k: int, codes: Ints, first_value: int, sorts: Longs, time: Floats) -> None:
    later, following = np.zeros(len(sorts), np.int32), np.zeros(len(sorts))
    for i in range(len(codes) - 1, -1, -1):
        key, code = keys[i, k], codes[i]
        key.value, key.sort, key.ahead = first_value + code, sorts[code], count_bin(later[code])
        key.soon = min(14, gap_bin(following[code] - time[i]) // 2) if later[code] else 15
        later[code] += 1
        following[code] = time[i]


def _role(events: Events, role: str) -> bool:
    return events.schema.roles.get(role) in events.columns


def _amounts(events: Events) -> Floats:
    return np.abs(np.nan_to_num(events.role("amount").values)) if _role(events, "amount") else np.zeros(len(events))


def _degrees(events: Events) -> tuple[Floats, Floats]:
    return np.clip(events.role("latitude").values, -90, 90), events.role("longitude").values % 360


def _on_sphere(events: Events) -> tuple[Floats, Floats, Floats]:
    north, east = (np.radians(own).astype(np.float32) for own in _degrees(events))
    return np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)


def _rarity(counts: Longs) -> Longs:
    return np.asarray(np.minimum(31 - NAMED, 1.2 * np.log2(counts.sum() / counts)), np.int64)


def _commonest(counts: Longs, hashes: Hashes) -> Hashes:
    top = np.lexsort((hashes, -counts))[:NAMED]
    top = top[: max(1, np.count_nonzero(counts[top] > 0.01 * counts.sum()))]
    return np.append(hashes[top], [hashes[top[0]]] * (NAMED - len(top))).astype(np.uint64)


def _quantiles(values: Floats) -> Floats:
    known = np.sort(values[~np.isnan(values)])
    positions = np.searchsorted(ndtri((np.arange(len(known)) + 0.5) / len(known)), _SCORES)
    return known[np.minimum(positions, len(known) - 1)]


def _scores(values: Floats, quantiles: Floats) -> Floats:
    distinct, position = np.unique(quantiles, return_inverse=True)
    return np.where(
        np.isnan(values), np.nan, np.interp(values, distinct, np.bincount(position, _SCORES) / np.bincount(position))
    )


def _telling(real: Events, pairs: "_Pairs") -> tuple[list[View], list[View]]:
    """The keys and the measures: those with a role, and then those that best tell one entity's rows from others'."""
    placed = {"latitude", "longitude"} if _role(real, "latitude") and _role(real, "longitude") else set()
    keys = {View("hour"): 0.05} | ({View("place"): 2.0} if placed else {})
    measures = {}
    for name in sorted(real.columns.keys() - {*real.row_keys, *real.schema.entity_parts}):
        roles, view = real.schema.roles_of(name), View("value", name)
        if roles & placed:
            continue
        numeric = real.schema.kinds[name] != "category"
        values = view.numbers(pairs.rows) if numeric else np.empty(0)
        if len(np.unique(values[~np.isnan(values)])) > _FEW_VALUES:
            origin = View("origin", name)
            if pairs.step(origin) < 0.5 * pairs.step(view):
                view = origin
            measures[view] = pairs.correlation(view) + 2 * bool(roles) + ("amount" in roles)
        keys[view] = pairs.agreement(view) + 2 * (bool(roles) and view not in measures) + ("label" in roles)
    return _best(keys, 0.01, MOST_KEYS), _best(measures, 0.05, MOST_MEASURES)


def _best(merits: dict[View, float], least: float, most: int) -> list[View]:
    return [view for view in sorted(merits, key=lambda view: -merits[view])[:most] if merits[view] >= least]


class _Pairs(NamedTuple):
    """Rows that follow each other within an entity, with large entities held to a few."""

    rows: Events
    first: Longs
    second: Longs

    @classmethod
    def of(cls, real: Events) -> "_Pairs":
        codes = real.entity.codes
        order = np.argsort(codes, kind="stable")
        follows = np.flatnonzero(codes[order[1:]] == codes[order[:-1]])
        chances = np.cumsum(1 / np.sqrt(real.sizes[codes[order[follows]]]))
        if len(follows) > _PAIRS:
            follows = follows[np.unique(np.searchsorted(chances, np.linspace(0, chances[-1], _PAIRS)))]
        rows, position = np.unique(np.append(order[follows], order[follows + 1]), return_inverse=True)
        return cls(real.with_ids(None).take(rows), *np.split(position, 2))

    def agreement(self, view: View) -> float:
        """Cohen's kappa: how much more often than by chance both rows have the same value."""
        if not len(self.first):
            return 0.0
        codes = view.codes(self.rows)[0]
        chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
        return float((np.mean(codes[self.first] == codes[self.second]) - chance) / (1 - chance)) if chance < 1 else 0.0

    def step(self, view: View) -> float:
        values = view.numbers(self.rows)
        return float(pd.Series(values[self.first] - values[self.second]).abs().mean())

    def correlation(self, view: View) -> float:
        """Of the two rows' ranks, times the share of pairs that have both."""
        ranks = pd.Series(view.numbers(self.rows)).rank(pct=True).to_numpy() - 0.5
        return float(12 * np.nansum(ranks[self.first] * ranks[self.second]) / max(1, len(self.first)))
