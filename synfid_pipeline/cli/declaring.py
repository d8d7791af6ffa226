"""What `synfid init --epsilon` proposes to declare public. It reads the real table, so a person must review it."""

import re
from calendar import monthrange
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from ..schema.forms.fitting import fit_form
from ..schema.forms.templates import DIGITS, NONZERO, Template
from ..schema.invariants import facts
from ..schema.invariants.discovery import discover
from ..schema.invariants.invariant import Invariant
from ..schema.table import schema_of
from ..tables.events import Events
from ..tables.layout import type_of
from ..tables.units import DAY, in_unit
from ..tables.zones import to_local

_AMPLE_ROOM = 10_000
"""A pattern needs so many possible values for each real one. New ones then equal real ones only rarely."""
_RECURRING = 0.1
"""A kind of series is proposed if it has this share of the rows."""
_ISO = r"%Y-%m-%d([ T]%-?H:%M.*)?"
"""The date formats that are read without being named."""


def proposals(real: Events, time_unit: str | None) -> dict[str, Any]:
    """The config's `period`, `kinds`, `forms`, `series` and `invariants`."""
    schema, roles = schema_of(real), real.schema.roles
    names = [name for name in real.schema.layout if name in real.columns]
    kinds = {name: schema.columns[name].kind for name in names}
    for name in names:
        if kinds[name] == "time" and real.schema.kinds[name] != "time":  # It looks like a time, but is not read as one.
            kinds[name] = "category"
    with_form: dict[str, str] = {name: kind for name, kind in kinds.items() if kind in ("identifier", "category")}
    if roles["entity"] in real.schema.layout:
        with_form = {roles["entity"]: "identifier"} | with_form
    return {
        "period": _period(real, time_unit or "s"),
        "kinds": kinds,
        "forms": {name: _form(real, name, kind) for name, kind in with_form.items()},
        "series": _series(real),
        "invariants": [found.condition for found in discover(real) if _has_no_constant(found)],
    }


def read_options(real: Events) -> dict[str, str]:
    """The `decimal` and `date_format` that the usual reader guessed, and that the private one must be told.

    The table's `layout` has how each column was written. In its patterns `%-d` is a day without a leading zero, which
    is read as `%d`.
    """
    options = {}
    for name, form in real.schema.layout.items():
        form = form | form.get("in_text_file", form)
        if form.get("number", {}).get("decimal") == ",":
            options["decimal"] = ","
        if name == real.schema.roles["time"] and not re.fullmatch(_ISO, form.get("pattern", "%Y-%m-%d")):
            offset = "%z" if "offset" in form else ""
            options["date_format"] = form["pattern"].replace("%-", "%") + offset

    # The time may instead be two columns, a date and a clock.
    patterns = {form.get("field"): form.get("pattern", "") for form in real.schema.layout.values()}
    day, clock = patterns.get("date"), patterns.get("clock")
    if day and not re.fullmatch(_ISO, day):
        options["date_format"] = day.replace("%-", "%")
    if day and clock and ("date_format" in options or ":" not in clock):
        options["date_format"] = f"{day} {clock}".replace("%-", "%")
    return options


def _period(real: Events, unit: str) -> list[Any]:
    """The table's first and last time, rounded outwards so that they do not show its first and last row.

    Dates go to whole months. Times that are plain numbers, in this `unit`, go to the second digit of their span.
    """
    if not real.schema.dated:
        first, last = in_unit(np.array([real.time.min(), real.time.max()]), unit).astype(float)
        span = max(last - first, 1)
        step = 10.0 ** (np.floor(np.log10(span)) - 1)  # 100, for a span of 3,456.
        start, end = np.floor(first / step) * step, np.ceil(last / step) * step
        return [f"{start:.15g}", f"{end:.15g}"]

    days = to_local(real.time[[0, -1]], real.schema.timezone) // DAY
    first_day, last_day = (date(1970, 1, 1) + timedelta(int(day)) for day in days)
    _, days_in_last_month = monthrange(last_day.year, last_day.month)
    return [str(first_day.replace(day=1)), str(last_day.replace(day=days_in_last_month))]


def _form(real: Events, name: str, kind: str) -> dict[str, Any]:
    """A column's entry under `forms`: its type, the label's classes, and an identifier's pattern and check digits.

    A pattern that leaves too little room for new values is left out.
    """
    its_type = type_of(real.schema.layout[name])
    form = {"type": "text"}
    if pa.types.is_boolean(its_type):
        form["type"] = "boolean"
    elif pa.types.is_integer(its_type):
        form["type"] = "integer"
    if name == real.schema.roles.get("label"):  # Fraud is too rare for the threshold, and its name is no secret.
        return {**form, "values": sorted(schema_of(real).columns[name].public)}
    if kind != "identifier":
        return form
    schema, column = schema_of(real), real.column(name).categories
    fitted, *_ = fit_form(column, schema.person_of_rows(real), schema.noise, name)
    template = fitted.by_style[0].templates[0]  # A config holds one pattern, so the first stands for all.
    if template.standard == "ipv4":
        return form | {"check": "ipv4"}

    pattern = _pattern(template)
    wildcards = len(re.findall(r"(?<!\\)[#%?_*]", pattern))  # Each stands for about ten characters, or more.
    if 10**wildcards < _AMPLE_ROOM * len(column.levels):
        return form
    is_checked = template.standard == "iban" or (template.standard == "luhn" and pattern.endswith("##"))
    return form | {"pattern": pattern} | ({"check": template.standard} if is_checked else {})


def _pattern(template: Template) -> str:
    """An identifier's template, which has an alphabet for each position, as a pattern of the config: `C-####`.

    # is a digit, % one from 1, ? a capital, _ a small letter and * a hexadecimal digit. The pattern has neither the
    digits of a real prefix, such as a BIN, nor a real mail domain.
    """
    signs: list[str] = []
    for alphabet in (*template.prefix, *template.alphabets):
        if alphabet.isdigit():
            is_leading_nonzero = not signs and set(alphabet) <= set(NONZERO)
            signs.append("%" if is_leading_nonzero else "#")
        elif len(alphabet) == 1:  # A fixed character, which is escaped if it would read as a wildcard.
            signs.append(f"\\{alphabet}" if alphabet in "#%?_*\\" else alphabet)
        elif set(alphabet) <= set(DIGITS + "abcdef"):
            signs.append("*")
        else:
            signs.append("_" if alphabet.islower() else "?")
    domain = "@example.com" if template.suffix else ""
    return "".join(signs) + domain


def _series(real: Events) -> list[dict[str, Any]]:
    """The entries under `series`: monthly and weekly payments, where the real table has enough of them."""
    from ..synthesis.fitting.recurring import find_series  # The model is slow to import.
    from ..synthesis.model.series import MONTHLY
    from ..synthesis.real import RealRows

    rows = RealRows.of(real)
    # A series' payments have the same payee and categories or, where the table has neither, the same amount.
    varying = [name for name in rows.columns if name in real.schema.layout and not rows.is_constant(name)]
    payees = [name for name in varying if real.schema.roles_of(name) & {"merchant", "counterparty"}]
    categories = [name for name in varying if rows.kinds[name] == "category" and name != rows.roles.get("label")]
    same = payees + categories or [name for name in varying if name == rows.roles.get("amount")]

    period_of_row = find_series(rows, np.ones(len(rows), bool)).period
    shares = {"month": np.mean(period_of_row == MONTHLY), "week": np.mean(period_of_row == 7)}
    return [{"every": every, "same": same} for every, share in shares.items() if same and share > _RECURRING]


def _has_no_constant(invariant: Invariant) -> bool:
    """Whether it only relates columns. A range or a list of values would itself tell of the real rows."""
    match invariant.fact:
        case facts.Product(rate=rate):
            return rate == 1
        case facts.Balance(signed_by=signed_by, debit=debit):
            return not signed_by and not debit
        case facts.Nulls(case=case):
            return case.values == (None,)
    return isinstance(
        invariant.fact, facts.Order | facts.Equal | facts.Sum | facts.TimePart | facts.Counter | facts.OneFlag
    )
