"""Runs the docs' examples, page by page, in a folder that holds the files which they speak of."""

import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from synfid_pipeline.cli.main import parser
from synfid_pipeline.config.project import Config
from synfid_pipeline.documents import validate
from tests.support import COLUMNS, ROOT, cards

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ELSEWHERE = ("demo", "ui", "worker")
"""These take minutes or never end. The install, browser and cluster tests run them."""


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, project, synfid, monkeypatch):
    monkeypatch.chdir(project.path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    # Only the tutorial's table is large enough for a rule to be fit, which a handover needs.
    is_tutorial = page.name == "tutorial.md"
    only_parsed = ELSEWHERE if is_tutorial else (*ELSEWHERE, "handover")
    cards(400 if is_tutorial else 60).to_csv("payments.csv", index=False)
    cards(60, 1, ids=False).to_parquet("ctgan.parquet")
    project.set(real="payments.csv", generators={"ctgan": "ctgan.parquet"})
    for language, text in blocks(page):
        if named := re.match(r"# (\S+\.(yaml|py))\n", text):
            Path(named[1]).write_text(text)
        elif language == "yaml":
            validate(Config, {"real": "x", "columns": COLUMNS} | yaml.safe_load(text), page.name)
        elif language == "python":
            Path("example.py").write_text(text)
            runpy.run_path("example.py")
        for program, *arguments in filter(
            None, (shlex.split(line, True) for line in text.splitlines() * (language == "sh"))
        ):
            if program == "cd" and Path(arguments[0]).is_dir():
                os.chdir(arguments[0])
            elif program == "make":
                assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
            elif program == "synfid" and arguments[0] in only_parsed:
                parser().parse_args(arguments)
            elif program == "synfid":
                outcome = synfid(*arguments[: arguments.index(">") if ">" in arguments else None])
                assert outcome.status == 0, (arguments, outcome.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [link for link in re.findall(r"\]\(([^)#]+)", page.read_text()) if not (page.parent / link).exists()] == []
