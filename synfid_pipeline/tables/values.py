"""Arrow columns of any type as numbers or categories, so that 7, 7.0, "7" and True/1 agree.

`Categories` are a column's distinct values, the *levels*, and a code for each row, with -1 for null.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags, Floats, Ints, Longs, kernel
from ..errors import InputError
from .amounts import bare, currencies_in, lone_credits, may_be_codes
from .columns import ID_DIGITS, PLAIN_NUMBER, Categories, floats_where, matches, per_row
from .encoding import dictionary_of, distinct
from .nested import cell_as_text

MISSING = r"(?i)^(na|n/a|#n/a|<na>|nan|nat|null|none|\\n|-)$"
"""How exports spell a missing value. Among words these are values: NA is Namibia."""
_INFINITE = r"(?i)^[+-]?inf(inity)?$"
TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)
"""Where a number is needed. In a category only true and false are, as N may be Norway."""
_TRUTH_VALUES = TRUTHS | {"1": 1.0, "0": 0.0}
_BOOLEAN = r"(?i:^(true|false)$)"
_ZERO = r"^0E-\d+$"
"""As Java and Python print a decimal zero."""
WHOLE = r"^(-?\d+)(\.0+|,00?)$"
"""A whole number with a fraction of zero, such as 7.0 or 7,00. The first group is the number without it."""
WITH_MARK = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)([eE][+-]?\d+)?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?$",
}
"""By decimal mark, the pattern of a number that uses it, with or without grouped thousands."""
_GROUP_MARK = r"[, '\x{2019}\x{a0}\x{202f}]"
"""What stands between groups of three digits."""
_GROUPED = rf"^[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+$"
"""An id that a spreadsheet has formatted as a quantity: 17,850."""
_FEW_WORDS = 5
"""Up to so many distinct words among numbers are taken for markers, such as `unknown`, and warned about."""


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def words_of(name: str) -> list[str]:
    """The words of a column's name, in lower case, from any style: `TransactionDT`, `is_fraud`. Accents go."""
    bare = "".join(letter for letter in unicodedata.normalize("NFD", name) if not unicodedata.combining(letter))
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+", bare)]


def plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same values as text, whole numbers, float64 or times."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        if pa.types.is_string_view(kind.value_type):
            values = values.cast(pa.dictionary(kind.index_type, pa.large_string()))
        return plain(values.cast(values.type.value_type))
    if pa.types.is_boolean(kind):
        return values.cast(pa.int64())
    if pa.types.is_float32(kind) or pa.types.is_float16(kind):
        # Through the shortest decimal, so that a float32 0.1 is 0.1 and not 0.10000000149.
        return values.cast(pa.float32()).cast(pa.large_string()).cast(pa.float64())
    if pa.types.is_decimal(kind):
        return _from_decimals(values)
    if pa.types.is_null(kind) or pa.types.is_string_view(kind) or pa.types.is_time(kind):
        return values.cast(pa.large_string())
    if pa.types.is_interval(kind):
        return pa.chunked_array([[span and _length(span) for span in values.to_pylist()]], pa.duration("us"))
    if is_text(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind):
        return values
    # Bytes, lists and structs are left.
    return pa.chunked_array([list(map(cell_as_text, values.to_pylist()))], pa.large_string())


def _length(span: pa.MonthDayNano) -> timedelta:
    """An interval's length, as PostgreSQL and DuckDB count it: a year has 365.25 days, and a month 30."""
    years = int(span.months / 12)
    days = 365.25 * years + 30 * (span.months - 12 * years) + span.days
    return timedelta(days=days, microseconds=span.nanoseconds // 1000)


def _from_decimals(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A decimal column as int64 if that holds it, as text if it is whole but longer, and else as float64."""
    with suppress(pa.ArrowException):
        return values.cast(pa.int64())
    with suppress(pa.ArrowException):  # Whole, and so long that they are ids.
        return values.cast(pa.decimal256(76, 0)).cast(pa.large_string())
    return values.cast(pa.large_string()).cast(pa.float64())  # The direct cast can be off in the last bit.


def trimmed(values: pa.ChunkedArray) -> Categories:
    """A text column as categories, without the spaces around each value. Blank text is null."""
    column = distinct(values)
    return _respell(column, pc.utf8_trim_whitespace(column.levels))


def _respell(column: Categories, levels: pa.Array) -> Categories:
    """The column with a new text for each of its levels. Levels that become equal merge, and blank ones are null."""
    blank = pc.equal(pc.binary_length(levels), 0)
    if levels.equals(column.levels) and not pc.any(blank).as_py():
        return column
    merged = distinct(pc.if_else(blank, None, levels))
    return Categories(per_row(merged.codes, column.codes, -1), merged.levels)


@kernel
def _offsets(values: Longs, lowest: int) -> Ints:
    """Each value minus `lowest`, as a code."""
    codes = np.empty(len(values), np.int32)
    for i in range(len(values)):
        codes[i] = values[i] - lowest
    return codes


@kernel
def _float_offsets(values: Floats, lowest: float) -> tuple[Ints, bool]:
    """Each value minus `lowest` as a code, with -1 for NaN; and whether all values but NaN are whole."""
    codes, whole = np.empty(len(values), np.int32), True
    for i in range(len(values)):
        value = values[i] if values[i] == values[i] else lowest - 1
        codes[i] = value - lowest
        whole &= np.floor(value) == value
    return codes, whole


def dense(array: np.ndarray) -> Categories | None:
    """Numbers as categories without hashing them, if they are whole and span no more values than there are rows.

    Returns:
        Categories with a level for every number from the lowest to the highest, used or not. None for other numbers.
    """
    if not len(array):
        return None
    lowest, highest = np.fmin.reduce(array).item(), np.fmax.reduce(array).item()
    # Written so that NaN fails it. Beyond 2**52, floats are too coarse to count by ones.
    if not (highest - lowest <= len(array) and abs(lowest) < 2**52):
        return None
    if array.dtype.kind == "f":
        codes, whole = _float_offsets(np.ascontiguousarray(array, np.float64), lowest)
    else:
        codes, whole = _offsets(np.ascontiguousarray(array, np.int64), lowest), True
    return Categories(codes, pa.array(np.arange(int(lowest), int(highest) + 1))) if whole else None


def _distinct_floats(values: pa.ChunkedArray) -> Categories:
    """Floats as categories, whose levels are integers if all are whole. NaN and infinity are null."""
    column = distinct(values)
    levels = np.asarray(column.levels) + 0.0  # Adding zero turns -0.0 into 0.0.
    is_finite = np.isfinite(levels)
    finite = levels[is_finite]
    fit_integers = np.all((finite % 1 == 0) & (np.abs(finite) < 2**62))
    level_type = pa.int64() if fit_integers else pa.float64()
    merged = distinct(pa.array(levels, mask=~is_finite).cast(level_type, safe=False))
    return Categories(per_row(merged.codes, column.codes, -1), merged.levels)


def to_categories(values: pa.ChunkedArray, like: Categories | None = None) -> Categories:
    """A column of any type as categories, with one spelling for each value.

    Args:
        values: The column as a source gave it.
        like: For a synthetic column, the real one. It decides whether `NA` and `true` are words, and how yes and no
            are spelt.
    """
    if pa.types.is_dictionary(values.type):
        codes, dictionary = dictionary_of(values)
        entries = to_categories(dictionary, like)
        return entries.recoded(per_row(entries.codes, codes, -1))
    column = _categories(plain(values), like)
    spellings = {} if like is None else _truth_spellings(like)
    if not spellings:
        return column
    levels = [spellings.get(_TRUTH_VALUES.get(text.lower()), text) for text in column.text.to_pylist()]
    return _respell(Categories(column.codes, column.text), pa.array(levels, pa.large_string()))


def _truth_spellings(column: Categories) -> dict[float | None, str]:
    """How a column of yes and no spells 1.0 and 0.0. Empty for any other column."""
    levels = column.text.to_pylist() if len(column.levels) <= 2 else []
    spellings = {_TRUTH_VALUES.get(text.lower()): text for text in levels}
    if None in spellings or len(spellings) < len(levels):
        return {}
    return {0.0: "0", 1.0: "1"} if levels in (["0"], ["1"]) else spellings


def _categories(values: pa.ChunkedArray, like: Categories | None) -> Categories:
    """A column from `plain` as categories. `like` is as in `to_categories`."""
    if pa.types.is_integer(values.type):
        return dense(values.to_numpy()) or distinct(values)
    if pa.types.is_floating(values.type):
        return dense(values.to_numpy()) or _distinct_floats(values)
    column = trimmed(values if is_text(values.type) else values.cast(pa.large_string()))
    return _respell(column, _one_spelling(column.levels, like))


def _all_match(levels: pa.Array, pattern: str) -> bool:
    # The first few levels nearly always settle it, which spares a pass over a million ids.
    return bool(matches(levels[:20], pattern).all() and matches(levels, pattern).all())


def _are_codes(levels: pa.Array) -> bool:
    """Whether these are numbers or booleans, among which `NA` is a null."""
    codes = rf"^-?\d+([.,]\d+)?$|{_ZERO}|{_BOOLEAN}|{MISSING}"
    return _all_match(levels, codes) and not _all_match(levels, MISSING)


def _one_spelling(levels: pa.Array, like: Categories | None) -> pa.Array:
    """A new text for each level, such that equal numbers are spelt alike: 17,850 as 17850, and 7.0 as 7.

    If the real column `like`, or else these levels, hold only numbers and booleans, true becomes 1 and NA blank.
    """
    if matches(levels[:1000], _GROUPED).any() and _all_match(levels, rf"{_GROUPED}|^\d+$|{MISSING}"):
        levels = pc.replace_substring_regex(levels, _GROUP_MARK, "")
    if _are_codes(like.text if like and len(like.levels) else levels):
        for pattern, spelling in ((MISSING, ""), ("(?i)^true$", "1"), (f"(?i:^false$)|{_ZERO}", "0")):
            levels = pc.replace_substring_regex(levels, pattern, spelling)
    elif not pc.any(pc.ends_with(levels, ".0")).as_py():
        return levels
    return pc.replace_substring_regex(levels, WHOLE, r"\1")


def looks_numeric(values: pa.ChunkedArray, decimal: str | None) -> bool:
    """Whether a column without a role holds quantities, rather than words or ids."""
    values = plain(values)
    if pa.types.is_integer(values.type):
        extremes = pc.min_max(values).as_py().values()
        return all(abs(extreme or 0) < 10**15 for extreme in extremes)  # Longer ones are ids, such as card numbers.
    if not is_text(values.type):
        return bool(pa.types.is_floating(values.type) or pa.types.is_duration(values.type))
    levels = trimmed(values).levels
    words = f"{_BOOLEAN}|{_INFINITE}|{MISSING}"
    # One pattern for each decimal mark that is possible. All values must match the same one.
    patterns = [f"{pattern}|{words}" for mark, pattern in WITH_MARK.items() if decimal in (None, mark)]
    for tried in (levels[:20], levels):  # The first few nearly always settle it.
        numbers = bare(tried)
        if not any(matches(numbers, pattern).all() for pattern in patterns):
            return False
    are_ids = matches(levels, ID_DIGITS).any() or may_be_codes(levels)
    return not are_ids and not (len(levels) and matches(levels, MISSING).all())


def words_among_numbers(column: Categories) -> list[str]:
    """The few words that keep a column of quantities from being read as one. Empty for true categories."""
    if not is_text(column.levels.type):
        return []
    number = f"{'|'.join(WITH_MARK.values())}|{MISSING}"
    if np.sum(~matches(bare(column.levels[:50]), number)) > _FEW_WORDS:  # The first few nearly always settle it.
        return []
    if may_be_codes(column.levels):
        return []
    is_word = ~matches(bare(column.levels), number)
    rows = column.counts()
    are_few = is_word.sum() <= _FEW_WORDS and is_word.sum() < np.sum(~is_word)
    fill_most_rows = rows[is_word].sum() > rows[~is_word].sum()
    if not are_few or fill_most_rows or matches(column.levels, ID_DIGITS).any():
        return []
    return sorted(column.levels.filter(is_word).to_pylist())


def doubtful_point(values: pa.ChunkedArray, text_columns: Iterable[pa.ChunkedArray]) -> str | None:
    """A value such as 1.500, if there is reason to think that its point groups thousands; else None.

    Args:
        values: A column of numbers, as the source gave it.
        text_columns: The table's, in which a decimal comma would be such a reason. They are read only if need be.
    """
    if not is_text(values.type):
        return None
    may_be_grouped = rf"^[+-]?(\d{{1,3}}|[1-9]\d{{0,2}}\.\d{{3}})$|{MISSING}"
    for tried in (values[:1000], values):  # The first rows nearly always settle it.
        cells = trimmed(tried).levels
        numbers = bare(cells)
        if not matches(numbers, may_be_grouped).all():
            return None
    has_point = matches(numbers, r"\.")
    if not has_point.any():
        return None
    # What pads 1.5 to 1.500 would pad 2 as well.
    is_padded_unevenly = matches(numbers, r"\.\d\d0$").any() and matches(numbers, r"^[+-]?[1-9]\d*$").any()
    is_money = bool(currencies_in(cells))  # Few currencies have three decimals.
    if is_padded_unevenly or is_money or any(map(_has_decimal_commas, text_columns)):
        return str(numbers.filter(has_point)[0])
    return None


def _has_decimal_commas(text: pa.ChunkedArray) -> bool:
    """Whether a text column starts with numbers such as 7,50."""
    numbers = bare(trimmed(text[:1000]).levels)
    return bool(matches(numbers, r",\d\d?$").any()) and _all_match(numbers, f"{WITH_MARK[',']}|{MISSING}")


def to_numbers(values: pa.ChunkedArray, where: str, decimal: str | None, *, strict: bool) -> tuple[Floats, int]:
    """A column of any type as numbers. Durations become seconds, and yes and no 1 and 0.

    Args:
        values: The column as a source gave it.
        where: What messages call the column.
        decimal: The decimal mark of text; None to infer it.
        strict: Raise an InputError for text that is no number, rather than make it null.

    Returns:
        A float for each row, with NaN for null, and the number of rows that could not be read.
    """
    values = plain(values)
    if pa.types.is_duration(values.type):
        return np.asarray(values.to_numpy() / np.timedelta64(1, "s")), 0
    if pa.types.is_temporal(values.type):
        raise InputError(f"{where} holds dates, where numbers are needed")
    if not is_text(values.type):
        return np.ascontiguousarray(values.cast(pa.float64(), safe=False).to_numpy()), 0
    cells = trimmed(values)
    numbers = _read_numbers(cells.levels, where, decimal)  # One for each distinct text.
    unread: Flags = np.isnan(numbers)
    if unread.any():
        for word, truth in TRUTHS.items():
            numbers[matches(cells.levels, f"(?i)^{word}$")] = truth
        numbers[matches(cells.levels, _INFINITE)] = np.inf
        unread = np.isnan(numbers) & ~matches(cells.levels, MISSING)
    if strict and unread.any():
        level = int(np.argmax(unread))
        raise InputError(
            f"{where}: {cells.levels[level].as_py()!r} in data row {np.argmax(cells.codes == level) + 1} is not a "
            "number. Correct it or, if the decimal mark is the cause, set `decimal`."
        )
    return per_row(numbers, cells.codes, np.nan), int(cells.counts()[unread].sum())


def _read_numbers(text: pa.Array, where: str, decimal: str | None) -> Floats:
    """Each text's number, or NaN. With no `decimal`, the mark that reads more wins, and a tie may be an error."""
    if decimal != ",":
        is_plain = matches(text, PLAIN_NUMBER)
        if is_plain.all():
            return floats_where(text, is_plain).copy()
    is_credit = lone_credits(text)
    text = bare(text)

    # Read the texts under each possible decimal mark. The other mark then groups thousands.
    readings = []
    for mark in [decimal] if decimal else WITH_MARK:
        ungrouped = pc.replace_substring(text, "," if mark == "." else ".", "")
        with_point = pc.replace_substring(ungrouped, ",", ".")
        readings.append(floats_where(with_point, matches(text, WITH_MARK[mark])))
    readings.sort(key=lambda reading: np.isnan(reading).sum())

    # If both read equally many, "1,234" could be either. With one reading, `other` is `best`.
    best, other = readings[0], readings[-1]
    if np.isnan(best).sum() == np.isnan(other).sum():
        is_ambiguous = (np.abs(best - other) > 0) & matches(text, ",")
        if is_ambiguous.any():
            first = int(np.argmax(is_ambiguous))
            raise InputError(
                f"{where}: {text[first].as_py()!r} could be {best[first]:g} or {other[first]:g}. "
                'Set `decimal` to "." or "," for this file.'
            )
    return best.copy() if is_credit is None else np.where(is_credit, -best, best)
