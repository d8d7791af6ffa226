"""Arrow columns as codes and distinct values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Ints
from .columns import Categories


def distinct(values: pa.ChunkedArray | pa.Array) -> Categories:
    """A column as categories, whose levels are its distinct values in the order in which they first appear."""
    encoded = pc.dictionary_encode(values if len(values) else pa.array([], values.type))
    if isinstance(encoded, pa.Array):
        return _categories(encoded.indices, encoded.dictionary)
    # The chunks share one dictionary. `combine_chunks` would compare it with itself for each of them.
    indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
    return _categories(indices, encoded.chunks[-1].dictionary)


def dictionary_of(values: pa.ChunkedArray) -> tuple[Ints, pa.ChunkedArray]:
    """Take apart a column that comes dictionary-encoded, each of whose chunks may have a dictionary of its own.

    Returns:
        Each row's code, with -1 for null, and the values that the codes point to. Those may repeat, or be null.
    """
    if pa.types.is_string_view(values.type.value_type):  # Arrow cannot take from those.
        values = values.cast(pa.dictionary(values.type.index_type, pa.large_string()))
    codes, dictionaries = [np.empty(0, np.int32)], []
    first_code = 0
    for chunk in values.chunks:
        part = _categories(chunk.indices, chunk.dictionary).compact()
        codes.append(np.where(part.nulls(), -1, part.codes + first_code))
        dictionaries.append(part.levels)
        first_code += len(part.levels)
    return np.concatenate(codes), pa.chunked_array(dictionaries, values.type.value_type)


def _categories(indices: pa.ChunkedArray | pa.Array, dictionary: pa.Array) -> Categories:
    """Arrow's indices into a dictionary as categories, in which a null is the code -1."""
    indices = indices.cast(pa.int32())
    return Categories(np.asarray(pc.fill_null(indices, -1) if indices.null_count else indices), dictionary)
