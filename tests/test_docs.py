"""Runs the docs' examples, page by page, in a folder that holds the files which they speak of."""

import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import yaml

import synfid_pipeline
from synfid_pipeline.cli.main import parser
from synfid_pipeline.config.project import Config
from synfid_pipeline.documents import validate
from tests.support import COLUMNS, ROOT, cards

USERS_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DEVELOPMENT = ROOT / "docs" / "development"
DEVELOPERS_PAGES = sorted(DEVELOPMENT.glob("*.md"))
PAGES = [*USERS_PAGES, *DEVELOPERS_PAGES, ROOT / "CHANGELOG.md"]
MOST_WORDS = 15_000
"""Of the users' pages together, so that the manual can be read in about an hour."""
ELSEWHERE = ("demo", "ui", "worker")
"""These take minutes or never end. The install, browser and cluster tests run them."""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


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


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name_of)
def test_the_examples_run(page, project, synfid, monkeypatch):
    monkeypatch.chdir(project.path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    # Only the tutorial's table is large enough for a rule to be fit, which a handover needs.
    is_tutorial = page.name == "tutorial.md"
    only_parsed = ELSEWHERE if is_tutorial else (*ELSEWHERE, "handover")
    cards(400 if is_tutorial else 60).to_csv("payments.csv", index=False)
    cards(60, 1, ids=False).to_parquet("ctgan.parquet")
    cards(60, 2, ids=False).to_parquet("tvae.parquet")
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
    page = DEVELOPMENT / "method.md"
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


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((path, anchor))
    assert broken == []


@pytest.mark.parametrize(
    ("index", "pages"), [(ROOT / "README.md", USERS_PAGES), (DEVELOPMENT / "README.md", DEVELOPERS_PAGES)]
)
def test_each_readme_lists_its_pages(index, pages):
    table = "".join(line for line in index.read_text().splitlines() if line.startswith("|"))
    listed = {index.parent / path for path in re.findall(r"\]\(([^)#]+)\)", table)}
    assert set(pages) - listed == {index}


def test_the_users_pages_stay_short():
    assert sum(len(page.read_text().split()) for page in USERS_PAGES) <= MOST_WORDS


def test_every_config_key_and_public_name_is_in_the_users_pages():
    manual = "".join(page.read_text() for page in USERS_PAGES)
    names = [*Config.model_json_schema()["properties"], *synfid_pipeline.__all__]
    assert [name for name in names if not re.search(rf"`{name}[`(:]", manual)] == []


def test_the_source_names_only_pages_that_exist():
    sources = [*(ROOT / "synfid_pipeline").rglob("*.py"), *(ROOT / "synfid_pipeline").rglob("*.jinja")]
    named = {path for source in sources for path in re.findall(r"docs/[\w/-]+\.md", source.read_text())}
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []
