"""Random edits, partial backfills, failures and repairs, against a model of what the leaderboard's checks must say."""

import json
import random
from collections import Counter
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from synfid_pipeline.config.gates import Gates
from synfid_pipeline.config.method import Partition
from synfid_pipeline.study.checks import overall as overall_checks
from synfid_pipeline.study.records import history
from synfid_pipeline.study.steps.results import scorecard
from tests.support import cards

# A table's quality: its places among the verdicts and among the verdicts on disclosure.
VERDICTS, DISCLOSURES = ("fit", "undetermined", "unfit"), ("clear", "unchecked", "leaks")
FIT, UNFIT = (0, 0), (2, 0)
QUALITIES = [FIT, FIT, FIT, (1, 0), (1, 1), UNFIT, (2, 2)]
TRIALS = 20


class Table(NamedTuple):
    version: int
    quality: tuple[int, int]


def is_worse(now, before):
    return now[0] > before[0] or now[1] > before[1]


def grades(results):
    """A generator is as bad as its worst seed."""
    worst = {}
    for partition, table in results.items():
        worst[partition.generator] = tuple(map(max, table.quality, worst.get(partition.generator, FIT)))
    return worst


class Model:
    """Remembers every decision that was shown since the last evaluation ended."""

    def __init__(self, partitions):
        self.partitions = partitions
        self.shown = []  # Generator, grade, and whether all its seeds had a result.
        self.last, self.last_batch, self.last_was_whole = None, None, False
        self.worse = set()

    def check(self, results, failed, batch, gates, no_decision_worse):
        """Holds the checks against the model. Returns what kind of case this was."""
        missing = {partition.generator for partition in self.partitions if partition not in results}
        now = grades(results)
        if (results, failed) != self.last:
            if self.last_was_whole and batch != self.last_batch:
                self.shown = [(generator, grade, True) for generator, grade in grades(self.last[0]).items()]
            self.last, self.last_batch, self.last_was_whole = (dict(results), set(failed)), batch, not missing
        better = [(g, whole) for g, grade, whole in self.shown if g in now and is_worse(now[g], grade)]
        worse = {generator for generator, whole in better if whole}
        unknown = {generator for generator, _, whole in self.shown if whole and generator in missing}
        # Neither a failure nor a partial run may clear an alert.
        still_worse = {(g, grade) for g, grade in self.worse if missing and now.get(g) == grade}
        self.worse = {(generator, now[generator]) for generator in worse} | still_worse
        self.shown += [(generator, grade, generator not in missing) for generator, grade in now.items()]

        gate_holds = not missing and all(table.quality[0] == 0 for table in results.values())
        assert (not gates.problems, gates.checked) == (gate_holds, len(results))
        if self.worse:
            assert no_decision_worse.problems and no_decision_worse.is_error
            assert {generator for generator, _ in self.worse} <= no_decision_worse.offending.keys()
            return "worse"
        if unknown or not results:
            assert no_decision_worse.problems
            return "unknown"
        if not missing and not better:
            assert not no_decision_worse.problems
            return "passed"
        return "either"


class Summaries:
    """Stands in for a study, and writes the summaries itself. The history and the checks are the real ones."""

    def __init__(self, folder, partitions):
        self.history = history.History(folder / "summaries", folder / "summary.json")
        self.config = SimpleNamespace(gates=Gates(decision="fit"), partitions=partitions)

    def edit(self, partition, table):
        """Nothing is read but what `publish` is given."""

    def run(self, partition, *, fails):
        """Nor computed."""

    def publish(self, results, failed, batch):
        decisions = {
            generator: {"verdict": VERDICTS[verdict], "disclosure": {"verdict": DISCLOSURES[disclosure]}, "rules": {}}
            for generator, (verdict, disclosure) in sorted(grades(results).items())
        }
        missing = [partition for partition in self.config.partitions if partition not in results]
        content = {
            "leaderboard": [{"generator": name, "decision": decision} for name, decision in decisions.items()],
            "results": [
                partition._asdict() | {"scopes": {}, "rows": table.version, "failed_gates": ["x"][: table.quality[0]]}
                for partition, table in sorted(results.items())
            ],
            "failed": [partition._asdict() for partition in missing if partition in failed],
            "pending": [partition._asdict() for partition in missing if partition not in failed],
        }
        text = json.dumps(content)
        self.summary = lambda: json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))
        self.changes = lambda: self.history.changes(content, batch)
        findings = overall_checks.gates(self), overall_checks.no_decision_worse(self)
        self.history.keep(content, text.encode(), batch)
        return findings, history.last_changes(self.history.entries())


class Evaluated:
    """A project on disk, whose tables are really evaluated."""

    def __init__(self, project):
        self.project = project
        tables = {name: f"{name}_{{seed}}.parquet" for name in "ab"}
        project.set(generators=tables, gates={"decision": "fit"}, probes=False)
        project.set(layers=dict.fromkeys(project.get("layers"), False))

    def edit(self, partition, table):
        rows = cards().iloc[table.version :]  # Fit under any method, with the search for copies turned off.
        rows = rows if table.quality == FIT else rows.assign(amount=900)
        rows.to_parquet(self.project.path / f"{partition.generator}_{partition.seed}.parquet")

    def run(self, partition, *, fails):
        study = self.project.study()
        if fails:
            study.record_failure(partition, "out of memory")
        else:
            scorecard.get(study.on(partition))

    def publish(self, results, failed, batch):
        study = self.project.study()
        study.invocation = batch
        findings = overall_checks.gates(study), overall_checks.no_decision_worse(study)
        study.publish()
        return findings, history.last_changes(study.history.entries())


def play(world, partitions, qualities, draw, batches):
    """Counts the kinds of case that came up."""
    model, tables, results, failed, cases = Model(partitions), {}, {}, set(), Counter()
    versions = iter(range(10**6))

    def edit(partition):
        tables[partition] = Table(next(versions), draw.choice(qualities))
        world.edit(partition, tables[partition])
        results.pop(partition, None)
        failed.discard(partition)

    def publish(batch):
        (gates, no_decision_worse), compared = world.publish(results, failed, str(batch))
        cases[model.check(results, failed, batch, gates, no_decision_worse)] += 1
        # `synfid compare` reads the history afterwards, and must agree.
        assert bool(compared and (compared.worse or compared.unfinished)) == bool(no_decision_worse.offending)

    for partition in partitions:
        edit(partition)
    for batch in range(batches):
        for partition in draw.sample(partitions, draw.choice([0, 1, 1, 2])):
            edit(partition)
        selected = draw.sample(partitions, draw.choice([1, len(partitions), len(partitions)]))
        for partition in selected:
            if draw.random() < 0.2:  # A nightly command, whose last result stands until its own run.
                edit(partition)
            if partition not in results:
                fails = draw.random() < 0.25
                world.run(partition, fails=fails)
                if fails:
                    failed.add(partition)
                else:
                    failed.discard(partition)
                    results[partition] = tables[partition]
            if draw.random() < 0.6:  # Each run of a backfill in the UI publishes.
                publish(batch)
        publish(batch)
    return cases


@pytest.mark.parametrize(("generators", "seeds", "kept"), [("ab", [1], 30), ("abc", [1], 2), ("ab", [1, 2], 2)])
def test_no_order_of_events_shows_a_worse_decision_or_a_failed_gate_as_passed(
    tmp_path, monkeypatch, generators, seeds, kept
):
    monkeypatch.setattr(history, "KEPT", kept)
    partitions, cases = [Partition(generator, seed) for generator in generators for seed in seeds], Counter()
    for trial in range(TRIALS):
        world = Summaries(tmp_path / str(trial), partitions)
        cases += play(world, partitions, QUALITIES, random.Random(trial), batches=12)
    assert min(cases[kind] for kind in ("worse", "unknown", "passed")) >= 20


def test_nor_does_any_in_a_project_whose_tables_are_evaluated(project):
    partitions = [Partition("a", 42), Partition("b", 42)]
    cases = play(Evaluated(project), partitions, [FIT, FIT, UNFIT], random.Random(0), batches=10)
    assert cases.keys() >= {"worse", "unknown", "passed"}
