"""Arrow columns of any type as numbers or categories, so that 7, 7.0, "7" and True/1 agree."""

import re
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
_WITH_MARK = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)([eE][+-]?\d+)?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?$",
}
_GROUP_MARK = r"[, '\x{2019}\x{a0}\x{202f}]"
_GROUPED = rf"^[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+$"
"""An id that a spreadsheet has formatted as a quantity: 17,850."""
_FEW_WORDS = 5


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def words_of(name: str) -> list[str]:
    """Of a column's name, in any style: `TransactionDT`, `is_fraud`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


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
    spelt = [value.hex() if isinstance(value, bytes) else value for value in values.to_pylist()]
    return pa.chunked_array(
        [[None if value in (None, "", [], {}) else str(value) for value in spelt]], pa.large_string()
    )


def _length(span: pa.MonthDayNano) -> timedelta:
    """As PostgreSQL and DuckDB count it: a year has 365.25 days, and a month 30."""
    years = int(span.months / 12)
    days = 365.25 * years + 30 * (span.months - 12 * years) + span.days
    return timedelta(days=days, microseconds=span.nanoseconds // 1000)


def _from_decimals(values: pa.ChunkedArray) -> pa.ChunkedArray:
    with suppress(pa.ArrowException):
        return values.cast(pa.int64())
    with suppress(pa.ArrowException):  # Whole, and so long that they are ids.
        return values.cast(pa.decimal256(76, 0)).cast(pa.large_string())
    return values.cast(pa.large_string()).cast(pa.float64())  # The direct cast can be off in the last bit.


def trimmed(values: pa.ChunkedArray) -> Categories:
    """Distinct text without surrounding spaces; blank text is null."""
    found = distinct(values)
    return _respell(found, pc.utf8_trim_whitespace(found.levels))


def _respell(column: Categories, levels: pa.Array) -> Categories:
    blank = pc.equal(pc.binary_length(levels), 0)
    if levels.equals(column.levels) and not pc.any(blank).as_py():
        return column
    merged = distinct(pc.if_else(blank, None, levels))
    return Categories(per_row(merged.codes, column.codes, -1), merged.levels)


@kernel
def _offsets(values: Longs, lowest: int) -> Ints:
    codes = np.empty(len(values), np.int32)
    for i in range(len(values)):
        codes[i] = values[i] - lowest
    return codes


@kernel
def _float_offsets(values: Floats, lowest: float) -> tuple[Ints, bool]:
    """The same with NaN as null, and whether all other values are whole."""
    codes, whole = np.empty(len(values), np.int32), True
    for i in range(len(values)):
        value = values[i] if values[i] == values[i] else lowest - 1
        codes[i] = value - lowest
        whole &= np.floor(value) == value
    return codes, whole


def dense(array: np.ndarray) -> Categories | None:
    """Whole numbers in a narrow range are their own codes, which spares hashing them."""
    if not len(array):
        return None
    lowest, highest = np.fmin.reduce(array).item(), np.fmax.reduce(array).item()
    if not (highest - lowest <= len(array) and abs(lowest) < 2**52):
        return None
    if array.dtype.kind == "f":
        codes, whole = _float_offsets(np.ascontiguousarray(array, np.float64), lowest)
    else:
        codes, whole = _offsets(np.ascontiguousarray(array, np.int64), lowest), True
    return Categories(codes, pa.array(np.arange(int(lowest), int(highest) + 1))) if whole else None


def _distinct_floats(values: pa.ChunkedArray) -> Categories:
    found = distinct(values)
    levels = np.asarray(found.levels) + 0.0
    finite = np.isfinite(levels)
    whole = np.all((levels[finite] % 1 == 0) & (np.abs(levels[finite]) < 2**62))
    merged = distinct(pa.array(levels, mask=~finite).cast(pa.int64() if whole else pa.float64(), safe=False))
    return Categories(per_row(merged.codes, found.codes, -1), merged.levels)


def to_categories(values: pa.ChunkedArray, like: Categories | None = None) -> Categories:
    """`like` is the real column, which decides whether `NA` and `true` are words, and how to spell a truth."""
    if pa.types.is_dictionary(values.type):
        codes, levels = dictionary_of(values)
        found = to_categories(levels, like)
        return found.recoded(per_row(found.codes, codes, -1))
    found = _categories(plain(values), like)
    if like is None or not (spelt := _truths(like)):
        return found
    own = [spelt.get(_TRUTH_VALUES.get(text.lower()), text) for text in found.text.to_pylist()]
    return _respell(Categories(found.codes, found.text), pa.array(own, pa.large_string()))


def _truths(column: Categories) -> dict[float | None, str]:
    """How a column that holds only a yes and a no spells each."""
    levels = column.text.to_pylist() if len(column.levels) <= 2 else []
    spelt = {_TRUTH_VALUES.get(text.lower()): text for text in levels}
    if None in spelt or len(spelt) < len(levels):
        return {}
    return {0.0: "0", 1.0: "1"} if levels in (["0"], ["1"]) else spelt


def _categories(values: pa.ChunkedArray, like: Categories | None) -> Categories:
    if pa.types.is_integer(values.type):
        return dense(values.to_numpy()) or distinct(values)
    if pa.types.is_floating(values.type):
        return dense(values.to_numpy()) or _distinct_floats(values)
    found = trimmed(values if is_text(values.type) else values.cast(pa.large_string()))
    return _respell(found, _one_spelling(found.levels, like))


def _all_match(levels: pa.Array, pattern: str) -> bool:
    # The first few levels nearly always settle it, which spares a pass over a million ids.
    return bool(matches(levels[:20], pattern).all() and matches(levels, pattern).all())


def _are_codes(levels: pa.Array) -> bool:
    """Whether these are numbers or booleans, among which `NA` is a null."""
    codes = rf"^-?\d+([.,]\d+)?$|{_ZERO}|{_BOOLEAN}|{MISSING}"
    return _all_match(levels, codes) and not _all_match(levels, MISSING)


def _one_spelling(levels: pa.Array, like: Categories | None) -> pa.Array:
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
        return all(abs(end or 0) < 10**15 for end in pc.min_max(values).as_py().values())
    if not is_text(values.type):
        return bool(pa.types.is_floating(values.type) or pa.types.is_duration(values.type))
    levels = trimmed(values).levels
    words = f"{_BOOLEAN}|{_INFINITE}|{MISSING}"
    patterns = [f"{pattern}|{words}" for mark, pattern in _WITH_MARK.items() if decimal in (None, mark)]
    for some in (levels[:20], levels):  # The first few nearly always settle it.
        numbers = bare(some)
        if not any(matches(numbers, pattern).all() for pattern in patterns):
            return False
    are_ids = matches(levels, ID_DIGITS).any() or may_be_codes(levels)
    return not are_ids and not (len(levels) and matches(levels, MISSING).all())


def words_among_numbers(column: Categories) -> list[str]:
    """The few words that keep a column of quantities from being read as one."""
    number = f"{'|'.join(_WITH_MARK.values())}|{MISSING}"
    if not is_text(column.levels.type) or np.sum(~matches(bare(column.levels[:50]), number)) > _FEW_WORDS:
        return []
    if may_be_codes(column.levels):
        return []
    words = ~matches(bare(column.levels), number)
    counts, few = column.counts(), words.sum() <= min(_FEW_WORDS, np.sum(~words) - 1)
    if not few or counts[words].sum() > counts[~words].sum() or matches(column.levels, ID_DIGITS).any():
        return []
    return sorted(column.levels.filter(words).to_pylist())


def doubtful_point(values: pa.ChunkedArray, others: Iterable[pa.ChunkedArray]) -> str | None:
    """A value such as 1.500, where its point may group thousands, as the rest of the table suggests."""
    grouped = rf"^[+-]?(\d{{1,3}}|[1-9]\d{{0,2}}\.\d{{3}})$|{MISSING}"
    for some in (values[:1000], values):
        if not is_text(values.type) or not matches(levels := bare(trimmed(some).levels), grouped).all():
            return None
    if not (pointed := matches(levels, r"\.")).any():
        return None
    # What pads 1.5 to 1.500 would pad 2 as well.
    padded = matches(levels, r"\.\d\d0$").any() and matches(levels, r"^[+-]?[1-9]\d*$").any()
    is_money = bool(currencies_in(trimmed(values).levels))  # Few currencies have three decimals.
    tops = (bare(trimmed(own[:1000]).levels) for own in others if is_text(own.type))
    commas = (matches(top, r",\d\d?$").any() and _all_match(top, f"{_WITH_MARK[',']}|{MISSING}") for top in tops)
    return str(levels.filter(pointed)[0]) if padded or is_money or any(commas) else None


def to_numbers(values: pa.ChunkedArray, where: str, decimal: str | None, *, strict: bool) -> tuple[Floats, int]:
    """Floats with NaN for null, and the count of unreadable values, which `strict` refuses."""
    values = plain(values)
    if pa.types.is_duration(values.type):
        return np.asarray(values.to_numpy() / np.timedelta64(1, "s")), 0
    if pa.types.is_temporal(values.type):
        raise InputError(f"{where} holds dates, where numbers are needed")
    if not is_text(values.type):
        return np.ascontiguousarray(values.cast(pa.float64(), safe=False).to_numpy()), 0
    found = trimmed(values)
    numbers = _read_numbers(found.levels, where, decimal)
    unread: Flags = np.isnan(numbers)
    if unread.any():
        for pattern, value in [(f"(?i)^{word}$", truth) for word, truth in TRUTHS.items()] + [(_INFINITE, np.inf)]:
            numbers[matches(found.levels, pattern)] = value
        unread = np.isnan(numbers) & ~matches(found.levels, MISSING)
    if strict and unread.any():
        level = int(np.argmax(unread))
        raise InputError(
            f"{where}: {found.levels[level].as_py()!r} in data row {np.argmax(found.codes == level) + 1} is not a "
            "number. Correct it or, if the decimal mark is the cause, set `decimal`."
        )
    return per_row(numbers, found.codes, np.nan), int(found.counts()[unread].sum())


def _read_numbers(text: pa.Array, where: str, decimal: str | None) -> Floats:
    if decimal != "," and (readable := matches(text, PLAIN_NUMBER)).all():
        return floats_where(text, readable).copy()
    is_credit, text = lone_credits(text), bare(text)
    readings = []
    for mark in [decimal] if decimal else _WITH_MARK:
        ungrouped = pc.replace_substring(text, "," if mark == "." else ".", "")
        readings.append(floats_where(pc.replace_substring(ungrouped, ",", "."), matches(text, _WITH_MARK[mark])))
    readings.sort(key=lambda reading: np.isnan(reading).sum())
    best, other = readings[0], readings[-1]
    if np.isnan(best).sum() == np.isnan(other).sum():
        differ = (np.abs(best - other) > 0) & matches(text, ",")
        if differ.any():
            level = int(np.argmax(differ))
            raise InputError(
                f"{where}: {text[level].as_py()!r} could be {best[level]:g} or {other[level]:g}. "
                'Set `decimal` to "." or "," for this file.'
            )
    return best.copy() if is_credit is None else np.where(is_credit, -best, best)
