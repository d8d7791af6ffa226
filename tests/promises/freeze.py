"""Records what release 531ab2f did, in released.json and stored.tar.xz: `python tests/promises/freeze.py CHECKOUT`."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).parent.absolute()


def record(program):
    released = program.run()
    commands = program.parser()._subparsers._group_actions[0].choices
    flags = {f"{name} {flag}" for name, own in commands.items() for flag in own._option_string_actions}
    unused = {flag for flag in flags - program.used if not flag.endswith((" -h", " --help"))}
    assert not unused, f"the program leaves out {sorted(unused)}"
    (HERE / "released.json").write_text(json.dumps(released, indent=0) + "\n")


def store(program):
    program.write_inputs()
    config = {
        "real": "real.csv",
        "columns": {name: name for name in ("entity", "time", "label", "amount")},
        "rules": "rules.json",
        "generators": {"made": {"command": ["python3", "generate.py", "{output}"], "inputs": ["generate.py"]}},
        "layers": dict.fromkeys(["P2", "P3", "time", "columns", "downstream", "copying"], False),
    }
    Path("synfid.yaml").write_text(json.dumps(config))
    subprocess.run([sys.executable, "-m", "synfid_pipeline", "run"], check=True)
    with tarfile.open(HERE / "stored.tar.xz", "w:xz") as archive:
        archive.add(".")


if __name__ == "__main__":
    sys.path.insert(0, checkout := str(Path(sys.argv[1]).absolute()))
    os.environ["PYTHONPATH"] = checkout
    import program

    for make in (record, store):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            make(program)
