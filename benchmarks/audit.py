"""How often the audit catches a leaky generator, how often it accuses a careful one, and how synfid's own fares."""

import argparse
import json
import shlex
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from synfid_pipeline.config.method import Partition
from synfid_pipeline.evaluation.disclosure.audit import auditing
from synfid_pipeline.evaluation.disclosure.audit.auditing import audit
from synfid_pipeline.evaluation.disclosure.membership import Membership, membership
from synfid_pipeline.evaluation.disclosure.outcomes import Outcome
from synfid_pipeline.study.steps.audit import audit as audit_step
from synfid_pipeline.study.study import Study
from synfid_pipeline.tables.events import Events
from synfid_pipeline.tables.exporting import as_source

from . import leaky
from .common import show
from .disclosure import REAL_TABLES, Judge, split

Generate = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]
CARDS, FEW_CARDS = 1000, 250
_OWN_HEADINGS = ["Table", "Leaks", "Highest mean AUC, and its standard error", "Among the longest tenth", "Findings"]


def audited(generate: Generate, seed: int) -> Outcome:
    """The audit of one of the small generators, on simulated payments."""
    random = np.random.default_rng(seed)
    judge = Judge(leaky.payments(CARDS, random), leaky.ROLES)
    return audit(judge.real, lambda training, _: judge.read(generate(as_source(training).to_pandas(), random)))


def said(outcome: Outcome) -> str:
    return " ".join(finding.text for finding in outcome.findings)


def planted(seeds: range) -> None:
    def named(leak: str, generate: Generate) -> int:
        return sum(leak in said(audited(generate, seed)) for seed in seeds)

    rows = [(leak, named(leak, generate)) for leak, generate in leaky.LEAKY.items()]
    rows += [(f"a rent, blurred {how}", named("of a rent", generate)) for how, generate in leaky.BLURRED_RENTS.items()]
    show(["The generator gives away", f"Named, of {len(seeds)}"], rows)


def alarms(seeds: range, datasets: Sequence[str]) -> None:
    """The careful generator, and ones that ignore their training data and give other real people."""

    def other_people(data: str, seed: int) -> Outcome:
        (real, others), roles = split(data, 2, np.random.default_rng(seed))
        judge = Judge(real, roles)

        def generator(*_: object) -> Events:
            return judge.read(others)

        return audit(judge.real, generator)

    rows = [["careful", sum(bool(audited(leaky.careful, seed).findings) for seed in seeds)]]
    rows += [[data, sum(bool(other_people(data, seed).findings) for seed in seeds)] for data in datasets]
    show(["Generator, or the source of other people", f"Accused, of {len(seeds)}"], rows)


def in_a_project(rows: pd.DataFrame, roles: dict[str, str], generator: dict[str, Any]) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        rows.to_parquet(Path(name) / "real.parquet")
        config = Path(name) / "synfid.yaml"
        config.write_text(json.dumps({"real": "real.parquet", "columns": roles, "generators": {"it": generator}}))
        return audit_step.get(Study.load(config).on(Partition("it", 42)))


def own(seeds: range, datasets: Sequence[str]) -> None:
    """Each seed drops a few other entities, which gives the audit other halves and other canaries."""

    def trimmed(data: str, seed: int) -> tuple[pd.DataFrame, dict[str, str]]:
        rows, roles = REAL_TABLES[data]()
        ids = rows[roles["entity"]]
        return rows[~ids.isin(np.random.default_rng(seed).choice(ids.unique(), 3))], roles

    show(_OWN_HEADINGS, ([data, *_of_the_model(trimmed(data, seed) for seed in seeds)] for data in datasets))


def own_on_small_tables(seeds: range) -> None:
    """Where few people stand behind each figure of the model, one of them moves it most."""
    roles = {role: leaky.ROLES[role] for role in ("entity", "time", "amount")}

    def table(seed: int) -> pd.DataFrame:
        random = np.random.default_rng(seed)
        rows = leaky.payments(FEW_CARDS, random)[list(roles.values())]
        return rows.assign(tip=random.lognormal(1, 1, len(rows)).round(2))

    show(_OWN_HEADINGS, [[f"{FEW_CARDS} cards", *_of_the_model((table(seed), roles) for seed in seeds)]])


def _of_the_model(tables: Iterable[tuple[pd.DataFrame, dict[str, str]]]) -> list[object]:
    """The audit of synfid's generator on each table and its roles, as a line under `_OWN_HEADINGS`.

    One trial's strongest score is mostly noise. So each score's AUC is averaged over the trials first.
    """
    tests: list[Membership] = []

    def noted(*arguments: Any) -> list[Membership]:
        tests.extend(found := membership(*arguments))
        return found

    with patch.object(auditing, "membership", noted):
        outcomes = [in_a_project(rows, roles, {"model": "histories"}) for rows, roles in tables]
    leaks = [said(outcome) for outcome in outcomes if outcome.findings]
    aucs = pd.DataFrame([(test.group, f"{test.family} {test.variant}", test.excess.share) for test in tests])
    by_score = aucs.groupby([0, 1])[2].agg(["mean", "sem", "size"])
    by_score = by_score[2 * by_score["size"] > len(outcomes)].sort_values("mean")
    strongest = {group: f"{own['mean']:.3f} ± {own['sem']:.3f}, {score}" for (group, score), own in by_score.iterrows()}
    return [
        f"{len(leaks)} of {len(outcomes)}",
        strongest.pop("all people"),
        *(strongest.values() or [""]),
        " ".join(leaks),
    ]


def of_command(seeds: range, command: list[str]) -> None:
    """Any generator, on the simulated payments."""
    outcomes = [
        in_a_project(
            leaky.payments(CARDS, np.random.default_rng(seed)), leaky.ROLES, {"command": command, "audit": True}
        )
        for seed in seeds
    ]
    named = Counter(leak for outcome in outcomes for leak in leaky.LEAKY if leak in said(outcome))
    rows = [["anything", sum(bool(outcome.findings) for outcome in outcomes)], *named.most_common()]
    show(["The command gives away", f"Named, of {len(seeds)}"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=["planted", "alarms", "own", "small"])
    parser.add_argument("--data", nargs="+", default=list(REAL_TABLES), choices=list(REAL_TABLES))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first", type=int, default=1000, help="the first trial's seed")
    parser.add_argument("--command", type=shlex.split, help="one to audit, with placeholders as in synfid.yaml")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.trials)
    if "planted" in arguments.parts:
        planted(seeds)
    if "alarms" in arguments.parts:
        alarms(seeds, arguments.data)
    if "own" in arguments.parts:
        own(seeds, arguments.data)
    if "small" in arguments.parts:
        own_on_small_tables(seeds)
    if arguments.command:
        of_command(seeds, arguments.command)


if __name__ == "__main__":
    main()
