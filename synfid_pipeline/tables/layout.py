"""How the real table writes each of its columns, noted while it is read so that other rows can be written alike.

Each note is a `Form`: a dict with the column's Arrow type and, as needed, its spellings, date pattern or unit.
"""

import re
import threading
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from ..compiled import Floats, Longs
from ..config.sources import ReadOptions
from .columns import Categories, Column, Numbers, matches, per_row
from .events import Form
from .numerals import NumberSpelling, spelling_of_numbers
from .offsets import offsets_of, spelling_of, zone_with
from .time_parts import PACKED_DAY, Field, holds_numbers, is_packed_day, packed_clock_format, split_format
from .times import by_format, clock_format
from .units import DAY, NO_TIME
from .values import MISSING, TRUTHS, is_text, plain, to_categories, trimmed

_SAMPLE = 500
"""About so many rows show how a column of times is written."""
_TOP_ROWS = 10_000
"""So many of the first rows show how any other column is written."""
_WITH_CENTS = r"[.,]\d\d?\D*$"
"""A number with one or two decimals, which may be zeros: 5.00."""
_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
"""Digits that lose nothing as a 64-bit integer."""
_NUMERALS = 100
"""So many numbers, from the lowest to the highest, show how they are spelt."""
_OPPOSITES = {"true": "false", "t": "f", "yes": "no", "y": "n"}
_OPPOSITES |= {no: yes for yes, no in _OPPOSITES.items()}
_ZONE_IN_PATTERN = r" ?(%z|Z|\+00(:?00)?)$"
_OFFSET = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_PLAIN_ISO = r"%Y-%m-%d( %H:%M(:%S(\.%[fg])?)?)?"
_FILTERS = threading.Lock()
"""Columns are read side by side, and the filters of warnings are global."""


def type_text(kind: pa.DataType) -> str:
    """An Arrow type as text, since a layout is stored as JSON."""
    return str(pa.schema([("", kind)]).serialize().to_pybytes().hex())


def type_of(form: Form) -> pa.DataType:
    """The Arrow type that a form holds as text. The inverse of `type_text`."""
    return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(form["type"])))[0].type


def form_of(values: pa.ChunkedArray, column: Column, *, typed: bool) -> Form:
    """How the real table writes a column of numbers or categories.

    Args:
        values: The column as the source gave it.
        column: The same as it was read.
        typed: False for a text file, whose cells get the type that loses nothing.
    """
    top = plain(values[:_TOP_ROWS])
    if pa.types.is_dictionary(values.type) and values.type.ordered:
        return Form(type=type_text(values.type), order=_order_of(values))
    if not is_text(top.type) or pa.types.is_time(values.type):
        return Form(type=type_text(values.type))

    # The cells are text. A typed source keeps them so. For a text file, the form has the type that suits their
    # content, and `in_text_file` how they are spelt there.
    text = trimmed(top)
    is_missing = matches(text.levels, MISSING)
    cells = text.levels.filter(~is_missing)
    is_number = isinstance(column, Numbers)
    as_text = Form(type=type_text(values.type if typed else pa.string()))
    if not typed and (null := _null_spelling(text, is_missing, column.nulls()[: len(top)])) is not None:
        as_text["null"] = null

    truth_words = "|".join(TRUTHS) if is_number else "true|false"
    if len(cells) and matches(cells, f"(?i)^({truth_words})$").all():
        as_text["spellings"] = _truth_spellings(cells.to_pylist())
        is_boolean = not typed and matches(cells, "(?i)^(true|false)$").all()
        return Form(type=type_text(pa.bool_()), in_text_file=as_text) if is_boolean else as_text
    if is_number:
        as_text["number"] = _number_spelling(text, column.values[: len(top)])
        is_whole = not np.any(column.values % 1 > 0) and not matches(cells, _WITH_CENTS).any()
        kind = pa.int64() if is_whole else pa.float64()
        return as_text if typed else Form(type=type_text(kind), in_text_file=as_text)
    if not typed and len(cells) and matches(column.categories.text, _PLAIN_INTEGER).all():
        return Form(type=type_text(pa.int64()), in_text_file=as_text)
    return as_text


def _null_spelling(text: Categories, is_missing: np.ndarray, is_null: np.ndarray) -> str | None:
    """The word, such as NA, that a text file most often has for a null. None if it has none, or more often a blank.

    It is the commonest spelling, as one person's own would show that they are in the table.

    Args:
        is_missing: (levels,), whether each text is such a word.
        is_null: (rows,), whether each row was read as null.
    """
    if not np.any(per_row(is_missing, text.codes, False) & is_null):
        return None
    rows_per_word = text.counts() * is_missing
    if rows_per_word.max() < np.count_nonzero(text.nulls()):
        return None
    return str(text.levels[int(rows_per_word.argmax())].as_py())


def _number_spelling(text: Categories, numbers: Floats) -> NumberSpelling:
    """How the rows of `text`, which were read as these numbers, spell them."""
    known = int(np.count_nonzero(~np.isnan(numbers)))
    ascending = np.argsort(numbers)[:known]  # NaN sorts last.
    evenly_spread = np.linspace(0, known - 1, min(known, _NUMERALS), dtype=int)
    rows = ascending[evenly_spread]
    return spelling_of_numbers(text.levels.take(text.codes[rows]).to_pylist(), numbers[rows].tolist())


def _order_of(values: pa.ChunkedArray) -> list[str]:
    """The values of an ordered category, as synfid spells them."""
    entries = to_categories(pa.chunked_array([chunk.dictionary for chunk in values.chunks], values.type.value_type))
    return list(pc.unique(entries.text.take(entries.to_arrow().indices)).drop_null().to_pylist())


def _truth_spellings(words: list[str]) -> dict[str, str]:
    """The words for "0" and "1". If only one is seen, the other is its opposite, in the same letter case."""
    seen = words[0]
    opposite = _OPPOSITES[seen.lower()]
    opposite = opposite.upper() if seen.isupper() else opposite.title() if seen.istitle() else opposite
    return {str(int(TRUTHS[word.lower()])): word for word in [opposite, *words]}


def time_form_of(
    values: pa.ChunkedArray, times: Longs, options: ReadOptions, zone: str, *, typed: bool, field: Field | None = None
) -> Form:
    """How the real table writes a column of times, or one part of a time.

    Args:
        values: The column as the source gave it.
        times: Each row's whole time as written, before it is placed in a zone.
        options: With the `time_unit` that holds for this table.
        zone: The project's.
        typed: False for a text file.
        field: Which part of the time this is, if it is only one.
    """
    rows = np.flatnonzero(times != NO_TIME)
    # At random, since the first rows' day may equal their month, and entities may take turns.
    drawn = np.random.default_rng(0).choice(len(rows), min(len(rows), _SAMPLE), replace=False)
    rows = rows[np.sort(drawn)]
    sample = plain(values).take(rows)
    form = Form(type=type_text(values.type if typed else pa.string()), field=field)
    if not len(rows) or pa.types.is_temporal(values.type):
        return form

    # The user has stated the format.
    of_day, of_clock = split_format(options.date_format)
    stated = {None: options.date_format, "date": of_day, "clock": of_clock}.get(field)
    if stated:
        return _with_offsets(form | {"pattern": stated}, sample, times[rows], zone)

    # Numbers: digits that spell a day or a clock, as 20240301 and 143207 do, or else counts of a unit.
    if field == "date" and is_packed_day(sample):
        return form | {"pattern": PACKED_DAY}
    if holds_numbers(sample):
        packed = packed_clock_format(plain(values), "") if field == "clock" else None
        if packed:
            return form | {"pattern": packed}
        unit = options.time_unit or ("d" if field else "s")
        return form | {"unit": unit, "type": form["type"] if typed else type_text(pa.int64())}

    # Text, whose pattern is guessed. Plain ISO 8601 in a text file becomes a type of times, as does text with none.
    text = trimmed(sample)
    cells = text.levels.take(text.codes)
    if field == "month":  # Jan or January.
        return form | {"pattern": "%b" if matches(cells, "^...$").all() else "%B"}
    pattern = _clock_pattern(_fullest(cells)) if field == "clock" else _date_pattern(cells, times[rows])
    if not pattern:
        return form | {"type": type_text(pa.timestamp("us"))}
    if not typed and not field and re.fullmatch(_PLAIN_ISO, pattern):
        kind = pa.timestamp("us") if "%H" in pattern else pa.date32()
        return form | {"type": type_text(kind), "in_text_file": form | {"pattern": pattern}}
    return _with_offsets(form | {"pattern": _unpadded_like(pattern, cells)}, sample, times[rows], zone)


def _with_offsets(form: Form, sample: pa.ChunkedArray, times: Longs, zone: str) -> Form:
    """The form with the offsets that these cells are written in, if its pattern ends in one and not all are UTC."""
    if form["field"] or not is_text(sample.type) or not re.search(_ZONE_IN_PATTERN, form["pattern"]):
        return form
    offsets = offsets_of(sample)
    has_offset = ~np.isnan(offsets)
    if not np.any(offsets[has_offset]):
        return form
    cells = pc.utf8_trim_whitespace(sample).to_pylist()
    form = form | {"pattern": re.sub(_ZONE_IN_PATTERN, "", form["pattern"]), "offset": spelling_of(cells)}
    their_zone = zone_with(offsets[has_offset], times[has_offset], zone)
    return form if their_zone is None else form | {"zone": their_zone}


def _unpadded_like(pattern: str, cells: pa.Array) -> str:
    """The pattern without the leading zeros that these cells lack, as 1/3/2024 8:05 does."""
    # The pattern's n-th directive that is not for a word spells each cell's n-th run of digits.
    directives = [found for found in re.findall("%.", pattern) if found not in ("%a", "%A", "%b", "%B", "%p")]
    runs_by_cell = [re.findall(r"\d+", cell) for cell in cells.to_pylist()]
    for position, directive in enumerate(directives):
        has_one_digit = any(len(runs) > position and len(runs[position]) == 1 for runs in runs_by_cell)
        if has_one_digit and directive in ("%d", "%m", "%H", "%I"):
            pattern = pattern.replace(directive, directive.replace("%", "%-"))
    return pattern


def _fullest(cells: pa.Array) -> str:
    """The longest cell, as some writers leave out seconds or a fraction that are zero."""
    return str(max(cells.to_pylist(), key=len))


def _clock_pattern(cell: str) -> str:
    """The strftime format that writes a time of day as this cell does, in UTC if it has a zone."""
    return clock_format(cell) + _utc_like(cell)


def _utc_like(cell: str) -> str:
    """UTC, spelt as the cell spells its own zone, or nothing if it has none."""
    offset = re.search(rf":\d\d(?:[.\d]*)({_OFFSET})", cell)
    return re.sub(r"\d", "0", offset[1]).replace("-", "+") if offset else ""


def _date_pattern(cells: pa.Array, times: Longs) -> str | None:
    """The strftime format under which each text cell is on the day of its time; None if none is guessed."""
    # Take one cell apart: "3/1/24, 8:05" has the date "3/1/24", the gap ", " and the clock "8:05".
    example = _fullest(cells)
    clock = re.search(r"\d\d?:\d\d.*", example)
    before_clock = example[: clock.start()] if clock else example
    date = before_clock.rstrip(" ,T")
    gap = before_clock.removeprefix(date)

    days = pa.array([re.sub(r"[ ,T]*\d\d?:\d\d.*", "", cell) for cell in cells.to_pylist()])  # Without their clocks.
    midnights = (times // DAY * DAY).astype(float)
    slack = DAY if _utc_like(example) else 0  # An offset can move a time into the next day.
    for day_first in (False, True):
        pattern = _guessed_pattern(date, day_first=day_first)
        if pattern and np.all(np.abs(by_format(days, [pattern]) - midnights) <= slack):
            return pattern + gap + (_clock_pattern(clock[0]) if clock else "")
    return None


def _guessed_pattern(date: str, *, day_first: bool) -> str | None:
    """pandas' guess at the strftime format of one date."""
    has_short_year = not re.search(r"\d{4}", date) and re.search(r"(?<=[-/. ])\d\d$", date)
    in_full = f"{date[:-2]}20{date[-2:]}" if has_short_year else date  # pandas guesses no year of two digits.
    in_full = in_full.replace("9999", "2099")  # Nor, before version 3, one that nanoseconds cannot hold.
    with _FILTERS, warnings.catch_warnings(action="ignore"):  # That the other order was the only one to fit.
        pattern: str | None = guess_datetime_format(in_full, dayfirst=day_first)
    return pattern.replace("%Y", "%y") if pattern and has_short_year else pattern
