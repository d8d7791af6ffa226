"""What the plots show, and when they are drawn."""

import subprocess
import sys
from functools import cache
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure

from synfid_pipeline import InputError, evaluate
from synfid_pipeline.pipeline.metadata import of_scorecard
from synfid_pipeline.report import figures, pictures, wording
from synfid_pipeline.report.charts import Bar, Bars, GapRow, Gaps, Lines, Scale
from synfid_pipeline.report.drawing import figure_of
from synfid_pipeline.results.decision import Detector, ProbeFamily, Probes
from synfid_pipeline.results.summary import Summary
from synfid_pipeline.results.thresholds import ThresholdRange
from tests.support import COLUMNS, RULES, cards, publish


@cache
def evaluation():
    synthetic = {"dear": cards(900, 1).assign(amount=900), "fresh": cards(900, 1)}
    return evaluate(cards(900), synthetic, columns=COLUMNS, rules=RULES, layers=[], probes=False)


def scores(generator):
    [result] = (result for result in evaluation().to_dict()["results"] if result["generator"] == generator)
    return result["scopes"]["all"]["rules"]


def texts(chart):
    return [element.text for element in ElementTree.fromstring(pictures.paint(chart)).findall("{*}text")]


@pytest.mark.parametrize("kind", ["rates", "sizes", "radar", "thresholds"])
def test_a_notebook_gets_each_kind_of_figure(kind, tmp_path):
    figure = evaluation().plot(kind)
    assert isinstance(figure, Figure)
    assert any(axes.lines for axes in figure.axes)
    figure.savefig(tmp_path / "plot.png")


@pytest.mark.parametrize(("asked", "drawn"), [(None, "fresh"), ("dear", "dear")])
def test_the_bars_are_the_rates(asked, drawn):
    widths = [bar.get_width() for bar in evaluation().plot("rates", asked).axes[0].patches]
    assert sorted(widths) == sorted(rule[side] for rule in scores(drawn).values() for side in ("real", "synthetic"))


def test_each_threshold_curve_passes_through_todays_rates():
    panels = evaluation().plot("thresholds", "fresh").axes
    for axes, rule in zip(panels, scores("fresh").values(), strict=True):
        real, synthetic, upright = axes.lines
        today = upright.get_xdata()[0]
        assert dict(real.get_xydata())[today] == pytest.approx(rule["real"])
        assert dict(synthetic.get_xydata())[today] == pytest.approx(rule["synthetic"])


@pytest.mark.parametrize(("arguments", "message"), [(["pie"], "rates, sizes"), (["rates", "frish"], "fresh")])
def test_an_unknown_kind_or_table_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluation().plot(*arguments)


def test_a_gap_is_on_its_strip_only_within_the_tolerance():
    rows = [GapRow("near", [(0.1, "fit")], 0.2, "+10%"), GapRow("far", [(20, "off")], 0.05, "21x")]
    [axes] = figure_of(Gaps("gaps", rows)).axes
    assert [(strip.get_x(), strip.get_width()) for strip in axes.patches] == [(-0.2, 0.4), (-0.05, 0.1)]
    assert [(list(marks.get_xdata()), marks.get_marker()) for marks in axes.lines[1:]] == [([0.1], "o"), ([0.4], ">")]
    assert any("off the axis" in text for text in texts(Gaps("gaps", rows)))


def test_the_families_and_the_tells_are_drawn_with_their_figures():
    families = {
        "windows": ProbeFamily(rules=9, within_tolerance=1),
        "repeats": ProbeFamily(rules=4, within_tolerance=0.25),
    }
    probes = Probes(rules=13, within_tolerance=0.77, fit=0.5, families=families, unreliable=["repeats"])
    assert texts(figures.probe_families(probes, probes)) == ["Repeats, 4 probes", "✕ 25%", "Windows, 9 probes", "100%"]
    detector = Detector(histories=0.8, rows=0.6, tells=["the hour"], strengths={"the hour": 0.75})
    assert texts(figures.tells(detector)) == ["the hour", "0.75"]
    assert [bar.get_width() for bar in figure_of(figures.tells(detector)).axes[0].patches] == [0.5, 0.25]


def test_every_rule_of_a_long_book_has_a_mark():
    decision = Summary.model_validate(evaluation().to_dict()).leaderboard[0].decision
    names = [f"rule_{number}" for number in range(100)]
    many = {"rules": dict.fromkeys(names, "fit"), "gaps": dict.fromkeys(names, decision.gaps["spend"])}
    chart = figures.rule_gaps(dict.fromkeys(names, decision.model_copy(update=many)), dict.fromkeys(names, 0.2))
    assert sum(len(row.gaps) for row in chart.rows) == 100
    assert chart.rows[-1].label == "83 more rules"


def test_the_plot_of_a_reason_names_its_rule():
    [dear] = (row for row in Summary.model_validate(evaluation().to_dict()).leaderboard if row.generator == "dear")
    assert texts(figures.reason(dear.decision.reasons[0]))[0].startswith("spend: ")


def test_a_picture_keeps_text_as_text_whatever_the_users_style():
    chart = Bars("bars", [("<b>$a^$ & 漢\x1b", [Bar("real", 1, "one")])])
    plain = pictures.paint(chart)
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path", "savefig.bbox": "tight"}):
        assert pictures.paint(chart) == plain
    assert texts(chart) == ["<b>$a^$ & 漢 ", "real", "one"]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("values", [[None, None], [0, 0], [5, 5], [-3, -3], [-1.7e308, 1.7e308], [1e-300, None]])
def test_awkward_values_are_drawn(values, log):
    assert "y" in texts(Lines(Scale("x"), Scale("y", log=log), [1, 2], {"real": values}))


def test_a_long_time_is_also_given_in_days():
    span = ThresholdRange(quantity="age", unit="seconds", op=">", current=27_180_500, low=60, high=3e7)
    assert wording.threshold_range(span).startswith("age > 27,180,500 (315 days) today")
    assert wording.threshold_range(span).endswith("from 60 to 30,000,000 (347 days)")


def test_a_run_draws_only_what_changed(project, monkeypatch):
    drawn, paint = [], pictures.paint
    monkeypatch.setattr(pictures, "paint", lambda chart: drawn.append(chart) or paint(chart))
    page = publish(project.config)[0]
    assert 0 < len(drawn) <= page.count("<svg")
    drawn.clear()
    project.set(title="Another title")
    assert "Another title" in publish(project.config)[0]
    assert drawn == []


def test_an_unchanged_run_imports_no_matplotlib(project, synfid):
    assert synfid("run", "--config", project.config).status == 0
    command = [sys.executable, "-X", "importtime", "-m", "synfid_pipeline", "run", "--config", project.config]
    again = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Nothing had to be computed" in again.stdout
    assert "synfid_pipeline.report.page" in again.stderr
    assert "matplotlib" not in again.stderr


def test_a_scorecard_in_dagster_shows_its_rates():
    scorecard = Summary.model_validate(evaluation().to_dict()).results[0]
    shown = texts(of_scorecard(scorecard)["trigger_rates"])
    for name, rule in scores(scorecard.generator).items():
        assert {name, wording.percent(rule["real"]), wording.percent(rule["synthetic"])} <= set(shown)
