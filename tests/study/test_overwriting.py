from pathlib import Path

import pytest

from synfid_pipeline import InputError
from synfid_pipeline.config.project import Project
from synfid_pipeline.study.overwriting import refuse_overwriting, refuse_overwriting_project


@pytest.fixture
def folder(tmp_path, monkeypatch):
    root = tmp_path / "a [b]"
    (root / "real" / "2024").mkdir(parents=True)
    for name in ("real/jan.csv", "real/2024/feb.csv", "bank.db"):
        (root / name).write_text("x")
    (root / "shortcut").symlink_to("real")
    monkeypatch.chdir(root)
    return root


@pytest.mark.parametrize(
    ("given", "output", "cause"),
    [
        ("real/jan.csv", "real/../real/jan.csv", "overwrite the input"),
        ("real/jan.csv", "shortcut/jan.csv", "overwrite the input"),
        ("real/*.csv", "real/jan.csv", "overwrite the input"),
        ("sqlite:///bank.db", "bank.db", "overwrite the input"),
        ("real", "real/new/out.parquet", "in the input folder"),
        ("real/20*", "real/2024/out.csv", "in the input folder"),
        ("real/*.csv", "real/mar.csv", "part of the input"),
        ("shortcut/*.csv", "real/mar.csv", "part of the input"),
        ("**/*.csv", "export/deep/out.csv", "part of the input"),
        ("real/20*", "real/2025/out.csv", "part of the input"),
    ],
)
def test_an_output_may_neither_replace_nor_join_an_input(folder, given, output, cause):
    for start in (Path(), folder):
        with pytest.raises(InputError, match=cause):
            refuse_overwriting([Path(output)], [given], start)


@pytest.mark.parametrize("output", ["real/out.parquet", "out.csv", "really/jan.csv", "real/2024/out.csv"])
def test_an_output_may_lie_beside_the_inputs(folder, output):
    refuse_overwriting([Path(output)], ["real/*.csv", "real/jan.csv", "postgresql://localhost/bank"])


@pytest.mark.parametrize("output", ["synfid.yaml", "rules.yaml", "a.parquet", "real_2.csv"])
def test_a_project_guards_all_that_it_reads(project, output):
    project.set(real="real*.csv")
    with pytest.raises(InputError, match="the input"):
        refuse_overwriting_project([project.path / output], Project.load(project.config))
