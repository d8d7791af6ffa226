import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from synfid_pipeline import (
    InputError,
    assign_synthetic_entities,
    compute_entity_size_distribution,
    evaluate,
    trigger_table,
)
from synfid_pipeline.evaluation.metrics import noise
from tests.support import COLUMNS, RULES, cards

FEW_SPLITS = 8
"""For tests that every layer copes with a table. The usual number of splits would take most of their time."""


@pytest.fixture
def few_splits(monkeypatch):
    monkeypatch.setattr(noise, "RESAMPLES", FEW_SPLITS)


def summary(real, synthetic, **options):
    return evaluate(
        real, synthetic, **{"columns": COLUMNS, "rules": RULES, "layers": [], "probes": False, **options}
    ).to_dict()


def test_the_summary_has_the_documented_shape():
    found = evaluate(cards(), cards(seed=1, ids=False), columns=COLUMNS).to_dict()
    [result] = json.loads(json.dumps(found, allow_nan=False))["results"]
    assert (found["format"], found["failed"], found["real"]["rows"]) == (1, [], len(cards()))
    assert list(found["real"]["scopes"]) == list(result["scopes"]) == ["all", "0", "1"]
    assert (result["entities"], result["seed"], result["rows"]) == ("assigned", 42, len(cards(seed=1)))
    scope = result["scopes"]["all"]
    assert scope["b_vr"] == pytest.approx(
        np.mean([abs(own["real"] - own["synthetic"]) for own in scope["rules"].values()])
    )
    assert scope["dr_control"] == pytest.approx(
        np.mean([abs(own["real"] - own["control"]) for own in scope["rules"].values()]) / scope["baseline"]
    )
    assert {own["layer"] for own in result["metrics"]} == {"P1", "P2", "P3", "time", "columns", "downstream", "copying"}


@pytest.mark.parametrize("options", [{"ids": True}, {"ids": False}])
@pytest.mark.usefixtures("few_splits")
def test_the_order_of_rows_and_the_types_of_columns_change_no_result(options):
    real, synthetic = (own.assign(time=own["time"].dt.floor("D")) for own in (cards(), cards(seed=1, **options)))
    retyped = synthetic.astype({"merchant": float, "is_fraud": bool, "time": str})
    rules = [*RULES, {"name": "jump", "when": "amount > 3 * previous(amount)"}]
    settings = {
        "rules": rules,
        "probes": True,
        "layers": ["P1", "P2", "P3", "time", "columns", "downstream", "copying"],
    }
    shuffled = (own.sample(frac=1, random_state=1) for own in (real.astype({"merchant": str}), retyped))
    assert summary(real, synthetic, **settings) == summary(*shuffled, **settings)


def test_a_rules_rates_do_not_depend_on_the_other_rules():
    real, synthetic = cards(), cards(seed=1, ids=False)
    alone, together = (
        summary(real, synthetic, rules=own)["results"][0]["scopes"]["all"]["rules"] for own in (RULES[1:], RULES)
    )
    assert [alone["spend"][key] for key in ("synthetic", "control")] == [
        together["spend"][key] for key in ("synthetic", "control")
    ]


FLAWS = {
    "The column 'amount' is missing": lambda rows: rows.drop(columns="amount"),
    "The column 'amount' is all null": lambda rows: rows.assign(amount=None),
    "values of 'amount' are infinite": lambda rows: rows.assign(amount=np.inf),
    "No synthetic entity is in the scope '1'": lambda rows: rows.assign(is_fraud=0),
    "The class '2' is only in the synthetic table": lambda rows: rows.assign(is_fraud=rows["is_fraud"] * 2),
    "well outside the real time span": lambda rows: rows.assign(time=rows["time"] + pd.Timedelta(days=4000)),
    "dates with no time of day": lambda rows: rows.assign(time=rows["time"].dt.floor("D")),
    "3 of": lambda rows: rows.assign(time=rows["time"].mask(rows.index < 3)),
    "the same on every row": lambda rows: rows.assign(card=1),
    "different on every row": lambda rows: rows.assign(card=range(len(rows))),
    "is empty, so entities are assigned": lambda rows: rows.assign(card=None),
}
"""What generators really emit, by the warning that it must give."""


@pytest.fixture(scope="module")
def flawed_results():
    """By warning. They come from one evaluation, which does the work on the real table once."""
    tables = {f"table_{n}": change(cards(40, 1, ids=False)) for n, change in enumerate(FLAWS.values())}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(noise, "RESAMPLES", FEW_SPLITS)
        results = evaluate(cards(40), tables, columns=COLUMNS, rules=RULES).to_dict()["results"]
    by_name = {result["generator"]: result for result in results}
    return {warning: by_name[name] for warning, name in zip(FLAWS, tables, strict=True)}


@pytest.mark.parametrize("warning", FLAWS)
def test_what_generators_really_emit_gives_a_result_and_a_warning(flawed_results, warning):
    assert warning in " ".join(flawed_results[warning]["warnings"])


@pytest.mark.parametrize(("real", "synthetic"), [(None, 10), (None, 1), (1, None), (3, 3)])
@pytest.mark.parametrize("ids", [True, False])
def test_tiny_tables_are_undetermined(real, synthetic, ids):
    result = evaluate(cards(40)[:real], cards(40, 1, ids=ids)[:synthetic], columns=COLUMNS, rules=RULES)
    assert {own["verdict"] for own in result.to_dict()["results"][0]["layers"].values()} == {"undetermined"}


def test_a_baseline_of_zero_leaves_dr_undefined_with_the_reason():
    [result] = summary(cards(), cards(seed=1), rules={"name": "never", "when": "amount < 0"})["results"]
    assert (result["scopes"]["all"]["baseline"], result["scopes"]["all"]["dr"]) == (0, None)
    assert "the baseline is 0" in result["warnings"][-1]


@pytest.mark.parametrize(
    ("synthetic", "options", "message"),
    [
        (cards()[:0], {}, "has no rows"),
        (cards().drop(columns="time"), {}, "has no column 'time'"),
        (cards().drop(columns="is_fraud"), {}, "has no column 'is_fraud'"),
        ("absent.csv", {}, "absent.csv does not exist"),
        ([1, 2], {}, "must be a path or a pandas, Arrow or Polars table"),
        (cards(), {"columns": {"entity": "card"}}, "the role 'time' is required"),
        (cards(), {"assignment": "random"}, "'consecutive', 'shuffled' or 'learned'"),
        (cards(), {"rules": "standart"}, "Did you mean 'standard'"),
    ],
)
def test_bad_input_raises_input_error(synthetic, options, message):
    with pytest.raises(InputError, match=message):
        summary(cards(), synthetic, **options)


def test_importing_the_package_and_the_command_imports_nothing_slow():
    code = "import sys, synfid_pipeline.cli.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"dagster", "matplotlib", "scipy.stats", "sklearn", "sqlglot"} & set(imported) == set()


def test_negative_19_digit_ids_match_a_list():
    ids = [-1234567890123456789, -1234567890123456788, 1234567890123456789]
    rule = {"name": "listed", "when": f"entity in [{ids[0]}, {ids[2]}]"}
    table = trigger_table(pd.DataFrame({"e": ids, "t": 0}), columns={"entity": "e", "time": "t"}, rules=rule)
    assert sorted(map(int, table.index[table["listed"]])) == [ids[0], ids[2]]


def test_assignment_keeps_a_files_time_unit(tmp_path):
    (tmp_path / "rows.csv").write_text("t\n1700000000000000\n1700000001000000\n")
    sizes = compute_entity_size_distribution(pd.DataFrame({"e": [1, 1]}), "e")
    assigned = assign_synthetic_entities({"path": tmp_path / "rows.csv", "time_unit": "us"}, sizes, "t")
    assert list(assigned["e"]) == ["syn_all_0"] * 2
