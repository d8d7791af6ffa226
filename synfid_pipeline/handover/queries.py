"""The folder's SQL, and the settings by which its table is read."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..config.reading import Reading
from ..engine.language.binding import Meaning
from ..engine.rules import Rule, columns_of
from ..engine.sql.dialects import Inexpressible, dialect_named
from ..engine.sql.loading import load_script
from ..engine.sql.queries import alerts_query, breaches_query
from ..engine.sql.table import Table
from .folder import TABLE_FILE
from .rule_file import rewritten
from .table import ReceiversTable

_TABLE = "transactions"


def columns_read(rules: Sequence[Rule], derived: Mapping[str, Meaning]) -> set[str]:
    """The columns that these rules read, directly or through derived ones, and those derived ones too."""
    names = columns_of(rules)
    for name in reversed(list(derived)):  # Each can read only those before it.
        if name in names:
            names |= set(derived[name].columns)
    return names


@dataclass(frozen=True)
class Queries:
    """Writes SQL on the receiver's table. `project` is how the sender's tables are read, with its `derived` columns."""

    table: ReceiversTable
    project: Reading
    derived: Mapping[str, Meaning]
    dialect: str

    def load(self) -> bytes:
        return load_script(self.table.rows, TABLE_FILE, _TABLE, dialect_named(self.dialect))

    def alerts(self, rules: Sequence[Rule]) -> bytes:
        return self._query(alerts_query, rules)

    def breaches(self, invariants: Sequence[Rule]) -> bytes:
        return self._query(breaches_query, invariants)

    def reading(self, rules: Sequence[Rule]) -> Reading:
        """How these rules read the table: with only the derived columns that they need, and no comment on those.

        An entity or a time of several columns is one column there, under its joint name.
        """
        read = columns_read(rules, self.derived)
        derive = {name: rewritten(text, {}) for name, text in self.project.derive.items() if name in read}
        present = {*self.table.rows.column_names, *derive}
        columns = {role: str(name) for role, name in self.project.columns.items() if name in present}
        times = {"timezone": self.project.timezone, "time_unit": self.table.time_unit}
        return Reading.model_validate({"columns": columns, "derive": derive, **times})

    def _query(self, write: Callable[[Sequence[Rule], Reading, Table, str], str], rules: Sequence[Rule]) -> bytes:
        """The text of a .sql file: what `write` makes of the rules, as a query on the table that is handed over."""
        name = f'"{TABLE_FILE}"' if self.dialect == "duckdb" else _TABLE  # DuckDB needs no loading.
        source = Table(name, self.table.rows.column_names, self.table.stored, self.table.row_number)
        return f"{write(rules, self.reading(rules), source, self.dialect)}\n".encode()


def expressible(rules: Sequence[Rule], query: Callable[[Sequence[Rule]], bytes]) -> list[Rule]:
    """Those of the rules for which the query can be written. For each of the others, a warning says why not."""
    kept = []
    for rule in rules:
        try:
            query([rule])
            kept.append(rule)
        except Inexpressible as error:
            logging.getLogger("synfid").warning(str(error))
    return kept
