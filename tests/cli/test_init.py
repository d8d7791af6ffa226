import pytest

from synfid_pipeline.study.study import Study
from tests.support import cards
from tests.tables import kinds


@pytest.mark.parametrize("write", [kinds.sqlite, kinds.sqlite_url, kinds.duck, kinds.delta, kinds.glob])
def test_init_takes_every_kind_of_source(write, synfid, tmp_path):
    table = write(cards(), tmp_path)
    where = table.pop("path", None) or table.pop("url")
    flags = [part for side in ("", "synthetic-") for key, own in table.items() for part in (f"--{side}{key}", own)]
    assert synfid("init", tmp_path / "new", "--real", where, "--synthetic", f"mine={where}", *flags).status == 0
    found = synfid("triggers", "--config", tmp_path / "new" / "synfid.yaml", "--json").json
    assert found["real"]["rows"] == len(cards())


def test_init_recognises_a_file_with_no_header(synfid, tmp_path):
    path = kinds.headless(cards()[["card", "time", "amount"]], tmp_path)["path"]
    assert "seems to have no header" in synfid("init", tmp_path, "--real", path).out
    study = Study.load(tmp_path / "synfid.yaml")
    assert study.config.columns == {"entity": "column_1", "time": "column_2"}
    assert len(study.files.real()) == len(cards())


def test_what_init_suggests_can_be_turned_on(project, synfid, tmp_path):
    assert synfid("init", tmp_path, "--real", project.path / "real.csv").status == 0
    config = tmp_path / "synfid.yaml"
    config.write_text(config.read_text().replace("# gates:", "gates:").replace("# assignment:", "assignment:"))
    settings = Study.load(config).config
    assert (settings.gates.decision, settings.assignment) == ("fit", "learned")
