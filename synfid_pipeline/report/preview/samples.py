"""Picks a few entities of the synthetic table, and some of their rows. None of those is a real row."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...compiled import Flags, Hashes, Longs
from ...config.fields import NAMING_KINDS
from ...engine.triggers import Triggers
from ...evaluation.metrics.scopes import rarest_class
from ...results.preview import History, Row, Samples
from ...schema.table import schema_of
from ...tables.events import Events
from ...tables.times import DAY, SECOND
from .cells import Cells
from .typical import days_active

_CANDIDATES = 20
"""For each kind of entity, so many are tried for one that is not made of real rows."""
_MOST_DRAWN = 150
"""Of one history's rows. More would merge on a phone."""
_ROWS_EACH = 3
"""How many of each history's rows are written out."""
_BUSY = 0.9
"""The quantile of the histories' rows and days at which the busy one is picked."""
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""Odd, so that multiplying by it loses nothing."""


def samples(cells: Cells, rules: dict[str, Triggers]) -> Samples:
    """A typical, a busy and a flagged entity, each with some rows. `rules` are their outcomes on the table, by name."""
    table, rarest = cells.synthetic, rarest_class(cells.real)
    in_rarest = rarest.rows(table) if rarest else np.zeros(len(table), bool)
    is_alerted = np.zeros(len(table), bool)
    for rule in rules.values():
        is_alerted[rule.alerts] = True
    picked = _picked(cells, is_alerted, in_rarest)

    # A few rows of each history are written out, all at once so that an id has the same stand-in throughout.
    written = {why: _around_first(rows, is_alerted[rows], _ROWS_EACH) for why, rows in picked.items()}
    written_rows = np.concatenate([np.empty(0, np.int64), *written.values()])
    text = cells.of(written_rows)
    rows_as_text = []
    for position, row in enumerate(written_rows):
        alerts = list(_alerts_on(np.array([row]), rules))
        rows_as_text.append(Row(cells={name: column[position] for name, column in text.items()}, alerts=alerts))
    entity_of_row = dict(zip(written_rows, text[table.schema.roles["entity"]], strict=True))

    histories, amount = [], table.schema.roles.get("amount")
    for why, rows in picked.items():
        drawn = _around_first(rows, is_alerted[rows], _MOST_DRAWN)
        days = (table.time[drawn] - table.time[drawn[0]]) / DAY
        history = History(
            why=why,
            entity=entity_of_row[written[why][0]],
            days=list(days.round(5)),
            amounts=list(cells.clipped(amount, drawn)) if amount in table.columns else None,
            alerted=is_alerted[drawn].tolist(),
            in_rarest_class=in_rarest[drawn].tolist(),
            alerts=_alerts_on(drawn, rules),
            is_whole=len(drawn) == table.sizes[table.entity.codes[drawn[0]]],
        )
        histories.append(history)
    return Samples(histories=histories, rows=rows_as_text, stand_ins=cells.stand_ins)


def _alerts_on(rows: Longs, rules: dict[str, Triggers]) -> dict[str, int]:
    """For each rule that alerts on any of these rows, on how many. The busiest comes first."""
    counts = Counter({name: int(np.isin(rows, np.asarray(rule.alerts)).sum()) for name, rule in rules.items()})
    return {name: count for name, count in counts.most_common() if count}


def _picked(cells: Cells, is_alerted: Flags, in_rarest: Flags) -> dict[str, Longs]:
    """By why an entity was picked, those of its rows that may be shown. The flags are (rows,)."""
    table = cells.synthetic
    entity_of_row, everyone = table.entity.codes, np.arange(table.entities)
    flagged = np.unique(entity_of_row[is_alerted])
    rightly_flagged = np.unique(entity_of_row[is_alerted & in_rarest])
    # For each reason: the entities to pick from, and the quantile of their rows and days at which to pick.
    wanted: dict[str, tuple[np.ndarray, float]] = {
        "typical": (everyone, 0.5),
        "busy": (everyone, _BUSY),
        "flagged": (rightly_flagged if len(rightly_flagged) else flagged, 0.5),
    }

    days = days_active(table)
    picked: dict[str, Longs] = {}
    for why, (entities, quantile) in wanted.items():
        taken = [entity_of_row[rows[0]] for rows in picked.values()]
        entities = np.setdiff1d(entities, taken)
        if not len(entities):
            continue
        nearest_first = entities[_nearest_first(quantile, table.sizes[entities], days[entities])]
        rows = _rows_of_first_original(cells, nearest_first[:_CANDIDATES])
        if rows is not None:
            picked[why] = rows
    return picked


def _rows_of_first_original(cells: Cells, candidates: np.ndarray) -> Longs | None:
    """Of the first of these entities that is no copy, the rows that equal no real one. None if all may be copies."""
    table = cells.synthetic
    rows = np.flatnonzero(np.isin(table.entity.codes, candidates))
    original_rows = rows[~_are_real(cells.real_tables, table.take(rows))]
    for entity in candidates:
        shown = original_rows[table.entity.codes[original_rows] == entity]
        # Where rows are coarse, some equal a real one by chance. An entity that is mostly such rows may be a copy.
        if 2 * len(shown) > table.sizes[entity]:
            return shown
    return None


def _nearest_first(quantile: float, *traits: np.ndarray) -> Longs:
    """The positions of the entities, by how near their traits, each (entities,), lie to this quantile of them."""
    distances = [np.abs(np.log1p(trait) - np.log1p(np.quantile(trait, quantile))) for trait in traits]
    return np.argsort(np.sum(distances, axis=0), kind="stable")


def _around_first(rows: Longs, is_marked: Flags, most: int) -> Longs:
    """At most so many successive rows: those around the first that is marked, or else the first ones."""
    start = np.clip(is_marked.argmax() - most // 2, 0, max(0, len(rows) - most))
    return rows[start : start + most]


def _are_real(real_tables: Sequence[Events], rows: Events) -> Flags:
    """(rows,): whether a real row has the same second, numbers and categories, whatever its identifiers and text."""
    columns = schema_of(real_tables[0]).columns
    names = [name for name in rows.columns if columns[name].kind not in NAMING_KINDS]

    def hashes(events: Events) -> Hashes:
        combined = (events.time // SECOND).astype(np.uint64)
        for name in names:
            combined = combined * _HASH_MULTIPLIER + events.columns[name].hashes()
        return combined

    at_same_times = [real.take(np.isin(real.time // SECOND, rows.time // SECOND)) for real in real_tables]
    return np.isin(hashes(rows), np.concatenate([hashes(real) for real in at_same_times]))
