"""Columns: what conventional reports show, as the contrast to behaviour."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..compiled import Floats
from ..engine.rules import Rule
from ..tables.columns import Categories, Column
from ..tables.events import Events
from .distances import jensen_shannon, known_mean, shares, slices
from .metric import Layer, Metric, NotApplicable, Setup
from .view import View

MOST_LEVELS = 256


class RobustScale:
    """asinh((x - median) / spread): linear among the usual real values, logarithmic in the tails."""

    def __init__(self, real: Floats) -> None:
        known = real[~np.isnan(real)]
        low, centre, high = np.percentile(known, [25, 50, 75]) if len(known) else (0, 0, 0)
        self.centre = float(centre)
        self.spread = high - low or (known.std() if len(known) else 0) or 1

    def __call__(self, column: Column) -> Floats:
        return np.asarray(np.arcsinh((column.values - self.centre) / self.spread))

    def undone(self, scaled: Floats) -> Floats:
        return np.asarray(self.centre + self.spread * np.sinh(scaled))


def level_shares(column: Categories, real: Categories) -> Floats:
    """Shares of the real levels and of all others together or, among very many levels, of hashed buckets.

    Keeping the commonest levels instead would favour the table that they were picked from.
    """
    if len(real.levels) <= MOST_LEVELS:
        return shares(column.positions_in(real.text), len(real.levels) + 1)
    return shares(np.where(column.nulls(), -1, (column.hashes() % MOST_LEVELS).astype(np.int64)), MOST_LEVELS)


def correlations(table: np.ndarray) -> Floats:
    """Pearson's r for each pair of rows of `table`, with nulls at the mean; 0 beside a constant."""
    centred = table - table.mean(axis=1, keepdims=True)
    for row in np.flatnonzero(np.isnan(centred[:, 0])):
        centred[row] = np.nan_to_num(table[row] - known_mean(table[row]))
    products = centred @ centred.T
    spread = np.sqrt(np.diag(products))
    spread[spread < 1e-9] = np.inf
    return np.asarray((products / np.outer(spread, spread))[np.triu_indices(len(table), 1)])


def null_shares(view: View) -> Floats:
    return np.array([column.nulls().mean() for column in view.events.columns.values()])


def unseen_categories(view: View, reference: View) -> Floats:
    """Per categorical column, the share of rows whose value the reference lacks."""
    unseen = []
    for name, column in view.events.columns.items():
        if isinstance(column, Categories):
            known = reference.events.columns[name].categories
            seen = known.text.take(np.flatnonzero(known.counts()))
            unseen.append(np.mean(column.positions_in(seen) == len(seen)))
    return np.array(unseen)


def _is_flag(real: Categories) -> bool:
    return len(real.levels) <= 2 and set(real.text.to_pylist()) <= {"0", "1"}


def _indicator(real: Categories) -> Callable[[Column], Floats]:
    """A category enters correlations as whether it has its commonest real value; a flag, as whether it is set."""
    commonest = real.text.take(np.argsort(-real.counts(), kind="stable")[:1])
    wanted = not (_is_flag(real) and commonest.to_pylist() == ["0"])
    return lambda column: ((column.categories.positions_in(commonest) == 0) == wanted).astype(float)


def _build(real: Events, _: Sequence[Rule]) -> Setup:
    if not real.columns:
        raise NotApplicable("the table has no columns beside the entity and the time")
    scales = {name: RobustScale(own.values) for name, own in real.columns.items() if not isinstance(own, Categories)}

    def reader(name: str) -> Callable[[View], Floats]:
        as_number = scales.get(name) or _indicator(real.columns[name].categories)
        return lambda view: as_number(view.events.columns[name])

    numbers = {name: reader(name) for name in real.columns}

    def marginal(name: str, own: Column) -> Metric:
        names = f"column:{name}", f"the column {name!r}"
        if isinstance(own, Categories):
            return Metric(
                *names, lambda v: level_shares(v.events.columns[name].categories, own), jensen_shannon, root_n=False
            )
        natural = None if real.schema.kinds[name] == "time" else scales[name].undone
        return Metric(*names, lambda view: slices(view.per_row(numbers[name])), natural=natural)

    def named(name: str) -> str:
        plain = name in scales or _is_flag(real.columns[name].categories)
        return repr(name) if plain else f"the commonest value of {name!r}"

    def correlated(view: View) -> Floats:
        return correlations(np.array([view.per_row(own) for own in numbers.values()]))

    metrics = [marginal(name, column) for name, column in real.columns.items()]
    metrics.append(Metric("null_shares", "the columns' share of nulls", null_shares, natural=None))
    if len(real.columns) > 1:
        about, pairs = "the correlation between", combinations(real.columns, 2)
        each = [(f"correlation:{one}~{other}", f"{about} {named(one)} and {named(other)}") for one, other in pairs]
        metrics.append(Metric("correlations", f"{about} columns", correlated, natural=None, elements=each, least=0.05))
    if "category" in real.schema.kinds.values():
        about = "the categorical values are not in the real table"
        metrics.append(Metric("unseen_categories", about, unseen_categories, two_sample=True))
    return Setup([replace(metric, by_rows=True) for metric in metrics], real)


LAYER = Layer("Columns", _build, by_entity=False)
