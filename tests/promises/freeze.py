"""Records what a release did and what it stored, by running its code.

    git archive RELEASE | tar -x -C CHECKOUT
    python tests/promises/freeze.py RELEASE CHECKOUT

This writes released_RELEASE.json, from program_RELEASE.py, and stored_RELEASE.tar.xz.
"""

import importlib
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import zlib
from contextlib import chdir, closing
from pathlib import Path

HERE = Path(__file__).parent.absolute()
RUN = [sys.executable, "-m", "synfid_pipeline", "run"]


def store_531ab2f(program):
    """Leave a project with a command generator in the current folder."""
    commands = program.parser()._subparsers._group_actions[0].choices
    flags = {f"{name} {flag}" for name, parser in commands.items() for flag in parser._option_string_actions}
    unused = {flag for flag in flags - program.used if not flag.endswith((" -h", " --help"))}
    assert not unused, f"the program leaves out {sorted(unused)}"
    program.write_inputs()
    config = {
        "real": "real.csv",
        "columns": {name: name for name in ("entity", "time", "label", "amount")},
        "rules": "rules.json",
        "generators": {"made": {"command": ["python3", "generate.py", "{output}"], "inputs": ["generate.py"]}},
        "layers": dict.fromkeys(["P2", "P3", "time", "columns", "downstream", "copying"], False),
    }
    Path("synfid.yaml").write_text(json.dumps(config))
    subprocess.run(RUN, check=True)


def store_e0ce0e0(program):
    """Leave the tutorial's project in the current folder, after a third run that adds a command generator."""
    program.write_inputs()
    program.tutorial(upgraded=False)
    Path("generate.py").write_text(
        "import shutil, sys\nopen('calls', 'a').write('x')\nshutil.copy('ctgan.parquet', sys.argv[1])\n"
    )
    made = {"command": ["python3", "generate.py", "{output}", "{real_parquet}"], "inputs": ["generate.py"]}
    generators = program.CONFIG["generators"] | {"made": made}
    Path("synfid.yaml").write_text(json.dumps(program.CONFIG | {"generators": generators}))
    subprocess.run(RUN, check=True)


def store_cb58b0d(program):
    """Leave a project with synfid's own generator and another in the current folder, with a handover of the other."""
    program.write_inputs()
    generators = program.CONFIG["generators"] | {"ours": {"model": "histories"}}
    Path("synfid.yaml").write_text(json.dumps(program.CONFIG | {"generators": generators}))
    subprocess.run(RUN, check=True)
    program.cli("handover other --to vendor")


def anonymize(folder, stand_ins):
    """Replace each key of `stand_ins` with its value in a project's files. Dagster records paths in its databases."""

    def replaced(value):
        if isinstance(value, bytes):  # Dagster's snapshots are JSON in zlib. At level 0, xz can shrink them together.
            return zlib.compress(replaced(zlib.decompress(value).decode()).encode(), level=0)
        if isinstance(value, str):
            for local, stand_in in stand_ins.items():
                value = value.replace(local, stand_in)
        return value

    for file in list(folder.rglob("*.db")):
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            database.create_function("replaced", 1, replaced)
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            for (table,) in tables:
                for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [table]).fetchall():
                    database.execute(f'UPDATE "{table}" SET "{column}" = replaced("{column}")')
            database.execute("VACUUM")  # Free pages still hold the old text.
    for file in folder.rglob("*"):
        if file.is_file() and any(local.encode() in file.read_bytes() for local in stand_ins):
            file.write_text(replaced(file.read_text()))


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def freeze(release, checkout):
    # The release's package must be found before this checkout's, here and in the processes that it starts.
    sys.path[:0] = [checkout, str(HERE.parents[1])]
    os.environ["PYTHONPATH"] = checkout
    program = importlib.import_module(f"tests.promises.program_{release}")
    assert program.synfid.__file__.startswith(checkout)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        released = program.run(upgraded=False)
    (HERE / f"released_{release}.json").write_text(json.dumps(released, indent=0) + "\n")

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        {"531ab2f": store_531ab2f, "e0ce0e0": store_e0ce0e0, "cb58b0d": store_cb58b0d}[release](program)
        stand_ins = {folder: "/project", checkout: "/synfid", sys.prefix: "/venv"}
        anonymize(Path(folder), stand_ins)
        with tarfile.open(HERE / f"stored_{release}.tar.xz", "w:xz") as archive:
            archive.add(".", filter=without_owner)


if __name__ == "__main__":
    freeze(sys.argv[1], str(Path(sys.argv[2]).absolute()))
