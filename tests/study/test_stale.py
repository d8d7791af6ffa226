"""No edit to the config leaves a stale result: after each, a used store gives what an empty one gives."""

import copy
import shutil
import sqlite3
import sys
from contextlib import closing
from functools import cache

import pytest
import yaml

from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.config.project import Config
from synfid_pipeline.errors import InputError
from synfid_pipeline.study.steps.results import scorecard
from synfid_pipeline.study.study import Study
from tests.support import COLUMNS, RULES, cards

SCHEMA = Config.model_json_schema()
COPY = "import shutil, sys; shutil.copy(*sys.argv[1:])"
BASE = {
    "real": {"path": "real.csv"},
    "holdout": {"path": "holdout.csv"},
    "columns": COLUMNS,
    "ignore": ["day", "clock", "noon"],
    "rules": ["rules.yaml"],
    "layers": dict.fromkeys(LAYER_NAMES, False),
    "baseline": {"repeats": 5},
    "probes": False,
    "generators": {"g": {"path": "other.csv"}},
}
GENERATORS = {
    "GeneratedFile": {"path": "other.csv"},
    "Command": {"command": [sys.executable, "-S", "-c", COPY, "other.parquet", "{output}"]},
    "Reference": {"reference": "real_rows"},
    "Histories": {"model": "histories"},
}
"""By the schema's name for each kind."""
NEW_VALUES = {
    "columns": {role: name for role, name in COLUMNS.items() if role != "label"},
    "time_unit": "ms",
    "timezone": "Asia/Tokyo",
    "derive": {"large": "amount > 50"},
    "ignore": [*BASE["ignore"], "shop"],
    "sample": 0.7,
    "memory": "1MiB",
    "executor": "spark",
    "kinds": {"merchant": "category"},
    "period": ["2025-01-01", "2025-12-31"],
    "pattern": "######",
    "check": "luhn",
    "type": "text",
    "values": ["a", "b"],
    "series": [{"every": "month", "same": ["amount"]}],
    "assignment": "shuffled",
    "split": "row",
    "repeats": 7,
    "seed": 7,
    "seeds": [7],
    "layers": BASE["layers"] | {"time": True},
    "tolerance": 0.6,
    "segments": ["shop"],
    "invariants": ["amount < 100"],
    "not_invariants": ["order_amount_fee"],
    "probes": True,
    "gates.probes": 0.99,
    "gates.decision": "fit",
    "gates.rules": ["burst"],
    **dict.fromkeys(["b_vr", "dr", "dr_adjusted", "P4", *LAYER_NAMES], 0),
    "title": "Cards",
    "rules": ["other_rules.yaml"],
    "path": "third.csv",
    "url": "sqlite:///third.db",
    "table": "early",
    "query": "select * from early",
    "decimal": ",",
    "date_format": "%d/%m/%Y",
    "rename": {"amount": "price"},
    "separator": ";",
    "quote": "'",
    "escape": "\\",
    "encoding": "utf-16",
    "header_row": 2,
    "sheet": "second",
    "names": ["a", "b"],
    "command": [sys.executable, "-S", "-c", COPY, "third.parquet", "{output}"],
    "inputs": ["third.csv"],
    "reference": "independent_columns",
    "model": "histories",
    "scale": 2,
    "audit": True,
    "epsilon": 4,
    "delta": 1e-7,
    "calibrate": True,
    "generators.Histories.calibrate": False,
}
"""By a key's full path, or else by its name at any level."""
BEARS_ON_NO_FIGURE = {
    "asset": "warehouse/table",
    "timeout": 99,
    "nightly": True,
    "output": "elsewhere",
    "report_url": "/reports",
    "store": "another_store",
    "max_concurrent_runs": 1,
    "cron": "0 3 * * *",
    "schedule.timezone": "Asia/Tokyo",
    "interval": 5,
    "postgres_env": "A",
    "redis_env": "B",
    "patience": 5,
}


def keys_in(schema, path=()):
    """The path of every key that holds a value, at each level of the config."""
    if "$ref" in schema:
        kind = schema["$ref"].rpartition("/")[2]
        return keys_in(SCHEMA["$defs"][kind], (*path, kind) if path == ("generators",) else path)
    if "properties" in schema:
        return [key for name, part in schema["properties"].items() for key in keys_in(part, (*path, name))]
    parts = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
    if isinstance(schema.get("additionalProperties"), dict):
        parts.append(schema["additionalProperties"])
    nested = [key for part in parts for key in keys_in(part, path) if key != path]
    return list(dict.fromkeys(nested)) or [path]


def section_of(config, path):
    for name in path[:-1]:
        config = config.setdefault(name, {})
    return config


def before_and_after(path, value):
    """Two configs that differ in this key alone, and in which it has a bearing."""
    before = copy.deepcopy(BASE)
    if path[0] == "generators":
        before["generators"]["g"] = dict(GENERATORS[path[1]])
        path = ("generators", "g", *path[2:])
    if path[:2] == ("gates", "classes"):
        path = ("gates", "classes", "1", *path[2:])
    if path[0] == "forms":
        path = ("forms", "merchant", *path[1:])
    if path[-1] == "assignment":
        before["generators"]["g"] = yaml.safe_load(yaml.safe_dump(before["generators"]["g"]).replace("other", "rows"))
    if path[-1] in ("url", "table", "query"):
        source = section_of(before, path)
        del source["path"]
        source["url"] = "sqlite:///other.db"
        source |= {"query": "select * from payments"} if path[-1] == "query" else {"table": "payments"}
    after = copy.deepcopy(before)
    section_of(after, path)[path[-1]] = value
    return before, after


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stale")
    for seed, name in enumerate(["real", "holdout", "other", "third"]):
        table = cards(30, seed).assign(shop=lambda table: table.index % 2)
        table = table.assign(
            day=table["time"].dt.strftime("%F"), clock=table["time"].dt.strftime("%T"), noon="12:00:00"
        )
        table.to_csv(folder / f"{name}.csv", index=False)
        table.to_parquet(folder / f"{name}.parquet")
        with closing(sqlite3.connect(folder / f"{name}.db")) as database:
            table.to_sql("payments", database, index=False)
            table.head(200).to_sql("early", database, index=False)
    table.drop(columns="card").to_csv(folder / "rows.csv", index=False)
    table.drop(columns="card").to_parquet(folder / "rows.parquet")
    (folder / "rules.yaml").write_text(yaml.safe_dump({"rules": RULES[:1]}))
    (folder / "other_rules.yaml").write_text(yaml.safe_dump({"rules": [RULES[0] | {"when": "count() > 1"}]}))
    return folder


@cache
def first_outcome(folder, config_text):
    """Most edits start from one config, whose results then stay in the used store."""
    return outcome(folder, yaml.safe_load(config_text), "used")


def outcome(folder, config, store):
    """The summary, or the refusal: a stored result must not stand in for an error either."""
    (folder / "synfid.yaml").write_text(yaml.safe_dump({"store": store} | config))
    try:
        study = Study.load(folder / "synfid.yaml")
        for partition in study.config.partitions:
            scorecard.get(study.on(partition))
        return study.summary().to_json()
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("path", keys_in(SCHEMA), ids=".".join)
def test_a_used_store_gives_what_an_empty_one_does(folder, path, monkeypatch):
    monkeypatch.chdir(folder)
    values = NEW_VALUES | BEARS_ON_NO_FIGURE
    name = ".".join(path) if ".".join(path) in values else path[-1]
    assert name in values, f"give the new key {'.'.join(path)} a value in NEW_VALUES or BEARS_ON_NO_FIGURE"
    before, after = before_and_after(path, values[name])
    earlier = first_outcome(folder, yaml.safe_dump(before))
    assert isinstance(earlier, dict), earlier

    cached = outcome(folder, after, "used")
    if name in BEARS_ON_NO_FIGURE:
        assert cached == earlier
    else:
        shutil.rmtree(folder / "empty", ignore_errors=True)
        assert cached == outcome(folder, after, "empty")


def test_another_part_of_a_time_in_several_columns_is_read_anew(folder):
    before, after = (
        BASE | {"columns": COLUMNS | {"time": ["day", clock]}, "ignore": ["time"]} for clock in ("clock", "noon")
    )
    earlier, cached = outcome(folder, before, "used"), outcome(folder, after, "used")
    assert cached == outcome(folder, after, "unused")
    assert cached["real"] != earlier["real"]
