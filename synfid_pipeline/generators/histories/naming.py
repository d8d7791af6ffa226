"""Made-up ids and categories, none of which the real table has."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Longs
from ...tables.columns import matches

_WHOLE_NUMBER = r"^(0|-?[1-9]\d{0,16})$"


def first_new_number(largest: float) -> int:
    """The next round number, such as 20,000 after 18,287. It shows no more than the size of the real ones."""
    digits = str(max(int(largest), 0))
    return int((int(digits[0]) + 1) * 10 ** (len(digits) - 1))


def made_up(numbers: Longs, real_values: pa.Array) -> pa.Array:
    """A text for each number: digits where the real values are whole numbers, so that the column keeps its type."""
    if len(real_values) and matches(real_values, _WHOLE_NUMBER).all():
        first = first_new_number(pc.max(real_values.cast(pa.int64())).as_py())
        return pa.array(numbers + first).cast(pa.large_string())
    prefix = "syn"
    while np.any(matches(real_values, rf"^{prefix}_\d+$")):
        prefix += "x"
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "_").cast(pa.large_string())
