"""synfid as users install it, away from the checkout."""

import json
import subprocess
import sys

import pytest

from tests.servers import graphql, ui
from tests.support import ROOT

pytestmark = pytest.mark.install


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_and_the_ui_work_in_a_folder_with_spaces_and_accents(tmp_path, source):
    (folder := tmp_path / "mes données à tester").mkdir()
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    install = [folder / "env/bin/python", "-m", "pip", "install", "--quiet", "-c", ROOT / "constraints.txt"]
    subprocess.run([*install, source(tmp_path)], check=True)
    synfid = [folder / "env/bin/synfid"]
    demo = subprocess.run([*synfid, "demo"], cwd=folder, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert demo.stderr.count("Compiling synfid's kernels") == 1
    board = {
        row["generator"]: row for row in json.loads((folder / "demo/results/summary.json").read_text())["leaderboard"]
    }
    assert [board[name]["decision"]["verdict"] for name in ("fresh_draw", "noisy_copy")] == ["fit", "unfit"]
    with ui(folder / "demo", synfid) as port:
        nodes = graphql(port, "{ assetNodes { assetKey { path } assetMaterializations(limit: 1) { runId } } }")[
            "assetNodes"
        ]
        assert sorted(own["assetKey"]["path"] for own in nodes if not own["assetMaterializations"]) == [
            ["generator_inputs"],
            ["real_file"],
        ]
