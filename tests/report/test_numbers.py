import random
import re

import pytest

from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.results.summary import Summary
from tests.report.sentences import NUMBER, Page, rounds_to, tally, wrong_numbers
from tests.support import RULES, Folder, cards, publish


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    project = Folder.create(tmp_path_factory.mktemp("numbers") / "project")
    cards(600).to_parquet(project.path / "real.parquet")
    for seed in (1, 2):
        cards(600, seed).to_parquet(project.path / f"fresh{seed}.parquet")
        cards(600, seed).assign(amount=lambda t: 5 * t["amount"]).to_parquet(project.path / f"dear{seed}.parquet")
    project.rules([*RULES, {"name": "never_1", "when": "amount > 1e9", "action": "block"}])
    generators = {name: name + "{seed}.parquet" for name in ("fresh", "dear")}
    generators |= {"copy": "real.parquet", "no_ids": {"reference": "real_rows"}}
    layers = {name: name in ("P1", "copying") for name in LAYER_NAMES}
    project.set(real="real.parquet", generators=generators, seeds=[1, 2], layers=layers, tolerance=0.25)
    return publish(project.config)


def test_every_number_in_a_sentence_is_the_summarys(published):
    page, summary = published
    assert sum(bool(re.search(r"\d", text)) for _, text in Page(page).sentences) > 80
    assert wrong_numbers(page, summary, tolerance=0.25) == []


def test_the_check_notices_any_one_wrong_number(published):
    page, summary = published
    sentences = sorted({own for own in Page(page).sentences if re.search(r" \d", own[1])}, key=str)
    for generator, sentence in sentences:
        found = random.Random(0).choice(list(re.finditer(r"(?<= )\d", sentence)))
        spoiled = f"{sentence[: found.start()]}9{sentence[found.start() :]}"
        about = f' data-generator="{generator}"' * bool(generator)
        assert wrong_numbers(f"<p{about}>{spoiled}</p>", summary, tolerance=0.25) == [spoiled]


def test_the_summarys_own_sentences_quote_the_figures_beside_them(published):
    checked = 0
    for row in published[1]["leaderboard"]:
        decision, counts = row["decision"], tally(row["decision"])
        for reason in (own for own in decision["reasons"] if own["kind"] == "rule"):
            synthetic, real = re.findall(NUMBER, re.sub(r"class \d|1,000 rows", "", reason["text"]))
            assert rounds_to(reason["synthetic"], synthetic.rstrip(",")) and rounds_to(reason["real"], real), reason
            assert row["measures"][reason["scope"]][reason["rule"]][reason["measure"]]["off"] or "seed" in reason
            checked += 1
        if found := re.match(r"Unfit: (\d+) of (\d+)", decision["text"]):
            assert list(map(int, found.groups())) == [counts["off"], sum(counts.values())]
    assert checked > 10


def test_each_cell_holds_synthetic_real_and_band_and_says_if_it_is_off_not_solid_or_the_worst(published):
    rows, summary = Page(published[0]).rows, published[1]
    checked = set()
    for row in summary["leaderboard"]:
        decision, by_scope = row["decision"], row["measures"]
        if row["generator"] == summary["preview"]["generator"]:
            [table] = (
                r for r in summary["results"] if (r["generator"], r["seed"]) == ("fresh", summary["preview"]["seed"])
            )
            decision = table["decision"]
            by_scope = {
                s: {name: own["measures"] for name, own in score["rules"].items()}
                for s, score in table["scopes"].items()
            }
        for rule, gap in decision["gaps"].items():
            shown = [cells for *about, cells in rows if about == [row["generator"], rule] and cells]
            worst = {(own["scope"], own["measure"]) for own in (gap["above"], gap["below"]) if own}
            for cells, (scope, by_rule) in zip(shown, by_scope.items(), strict=True):
                for (text, off), (name, measure) in zip(cells, by_rule[rule].items(), strict=True):
                    assert (off, "worst" in text) == (measure["off"], (scope, name) in worst)
                    assert not text or ("†" in text) != measure["solid"]
                    text = text.partition(" worst")[0]
                    figures = [measure["synthetic"], measure["real"], measure["band"]]
                    if " to " in text:
                        scale = {"alerts_per_1000_rows": 1000, "alerts_per_entity": 1e99}.get(name, 1)
                        figures[2:] = max(0, figures[1] - figures[2]), min(scale, figures[1] + figures[2])
                    assert all(map(rounds_to, figures, re.findall(f"{NUMBER}|n/a", text + "%" * ("% ±" in text))))
                    checked |= {sign for sign in ("†", "±", " to ") if sign in text}
    assert len(checked) == 3


def test_every_list_of_rules_has_one_order(published):
    page, summary = published
    [row] = (row for row in Summary.model_validate(summary).leaderboard if row.generator == "dear")
    evidence = page[page.index('on-screen" data-generator="dear"') :]
    assert re.findall(r'data-rule="(\w+)"', evidence)[:3] == row.decision.worst_first
    assert row.decision.worst_first[0] == row.decision.reasons[0].rule == "spend"


def test_every_link_has_one_target(published):
    ids = re.findall(r' id="([^"]+)"', published[0])
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"]+)"', published[0])) <= set(ids)


def test_every_caution_and_yardstick_is_explained(published):
    page, summary = published
    said = "\n".join(text for generator, text in Page(page).sentences if generator == "dear")
    [row] = (row for row in summary["leaderboard"] if row["generator"] == "dear")
    [caution] = (own for own in row["decision"]["cautions"] if own["kind"] == "layer")
    assert re.search(rf"{re.escape(caution['text'])} Seed \d\.\nWhat it means\. \w", said)
    assert "for comparison, and no candidates" in page
    assert "It is no privacy guarantee" in page
