"""Which real words and ids a table holds, whether or not that is a leak."""

from collections.abc import Iterator, Sequence
from typing import Literal, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...config.fields import NAMING_KINDS
from ...results.disclosure import RealValues
from ...schema.holders import FEWEST_PEOPLE, holders
from ..metrics.showing import printable
from .identifiers import Reappearing
from .tables import SearchedTables

_MOST_NAMED = 12


def real_values(tables: SearchedTables, identifier_tests: Sequence[Reappearing]) -> Iterator[RealValues]:
    """An entry for each category, identifier and text of which the table holds a real value."""
    tested = {test.column: test for test in identifier_tests}
    for name, column in tables.schema.columns.items():
        if column.kind == "category" and name in tables.real.parts[0].columns:
            values = _of_category(tables, name)
        elif column.kind in NAMING_KINDS and name in tested:
            kind = cast(Literal["identifier", "text"], column.kind)
            values = RealValues(column=name, kind=kind, common=tested[name].common, rare=tested[name].rare)
        else:
            continue
        if values.common or values.rare:
            yield values


def _of_category(tables: SearchedTables, name: str) -> RealValues:
    """How many of a category's real values the table holds, common and rare, with some that may be named."""
    written = pa.concat_arrays([part.columns[name].categories.compact().text for part in tables.synthetic]).unique()
    people = np.zeros(len(written) + 1, np.int64)  # The last is for all the values that are not written.
    for part in tables.real.parts:
        people += holders(part.columns[name].categories.positions_in(written), tables.people(part), len(people))
    public = pa.array(list(tables.schema.columns[name].public), pa.large_string())
    named = public.filter(pc.is_in(public, written))[:_MOST_NAMED].to_pylist()
    common = int(np.sum(people[:-1] >= FEWEST_PEOPLE))
    rare = int(np.count_nonzero(people[:-1])) - common
    return RealValues(column=name, kind="category", common=common, rare=rare, named=list(map(printable, named)))
