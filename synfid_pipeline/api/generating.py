"""synfid's own generator on users' tables."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..config.method import Method
from ..config.sources import Histories
from ..documents import validate
from ..engine.rules import Rule, check_names, check_types
from ..errors import InputError
from ..schema.invariants.discovery import discover
from ..store.code import code_of
from ..store.entries import digest
from ..study.inputs import real_within_memory
from ..study.making import Maker, targets_for
from ..study.shards.budget import is_large, is_too_large, not_in_shards, share_to_sample
from ..study.shards.table import shards_of
from ..synthesis.privacy.declared import Declared, verbatim_of
from ..tables.events import Events
from ..tables.exporting import as_source
from ..tables.sources import Source
from .arguments import Columns, Rules, as_lists, reading, rules_of, source_of

if TYPE_CHECKING:  # Only a call that uses the model should wait for it to load.
    from ..synthesis.fitted import Fitted

Progress = Callable[[str, float], None]


class GeneratedTable(NamedTuple):
    events: Events
    calibrated_on: list[str]


class GeneratedParts(NamedTuple):
    """A table that was written as Parquet parts."""

    rows: int
    entities: int
    parts: int
    calibrated_on: list[str]


class _Model(NamedTuple):
    """What has been fitted, and the table that is wanted of it."""

    fitted: "Fitted"
    maker: Maker
    wanted: Histories
    """Its scale is a multiple of the rows that were fitted on."""
    calibrated_on: list[str]

    def table(self) -> GeneratedTable:
        return GeneratedTable(self.maker.drawn(self.fitted, self.wanted), self.calibrated_on)


def generate_table(
    real: Any, method: Method, model: Histories, rules: Rules, progress: Progress = lambda *_: None
) -> GeneratedTable:
    """Fit synfid's model on the real table, and draw a synthetic one from it, which must fit in `memory`.

    `real` is a table in memory, a path, or a dict as in the config. `method` has the roles, the settings and the seed,
    and `model` the scale and whether to calibrate on `rules`. `progress` is told a stage and the share of it that is
    done.
    """
    source = source_of(real, "the real table", method.columns["time"], method.ignore)
    book = _book(rules, source, method, model)
    if model.epsilon:
        return _private_table(source, method, model, book, progress)
    events = real_within_memory(source, method)
    if _needs_parts(events, method, model):
        raise InputError(
            f"the table would have about {_rows_wanted(events, method, model):,.0f} rows, which is more than `memory` "
            "holds. Have it written in parts, with `synfid generate --output FOLDER/`, or raise `memory`."
        )
    return _fitted(source, events, method, model, book, progress).table()


def generate_parts(
    real: Any, method: Method, model: Histories, rules: Rules, folder: Path, progress: Progress = lambda *_: None
) -> GeneratedParts:
    """As `generate_table`, but a table of any size, into a folder of Parquet parts. One that fits is a single part."""
    from ..study.shards import drawing, output

    output.check_folder(folder)
    source = source_of(real, "the real table", method.columns["time"], method.ignore)
    book = _book(rules, source, method, model)
    events = None if model.epsilon else real_within_memory(source, method)
    if events is not None and _needs_parts(events, method, model):
        fitted, maker, wanted, calibrated_on = _fitted(source, events, method, model, book, progress)
        entities, per_part = round(wanted.scale * fitted.entities), drawing.entities_per_part(fitted, events, method)
        # The parts wait in a folder that is named after all that decides them, so that a stopped run can resume.
        rule_meanings = [(rule.when.key, rule.text.tolerance) for rule in book]
        settings = [method.model_dump(mode="json"), rule_meanings]
        key = digest([fitted.model_dump(mode="json"), settings, calibrated_on, entities, per_part, code_of(__name__)])
        metadata = output.MARK | {"calibrated_on": json.dumps(calibrated_on)}
        paths = drawing.Parts(maker, fitted, entities, per_part, output.stage_in(folder, key), metadata).write()
    else:
        if events is None:  # The model is private, and reads the source in its own way.
            table, calibrated_on = _private_table(source, method, model, book, progress)
        else:
            table, calibrated_on = _fitted(source, events, method, model, book, progress).table()
        entities, paths = table.entities, [output.stage_in(folder, "whole") / "part-00000.parquet"]
        drawing.write_part(paths[0], table, output.MARK | {"calibrated_on": json.dumps(calibrated_on)})
    rows = sum(pq.read_metadata(path).num_rows for path in paths)
    output.move_in(folder, paths)
    return GeneratedParts(rows, entities, len(paths), calibrated_on)


def _rows_wanted(real: Events, method: Method, model: Histories) -> float:
    """About how many rows are to be drawn. If `real` is the sample of a large table, the scale is of the whole."""
    share = real.notes.sample if is_large(real, method) else None
    return model.scale * len(real) / (share or 1)


def _needs_parts(real: Events, method: Method, model: Histories) -> bool:
    return is_too_large(_rows_wanted(real, method, model), real, method)


def _fitted(
    source: Source, events: Events, method: Method, model: Histories, rules: list[Rule], progress: Progress
) -> _Model:
    """The model of a real table, whose `events` are a sample if it is large."""
    from ..study.shards.drawing import avoiding_all
    from ..synthesis.fitting.histories import fit

    check_names(rules, method.columns, [*method.columns.values(), *events.columns])
    check_types(rules, events)
    warnings = events.notes.warnings
    if is_large(events, method):
        # This takes the place of the reader's first warning, which speaks of the sample too.
        warnings = [f"The model is fitted on a sample of {len(events):,} rows, which `memory` holds.", *warnings[1:]]
    for warning in warnings:
        logging.getLogger("synfid").warning(warning)

    invariants = discover(events, method.invariants, method.not_invariants)
    fitted = fit(events, method.derive, invariants, lambda done: progress("Fitting the model", done))
    for caution in fitted.cautions:
        logging.getLogger("synfid").warning(caution)
    if is_large(events, method):
        # New ids must avoid those of the whole table, and the scale that was asked for is of the whole too.
        with TemporaryDirectory(prefix="synfid-") as folder:
            shards = shards_of(source, events, events, method, Path(folder))
            fitted = avoiding_all(fitted, shards)
            model = model.model_copy(update={"scale": model.scale * shards.entities / events.entities})
    targets = targets_for(events, method, rules) if model.calibrate else None
    maker = Maker(events.schema, method, targets, method.seeds[0], progress)
    return _Model(fitted, maker, model, [rule.name for rule in rules])


def _book(rules: Rules, source: Source, method: Method, model: Histories) -> list[Rule]:
    """The rules to calibrate on. Columns' names settle what some mean, so under `epsilon` no row may bear on those."""
    named_by = verbatim_of(source, method) if model.epsilon else source
    return rules_of(rules, method.columns, named_by).active if model.calibrate else []


def _private_table(
    source: Source, method: Method, model: Histories, rules: list[Rule], progress: Progress
) -> GeneratedTable:
    """Fit the differentially private model, draw one table from it, and warn that the fit is not kept."""
    from ..synthesis.privacy.fitting import fit_privately
    from ..synthesis.privacy.making import calibrated_on, private_table

    declared = Declared.of(method, source)
    if share_to_sample(source, method):
        raise not_in_shards("`epsilon`", "Raise `memory`.")
    progress("Fitting the model", 0)
    fit = fit_privately(source, declared, model, rules)
    progress("Fitting the model", 1)
    logging.getLogger("synfid").warning(
        f"This fit cost epsilon {fit.epsilon:g}, and is not kept. Another call costs as much again, whatever its seed. "
        "A project keeps its fit."
    )
    table = private_table(fit, declared, rules, scale=model.scale, seed=method.seeds[0], progress=progress)
    return GeneratedTable(table, calibrated_on(fit, declared, rules))


def generate(
    real: Any,
    *,
    columns: Columns,
    rules: Rules = "standard",
    seed: int = 42,
    scale: float = 1,
    calibrate: bool = True,
    tolerance: float = 0.2,
    segments: str | Iterable[str] = (),
    time_unit: str | None = None,
    timezone: str | None = None,
    derive: Mapping[str, str] | None = None,
    ignore: Iterable[str] = (),
    sample: float | None = None,
    kinds: Mapping[str, str] | None = None,
    invariants: str | Iterable[str] = (),
    not_invariants: str | Iterable[str] = (),
    epsilon: float | None = None,
    delta: float | None = None,
    period: Sequence[Any] | None = None,
    forms: Mapping[str, Mapping[str, Any]] | None = None,
    series: Iterable[Mapping[str, Any]] = (),
    memory: str | int | None = None,
    executor: str = "local",
) -> pd.DataFrame:
    """A synthetic table of whole histories, with the real table's columns and types. `evaluate` gives its verdict.

    Args:
        scale: How many entities to make, as a multiple of the real table's.
        calibrate: Draw more entities than wanted, and keep those whose alerts under `rules` match the real ones.
            `attrs["calibrated_on"]` then names the rules.
        epsilon: Makes the table differentially private. It needs `period`, and `kinds` for each column without a role.
            Each call is a new fit, and costs as much again. The types are then the declared ones.

    The other arguments are those of `evaluate`. Bad input raises `InputError`.
    """
    given = reading(columns, time_unit, timezone, derive, ignore, sample, kinds)
    given |= {"seeds": [seed], "tolerance": tolerance, "memory": memory, "executor": executor}
    given |= as_lists(segments=segments, invariants=invariants, not_invariants=not_invariants)
    given |= {"period": period, "forms": forms, "series": list(series)}
    asked = {"model": "histories", "scale": scale, "calibrate": calibrate, "epsilon": epsilon, "delta": delta}
    model = validate(Histories, asked, "generate")
    generated = generate_table(real, validate(Method, given, "generate"), model, rules)

    data = real.get("data") if isinstance(real, Mapping) else real
    like = data if isinstance(data, pd.DataFrame) and not model.epsilon else None  # One null changes a dtype.
    frame = _as_frame(as_source(generated.events), like)
    frame.attrs["calibrated_on"] = generated.calibrated_on
    return frame


def _as_frame(table: pa.Table, like: pd.DataFrame | None) -> pd.DataFrame:
    """The table as a DataFrame, with the dtypes of the real one, `like`, as far as they hold the values."""
    frame = pd.DataFrame({name: _as_series(table[name]) for name in table.column_names})
    if like is None:
        return frame
    real_columns = {str(name): name for name in like.columns}  # pandas allows names that are not text.
    for name in frame.columns.intersection(list(real_columns)):
        dtype = like[real_columns[name]].dtype
        if isinstance(dtype, pd.CategoricalDtype):  # Its categories are real values, and lack the made-up ones.
            bands = {str(band): band for band in dtype.categories if isinstance(band, pd.Interval)}
            frame[name] = frame[name].astype("category").cat.rename_categories(bands)
            continue
        with suppress(TypeError, ValueError, OverflowError):
            cast, present = frame[name].astype(dtype), frame[name].notna()
            keeps_values = (cast[present] == frame[name][present]).all()
            if keeps_values and cast[~present].isna().all():
                frame[name] = cast
    return frame.rename(columns=real_columns)


def _as_series(values: pa.ChunkedArray) -> pd.Series:
    """The column in pandas. Whole numbers with nulls stay integers: as floats, long ids would lose digits."""
    if pa.types.is_nested(values.type):  # As Python's lists, and not NumPy's arrays.
        return pd.Series(values.to_pylist(), dtype=object)
    is_whole_with_nulls = pa.types.is_integer(values.type) and values.null_count
    return values.to_pandas(types_mapper=(lambda _: pd.Int64Dtype()) if is_whole_with_nulls else None)
