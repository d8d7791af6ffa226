import csv
import io
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import evaluate
from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.evaluation.disclosure.sentences import SOUGHT
from synfid_pipeline.report import tables, terminal, wording
from synfid_pipeline.report.answer import answer, objection
from synfid_pipeline.results.decision import Caution, Measure, ProbeFamily, Probes
from synfid_pipeline.results.summary import Summary
from synfid_pipeline.study.inputs import Tables
from tests.support import COLUMNS, RULES, cards, publish


@cache
def everything():
    synthetic = {
        "fresh": cards(1500, 1),
        "copy": cards(1500),
        "dear": cards(1500, 1).assign(amount=900),
        "no_ids": cards(1500, 1, ids=False).assign(amount=900),
        "tiny": cards(10, 1),
    }
    found = evaluate(cards(1500), synthetic, columns=COLUMNS, rules=RULES, layers=["copying"])
    return Summary.model_validate(found.to_dict())


def only(*names):
    return everything().model_copy(
        update={"leaderboard": [r for r in everything().leaderboard if r.generator in names]}
    )


@pytest.mark.parametrize(
    ("names", "headline", "scope"),
    [
        (["copy", "dear", "fresh", "tiny"], "Use fresh", ["It is fit for all 2 rules."]),
        (
            ["copy", "dear", "tiny"],
            "No table is fit. Use dear for 1 rule only",
            ["It is fit for 1 of 2 rules: burst."],
        ),
        (["copy"], "Do not use copy", []),
        (["copy", "no_ids"], "Use none of these tables", []),
        (["copy", "tiny"], "There is too little data to approve a table", []),
        ([], "No generator has a result yet", []),
    ],
)
def test_the_answer_names_the_table_and_its_rules(names, headline, scope):
    found = answer(only(*names))
    assert (found.headline, found.points.get("Rules", [])[:1]) == (headline, scope)
    assert len(found.others) == len(names) - bool(scope)


def test_where_no_table_serves_the_answer_names_the_first_of_those_that_are_ranked_together():
    summary = only("no_ids", "copy")
    row, copy = summary.leaderboard
    assert answer(summary).ranking is None
    [table] = (result for result in summary.results if result.generator == "no_ids")
    results = [*summary.results, table.model_copy(update={"generator": "closer"})]
    rows = [row.model_copy(update={"generator": "closer"}), row.model_copy(update={"rank": 2}), copy]
    summary = summary.model_copy(update={"leaderboard": rows, "results": results})
    assert "closer ranks first" in answer(summary).ranking
    assert answer(summary).ranking in tables.leaderboard_markdown(summary)


def test_each_other_table_gets_its_own_cause():
    causes = {other.row.generator: other.cause for other in answer(only("fresh", "dear", "tiny", "copy")).others}
    assert list(causes.items()) == [
        ("dear", "The column 'amount' is distorted"),
        ("tiny", "It cannot be approved"),
        ("copy", "It leaks real data"),
    ]


def test_a_cause_that_only_a_later_seed_shows_is_named():
    summary = only("dear")
    [row], results = summary.leaderboard, {result.generator: result for result in summary.results}
    seeds = [
        results[name].model_copy(update={"generator": "dear", "seed": i}) for i, name in enumerate(["fresh", "dear"])
    ]
    row = row.model_copy(update={"seeds": [0, 1], "degraded_seeds": 1, "tied_with": []})
    assert objection(summary.model_copy(update={"results": seeds}), row).cause == "The column 'amount' is distorted"
    assert wording.remarks(row) == "degraded on 1 of 2 seeds"


def test_the_answer_says_which_searches_ran_and_claims_no_more():
    [fresh] = (result for result in everything().results if result.generator == "fresh")
    found, _, not_run = " ".join(answer(everything()).points["Privacy"]).partition("Not searched for")
    assert set(fresh.decision.disclosure.searches.values()) == {"nothing_found", "not_run"}
    for name, outcome in fresh.decision.disclosure.searches.items():
        assert (SOUGHT[name] in found, SOUGHT[name] in not_run) == (outcome != "not_run", outcome == "not_run")


def with_pooled(decision):
    """The table `fresh` as one of two seeds, of a generator with this decision."""
    summary = only("fresh")
    row = summary.leaderboard[0].model_copy(update={"seeds": [42, 43], "decision": decision})
    return summary.model_copy(update={"leaderboard": [row]})


def test_the_answer_for_a_seed_is_that_seeds_own_decision_with_its_caution():
    pooled = only("fresh").leaderboard[0].decision
    summary = with_pooled(pooled.model_copy(update={"rules": pooled.rules | {"spend": "unchecked"}, "cautions": []}))
    caution = Caution(kind="disclosure", text="Only this seed has it.")
    results = [
        own.model_copy(update={"decision": own.decision.model_copy(update={"cautions": [caution]})})
        for own in summary.results
    ]
    found = answer(summary.model_copy(update={"results": results}))
    assert (found.points["Rules"], found.cautions) == (["It is fit for all 2 rules."], [caution])


def test_a_rule_that_is_off_over_all_seeds_is_taken_away_from_a_fit_seed_in_so_many_words():
    found = answer(with_pooled(only("dear").leaderboard[0].decision))
    assert (found.headline, found.handover) == ("No table is fit. Use fresh for 1 rule only", None)
    own, verdicts, taken = found.points["Rules"]
    assert own == "It is fit for all 2 rules."
    assert verdicts == "This table alone is fit, but over all seeds the generator is unfit."
    assert taken.startswith("Do not test spend (")


def test_a_rule_that_is_off_only_over_all_seeds_gets_a_cause_and_a_remedy(project):
    def table(seed, shift):
        return pd.DataFrame({"e": np.arange(1000) + 1000 * seed, "t": 0, "x": np.arange(1000) + shift})

    table(0, 0).to_parquet(project.path / "real.parquet")
    for seed, shift in enumerate([32, 32, 32, 32, 32, 8], start=1):
        table(seed, shift).to_parquet(project.path / f"{seed}.parquet")
    project.rules([{"name": "large", "when": "x >= 900"}])
    options = {"seeds": list(range(1, 7)), "probes": False, "layers": dict.fromkeys(LAYER_NAMES, False)}
    project.set(
        real="real.parquet", columns={"entity": "e", "time": "t"}, generators={"g": "{seed}.parquet"}, **options
    )
    page, summary = publish(project.config)
    assert {result["decision"]["rules"]["large"] for result in summary["results"]} == {"unchecked", "fit"}
    [against] = answer(Summary.model_validate(summary)).others
    assert against.row.decision.rules == {"large": "off"}
    assert against.cause.startswith("The column 'x' is distorted")
    assert "<b>Remedy.</b>" in page


def test_the_terminal_says_the_same_on_one_screen(capsys):
    terminal.show_summary(everything())
    lines, found = capsys.readouterr().out.splitlines(), answer(everything())
    assert lines[:2] == ["Use fresh.", " ".join(found.scope)]
    said = [f"{row.generator}: {cause}. {reason}" for row, cause, reason in found.others]
    dear, cause, _ = found.others[0]
    assert {said[0], f"dear: {cause}. spend has {dear.decision.gaps['spend'].brief}."} & set(lines)
    assert {text.partition(". ")[0] for text in said} <= {line.partition(". ")[0].rstrip(".") for line in lines}
    assert sum(1 + len(line.rstrip()) // 81 for line in lines) <= 24


def test_the_tables_lead_with_the_decision():
    files = tables.files(everything())
    assert files["leaderboard.md"].startswith("**Use fresh.** Searches for copied rows")
    assert "It is fit for all 2 rules." in files["leaderboard.md"]
    board = {row["generator"]: row for row in csv.DictReader(io.StringIO(files["leaderboard.csv"]))}
    assert [board["dear"][key] for key in ("decision", "rules_fit", "rules_off")] == ["unfit", "1", "1"]
    assert [board[name]["disclosure"] for name in ("fresh", "copy")] == ["clear", "leaks"]
    gaps = {result.generator: result.decision.gaps for result in everything().results}
    for name in ("rules.csv", "measures.csv"):
        for row in csv.DictReader(io.StringIO(files[name])):
            assert row["status_gap"] == gaps[row["generator"]][row["rule"]].text
    measures = csv.DictReader(io.StringIO(files["measures.csv"]))
    assert {row["rule"] for row in measures if (row["generator"], row["off"]) == ("dear", "True")} == {"spend"}


@pytest.mark.parametrize(
    ("alone", "seed", "headline"),
    [
        (["fresh", "fresh"], 0, "Use fresh"),
        (["dear", "fresh"], 1, "Use fresh"),
        (["copy", "dear"], 1, "No table is fit. Use fresh for 1 rule only"),
    ],
)
def test_the_answer_names_a_seed_whose_own_table_is_fit_for_the_rules_that_it_names(alone, seed, headline):
    summary, results = only("fresh"), {result.generator: result for result in everything().results}
    seeds = [results[name].model_copy(update={"generator": "fresh", "seed": i}) for i, name in enumerate(alone)]
    board = [summary.leaderboard[0].model_copy(update={"seeds": [0, 1]})]
    found = answer(summary.model_copy(update={"results": seeds, "leaderboard": board}))
    assert (found.headline, found.scope[0]) == (headline, f"Take the table of seed {seed}.")


def test_a_rule_that_is_off_is_named_with_its_gap():
    summary = only("dear")
    assert f"Do not test spend ({summary.leaderboard[0].decision.gaps['spend'].brief}) on it." in answer(summary).scope


def test_the_built_in_generator_is_offered_where_no_table_is_fit_and_the_project_lacks_it(capsys):
    terminal.show_summary(only("dear"))
    assert "ours: {model: histories}" in capsys.readouterr().out
    assert answer(only("dear", "fresh")).offer is None
    assert answer(only("dear").model_copy(update={"built_in_generators": ["ours"]})).offer is None


def test_every_output_says_which_rules_a_table_was_calibrated_on(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(Tables, "calibrated", lambda self, generator: True)
    found = evaluate(cards(600), cards(1800, 1), columns=COLUMNS, rules=RULES, layers=[], probes=False, tolerance=0.5)
    summary = Summary.model_validate(found.to_dict())
    terminal.show_summary(summary)
    assert summary.results[0].decision.calibrated_on == ["burst", "spend"]
    assert found.to_frame()["calibrated"].all()
    assert "burst spend" in tables.files(summary)["leaderboard.csv"]
    for text in (capsys.readouterr().out, repr(found), found.write_report(tmp_path / "report.html").read_text()):
        assert "It was calibrated on burst and spend." in text


def test_the_points_come_in_the_order_in_which_a_team_asks():
    assert list(answer(everything()).points) == ["Privacy", "Rules", "Worst gap", "Invariants", "Later rules"]


def test_an_objection_quotes_the_measure_that_its_cause_explains_and_the_worst_gap():
    [row] = only("dear").leaderboard
    [table] = (result for result in everything().results if result.generator == "dear")
    [finding] = (own.finding for own in table.diagnosis if own.rule == "spend")
    reason = objection(everything(), row).reason
    gap = row.decision.gaps["spend"]
    assert (gap.above.scope, gap.below.scope) == ("0", "all")
    assert reason == f"{finding.text} At worst it has {gap.above.brief} and {gap.below.brief}."


def test_a_table_that_is_fit_for_only_some_rules_has_that_in_its_headline():
    summary = only("fresh")
    partly = summary.leaderboard[0].decision.model_copy(update={"rules": {"burst": "fit", "spend": "unchecked"}})
    results = [own.model_copy(update={"decision": partly}) for own in summary.results]
    assert answer(summary.model_copy(update={"results": results})).headline == "Use fresh for 1 rule"


def test_a_table_that_is_unfit_only_by_an_invariant_says_which_and_what_to_do(tmp_path):
    real, synthetic = cards(600).assign(fee=1.0), cards(600, 1).assign(fee=lambda rows: 2 * rows["amount"])
    options = {"invariants": ["fee <= amount + 1"], "layers": [], "probes": False, "tolerance": 0.9}
    found = evaluate(real, synthetic, columns=COLUMNS, rules=RULES, **options)
    summary, page = Summary.model_validate(found.to_dict()), found.write_report(tmp_path / "report.html").read_text()
    decision = summary.results[0].decision
    assert decision.named("off") == []
    assert answer(summary).points["Invariants"][0].startswith(f"It breaks {len(decision.impossible_rows)} of the real")
    assert "It has rows that cannot occur" in page
    assert "<b>Remedy.</b> Give the condition to the generator as a constraint." in page


def test_the_weak_families_of_rules_are_named():
    families = {
        "windows": ProbeFamily(rules=9, within_tolerance=1),
        "repeats": ProbeFamily(rules=3, within_tolerance=0),
    }
    probes = Probes(rules=12, within_tolerance=0.75, fit=0.5, families=families, unreliable=["repeats"])
    assert wording.outlook(everything().results[0].decision.model_copy(update={"probes": probes})) == [
        "Of 12 other rules (probes), 75% are within tolerance.",
        "Do not rely on it for rules on repeated and round amounts (0%).",
    ]


def test_a_family_that_is_weak_only_over_all_seeds_is_named_too():
    def decision(share, unreliable):
        families = {"repeats": ProbeFamily(rules=34, within_tolerance=share)}
        probes = Probes(rules=34, within_tolerance=share, fit=0.5, families=families, unreliable=unreliable)
        return everything().results[0].decision.model_copy(update={"probes": probes})

    advice = wording.outlook(decision(0.71, []), decision(0.66, ["repeats"]))[-1]
    assert advice == "Do not rely on it for rules on repeated and round amounts (66% over all seeds)."


@pytest.mark.parametrize(
    ("name", "real", "band", "shown"),
    [
        ("entity_share", 0.06, 0.012, "6.0% ± 1.2"),
        ("precision", 0.9, 0.3, "90.0% (60.0% to 100.0%)"),
        ("alerts_per_1000_rows", 21.8, 1000, "21.8 (0 to 1,000)"),
    ],
)
def test_no_band_is_shown_beyond_the_scale(name, real, band, shown):
    measure = Measure(real=real, synthetic=real, band=band, off=False)
    assert wording.real_with_band(name, measure).replace("\xa0", " ") == shown


def test_each_rule_says_whether_its_gap_is_within_its_tolerance_and_the_ranks_say_what_they_ask(tmp_path):
    rules = [{"name": "tight", "when": "amount > 50", "tolerance": 0.001}, {"name": "loose", "when": "amount > 50"}]
    result = evaluate(cards(900), cards(900, 1), columns=COLUMNS, rules=rules, layers=[], probes=False, tolerance=0.9)
    page = result.write_report(tmp_path / "report.html").read_text()
    assert re.search(r"unchecked</span> <b>tight</b> is beyond the tolerance of 0.1%", page)
    assert re.search(r"fit</span> <b>loose</b> is within the tolerance of 90%", page)
    assert wording.TWO_QUESTIONS in page
    assert wording.TWO_QUESTIONS in repr(result)


@pytest.mark.parametrize(
    ("gap", "shown"), [(0.061, "+6.1%"), (-0.87, "-87%"), (-0.197, "-19.7%"), (20, "21x"), (1499, "1,500x")]
)
def test_a_gap_of_any_size_is_shown_in_plain_digits(gap, shown):
    assert wording.signed_percent(gap) == shown
