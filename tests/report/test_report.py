import base64
import csv
import io
import re
from functools import cache

import pytest

from benchmarks.workloads import varied_rules
from synfid_pipeline import evaluate
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.metrics.ranking import leaderboard
from synfid_pipeline.report import tables, wording
from synfid_pipeline.results.summary import Scorecard, Standing, Summary
from synfid_pipeline.study.steps.results import scorecard
from tests.support import COLUMNS, RULES, cards

HOSTILE = "<script>x</script> $a^$ |"


def answers_of(summary):
    return wording.answers(Summary.model_validate(summary))


def everything_in(page):
    return page + "".join(base64.b64decode(image).decode() for image in re.findall(r"base64,([^\"]+)", page))


@cache
def hostile():
    real, synthetic = (
        simulate(300, seed, largest=60)
        .assign(
            card=lambda t: "card-" + t["card"].astype(str), is_fraud=lambda t: t["is_fraud"].map({0: "ok", 1: "=1+1"})
        )
        .rename(columns={"amount": HOSTILE})
        for seed in (0, 1)
    )
    rules = [
        {"name": "spend", "description": HOSTILE, "window": "1d", "when": "sum(amount) > 300"},
        {"name": "ips", "window": "7d", "when": "distinct(ip) > 2 and distinct(device) > 1"},
        {"name": "listed", "when": f'device == "{real["device"][0]}" and count() > 0'},
    ]
    return real, evaluate(
        real, synthetic.drop(columns="card"), columns=ROLES | {"amount": HOSTILE}, rules=rules, layers=["columns"]
    )


def test_users_text_stays_text_and_no_id_is_shown(tmp_path):
    real, result = hostile()
    content = everything_in(result.write_report(tmp_path / "report.html").read_text())
    assert "<script" not in content
    assert "real &lt;script&gt;" in content
    assert "$a^$" in content
    content += str(result.to_dict())
    assert [value for name in ("card", "ip", "device") for value in set(real[name]) if value in content] == []
    assert wording.CAVEAT.replace("'", "&#39;") in content


def test_a_cell_that_a_spreadsheet_would_run_is_marked_as_text():
    files = tables.files(Summary.model_validate(hostile()[1].to_dict()))
    assert {row["scope"] for row in csv.DictReader(io.StringIO(files["rules.csv"]))} == {"all", "ok", "'=1+1"}
    assert tables.escaped("a|b <i>") == r"a\|b \<i\>"


def test_a_notebook_gets_the_report_in_a_frame():
    result = evaluate(cards(), cards(), columns=COLUMNS, rules=RULES, layers=[])
    assert result._repr_html_().startswith('<iframe srcdoc="&lt;!doctype html&gt;')
    assert "| 1 | synthetic | 0.0000 |" in repr(result)


@pytest.mark.parametrize(
    ("synthetic", "stand_in", "flaw"),
    [
        (cards(600, 1), "Yes, for these 2 rules", "None was found"),
        (cards(600), "Yes, for these 2 rules", "It copies real rows"),
        (cards(600, 1).assign(amount=900), "No", "The column 'amount' is distorted"),
        (cards(600, 1, ids=False), "No", "The rows carry no entity"),
        (cards(10, 1), "The data cannot tell", "None could be shown"),
    ],
)
def test_the_first_screen_answers_in_plain_words(synthetic, stand_in, flaw):
    answers = answers_of(evaluate(cards(600), synthetic, columns=COLUMNS, rules=RULES, layers=["copying"]).to_dict())
    assert (answers.stand_in.brief, answers.flaw.brief) == (stand_in, flaw)


def test_without_ids_a_flaw_is_stated_against_the_control():
    table = cards(600, 1, ids=False).assign(amount=900)
    summary = evaluate(cards(600), table, columns=COLUMNS, rules=RULES, layers=[]).to_dict()
    worst = summary["results"][0]["diagnosis"][0]
    assert answers_of(summary).flaw.reason.endswith(f"Real rows without ids give {worst['control']:.1%}.")
    assert "of the gap to the control" in worst["causes"][0]["evidence"]


@pytest.mark.parametrize(("rival_gap", "explained"), [(0, True), (1, False)])
def test_a_leader_without_the_smallest_raw_gap_says_why_it_leads(rival_gap, explained):
    summary = evaluate(cards(600), cards(600, 1, ids=False), columns=COLUMNS, rules=RULES, layers=[]).to_dict()
    summary["leaderboard"].append(summary["leaderboard"][0] | {"generator": "rival", "b_vr": rival_gap})
    assert ("smaller raw gap" in answers_of(summary).closest) == explained


def test_a_yes_covers_only_the_rules_that_are_within_noise():
    summary = evaluate(cards(600), cards(600, 1), columns=COLUMNS, rules=RULES, layers=[]).to_dict()
    summary["results"][0]["scopes"]["all"]["rules"]["spend"]["verdict"] = "degraded"
    answer = answers_of(summary).stand_in
    assert answer.brief == "For 1 of the 2 rules"
    assert answer.reason.endswith("It differs beyond noise in spend.")


def test_seeds_that_disagree_are_counted_beside_the_verdict():
    good, bad = (
        evaluate(cards(600), table, columns=COLUMNS, rules=RULES, layers=[], seed=seed).to_dict()
        for seed, table in enumerate([cards(600, 1), cards(600, 1).assign(amount=900)])
    )
    results = good["results"] + bad["results"]
    summary = good | {"results": results, "leaderboard": leaderboard([Scorecard(**result) for result in results])}
    assert wording.remarks(summary["leaderboard"][0]) == "degraded on 1 of 2 seeds"
    assert answers_of(summary).stand_in.brief == "No"
    assert answers_of(summary).stand_in.reason.endswith("The seeds disagree: it is degraded on 1 of 2 seeds.")
    assert wording.remarks(Standing(**bad["leaderboard"][0])) == ""


def test_too_little_data_is_not_called_no_gap():
    page = evaluate(cards(15), cards(15, 1).assign(amount=900), columns=COLUMNS, rules=RULES, layers=[])._repr_html_()
    assert "No diagnosis: the data cannot tell a gap from noise." in page


def test_a_value_compared_with_an_earlier_rows_earlier_one_is_withheld(tmp_path):
    real = cards(300).assign(merchant=lambda t: "secret" + t["merchant"].astype(str))
    rule = {"name": "deep", "when": f"previous(previous(merchant)) == {real['merchant'][0]!r}"}
    result = evaluate(real, real, columns=COLUMNS, rules=rule, layers=[])
    assert "secret" not in everything_in(result.write_report(tmp_path / "report.html").read_text())


def test_a_range_of_card_numbers_shows_none_of_them(tmp_path):
    real = cards(300).assign(card=lambda t: 4_000_001_000_000 + t["card"].factorize()[0])
    rule = {"name": "range", "when": "amount > 50 and entity >= 4000001000100"}
    result = evaluate(real, real.assign(amount=1), columns=COLUMNS, rules=rule, layers=[])
    content = everything_in(result.write_report(tmp_path / "report.html").read_text()) + str(result.to_dict())
    assert not re.search(r"4,?000,?001,?000", content)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_amounts_near_the_float_limit_are_still_plotted():
    huge = cards(300, 1).assign(amount=lambda t: t["amount"] / t["amount"].max() * 1.7e308)
    assert "Synthetic against real" in evaluate(cards(300), huge, columns=COLUMNS, rules=RULES, layers=[])._repr_html_()


@pytest.mark.browser
def test_ten_generators_and_100_rules_open_offline_at_any_width(project):
    from tests.browsers import chromium

    for seed in range(10):
        simulate(200, seed, largest=60).drop(columns=["card"] * (seed % 3 > 0)).to_parquet(
            project.path / f"{seed}.parquet"
        )
    names = {f"a_generator_with_a_rather_long_name_{seed}": f"{seed}.parquet" for seed in range(10)}
    project.set(real="0.parquet", columns=ROLES, generators=names, layers={})
    project.rules(varied_rules())
    study = project.study()
    for partition in study.config.partitions:
        scorecard.get(study.on(partition))
    study.publish()
    report = project.path / "results" / "report.html"
    assert report.stat().st_size < 10_000_000
    with chromium() as page:
        problems, requests = [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert (problems, [url for url in requests if not url.startswith("data:")]) == ([], [report.as_uri()])
        assert page.locator("section.generator").count() == 10
        assert page.evaluate("document.images.length > 30 && [...document.images].every(own => own.naturalWidth > 0)")
        for width in (1400, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
