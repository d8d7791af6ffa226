"""One cell's text as a number or a time, by the declared formats alone. Text that does not fit gives None."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, Self

import pyarrow as pa

from ...config.sources import ReadOptions
from ...tables.amounts import bare
from ...tables.columns import HUGE
from ...tables.time_parts import LENGTHS, MONTHS, Field, split_format
from ...tables.units import DAY, EXCEL_EPOCH, LATEST, MICROSECONDS, SECOND, width_of
from ...tables.values import TRUTHS, WITH_MARK
from ...tables.zones import abbreviations_of
from .declared import Declared

_NUMBER = {mark: re.compile(pattern, re.ASCII) for mark, pattern in WITH_MARK.items()}
_DIGIT, _COUNT = re.compile("[0-9]"), re.compile("-?[0-9]{1,19}")
_DURATION = re.compile(r"PT(-?[0-9]+\.[0-9]+)S")
_LONGEST = 400
"""No number or time has more characters."""

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d($|[ T])")
_ABBREVIATION = re.compile(r"(:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?([A-Za-z]{3,5})\b(?![+-])")
_BELOW_MICROSECONDS = re.compile(r"(:\d\d[.,]\d{6})\d+")
_SPACE_BEFORE_OFFSET = re.compile(r" (?=[+-]\d[\d:]*$)")
_SHORT_HOUR = re.compile(r"(?<=^.{11})(?=\d:)")
_IN_PYTHON = {"%-": "%", "%g": "%f", "%n": "%f", "%h": "%b", "%T": "%H:%M:%S"}
"""DuckDB's directives, in which `date_format` is written, where Python's differ."""
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p", "%I:%M:%S%p", "%I:%M%p")
_RANGES = {"year": range(10_000), "month": range(1, 13), "day": range(1, 32)}
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=UTC)


def number_of(text: str, mark: str) -> float | None:
    """With this decimal mark. It may have grouped thousands, a currency or a debit's mark. Yes is 1, and no 0."""
    text = text.strip()
    if len(text) > _LONGEST:
        return None
    if not _NUMBER[mark].match(text):
        if duration := _DURATION.fullmatch(text):
            return number_of(duration[1], ".")
        if not _DIGIT.search(text):
            return TRUTHS.get(text.lower())
        digits = iter(_DIGIT.findall(text))
        text = _DIGIT.sub(lambda _: next(digits), _bare_shape(_DIGIT.sub("0", text)))
        if not _NUMBER[mark].match(text):
            return None
    number = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
    return number if abs(number) < HUGE else None


@lru_cache(maxsize=4096)
def _bare_shape(shape: str) -> str:
    """`bare` of one amount whose digits are all 0. It is slow, keeps every digit, and amounts have few shapes."""
    return str(bare(pa.array([shape]))[0].as_py())


class Moment(NamedTuple):
    microseconds: int
    """Since 1970 or, for a clock, since midnight. For a year, a month or a day, its number."""
    is_placed: bool = False
    """Whether it needs no zone: it had one, or it is a count."""


@dataclass(frozen=True)
class TimeReader:
    """Reads one cell as a time, or as a part of one."""

    date_format: str
    """In Python's directives. Empty if there is none."""
    unit: str | None
    mark: str
    is_dated: bool
    offsets: Mapping[str, str]
    """What each abbreviation of a zone stands for, as in +01:00."""

    @classmethod
    def of(cls, options: ReadOptions, declared: Declared) -> Self:
        date_format = options.date_format or ""
        for theirs, ours in _IN_PYTHON.items():
            date_format = date_format.replace(theirs, ours)
        years = [str(end.year) for end in declared.method.period or () if hasattr(end, "year")]
        meanings = abbreviations_of(declared.method.timezone, years)
        offsets = {name: _as_offset(*minutes) for name, minutes in meanings.items() if len(minutes) == 1}
        unit = options.time_unit or declared.method.time_unit
        return cls(date_format, unit, options.decimal or ".", declared.dated, offsets)

    def time(self, text: str) -> Moment | None:
        """A row's own time: a date if the period's ends are dates, and else a count."""
        if not self.is_dated:
            return self._count(text, self.unit or "s")
        return self._date(text, self.date_format) or (self._count(text, "excel") if self.unit == "excel" else None)

    def further_time(self, text: str) -> Moment | None:
        """A time beside the row's own, which may be a day alone or a count."""
        day_format = split_format(self.date_format)[0] or ""
        return self._date(text, self.date_format, day_format) or self._count(text, self.unit or "s")

    def part(self, field: Field, text: str) -> Moment | None:
        """One field of a time of several columns."""
        text = text.strip()
        if field == "date":
            return self._day(text)
        if field == "clock":
            return self._clock(text)
        is_name = field == "month" and text[:3].lower() in MONTHS
        number = MONTHS.index(text[:3].lower()) + 1 if is_name else number_of(text, self.mark)
        if number is None:
            return None
        if field in LENGTHS:
            return Moment(round(number * LENGTHS[field])) if 0 <= number * LENGTHS[field] <= DAY else None
        if number % 1 or int(number) not in _RANGES[field]:
            return None
        if field == "year" and number < 100:
            number += 2000 if number < 69 else 1900  # As strptime reads two digits.
        return Moment(int(number))

    def _day(self, text: str) -> Moment | None:
        """Its midnight."""
        if not self.is_dated:
            return self._count(text, self.unit or "d")
        written = self._parsed(text, split_format(self.date_format)[0] or "%Y%m%d")
        if written:
            return _moment(datetime(written.year, written.month, written.day))
        return self._count(text, "excel") if self.unit == "excel" else None

    def _clock(self, text: str) -> Moment | None:
        if _DURATION.fullmatch(text):
            return self._count(text, "s", is_placed=False)
        stated = split_format(self.date_format)[1]
        if stated and re.fullmatch("(%[HMS])+", stated):  # As a number, 000507 has lost its zeros.
            text = text.zfill(width_of(stated))
        written = self._parsed(text, *([stated] if stated else [*_CLOCKS, *(f"{clock}%z" for clock in _CLOCKS)]))
        return _moment(written.replace(year=1970, month=1, day=1)) if written else None

    def _date(self, text: str, *formats: str) -> Moment | None:
        written = self._parsed(text.strip(), *formats)
        return _moment(written) if written else None

    def _parsed(self, text: str, *formats: str) -> datetime | None:
        """By the first of these formats that fits, or else as ISO 8601."""
        if len(text) > _LONGEST:
            return None
        for form in filter(None, formats):
            with suppress(ValueError, re.error):
                return self._by_format(text, form)
        if _ISO_DAY.match(text):
            with suppress(ValueError):  # Most need no respelling.
                return datetime.fromisoformat(text)
            text = _SHORT_HOUR.sub("0", text)
            with suppress(ValueError):
                return datetime.fromisoformat(_SPACE_BEFORE_OFFSET.sub("", self._with_offset(text)))
        return None

    def _by_format(self, text: str, form: str) -> datetime:
        if re.fullmatch("(%[YymdHMS])+", form):  # As a number, 01022024 has lost its zero.
            if not 0 <= width_of(form) - len(text) <= 1:
                raise ValueError
            text = text.zfill(width_of(form))
        form = re.sub(" ?(%[zZ]|(?<=%[Sf]) ?UTC$|(?<=%[Sf]) ?GMT$)", "%z", form)
        if "%z" in form:
            text = _SPACE_BEFORE_OFFSET.sub("", self._with_offset(text))
            text = re.sub(r"(:\d\d(\.\d+)?[+-]\d\d)$", r"\g<1>00", text)  # Python wants an offset's minutes.
        return datetime.strptime(_BELOW_MICROSECONDS.sub(r"\1", text), form)

    def _with_offset(self, text: str) -> str:
        """10:00 CET as 10:00+01:00."""
        return _ABBREVIATION.sub(lambda found: found[1] + self.offsets.get(found[2].upper(), " ?"), text)

    def _count(self, text: str, unit: str, *, is_placed: bool = True) -> Moment | None:
        """A number of this unit. A spreadsheet's is on the local clock."""
        text = text.strip()
        unit = "s" if _DURATION.fullmatch(text) else unit
        number = int(text) if _COUNT.fullmatch(text) else number_of(text, self.mark)  # A float would round nanoseconds.
        if number is None:
            return None
        if unit == "excel":
            number, unit, is_placed = number - EXCEL_EPOCH, "d", False
        # A fraction of a day or an hour, as it is printed, is exact only to about a millisecond.
        digits = -3 if MICROSECONDS[unit] > SECOND else 0
        microseconds = int(number // 1000 if unit == "ns" else round(number * MICROSECONDS[unit], digits))
        return Moment(microseconds, is_placed) if abs(microseconds) < LATEST else None


def _moment(written: datetime) -> Moment:
    has_zone = written.tzinfo is not None
    return Moment((written - (_EPOCH_IN_UTC if has_zone else _EPOCH)) // _MICROSECOND, has_zone)


def _as_offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
