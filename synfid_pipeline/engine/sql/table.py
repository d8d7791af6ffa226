"""What a query knows of the table that it reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
from sqlglot import exp
from sqlglot.errors import SqlglotError

from ...errors import InputError
from ...tables.events import ColumnKind
from .dialects import Dialect


class Stored(NamedTuple):
    """Where and how a table that synfid wrote holds one of the rules' columns. Its cells need no cleaning."""

    column: str
    kind: ColumnKind
    type: pa.DataType


@dataclass(frozen=True)
class Table:
    """A table in a database. Of a user's, little is known, and a column is read whatever its type."""

    name: str
    """With dots between the catalog, the schema and the table."""
    columns: Sequence[str] = ()
    """Those that it is known to have: all of them, if synfid wrote it."""
    stored: Mapping[str, Stored] = field(default_factory=dict)
    """If synfid wrote it, by the name that the rules use."""
    row_number: str | None = None
    """If synfid wrote it, the column that gives its rows their order. A database keeps none by itself."""

    def reference(self, sql: Dialect) -> exp.Table:
        """The dotted name with every part quoted. Any other text is one name, whatever it holds."""
        name = self.name
        if not isinstance(name, str) or not name.strip():
            raise InputError("the query needs the name of a table")
        try:
            parsed = exp.to_table(name, dialect=sql.name)
            nodes = parsed.walk()
            is_name = all(isinstance(node, exp.Table | exp.Identifier) and not node.comments for node in nodes)
            parts = [part.name for part in parsed.parts] if is_name and ";" not in name else [name]
        except (SqlglotError, ValueError):
            # Unquoted, a name such as `my-project.payments` does not parse. Up to three parts are taken as they are.
            parts = name.split(".")
            if len(parts) > 3 or not all(parts):
                parts = [name]
        # SQLGlot's keywords for the parts of `catalog.db.table`, from the right.
        keywords = zip(("this", "db", "catalog"), reversed(parts), strict=False)
        return exp.Table(**{keyword: sql.identifier(part) for keyword, part in keywords})
