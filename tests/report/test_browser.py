"""The demo's report, and an awkward one, as a browser shows and prints them."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor
from scipy import ndimage

from benchmarks.workloads import varied_rules
from synfid_pipeline import evaluate
from synfid_pipeline.cli.demo import write_project
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.report.answer import answer
from synfid_pipeline.report.sheet import COLOURS
from synfid_pipeline.results.summary import Summary
from synfid_pipeline.study.study import Study
from tests.browsers import chromium
from tests.report.sentences import Page, wrong_numbers
from tests.support import COLUMNS, RULES, cards, publish

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("demo")]
AUDIT = (Path(__file__).parent / "audit.js").read_text()
UNFOLD = "document.querySelectorAll('details').forEach(part => part.open = true)"
BROKEN_WORDS = """() => {
  const broken = [], range = document.createRange(), walker = document.createTreeWalker(document.body, 4);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.parentElement.checkVisibility() || node.parentElement.closest(".settings")) continue;
    for (const word of node.data.matchAll(/[a-z]{2,}/gi)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""
PRINTED_WIDTH = 695
"""A4 within the page's margins, in pixels."""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    config = write_project(tmp_path_factory.mktemp("demo"))
    return config, *publish(config)


@pytest.fixture(scope="module")
def report(demo):
    return demo[0].parent / "results" / "report.html"


def faults_of(page, least_texts=5000):
    audit = page.evaluate(AUDIT)
    assert audit["texts"] > least_texts
    return audit["faults"]


def test_the_demo_tells_its_story(demo):
    advice = answer(Summary.model_validate(demo[2]))
    others = {other.row.generator: other for other in advice.others}
    assert re.fullmatch(r"Use ours( for \d+ rules)?", advice.headline)
    assert advice.handover.startswith("synfid handover ours")
    linked = others.pop("linked_rows").row
    assert linked.dr_consecutive > 3 * max(1, linked.dr)
    assert {name: other.cause for name, other in others.items()} == {
        "high_amounts": "The column 'amount' is distorted",
        "shuffled_labels": "The labels are loose from behaviour",
        "noisy_copy": "It leaks real data",
        "shuffled_columns": "The links between the columns are lost",
        "real_rows": "A reference, not a candidate",
    }
    real = others["real_rows"].row
    assert "shuffled_columns" not in real.tied_with
    assert others["shuffled_columns"].row.dr > 3 * max(1, real.dr)


def test_the_demos_numbers_are_the_summarys(demo):
    descriptions = [rule.text.description for rule in Study.load(demo[0]).rules.active]
    assert wrong_numbers(*demo[1:], names=descriptions) == []
    assert "was fitted on real data" in demo[1]


@pytest.mark.parametrize("width", [390, 1440])
def test_the_demo_opens_short_and_is_legible_folded_and_unfolded(report, width):
    assert report.stat().st_size < 3_000_000
    with chromium(width) as page:
        page.goto(report.as_uri())
        # A phone stacks the plots that a desktop sets side by side.
        assert page.evaluate("document.documentElement.scrollHeight") < (10_000 if width == 390 else 5000)
        assert page.locator(".others li").first.bounding_box()["y"] < 700
        assert page.locator("#preview .plot:visible").count() == 3
        assert page.locator("#answer .plot").is_visible()
        assert page.locator("#published .plot:visible").count() == 4
        assert page.locator("#published table").first.is_visible()
        assert page.evaluate(BROKEN_WORDS) == []
        assert page.evaluate(AUDIT)["faults"] == []
        page.evaluate(UNFOLD)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert faults_of(page) == []
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"


@pytest.fixture(scope="module")
def printed(report):
    pdf = report.parent.parent / "report.pdf"
    with chromium(PRINTED_WIDTH) as page:
        page.goto(report.as_uri())
        page.emulate_media(media="print", color_scheme="dark")
        assert faults_of(page, least_texts=1000) == []
        assert page.evaluate(BROKEN_WORDS) == []
        page.pdf(path=pdf, format="A4")
    return pdf


def test_print_is_the_recommended_tables_evidence_in_about_a_dozen_pages_at_nine_points(demo, printed):
    text = subprocess.check_output(["pdftohtml", "-xml", "-i", "-stdout", "-zoom", "3", printed], text=True)
    assert min(map(int, re.findall(r'<fontspec id="\d+" size="(\d+)"', text))) >= 3 * 9
    assert 8 <= text.count("<page ") <= 14
    assert text.count("Alert volume") == 1
    words = " ".join(subprocess.check_output(["pdftotext", "-raw", printed, "-"], text=True).split())
    assert "The evidence for ours" in words
    judged = re.findall("(?:within|beyond) the tolerance of 20%", words)
    assert len(judged) == len(demo[2]["results"][0]["decision"]["rules"])


def test_the_marks_of_the_plots_are_on_the_printed_pages(demo, printed):
    subprocess.run(["pdftoppm", "-r", "96", "-png", printed, printed.parent / "page"], check=True)
    pages = [np.asarray(Image.open(file).convert("RGB"), int) for file in sorted(printed.parent.glob("page-*.png"))]

    def pixels_of(colour, page):
        return np.abs(page - ImageColor.getrgb(COLOURS[colour])).max(axis=2) < 12

    # Of what is in this colour on the first page's right half, only the fit rules' dots are solid.
    right_half = pages[0][:, pages[0].shape[1] // 2 :]
    dots = ndimage.label(ndimage.binary_erosion(pixels_of("good", right_half), np.ones((4, 4))))[1]
    [ours] = (
        own for own in demo[2]["results"] if (own["generator"], own["seed"]) == ("ours", demo[2]["preview"]["seed"])
    )
    assert dots == list(ours["decision"]["rules"].values()).count("fit") + 1  # One is the legend's.
    assert sum(pixels_of("synthetic", page).sum() > 200 for page in pages) >= 3
    assert all((page < 128).any() for page in pages)


def test_a_cell_of_the_grid_leads_to_its_evidence(report):
    with chromium(390) as page:
        page.goto(report.as_uri())
        evidence = page.locator("[data-generator=high_amounts] [data-rule=spend_24h] .measures")
        assert not evidence.is_visible()
        page.get_by_label("high_amounts, spend_24h: off").click()
        assert evidence.is_visible()
        assert 0 < evidence.bounding_box()["y"] < 600
        bar = page.locator("[data-generator=high_amounts] > summary").bounding_box()
        title = page.locator("[data-generator=high_amounts] [data-rule=spend_24h] > summary").bounding_box()
        assert 0 < bar["y"] + bar["height"] <= title["y"]


def test_the_first_screen_leads_to_threshold_transfer_and_that_to_each_rules_own(report):
    with chromium(390) as page:
        page.goto(report.as_uri())
        page.locator("#answer").get_by_text("Threshold transfer").click()
        ours = page.locator(".generator[data-generator=ours]")
        assert 0 < ours.get_by_text("held on real traffic").bounding_box()["y"] < 600
        ours.get_by_text("Rule by rule").click()
        ours.locator("a[href*='-t']", has_text="spend_24h").click()
        assert 0 < ours.get_by_text("Threshold of spend_24h").bounding_box()["y"] < 200


def test_no_two_sentences_run_together(demo):
    assert [
        text for _, text in Page(demo[1]).sentences if re.search(r"[a-z)]\.[A-Z][a-z]| an? (ip|None)\b", text)
    ] == []


def test_the_audit_finds_each_kind_of_fault():
    with chromium(390) as page:
        page.set_content(
            '<body style="background:#fff"><p style="font-size:11px">small</p><p style="color:#888">faint</p>'
            '<p style="margin-left:370px">wide</p><p>under</p><p style="margin-top:-30px">over</p>'
        )
        assert set(page.evaluate(AUDIT)["faults"]) == {
            "under 9 points: small",
            "too faint: faint",
            "the page scrolls sideways",
            "overflows: wide",
            "overlap: under | over",
        }


def test_links_in_a_notebook_stay_in_the_frame(tmp_path):
    shown = evaluate(cards(), cards(seed=1), columns=COLUMNS, rules=RULES, layers=[])._repr_html_()
    (notebook := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{shown}")
    with chromium() as page:
        page.goto(notebook.as_uri())
        frame = page.frame_locator("iframe")
        frame.locator(".grid td a").last.click()
        frame.locator("[data-rule=spend] .measures").wait_for(timeout=10_000)


def test_ten_generators_100_rules_and_long_names_open_offline_at_any_width(project):
    for seed in range(10):
        table = simulate(200, seed, largest=60).assign(amount=lambda t, seed=seed: t["amount"] * 1000 ** (seed % 4))
        table = table.assign(country=table["country"] + "漢W" * 20)
        table.drop(columns=["card"] * (seed % 3 > 0)).to_parquet(project.path / f"{seed}.parquet")
    names = {f"a_generator_with_a_{'W' * 30}_name_{seed}": f"{seed}.parquet" for seed in range(10)}
    project.set(real="0.parquet", columns=ROLES, generators=names, title="T" * 90)
    project.rules([*varied_rules()[1:], {"name": "W" * 70, "window": "1d", "when": "distinct(country) > 1"}])
    publish(project.config)
    report = project.path / "results" / "report.html"
    assert report.stat().st_size < 10_000_000
    with chromium() as page:
        problems, requests = [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert (problems, [url for url in requests if not url.startswith("data:")]) == ([], [report.as_uri()])
        assert page.locator(".generator").count() == 10
        some = "section > details:not(.generator), .generator:nth-of-type(4n), .generator details:nth-of-type(5n)"
        page.evaluate("some => document.querySelectorAll(some).forEach(part => part.open = true)", some)
        for width in (1440, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert faults_of(page) == []


def test_the_privacy_page_prints_by_itself_on_one_sheet(report, tmp_path):
    with chromium() as page:
        page.goto(f"{report.as_uri()}#privacy")
        page.locator(".foremost .sheet a").click()
        page.pdf(path=tmp_path / "privacy.pdf", format="A4")
    text = subprocess.run(
        ["pdftotext", tmp_path / "privacy.pdf", "-"], capture_output=True, text=True, check=True
    ).stdout
    text = text.strip("\f\n")
    assert (text.startswith("Privacy of"), "\f" in text, text.count("not run")) == (True, False, 1)
    assert all(part in text for part in ("A large spender", "The real values that leave", "What was not tested"))
