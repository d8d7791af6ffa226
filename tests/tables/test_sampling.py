import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import synfid_pipeline as synfid
from synfid_pipeline import InputError
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.tables.loading import load_real, load_synthetic
from synfid_pipeline.tables.sources import parts, text
from tests.support import COLUMNS, RULES, cards
from tests.tables import kinds

READING = Reading(columns={"entity": "card", "time": "time"}, sample=0.25)
TABLE = pd.DataFrame({
    "card": np.random.default_rng(0).integers(0, 2000, 6000),
    "time": pd.date_range("2024-01-01", periods=6000, freq="min"),
})  # fmt: skip


def sampled(table, reading=READING):
    return load_real(source_of(table, "table", "time"), reading)


def ids(events):
    return set(map(int, events.entity.text.to_pylist()))


def test_a_sample_is_its_share_of_whole_entities_and_lies_within_a_larger_one():
    chosen = ids(found := sampled(TABLE))
    assert len(chosen) / TABLE["card"].nunique() == pytest.approx(0.25, abs=0.03)
    assert sorted(found.origin) == list(TABLE.index[TABLE["card"].isin(chosen)])
    assert chosen < ids(sampled(TABLE, READING.model_copy(update={"sample": 0.5})))


@pytest.mark.parametrize("write", kinds.KINDS)
def test_every_kind_of_source_gives_the_same_sample(write, tmp_path):
    assert (
        sampled(write(TABLE[::-1].reset_index(drop=True), tmp_path))
        .to_frame()
        .astype(str)
        .equals(sampled(TABLE).to_frame().astype(str))
    )


@pytest.mark.parametrize("kind", [float, str, "category"])
def test_the_type_of_an_id_does_not_change_the_sample(kind):
    assert ids(sampled(TABLE.astype({"card": kind}))) == ids(sampled(TABLE))


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_file_is_sampled_in_batches_and_never_held_whole(tmp_path, monkeypatch, name):
    TABLE.to_parquet(tmp_path / "t.parquet", row_group_size=500)
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    for module, limit in [(parts, "BATCH_ROWS"), (text, "BATCH_ROWS"), (text, "_HELD")]:
        monkeypatch.setattr(module, limit, 500)
    source = source_of(tmp_path / name, "table", "time")
    source.content = source.content._replace(fetch=lambda _: pytest.fail("a whole column was read"))
    assert max(len(batch[0]) for batch in source.batches([0])) == 500
    assert list(load_real(source, READING).origin) == list(sampled(TABLE).origin)


def test_a_table_without_ids_is_thinned_to_the_real_share_of_rows():
    real = sampled(TABLE)
    thinned = load_synthetic(source_of(pa.table(TABLE[["time"]]), "other", None), real, READING)
    assert len(thinned) == pytest.approx(len(real), abs=3 * np.sqrt(len(real)))


def test_an_empty_sample_says_so():
    with pytest.raises(InputError, match="none in a sample of 1e-09"):
        sampled(TABLE, READING.model_copy(update={"sample": 1e-9}))


def test_alerts_of_a_sample_are_the_whole_tables_on_its_rows():
    table = cards().set_axis(cards().index + 1000)
    whole, part = (synfid.alert_table(table, columns=COLUMNS, rules=RULES, sample=own) for own in (None, 0.5))
    assert 0 < len(part) < len(whole)
    assert part.equals(whole.loc[part.index])


def test_the_summary_and_the_report_say_that_it_is_a_sample(tmp_path):
    result = synfid.evaluate(cards(), cards(seed=1, ids=False), columns=COLUMNS, rules=RULES, layers=[], sample=0.5)
    assert result.to_dict()["warnings"][0].startswith("This is a sample: 50% of the entities")
    assert "This is a sample" in result.write_report(tmp_path / "report.html").read_text()
