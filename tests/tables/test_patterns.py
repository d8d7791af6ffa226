import pyarrow as pa
import pyarrow.compute as pc
import pytest

from synfid_pipeline.tables.columns import matches, replaced

ASCII = [*map(chr, range(128)), "Ada Byron", "[a]", r"\pL", "a1", None]


@pytest.mark.parametrize("cells", [ASCII, [*ASCII, "É", "é", "漢", "٣"], [None], []])
@pytest.mark.parametrize(
    "pattern",
    [r"\pL", r"\PL", r"\pN", r"\p{Lu}\p{Ll}*", r"(?i)\p{Lu}", r"[^\pL\pN]", r"\[\pL\]", r"[[:digit:]\pL]\pN", r"\\pL"],
)
def test_a_pattern_means_what_it_does_in_arrow_whatever_the_text(pattern, cells):
    text = pa.array(cells, pa.large_string())
    assert matches(text, pattern).tolist() == [bool(own) for own in pc.match_substring_regex(text, pattern).to_pylist()]
    assert replaced(text, pattern, "#") == pc.replace_substring_regex(text, pattern, "#")
