import tempfile
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import synfid_pipeline as synfid
from synfid_pipeline.config.method import Partition
from synfid_pipeline.handover.export import export
from synfid_pipeline.handover.plain import PlainFiles
from synfid_pipeline.study.study import Study
from tests.support import COLUMNS, RULES, cards

MOMENTS = st.datetimes(datetime(2024, 1, 1), datetime(2024, 12, 31)).map(lambda own: own.replace(microsecond=0, fold=0))
ZONED = MOMENTS.map(lambda own: own.replace(tzinfo=UTC))
TIMES = [
    (pa.timestamp("ms"), MOMENTS),
    (pa.timestamp("ns", "+05:30"), ZONED),
    (pa.timestamp("us", "Europe/London"), ZONED),
    (pa.date32(), MOMENTS.map(datetime.date)),
    (pa.string(), MOMENTS.map(lambda own: f"{own.isoformat()}-03:00")),
    (pa.int64(), ZONED.map(lambda own: int(own.timestamp()))),
]
OTHERS = [
    *TIMES,
    (pa.int8(), st.integers(-128, 127)),
    (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float32(), st.floats(width=32, allow_nan=False)),
    (pa.float64(), st.floats(allow_nan=False)),
    (pa.bool_(), st.booleans()),
    (pa.decimal128(12, 2), st.integers(-(10**9), 10**9).map(lambda own: Decimal(own).scaleb(-2))),
    (pa.large_string(), st.sampled_from(["007", " 7", "NA", "", "=1+1", "1,5"]) | st.text(max_size=3)),
    (pa.dictionary(pa.int32(), pa.string()), st.sampled_from(["a", "b"])),
    (pa.binary(), st.binary(max_size=3)),
    (pa.time64("us"), st.times()),
    (pa.duration("ms"), st.integers(0, 10**6)),
    (pa.list_(pa.int64()), st.lists(st.integers(0, 9), max_size=2)),
    (pa.struct({"a": pa.int64()}), st.fixed_dictionaries({"a": st.integers(0, 9)})),
]


@st.composite
def tables(draw):
    """A real table, and a synthetic one with the same types, maybe no ids, and maybe columns of its own."""
    kinds = {
        "card": draw(st.sampled_from([(pa.int16(), st.integers(0, 3)), (pa.string(), st.sampled_from(["01", "1"]))]))
    }
    kinds["time"] = draw(st.sampled_from(TIMES))
    kinds |= {f"c{i}": own for i, own in enumerate(draw(st.lists(st.sampled_from(OTHERS), min_size=2, max_size=6)))}

    def table(names):
        rows, columns = draw(st.integers(1, 5)), {}
        for name in names:
            kind, cells = kinds[name]
            columns[name] = pa.array([draw(cells), *(draw(st.none() | cells) for _ in range(rows))], kind)
        return pa.table(columns)

    real = table(list(kinds)[:-1])
    return real, table(draw(st.permutations(list(kinds)[draw(st.integers(0, 1)) :])))


def exported(config, generator, form="parquet"):
    paths = export(
        Study.load(config), Partition(generator, 42), config.parent / "export", PlainFiles(form, with_real=True)
    )
    return {path.stem: path for path in paths}


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(tables())
def test_an_export_reads_back_as_the_input_plus_the_entity(pair):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, table in zip(("real", "mine"), pair, strict=True):
            pq.write_table(table, folder / f"{file}.parquet")
        config = {"real": "real.parquet", "generators": {"mine": "mine.parquet"}, "time_unit": "s"}
        config |= {"columns": {"entity": "card", "time": "time"}}
        (folder / "synfid.yaml").write_text(yaml.safe_dump(config))
        given = pq.read_table(folder / "mine.parquet")
        back = pq.read_table(exported(folder / "synfid.yaml", "mine")["mine_42_assigned"])
    if "card" not in given.column_names:
        assert back["card"].is_null().equals(given["time"].is_null())
        back = back.drop_columns("card")
    assert back.schema == given.schema
    assert back.to_pylist() == given.to_pylist()


TEXT = """When,is_fraud,amount,merchant,items,online,note
2024-03-04T09:30:00+02:00,0,12.50,007,3,true,=1+1
,0,1,008,,false,
2024-03-04T09:31:00-05:00,1,-3,009,12,true,"a, b"
"""


def test_a_text_file_comes_back_cell_for_cell_or_with_its_types(project):
    (project.path / "mine.csv").write_text(TEXT)
    project.set(generators={"mine": {"path": "mine.csv", "rename": {"When": "time"}}})
    given = pd.read_csv(project.path / "mine.csv", dtype=str)
    back = pd.read_csv(exported(project.config, "mine", "csv")["mine_42_assigned"], dtype=str)
    assert back.drop(columns="card").equals(given.replace("=1+1", "'=1+1"))
    typed = pq.read_table(exported(project.config, "mine")["mine_42_assigned"])
    assert " ".join(map(str, typed.schema.types[:-1])) == "string int64 double string int64 bool string"
    assert typed["When"][0].as_py() == "2024-03-04T09:30:00+02:00"


@pytest.mark.parametrize(("generator", "sample"), [("a", None), ("b", None), ("a", 0.5), ("copula", None)])
def test_the_exported_alerts_are_those_of_the_exported_rows(project, generator, sample):
    project.set(sample=sample, generators=project.get("generators") | {"copula": {"reference": "gaussian_copula"}})
    files, names = exported(project.config, generator), [rule["name"] for rule in RULES]
    rows, alerts = (pd.read_parquet(files[f"{generator}_42_{own}"]) for own in ("assigned", "alerts"))
    assert alerts[["card", "time"]].equals(rows[["card", "time"]])
    assert alerts[names].equals(synfid.alert_table(rows, columns=COLUMNS, rules=RULES))
    expected = synfid.alert_table(cards(), columns=COLUMNS, rules=RULES, sample=sample)
    assert pd.read_parquet(files["real_alerts"])[names].equals(expected.reset_index(drop=True))


def export_of(synfid, project, generator, *flags):
    """The outcome, and the names of the files in the folder."""
    outcome = synfid("export", generator, "--config", project.config, "--to", project.path / "export", *flags)
    return outcome, sorted(path.stem for path in project.path.glob("export/*"))


def test_real_files_are_written_only_when_asked_for_and_named_as_long_as_they_lie_there(project, synfid):
    outcome, files = export_of(synfid, project, "b")
    assert (outcome.status, files) == (0, ["b_42_alerts", "b_42_assigned", "b_42_triggers"])
    assert "real ids" not in outcome.err
    assert export_of(synfid, project, "b", "--with-real")[1] == [*files, "real_alerts", "real_triggers"]
    assert "real_alerts.parquet, real_triggers.parquet in it hold real ids" in export_of(synfid, project, "b")[0].err


@pytest.mark.parametrize(("generator", "cause"), [("real.csv", "leaks"), ({"reference": "row_bootstrap"}, "reference")])
def test_a_copy_or_a_reference_needs_with_real_though_the_layer_is_off(project, synfid, generator, cause):
    project.set(generators={"g": generator}, layers={"copying": False})
    outcome, files = export_of(synfid, project, "g")
    assert (outcome.status, files) == (1, [])
    assert cause in outcome.err and "--with-real" in outcome.err
    assert "g_42_assigned" in export_of(synfid, project, "g", "--with-real")[1]


def test_a_column_that_was_never_searched_needs_with_real(project, synfid):
    cards().assign(email="ada@example.org").to_csv(project.path / "real.csv", index=False)
    cards(seed=2).assign(email="ada@example.org").to_parquet(project.path / "b.parquet")
    project.set(ignore=["email"])
    assert "Left out 'email'" in export_of(synfid, project, "b")[0].err
    assert list(pd.read_parquet(project.path / "export/b_42_assigned.parquet")) == list(cards())
    export_of(synfid, project, "b", "--with-real")
    assert "email" in pd.read_parquet(project.path / "export/b_42_assigned.parquet")


def test_the_seed_is_the_configs_first(project, synfid):
    project.set(seeds=[7, 3])
    assert "b_7_assigned" in export_of(synfid, project, "b")[1]


def test_an_export_does_not_join_the_real_files(project, synfid):
    project.set(real="**/*.csv")
    outcome, files = export_of(synfid, project, "b", "--format", "csv")
    assert (outcome.status, files) == (2, [])
    assert "would become part of the input" in outcome.err
