"""How often the audit catches a leaky generator, how often it accuses a careful one, and how synfid's own fares."""

import argparse
import json
import re
import shlex
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import synfid_pipeline as synfid
from synfid_pipeline.config.method import Partition
from synfid_pipeline.evaluation.disclosure import verdict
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
_OWN_HEADINGS = ["Table", "Failed audits", "Findings"]


def audited(generate: Generate, seed: int) -> Outcome:
    """The audit of one of the small generators, on simulated payments."""
    random = np.random.default_rng(seed)
    judge = Judge(leaky.payments(CARDS, random), leaky.ROLES)
    return audit(judge.real, lambda training, _: judge.read(generate(as_source(training).to_pandas(), random)))


def said(outcome: Outcome) -> str:
    """What the generator is said to give away. The remedy after that sentence names columns, and would match too."""
    return " ".join(finding.text.partition(". Do not hand")[0] for finding in outcome.findings)


def planted(seeds: range, about: str) -> None:
    """The leaky generators whose leak matches the regular expression `about`."""

    def named(leak: str, generate: Generate) -> int:
        return sum(leak in said(audited(generate, seed)) for seed in seeds)

    cases = [(leak, leak, generate) for leak, generate in leaky.LEAKY.items()]
    cases += [(f"a rent, blurred {how}", "of a rent", generate) for how, generate in leaky.BLURRED_RENTS.items()]
    rows = [(title, named(leak, generate)) for title, leak, generate in cases if re.search(about, title)]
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
    """The audit of synfid's generator on each table and its roles, as a line under `_OWN_HEADINGS`."""
    outcomes = [in_a_project(rows, roles, {"model": "histories"}) for rows, roles in tables]
    leaks = [said(outcome) for outcome in outcomes if outcome.findings]
    return [f"{len(leaks)} of {len(outcomes)}", " ".join(leaks)]


def members(seeds: range, datasets: Sequence[str]) -> None:
    """synfid's generator is fitted on a random half of the entities, and searched with the other half as the holdout.

    No canary blurs this table, so it shows members more plainly than the audit's does.
    """
    tests: list[Membership] = []

    def noted(*arguments: Any) -> list[Membership]:
        tests.extend(found := membership(*arguments))
        return found

    def findings(data: str, seed: int) -> list[str]:
        (real, holdout), roles = split(data, 2, np.random.default_rng(seed))
        judge, table = Judge(real, roles), synfid.generate(real, columns=roles, seed=seed)
        return [finding.kind for finding in verdict.search(judge.real, judge.read(table), judge.read(holdout)).findings]

    for data in datasets:
        tests.clear()
        with patch.object(verdict, "membership", noted):
            found = Counter(kind for seed in seeds for kind in findings(data, seed))
        print(f"{data}. Findings in {len(seeds)} splits: {dict(found) or 'none'}\n")
        show(["Among", "Score", "Splits", "Mean AUC", "Its standard error"], _mean_aucs(tests))


def _mean_aucs(tests: Sequence[Membership]) -> Iterator[list[object]]:
    """A line for each score in each group, the highest first. One split's strongest score is mostly noise."""
    by_score = defaultdict(list)
    for test in tests:
        by_score[test.group, f"{test.family} {test.variant}".strip()].append(test)
    means = {key: np.mean([test.excess.share for test in own]) for key, own in by_score.items()}
    for key in sorted(means, key=lambda key: (key[0], -means[key])):
        own = by_score[key]
        # That of a score that knows nothing. A few splits' own scatter would be a poor estimate.
        standard_error = np.linalg.norm([test.standard_error for test in own]) / len(own)
        yield [*key, len(own), f"{means[key]:.3f}", f"{standard_error:.3f}"]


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
    parser.add_argument("--parts", nargs="*", default=["planted", "alarms", "own", "members", "small"])
    parser.add_argument("--data", nargs="+", default=list(REAL_TABLES), choices=list(REAL_TABLES))
    parser.add_argument("--leaks", default="", help="a regular expression for those to plant; by default all")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first", type=int, default=1000, help="the first trial's seed")
    parser.add_argument("--command", type=shlex.split, help="one to audit, with placeholders as in synfid.yaml")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.trials)
    if "planted" in arguments.parts:
        planted(seeds, arguments.leaks)
    if "alarms" in arguments.parts:
        alarms(seeds, arguments.data)
    if "own" in arguments.parts:
        own(seeds, arguments.data)
    if "members" in arguments.parts:
        members(seeds, arguments.data)
    if "small" in arguments.parts:
        own_on_small_tables(seeds)
    if arguments.command:
        of_command(seeds, arguments.command)


if __name__ == "__main__":
    main()
