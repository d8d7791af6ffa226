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


def commands(script):
    """Each line's words, without comments and without a redirection of the output."""
    for line in script.splitlines():
        words = shlex.split(line, comments=True)
        if words:
            yield words[: words.index(">")] if ">" in words else words


def anchors(page):
    """Of the page's headings, as GitHub spells them."""
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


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
        elif language == "sh":
            for program, *arguments in commands(text):
                if program == "cd" and Path(arguments[0]).is_dir():
                    os.chdir(arguments[0])
                elif program == "make":
                    assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
                elif program == "synfid" and arguments[0] in only_parsed:
                    parser().parse_args(arguments)
                elif program == "synfid":
                    outcome = synfid(*arguments)
                    assert outcome.status == 0, (arguments, outcome.err)


def test_the_worked_example_has_synfids_figures(tmp_path):
    page = ROOT / "docs" / "method.md"
    [code] = [text for language, text in blocks(page) if language == "python"]
    (tmp_path / "example.py").write_text(code)
    result = runpy.run_path(str(tmp_path / "example.py"))["result"]

    scope, statuses = result["scopes"]["all"], result["decision"]["rules"]
    bands = {rule: f"{scope['rules'][rule]['measures']['alerts_per_entity']['band']:.3f}" for rule in statuses}
    printed = re.findall(r"^\| `(\w)` \|.*\| ([\d.]+) \| `(\w+)` \|$", page.read_text(), re.MULTILINE)
    assert printed == [(rule, bands[rule], status) for rule, status in statuses.items()]
    assert (
        f"{scope['b_vr']:.3f}. The baseline is {scope['baseline']:.3f}, so DR is {scope['dr']:.1f}" in page.read_text()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((path, anchor))
    assert broken == []


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert [page.name for page in manual if f"(docs/{page.name}) |" not in readme.read_text()] == []
