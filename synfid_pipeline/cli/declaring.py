"""What `synfid init --epsilon` proposes to declare public. It reads the real table, so a person must review it."""

import re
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
_ISO = r"%Y-%m-%d.*"


def proposals(real: Events, time_unit: str | None) -> dict[str, Any]:
    """The config's `period`, `kinds`, `forms`, `series` and `invariants`."""
    schema, roles = schema_of(real), real.schema.roles
    names = [name for name in real.schema.layout if name in real.columns]
    kinds = {name: schema.columns[name].kind for name in names}
    kinds |= {name: "category" for name in names if kinds[name] == "time" != real.schema.kinds[name]}
    worded: dict[str, str] = {name: kind for name, kind in kinds.items() if kind in ("identifier", "category")}
    if roles["entity"] in real.schema.layout:
        worded = {roles["entity"]: "identifier"} | worded
    return {
        "period": _period(real, time_unit or "s"),
        "kinds": kinds,
        "forms": {name: _form(real, name, kind) for name, kind in worded.items()},
        "series": _series(real),
        "invariants": [found.condition for found in discover(real) if _has_no_constant(found)],
    }


def read_options(real: Events) -> dict[str, str]:
    """Those that the usual reader guessed, and that the private one must be told."""
    options = {}
    for name, form in real.schema.layout.items():
        form = form | form.get("in_text_file", form)
        if form.get("number", {}).get("decimal") == ",":
            options["decimal"] = ","
        if name == real.schema.roles["time"] and not re.fullmatch(_ISO, form.get("pattern", "%Y-%m-%d")):
            options["date_format"] = form["pattern"].replace("%-", "%") + "%z" * ("offset" in form)
    parts = {form.get("field"): form.get("pattern", "") for form in real.schema.layout.values()}
    if parts.get("date") and not re.fullmatch(_ISO, parts["date"]):
        options["date_format"] = parts["date"].replace("%-", "%")
    if parts.get("date") and parts.get("clock") and ("date_format" in options or ":" not in parts["clock"]):
        options["date_format"] = f"{parts['date']} {parts['clock']}".replace("%-", "%")
    return options


def _period(real: Events, unit: str) -> list[Any]:
    """Whole months, or numbers of two digits, so that it does not show the first and the last row."""
    if not real.schema.dated:
        first, last = in_unit(np.array([real.time.min(), real.time.max()]), unit).astype(float)
        step = 10.0 ** (np.floor(np.log10(max(last - first, 1))) - 1)
        return [f"{np.floor(first / step) * step:.15g}", f"{np.ceil(last / step) * step:.15g}"]
    days = to_local(real.time[[0, -1]], real.schema.timezone) // DAY
    first_day, last_day = (date(1970, 1, 1) + timedelta(int(day)) for day in days)
    next_month = (last_day.replace(day=1) + timedelta(31)).replace(day=1)
    return [str(first_day.replace(day=1)), str(next_month - timedelta(1))]


def _form(real: Events, name: str, kind: str) -> dict[str, Any]:
    """A column's entry under `forms`: its type, the label's classes, and an identifier's pattern and check digits.

    A pattern that leaves too little room for new values is left out.
    """
    its_type = type_of(real.schema.layout[name])
    form = {
        "type": "boolean" if pa.types.is_boolean(its_type) else "integer" if pa.types.is_integer(its_type) else "text"
    }
    if name == real.schema.roles.get("label"):  # Fraud is too rare for the threshold, and its name is no secret.
        return {**form, "values": sorted(schema_of(real).columns[name].public)}
    if kind != "identifier":
        return form
    schema, column = schema_of(real), real.column(name).categories
    template = fit_form(column, schema.person_of_rows(real), schema.noise, name)[0].by_style[0].templates[0]
    if template.standard == "ipv4":
        return form | {"check": "ipv4"}
    pattern = _pattern(template)
    if 10 ** len(re.findall(r"(?<!\\)[#%?_*]", pattern)) < _AMPLE_ROOM * len(column.levels):
        return form
    is_checked = template.standard == "iban" or (template.standard == "luhn" and pattern.endswith("##"))
    return form | {"pattern": pattern} | ({"check": template.standard} if is_checked else {})


def _pattern(template: Template) -> str:
    """Without the digits of a real prefix, such as a BIN, and without a real mail domain."""
    signs: list[str] = []
    for alphabet in (*template.prefix, *template.alphabets):
        if alphabet.isdigit():
            signs.append("%" if set(alphabet) <= set(NONZERO) and not signs else "#")
        elif len(alphabet) == 1:
            signs.append("\\" * (alphabet in "#%?_*\\") + alphabet)
        else:
            is_hexadecimal = set(alphabet) <= set(DIGITS + "abcdef")
            signs.append("*" if is_hexadecimal else "_" if alphabet.islower() else "?")
    return "".join(signs) + "@example.com" * bool(template.suffix)


def _series(real: Events) -> list[dict[str, Any]]:
    """The entries under `series`: monthly and weekly payments, where the real table has enough of them."""
    from ..synthesis.fitting.recurring import find_series  # The model is slow to import.
    from ..synthesis.model.series import MONTHLY
    from ..synthesis.real import RealRows

    rows = RealRows.of(real)
    own = [name for name in rows.columns if name in real.schema.layout and not rows.is_constant(name)]
    payees = [name for name in own if real.schema.roles_of(name) & {"merchant", "counterparty"}]
    categories = [name for name in own if rows.kinds[name] == "category" and name != rows.roles.get("label")]
    same = payees + categories or [name for name in own if name == rows.roles.get("amount")]
    periods = find_series(rows, np.ones(len(rows), bool)).period
    common = [every for every, period in (("month", MONTHLY), ("week", 7)) if np.mean(periods == period) > _RECURRING]
    return [{"every": every, "same": same} for every in common if same]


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
