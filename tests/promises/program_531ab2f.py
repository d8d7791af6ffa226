"""A user's program, written for release 531ab2f. It imports public names only, so that it runs on any version."""

import contextlib
import io
import json
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

import synfid_pipeline as synfid
from synfid_pipeline.cli.main import main, parser

ROLES = ["label", "amount", "merchant", "payment_method", "account_age", "failed", "ip", "device", "country"]
ROLES += ["latitude", "longitude", "counterparty"]
COLUMNS = {name: name for name in ("entity", "time", *ROLES)}
RULES = [{"name": "large", "description": "Large", "when": "amount > 150"}]
RULES += [{"name": "burst", "window": "1d", "when": "count() > 2"}]
GENERATE = "import sys, pandas\nopen('calls', 'a').write('x')\n"
GENERATE += "pandas.read_csv('synthetic.csv').to_parquet(sys.argv[1])\n"
SERVERS = [
    "ui --config synfid.yaml --port 3001",
    "worker --config synfid.yaml --concurrency 2 --name one",
    "demo elsewhere",
]
"""Only parsed here. The browser, cluster and install tests run them."""
used = set()


def table(seed, scale=1):
    draw, rows = random.Random(seed), []
    for entity in range(60):
        for _ in range(draw.randint(1, 12)):
            when = datetime(2025, 1, 1) + timedelta(seconds=draw.randrange(10 * 86400))
            rows.append(
                {name: f"{name[0]}{draw.randrange(9)}" for name in ROLES}
                | {name: draw.randrange(60) for name in ("account_age", "latitude", "longitude")}
                | {"entity": entity, "time": str(when), "label": int(entity % 3 == 0), "failed": draw.randrange(2)}
                | {"amount": round(draw.expovariate(1 / 40) * scale, 2)}
            )
    return pd.DataFrame(rows)


def write_inputs():
    table(0).to_csv("real.csv", index=False)
    table(1, 9).drop(columns="entity").to_csv("synthetic.csv", index=False)
    Path("rules.json").write_text(json.dumps({"rules": RULES}))
    Path("generate.py").write_text(GENERATE)


def note_flags(line):
    command, *words = line.split()
    used.update(f"{command} {word}" for word in words if word.startswith("--"))
    return [command, *words]


def cli(line, status=0):
    with contextlib.redirect_stdout(out := io.StringIO()):
        assert main(note_flags(line)) == status, line
    return json.loads(out.getvalue()) if "--json" in line else out.getvalue()


def functions():
    real, synthetic = pd.read_csv("real.csv"), pd.read_csv("synthetic.csv")
    result = synfid.evaluate(
        real=real, synthetic=synthetic, columns=COLUMNS, rules=RULES, seed=1, assignment="shuffled", time_unit="s",
        layers=["P1"],
    )  # fmt: skip
    assert isinstance(result, synfid.Evaluation)
    assert result.write_report(path="one.html") == Path("one.html")
    assert "iframe" in result._repr_html_()
    triggers = synfid.trigger_table(real=real, columns=COLUMNS, rules=["standard", "patterns", *RULES], time_unit="s")
    sizes = synfid.compute_entity_size_distribution(real=real, entity_col="entity", class_col="label")
    assigned = synfid.assign_synthetic_entities(
        synthetic=synthetic, size_distribution=sizes, time_col="time", seed=1, assignment="shuffled"
    )
    assert issubclass(synfid.InputError, ValueError)
    exact = {
        "triggers": {name: int(own.sum()) for name, own in triggers.items()},
        "sizes": {name: sorted(map(int, sizes[name])) for name in sizes},
        "assigned": assigned["entity"].value_counts().to_dict(),
    }
    return {"evaluate": result.to_dict(), "attrs": triggers.attrs, "exact": exact}


def commands_without_a_project():
    table(0).to_excel("real.xlsx", sheet_name="S", index=False)
    roles = " ".join(f"--{name.replace('_', '-')} {name}" for name in COLUMNS) + " --role shop=merchant --time-unit s"
    roles += " --payment_method payment_method --account_age account_age"
    text = "--{0}separator , --{0}decimal . --{0}encoding utf-8 --{0}header-row 1 --{0}date-format ISO"
    for name, seed in (("real", 0), ("other", 2)):
        rows = table(seed)
        rows.assign(time=rows["time"].str.replace(" ", "_")).to_csv(f"{name}.txt", index=False)
    text = text.replace("ISO", "%Y-%m-%d_%H:%M:%S")
    real, synthetic = text.format(""), text.format("synthetic-")
    cli(f"init made --real real.txt --synthetic one=synthetic.csv {roles} {real}")
    cli("init other --real real.xlsx --sheet S --entity entity --time time --without ip")
    cli(f"evaluate real.xlsx real.xlsx --sheet S --synthetic-sheet S {roles} --rules rules.json --layers")
    return {
        "cli evaluate": cli(
            f"evaluate real.txt other.txt --rules rules.json --seed 1 --assignment shuffled --layers time "
            f"--report two.html --json {roles} {real} {synthetic}"
        ),
        "schema config": dict.fromkeys(json.loads(cli("schema config"))["properties"]),
        "schema rules": dict.fromkeys(json.loads(cli("schema rules"))["properties"]),
    }


def commands_on_a_project(upgraded):
    read = {"separator": ",", "decimal": ".", "encoding": "utf-8", "header_row": 1, "time_unit": "s"}
    command = [sys.executable, "generate.py", "{output}", "{real}", "{seed}"]
    config = {
        "real": {"path": "real.txt", "date_format": "%Y-%m-%d_%H:%M:%S", **read},
        "columns": COLUMNS,
        "time_unit": "s",
        "rules": ["rules.json", "standard"],
        "generators": {
            "made": {"command": command, "inputs": ["generate.py"], "timeout": 600, "nightly": True},
            "book": {"path": "real.xlsx", "sheet": "S"},
            "plain": "synthetic.csv",
            "known": {"reference": "row_bootstrap"},
        },
        "seeds": [1],
        "assignment": "consecutive",
        "baseline": {"split": "entity", "repeats": 20, "seed": 3},
        "layers": {"P1": True, "P2": True, "P3": True, "time": True, "columns": True, "downstream": True},
        "gates": {"b_vr": 0, "dr": 99, "dr_adjusted": 99, "P4": 99, "P1": 99, "copying": 99},
        "title": "Payments",
        "output": "out",
        "store": "kept",
        "max_concurrent_runs": 1,
        "schedule": {"cron": "0 3 * * *", "timezone": "Europe/Paris"},
        "sensor": {"interval": 5},
    }
    cluster = {"postgres_env": "A", "redis_env": "B", "patience": 5}
    Path("cluster.yaml").write_text(json.dumps(config | {"cluster": cluster}))
    Path("own.yaml").write_text(json.dumps(config))
    found = {"dry run": cli("run --config cluster.yaml --dry-run --json")}
    found["run"] = cli("run --config own.yaml --generator made --seed 1 --json", status=1)
    found["triggers"] = cli("triggers --config own.yaml --json")
    found["explain"] = cli("explain made large --config own.yaml --seed 1 --json")
    # CHANGELOG.md: "`synfid export` needs `--with-real` to write the `real_` files".
    cli("export made --config own.yaml --seed 1 --to exported --format csv" + (" --with-real" if upgraded else ""))
    cli("clean --config own.yaml")
    for line in SERVERS:
        parser().parse_args(note_flags(line))
    files = [*Path("out").iterdir(), *Path("exported").iterdir()]
    found["files"] = {str(file): dict.fromkeys(pd.read_csv(file) if file.suffix == ".csv" else []) for file in files}
    return found | {"summary": json.loads(Path("out/summary.json").read_text())}


def keys(value, path=""):
    """Every key's path, with the kind of its value unless that is null. A list's items share a path."""
    if isinstance(value, dict):
        return {path}.union(*(keys(inner, f"{path}/{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return {path}.union(*(keys(inner, f"{path}[]") for inner in value))
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {path} if value is None else {path, f"{path}: {kind}"}


def run(*, upgraded):
    """Run in the current folder, with CHANGELOG.md's upgrade steps if `upgraded`.

    Returns the keys that it saw, and the figures that no version may move.
    """
    write_inputs()
    found = functions() | commands_without_a_project() | commands_on_a_project(upgraded)
    exact = found.pop("exact")
    return {"exact": exact, "keys": sorted(keys(found))}
