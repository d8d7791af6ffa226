import csv
import io
import re
from functools import cache

import pytest

from synfid_pipeline import evaluate
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.report import tables, wording
from synfid_pipeline.results.summary import Summary
from tests.support import COLUMNS, RULES, cards, publish

HOSTILE = "<script>x</script> $a^$ |"


@cache
def hostile():
    real, synthetic = (
        simulate(300, seed, largest=60)
        .assign(amount=lambda t, seed=seed: t["amount"] * (1 + 9 * seed))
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
    content = result.write_report(tmp_path / "report.html").read_text().replace("<wbr>", "")
    assert "<script" not in content
    assert "The column &lt;script&gt;" in content
    assert "$a^$" in content
    content += str(result.to_dict())
    assert [value for name in ("card", "ip", "device") for value in set(real[name]) if value in content] == []
    assert wording.CAVEAT.replace("'", "&#39;") in content


def test_a_cell_that_a_spreadsheet_would_run_is_marked_as_text():
    files = tables.files(Summary.model_validate(hostile()[1].to_dict()))
    assert {row["scope"] for row in csv.DictReader(io.StringIO(files["rules.csv"]))} == {"all", "ok", "'=1+1"}
    assert tables.escaped("a|b <i>") == r"a\|b \<i\>"


def test_control_characters_and_rare_segment_values_reach_no_file(tmp_path):
    real = cards(300).assign(is_fraud=lambda t: t["is_fraud"].map({0: "ok", 1: "bad\x1b[31m"}))
    real["shop"] = real["card"].map({real["card"][0]: "Only Me Ltd"}).fillna("mall\x07")
    options = {"columns": COLUMNS, "rules": RULES, "segments": "shop", "layers": [], "probes": False}
    found = evaluate(real, real.assign(amount=900), **options)
    page = found.write_report(tmp_path / "report.html").read_text()
    assert "mall" in page
    for text in (page, *tables.files(Summary.model_validate(found.to_dict())).values()):
        assert not re.search("[\x1b\x07]|Only Me", text)


def test_a_notebook_gets_the_report_in_a_frame():
    result = evaluate(cards(), cards(), columns=COLUMNS, rules=RULES, layers=[])
    assert result._repr_html_().startswith('<iframe srcdoc="&lt;!doctype html&gt;')
    assert "| 1 | synthetic | 0.0000 |" in repr(result)


def test_too_little_data_is_not_called_no_gap():
    page = evaluate(cards(15), cards(15, 1), columns=COLUMNS, rules=RULES, layers=[])._repr_html_()
    assert "No diagnosis: the data cannot tell a gap from noise." in page


def test_a_value_compared_with_an_earlier_rows_earlier_one_is_withheld(tmp_path):
    real = cards(300).assign(merchant=lambda t: "secret" + t["merchant"].astype(str))
    rule = {"name": "deep", "when": f"previous(previous(merchant)) == {real['merchant'][0]!r}"}
    result = evaluate(real, real, columns=COLUMNS, rules=rule, layers=[])
    assert "secret" not in result.write_report(tmp_path / "report.html").read_text().replace("<wbr>", "")


def test_a_range_of_card_numbers_shows_none_of_them(tmp_path):
    real = cards(300).assign(card=lambda t: 4_000_001_000_000 + t["card"].factorize()[0])
    rule = {"name": "range", "when": "amount > 50 and entity >= 4000001000100"}
    result = evaluate(real, real.assign(amount=1), columns=COLUMNS, rules=rule, layers=[])
    content = result.write_report(tmp_path / "report.html").read_text().replace("<wbr>", "") + str(result.to_dict())
    assert not re.search(r"4,?000,?001,?000", content)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_amounts_near_the_float_limit_are_still_plotted():
    huge = cards(300, 1).assign(amount=lambda t: t["amount"] / t["amount"].max() * 1.7e308)
    assert (
        "Its values, from the lowest"
        in evaluate(cards(300), huge, columns=COLUMNS, rules=RULES, layers=[])._repr_html_()
    )


def test_the_first_screen_says_that_it_is_a_sample(project):
    project.set(sample=0.5)
    page = publish(project.config)[0]
    assert "This is a sample: 50% of the entities" in page[: page.index("<h2>Rule by rule")]
