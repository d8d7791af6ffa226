import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from synfid_pipeline import trigger_table
from synfid_pipeline.tables.encoding import distinct
from synfid_pipeline.tables.values import plain, to_categories
from tests.support import COLUMNS, cards


def spelt(column):
    return column.to_arrow().cast(column.levels.type).to_pylist()


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_text_is_numbered_by_first_appearance_however_it_is_chunked(kind):
    whole = pa.array(["b", None, "", "b", "a", ""], kind)
    for values in (whole, pa.chunked_array([whole]), pa.chunked_array([whole[:2], whole[:0], whole[2:], whole[:0]])):
        column = distinct(values)
        assert column.codes.tolist() == [0, -1, 1, 0, 2, 1]
        assert column.levels.equals(pa.array(["b", "", "a"], kind))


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
