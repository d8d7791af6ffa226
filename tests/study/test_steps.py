import json
import os
import shutil
import subprocess
import sys

import jsonschema
import pytest

from synfid_pipeline.bundle import PACKAGE, RULE_PACKS
from synfid_pipeline.config.method import Partition
from synfid_pipeline.store.cache import typed
from synfid_pipeline.study.graph import STEPS
from synfid_pipeline.study.step import Step
from synfid_pipeline.study.steps.real import real_events
from synfid_pipeline.study.steps.synthetic import synthetic_events

KEYS = (
    "import json, pathlib; from synfid_pipeline.study.study import Study\n"
    "print(json.dumps([(t.kind, t.key) for t in Study.load(pathlib.Path('synfid.yaml')).all_steps()]))"
)


def test_an_edit_to_the_code_changes_only_the_keys_of_the_steps_that_reach_it(project, tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "code" / PACKAGE.name, ignore=shutil.ignore_patterns("*.nb?"))

    def keys(*edited):
        for name in edited:
            (package / name).write_text((package / name).read_text() + "\n")
        variables = os.environ | {"PYTHONPATH": str(package.parent)}
        return {
            tuple(task)
            for task in json.loads(
                subprocess.check_output([sys.executable, "-c", KEYS], cwd=project.path, env=variables)
            )
        }

    shutil.copytree(RULE_PACKS, package.parent / "rules")
    first, styled = keys(), keys("report/templates/style.css", "cli/main.py", "pipeline/assets.py")
    worded = keys("report/wording.py", "evaluation/metrics/timing.py")
    assert {kind for kind, _ in styled - first} == {"report"}
    assert {"layers", "scorecard", "report"} <= {kind for kind, _ in worded - styled}
    assert {"real_triggers", "velocity_summary", "synthetic_events"} <= {kind for kind, _ in worded & styled}


def test_steps_are_listed_after_those_that_they_read():
    assert [step.name for position, step in enumerate(STEPS) if not step.upstream <= set(STEPS[:position])] == []


def test_a_step_cannot_read_what_it_does_not_declare(project):
    step = Step("real", "", typed(int), [real_events])(lambda work: len(synthetic_events.get(work)))
    step.module = real_events.module
    with pytest.raises(AssertionError, match="declare that the step reads synthetic_events"):
        step.get(project.study().on(Partition("a", 42)))


def test_the_summary_fits_its_schema(project, synfid, tmp_path):
    schema, summary = synfid("schema", "summary").json, json.loads(project.summary_from_nothing(tmp_path / "fresh"))
    jsonschema.validate(summary, schema)
    summary["results"][0]["scopes"]["all"]["verdict"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(summary, schema)
