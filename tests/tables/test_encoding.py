import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from synfid_pipeline import trigger_table
from synfid_pipeline.tables.encoding import distinct
from synfid_pipeline.tables.values import plain, to_categories
from tests.support import COLUMNS, cards


def spelt(column):
    return column.to_arrow().cast(column.levels.type).to_pylist()


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("last", [None, "", "ab", "x" * 40])
def test_text_is_numbered_as_arrow_numbers_it(kind, last):
    """Texts of each length differ in one byte at each place, and there are enough to make the table grow."""
    words = ["x" * place + mark + "x" * rest for place in range(20) for rest in range(20) for mark in "x\0é"]
    words += [None, "", *map(str, range(15_000))]
    rows = [words[i] for i in np.random.default_rng(0).integers(len(words), size=40_000)] + [last]
    whole = pa.array(rows, kind)
    for values in (whole, whole[7:], pa.chunked_array([whole[:100], whole[:0], whole[100:]])):
        assert distinct(values).to_arrow().equals(pc.dictionary_encode(whole[-len(values) :]))


@pytest.mark.parametrize("only", [None, ""])
def test_a_long_column_without_any_bytes(only):
    assert set(spelt(distinct(pa.array([only] * 30_000, pa.string())))) == {only}


@pytest.mark.parametrize(
    "levels", [["7.0", " 7", "NA", "unused word"], [2.0, 2.5, None, 9.0], [True, False, True, False]]
)
def test_a_dictionary_reads_as_its_values_do(levels):
    chunks = [([0, 1, None, 2], levels), ([], levels), ([3, 1, 1], levels[::-1])]
    coded = pa.chunked_array(
        [pa.DictionaryArray.from_arrays(pa.array(codes, pa.uint8()), own) for codes, own in chunks]
    )
    assert spelt(to_categories(coded)) == spelt(to_categories(plain(coded)))


def test_categoricals_of_pandas_and_polars_give_the_same_triggers():
    rows = cards().astype({"card": str, "merchant": str})
    expected = trigger_table(rows, columns=COLUMNS)
    for coded in (
        rows.astype({"card": "category", "merchant": "category"}),
        pl.from_pandas(rows.astype({"time": "M8[us]"})).cast({"card": pl.Categorical, "merchant": pl.Categorical}),
    ):
        pd.testing.assert_frame_equal(trigger_table(coded, columns=COLUMNS), expected)
