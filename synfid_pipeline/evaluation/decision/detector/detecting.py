"""Runs the detector on a table, and says what gives the table away."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ....compiled import Longs
from ....results.decision import Detector
from ....streams import seeded
from ....tables.events import Events
from .classifying import FOLDS, Examples
from .features import Feature, history_features, row_features
from .sides import Side, sides_of

_SMALLEST_TABLE = 40
"""In people. With fewer, chance alone gives an AUC of 0.65."""
MOST_TELLS = 5
_CHANCE = 0.5
"""The AUC of a feature that tells nothing."""
_TELLS_PER_COLUMN = 2
"""One fault shows in many features of its column, which would crowd out the other faults."""
_MOST_ROWS, _ROWS_PER_ENTITY = 6_000, 20
"""Of each table. An entity's rows are alike, so more of them would add little but that entity's weight."""
_STANDARD_ERRORS, _FAINTEST_TELL = 4, 0.53
"""A tell is this far above 0.5, as a hundred features are tried, and at least this strong."""
_ONLY_TOGETHER = 0.05
"""Where the trees beat every single feature by this much, the two that they need most are named."""
_NEEDLESS_DIGITS = 9
"""Sums of equal numbers differ in their last digits by their order, which must tell nothing."""


class _Tell(NamedTuple):
    name: str
    about: str | None
    strength: float


def detect(real: Events, synthetic: Events) -> Detector:
    """How well classifiers tell this table from the real one, by whole histories and by single rows.

    Both tables have entities, and the real one's columns. Identifiers are seen only through how they are shared, so
    new ones give nothing away. Other real entities get 0.5, and a copy gets less, since each example's twin is
    learnt under the other name.
    """
    random = seeded(0, "detector")
    sides = sides_of(real, synthetic, random)
    both = sides.real, sides.synthetic
    people = min(int(side.person.max()) + 1 for side in both)
    if people < _SMALLEST_TABLE:
        return Detector(histories=None, rows=None, tells=[], strengths={})
    folds = [(random.permutation(side.person.max() + 1) % FOLDS)[side.person] for side in both]

    every_entity = [np.arange(len(side.person)) for side in both]
    histories = _examples([history_features(sides, side, random) for side in both], folds, every_entity)
    candidates = [_some_rows(side, random) for side in both]
    rows_each = min(_MOST_ROWS, *map(len, candidates))
    rows = _examples(
        [row_features(sides, side, random) for side in both],
        [fold[side.view.entity] for fold, side in zip(folds, both, strict=True)],
        [its_rows[:rows_each] for its_rows in candidates],
    )

    standard_error = np.sqrt(1 / (6 * people))  # Of an AUC of 0.5, between two samples of this size.
    faintest = max(_FAINTEST_TELL, 0.5 + _STANDARD_ERRORS * standard_error)
    auc_histories, auc_rows = histories.auc(), rows.auc()
    tells = _tells(histories, auc_histories, faintest, random) + _tells(rows, auc_rows, faintest, random)
    strengths = _strongest(tells)
    return Detector(histories=auc_histories, rows=auc_rows, tells=list(strengths), strengths=strengths)


def mean(tables: Sequence[Detector]) -> Detector | None:
    """The mean over a generator's tables, or None without any.

    A tell is a feature that gives a table away, and its strength an AUC. One that a table lacks counts there as chance.
    """
    judged = [table for table in tables if table.histories is not None]
    if len(judged) < 2:
        return next(iter(judged or tables), None)
    names = dict.fromkeys(name for table in judged for name in table.tells)
    strength = {name: fmean(table.strengths.get(name, _CHANCE) for table in judged) for name in names}
    tells = sorted(strength, key=lambda name: -strength[name])[:MOST_TELLS]
    return Detector(
        histories=fmean(table.histories or 0 for table in judged),
        rows=fmean(table.rows or 0 for table in judged),
        tells=tells,
        strengths={name: strength[name] for name in tells},
    )


def _some_rows(side: Side, random: np.random.Generator) -> Longs:
    """Rows in a random order, about `_ROWS_PER_ENTITY` of each entity at most."""
    sizes = np.diff(side.view.starts)[side.view.entity]
    return random.permutation(np.flatnonzero(random.random(len(sizes)) * sizes < _ROWS_PER_ENTITY))


def _examples(features: Sequence[Iterable[Feature]], folds: Sequence[Longs], chosen: Sequence[Longs]) -> Examples:
    """The `chosen` examples of both sides. Each argument has the real side and then the synthetic one."""
    of_real, of_synthetic = chosen

    def joined(real: np.ndarray, synthetic: np.ndarray) -> np.ndarray:
        return np.append(real[of_real], synthetic[of_synthetic])

    of_both = []
    for real, synthetic in zip(*features, strict=True):
        of_both.append(real._replace(values=joined(real.values, synthetic.values).round(_NEEDLESS_DIGITS)))
    is_synthetic = np.repeat([False, True], [len(of_real), len(of_synthetic)])
    return Examples(of_both, is_synthetic, joined(*folds))


def _tells(examples: Examples, auc: float, faintest: float, random: np.random.Generator) -> list[_Tell]:
    """What gives these examples away, if the trees, whose `auc` this is, can tell them apart at all."""
    if auc < faintest:
        return []
    tells = [_Tell(feature.name, feature.about, examples.auc_alone(feature)) for feature in examples.features]
    if auc > max(tell.strength for tell in tells) + _ONLY_TOGETHER:
        pair = examples.most_needed(random)[:2].tolist()
        first, second = (examples.features[position] for position in pair)
        together = examples.auc(pair)
        if together > max(tells[position].strength for position in pair) + _ONLY_TOGETHER:
            tells.append(_Tell(f"{first.name}, together with {second.name}", first.about, together))
    return [tell for tell in tells if tell.strength >= faintest]


def _strongest(tells: Sequence[_Tell]) -> dict[str, float]:
    """The strengths of the few tells that are named, by name and the strongest first."""
    named: list[_Tell] = []
    for tell in sorted(tells, key=lambda tell: -tell.strength):
        is_new = all(other.name != tell.name for other in named)
        if is_new and sum(other.about == tell.about for other in named) < _TELLS_PER_COLUMN:
            named.append(tell)
    return {tell.name: tell.strength for tell in named[:MOST_TELLS]}
