"""The tables that synfid makes itself: a draw from its model, and the calibrated part of any generator's table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..compiled import Flags
from ..config.method import Method
from ..config.sources import Histories
from ..engine.derived import parse_derived
from ..engine.rules import Rule
from ..evaluation.metrics.scopes import scopes_of
from ..schema.naming import named_values
from ..streams import seeded
from ..synthesis.calibration.calibrating import calibrate
from ..synthesis.calibration.fitting import fit_targets
from ..synthesis.calibration.targets import Targets
from ..tables.columns import Categories
from ..tables.events import Events, Schema

if TYPE_CHECKING:  # Only a project that uses the model should wait for it to load.
    from ..synthesis.decoding import Drawn
    from ..synthesis.drawing import Draw, Population
    from ..synthesis.fitted import Fitted

KEPT_ONE_IN = 3
_AMPLE_TABLES, _AMPLE_ENTITIES = 12, 10_000
"""Few entities decide each total of a small table, so its pool is larger: so many tables, and so many entities."""
_POOL_ROWS, _MOST_TABLES = 1_000_000, 40
"""The limits of such a pool."""


@dataclass(frozen=True)
class Maker:
    """Makes tables from what has been fitted. It is given no real row."""

    schema: Schema
    method: Method
    targets: Targets | None
    """None where nothing is calibrated."""
    seed: int
    progress: Callable[[str, float], None] = lambda *_: None
    """It is told a stage, and the share of it that is done."""

    def drawn(self, fitted: "Fitted", model: Histories) -> Events:
        """A table from the model, without the derived columns."""
        from ..synthesis.drawing import Draw

        entities = max(1, round(model.scale * fitted.entities))
        # Calibration keeps its entities from a pool of several tables' worth: ample, if that is affordable in rows.
        ample = max(_AMPLE_TABLES, _AMPLE_ENTITIES // entities)
        affordable = int(_POOL_ROWS / (model.scale * fitted.rows))
        draw = Draw(
            fitted,
            self.schema,
            entities=entities,
            tables=int(np.clip(min(ample, affordable), KEPT_ONE_IN, _MOST_TABLES)) if model.calibrate else 1,
            seed=self.seed,
            progress=lambda done: self.progress("Drawing histories", done),
        )
        return draw.table(self._kept_of(draw, entities) if model.calibrate else None)

    def pool_for_part(self, fitted: "Fitted", population: "Population", entities: int) -> "Draw":
        """Further entities of a large table, from which `part` keeps so many."""
        from ..synthesis.drawing import Draw

        tables = KEPT_ONE_IN if self.targets else 1
        return Draw(fitted, self.schema, entities=entities, tables=tables, seed=self.seed, population=population)

    def part(self, pool: "Draw", entities: int) -> "Drawn":
        """So many entities of the pool, calibrated by themselves if there are targets."""
        return pool.drawn.of_entities(self._kept_of(pool, entities)) if self.targets else pool.drawn

    def _kept_of(self, draw: "Draw", entities: int) -> Flags:
        pool = parse_derived(self.method.derive, self.method.columns).add_to(draw.table(), check=False)
        return self._calibrated(pool, entities, draw.fair_entities)

    def kept_entities(self, table: Events) -> Flags:
        """(entities,): the third of any table's entities that calibration keeps."""
        place = seeded(self.seed, "pool").permutation(table.entities).astype(np.int32)  # Ids may follow an order.
        shuffled = Categories(place[table.entity.codes], table.entity.levels.take(np.argsort(place)))
        return self._calibrated(table.with_ids(shuffled), max(1, round(table.entities / KEPT_ONE_IN)))[place]

    def _calibrated(self, pool: Events, entities: int, fair_entities: int | None = None) -> Flags:
        assert self.targets, "a table that is calibrated needs targets"
        report = partial(self.progress, "Calibrating")
        return calibrate(
            pool, self.targets, entities=entities, seed=self.seed, fair_entities=fair_entities, progress=report
        )


def targets_for(real: Events, method: Method, rules: Sequence[Rule]) -> Targets:
    """What calibration aims at, for any seed and scale."""
    tolerances = [tolerance_of(rule, method) for rule in rules]
    derived = {name: meaning.root for name, meaning in parse_derived(method.derive, method.columns).meanings.items()}
    # A table with new identifiers cannot follow a rule that names real ones.
    ignored = [rule for rule in rules if named_values(rule.when, real, derived)]
    scopes = scopes_of(real, method.segments)
    return fit_targets(real, rules=rules, tolerances=tolerances, scopes=scopes, ignored=ignored)


def tolerance_of(rule: Rule, method: Method) -> float:
    return method.tolerance if rule.text.tolerance is None else rule.text.tolerance
