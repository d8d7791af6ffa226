"""The model of histories: whether its tables are fit and clear, how other rules fare on them, and what it costs."""

import argparse
import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

from synfid_pipeline import generate
from synfid_pipeline.api.arguments import rules_of, source_of
from synfid_pipeline.config.method import LAYER_NAMES, Method, Partition
from synfid_pipeline.config.sources import Histories
from synfid_pipeline.engine.rules import Rule
from synfid_pipeline.evaluation.decision.agreement import Agreement
from synfid_pipeline.evaluation.decision.counts import Counts
from synfid_pipeline.evaluation.decision.probes import counts_beside, counts_of
from synfid_pipeline.evaluation.metrics.scopes import rarest_class, scopes_of
from synfid_pipeline.evaluation.metrics.subsets import Subset
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate
from synfid_pipeline.schema.holders import weight_bound
from synfid_pipeline.store.cache import Cache
from synfid_pipeline.store.entries import MemoryStore
from synfid_pipeline.study.inputs import Tables
from synfid_pipeline.study.step import Work
from synfid_pipeline.study.steps.decision import decision
from synfid_pipeline.study.steps.generating import made_table
from synfid_pipeline.study.steps.probes import probes_of
from synfid_pipeline.study.steps.real import real_events
from synfid_pipeline.study.steps.synthetic import with_entities
from synfid_pipeline.synthesis.calibration.shares import Shares
from synfid_pipeline.synthesis.calibration.totals import PER_SCOPE, Counted, Layout
from synfid_pipeline.tables.events import Events

from . import peers
from .common import peak_gib, show, show_targets
from .cookbook import varied_book
from .real_data import JUDGED_ON, TUNED_ON, RealTable
from .workloads import COLUMNS, by_role

HELD_OUT = 0.25
RESAMPLES = 100
OUTSIDE_RULES = Path(__file__).with_name("outside_rules")
"""Fifty for each table, written by a model that saw the data and the rule language, but no probe and no grid. They are
only for judging. The sets under `tuning` were written likewise, and their misses guide the work on the model."""
DEVICE_RULES = ("shared_device", "cards_per_device")


def simulator() -> RealTable:
    """Another draw than the model was tuned on."""
    return RealTable(simulate(6000, seed=7), ROLES)


def split(table: RealTable) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The entities to learn from, and the holdout."""
    codes, entities = pd.factorize(table.rows[table.roles["entity"]])
    is_held_out = (np.random.default_rng(0).random(len(entities)) < HELD_OUT)[codes]
    return table.rows[~is_held_out], table.rows[is_held_out]


def teams_rules(real: pd.DataFrame, roles: dict[str, str]) -> list[Any]:
    """The rules that the table is calibrated on and judged by.

    The packs' thresholds suit card payments, so on other tables most of their rules are too rare to be judged. There
    the team's book is the standard pack and twenty of the cookbook's rules, at thresholds that suit the table.
    """
    if roles == ROLES:
        return ["standard", "patterns", "ecommerce"]
    return ["standard", *varied_book(real, roles, 60, np.random.default_rng(0))[:20]]


def outside_rules(name: str, roles: dict[str, str], folder: Path = OUTSIDE_RULES) -> list[Rule]:
    return rules_of(folder / f"{name.split()[0]}.yaml", roles).active


def share_that_agree(real: Counts, other: Counts) -> float:
    """Of the rules that are solid, the share whose solid measures are all within 20%, as for a probe."""
    agreement = Agreement(real, other, 0.2)
    return float((agreement.within_tolerance | ~agreement.solid)[0].all(axis=1)[~agreement.too_rare].mean())


def share_within_tolerance(real: Events, table: Events, rules: list[Rule]) -> float:
    scopes, rarest = scopes_of(real, [])[:1], rarest_class(real)
    on_real = counts_of(real, rules, scopes, rarest)
    counts = counts_beside(real, on_real, table, rules, scopes, rarest)
    return share_that_agree(Counts(*counts[0]), Counts(*counts[1]))


def yardsticks(real: Events, rules: list[Rule]) -> dict[str, float]:
    """The share within tolerance for two tables that no generator makes, worked out from the real entities' counts.

    One has as many other real entities. It differs from the real table by the square root of two times as much as a
    bootstrap sample does. The other has exactly the real totals, but for the bound on a person's weight.
    """
    scopes, rarest = scopes_of(real, [])[:1], rarest_class(real)
    counts = Counts(*counts_of(real, rules, scopes, rarest))
    of_rarest = rarest and Subset(rarest.column, rarest.value)
    layout = Layout([], Shares([], []), [Counted(rule, 1) for rule in rules], [Subset(None, None, None)], of_rarest)
    of_entities = layout.own_parts(real), layout.parts_across(real, real.entities)
    parts = np.hstack([part.toarray() for part in of_entities], dtype=float)  # (entity, total)

    def share_for(totals: np.ndarray) -> float:
        sizes, of_rules = totals[:PER_SCOPE, None, None], totals[PER_SCOPE:].reshape(-1, PER_SCOPE).T[:, None]
        return share_that_agree(counts, Counts(*sizes, *of_rules, *counts[-2:]))

    resampled = np.random.default_rng(0).poisson(1, (RESAMPLES, len(parts))) @ parts
    other = parts.sum(axis=0) + np.sqrt(2) * (resampled - parts.sum(axis=0))
    bounded = np.array([np.minimum(own, weight_bound(own)).sum() for own in parts.T])
    return {"other real entities": np.mean([share_for(totals) for totals in other]), "bounded": share_for(bounded)}


class Scores(NamedTuple):
    auc: float
    average_precision: float


def fraud_scores(training: pd.DataFrame, unseen: pd.DataFrame) -> Scores:
    """Of a classifier on each row's values and its card's past."""

    def features(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        rows = rows.sort_values(["card", "time"], kind="stable")
        cards = rows.groupby("card")
        uses = {name: rows.groupby(["card", name]).cumcount() for name in ("merchant", "ip", "country")}
        past = {
            "rows": cards.cumcount(),
            "gap": cards["time"].diff().dt.total_seconds(),
            "last": cards["amount"].shift(),
        }
        return rows[["amount", "failed", "account_age"]].assign(hour=rows["time"].dt.hour, **uses, **past), rows[
            "is_fraud"
        ]

    inputs, truth = features(unseen)
    scores = HistGradientBoostingClassifier(random_state=0).fit(*features(training)).predict_proba(inputs)[:, 1]
    return Scores(roc_auc_score(truth, scores), average_precision_score(truth, scores))


def runs(name: str, table: RealTable, seeds: int) -> Iterator[dict[str, Any]]:
    """One row of figures for each seed. The model is fitted once, as in a project."""
    (real, holdout), roles = split(table), table.roles
    teams, outside = teams_rules(real, roles), outside_rules(name, roles)
    tuning = [rule for folder in sorted(OUTSIDE_RULES.glob("tuning/*")) for rule in outside_rules(name, roles, folder)]
    method = Method(columns=roles, layers={name: name == "copying" for name in LAYER_NAMES})
    models = {"calibrated": Histories(model="histories"), "plain": Histories(model="histories", calibrate=False)}
    tables = Tables(method, source_of(real, "real", None), {}, source_of(holdout, "holdout", None), models)
    work = Work(method, rules_of(teams, roles), tables, Cache(MemoryStore(), ""))
    for seed in range(seeds):
        calibrated, plain = (work.on(Partition(name, seed)) for name in models)
        judged, rows = decision.get(calibrated)[0], made_table.get(calibrated).to_pandas()
        figures = {
            "fit": judged.verdict == "fit",
            "clear": judged.disclosure.verdict == "clear",
            "membership": judged.disclosure.membership_auc,
            "rules fit": len(judged.named("fit")) / len(judged.rules),
            "probes": judged.probes.within_tolerance,
            **{family: share.within_tolerance for family, share in judged.probes.families.items()},
            "detector, histories": judged.detector.histories,
            "detector, rows": judged.detector.rows,
            "probes, uncalibrated": probes_of(plain).within_tolerance,
            "outside rules": share_within_tolerance(real_events.get(work), with_entities(calibrated), outside),
            "outside rules, uncalibrated": share_within_tolerance(real_events.get(work), with_entities(plain), outside),
            "tuning rules": share_within_tolerance(real_events.get(work), with_entities(calibrated), tuning),
            **yardsticks(real_events.get(work), outside),
        }
        if roles == ROLES:
            figures["devices"] = all(judged.rules[name] == "fit" for name in DEVICE_RULES)
            on_real, on_table = fraud_scores(real, holdout), fraud_scores(rows, holdout)
            figures["AUC lost"] = on_real.auc - on_table.auc
            figures["average precision kept"] = on_table.average_precision / on_real.average_precision
        misses = {name: judged.gaps[name].text for name in judged.rules if judged.rules[name] != "fit"}
        print(seed, figures, misses, [finding.text for finding in judged.disclosure.findings], file=sys.stderr)
        print("   tells:", judged.detector.tells, file=sys.stderr)
        yield figures


def quality(names: list[str] | None, seeds: int) -> None:
    loaders = {"simulator": simulator} | TUNED_ON | JUDGED_ON
    chosen = [name for name in loaders if not names or name.split()[0] in names]
    results = pd.DataFrame(
        {"data": name, **figures} for name in chosen for figures in runs(name, loaders[name](), seeds)
    )
    means = results.set_index("data").astype(float).groupby(level=0, sort=False).mean()
    show(["Data", *means], ([name, *(f"{mean:.3f}" for mean in row)] for name, row in means.iterrows()))
    targets = [
        ("Runs that are fit and clear", (results["fit"] & results["clear"]).mean(), "at least", 0.9),
        ("Membership AUC, the worst run", results["membership"].max(), "at most", 0.55),
        ("Outside rules within tolerance, the mean of the tables", means["outside rules"].mean(), "at least", 0.85),
        ("The same, the worst table", means["outside rules"].min(), "at least", 0.7),
        (
            "The probes' distance from them, at worst",
            (means["probes"] - means["outside rules"]).abs().max(),
            "at most",
            0.1,
        ),
    ]
    for name, auc in means["detector, histories"].items():
        targets.append((f"The detector's AUC for histories, {name}", auc, "at most", 0.8 if name == "ledger" else 0.62))
    if "devices" in means:
        targets.append(("Runs in which both rules on devices are fit", means["devices"].min(), "at least", 1))
        targets.append(("AUC that a classifier loses, the worst run", results["AUC lost"].max(), "at most", 0.03))
        kept = means["average precision kept"].min()
        targets.append(("The share of its average precision that it keeps", kept, "at least", 0.9))
    show_targets(targets)


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of processor time."""
    clock, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - clock, time.process_time() - processor


def ten_times() -> None:
    """In a process of its own, for its peak memory. Text is held as categories, so that the peak is synfid's."""
    real = simulate(10 * FULL_CARDS).astype(dict.fromkeys(["payment_method", "ip", "device", "country"], "category"))
    print(*timed(partial(generate, real, columns=ROLES)), len(real), peak_gib())


def speed() -> None:
    real = simulate()
    generate(simulate(50), columns=ROLES)  # Loads the kernels.
    polars = np.min([timed(partial(peers.with_polars, pl.from_pandas(by_role(real)))) for _ in range(5)], axis=0)
    usual = timed(partial(generate, real, columns=ROLES))
    command = [sys.executable, "-m", __spec__.name, "--parts", "ten-times"]
    *larger, rows, peak = map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    heads = [f"{len(real):,} rows", "Polars' five rules", "Fit, draw and calibrate", "Ten times the rows"]
    kinds = enumerate(["Seconds", "Processor seconds"])
    show(heads, ([kind, *(f"{times[index]:.2f}" for times in (polars, usual, larger))] for index, kind in kinds))
    show_targets(
        [
            ("Fitting, drawing and calibrating over Polars' five rules", usual[1] / polars[1], "at most", 50),
            ("10 times the rows", 10 * (larger[1] / rows) / (usual[1] / len(real)), "at most", 12),
            ("Peak GiB at 10 times the rows", peak, "at most", 8),
        ]
    )


def wide_table(columns: int) -> pd.DataFrame:
    """The roles' five columns, and then numbers and categories in turn. Each leans on the column before it."""
    rows, random = by_role(simulate(400, largest=100)), np.random.default_rng(0)
    further, latent = {}, np.log1p(rows["amount"].to_numpy())
    for number in range(columns - len(rows.columns)):
        latent = 0.6 * latent + random.normal(size=len(rows))
        further[f"x{number}"] = (
            np.array([*"abcde"])[np.digitize(latent, [-1, 0, 1, 2])] if number % 2 else latent.round(2)
        )
    return pd.concat([rows, pd.DataFrame(further, index=rows.index)], axis=1)


def ten_times_the_columns() -> None:
    generate(by_role(simulate(50)), columns=COLUMNS, calibrate=False)  # Loads the kernels.
    seconds = [timed(partial(generate, wide_table(columns), columns=COLUMNS))[1] for columns in (10, 100)]
    show(["10 columns", "100 columns"], [[f"{own:.1f} processor seconds" for own in seconds]])
    show_targets([("Ten times the columns", seconds[1] / seconds[0], "at most", 12)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["quality", "speed", "ten-times", "wide"], default=["quality"])
    parser.add_argument(
        "--data", nargs="+", choices=["simulator", "retail", "ledger", "purchase", "grocery", "CD"], help="default: all"
    )
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    logging.getLogger("synfid").setLevel(logging.ERROR)
    parts = {"quality": partial(quality, arguments.data, arguments.seeds), "speed": speed, "ten-times": ten_times}
    parts["wide"] = ten_times_the_columns
    for name in arguments.parts:
        parts[name]()


if __name__ == "__main__":
    main()
