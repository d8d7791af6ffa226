"""Tables under differential privacy: how well they keep rules, and what an attack learns from them.

The noise has no seed, so no two runs agree exactly. `--trials` says over how many fits each figure is taken.
"""

import argparse
import logging
import sys
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import beta

from synfid_pipeline import alert_table, generate
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.method import LAYER_NAMES, Method
from synfid_pipeline.config.sources import Histories
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.decision import decision
from synfid_pipeline.study.steps.probes import probes_of
from synfid_pipeline.synthesis.privacy.declared import Declared
from synfid_pipeline.synthesis.privacy.fitting import fit_privately
from synfid_pipeline.synthesis.privacy.making import private_table
from synfid_pipeline.synthesis.privacy.noise import UNIT, Accountant
from synfid_pipeline.tables.exporting import as_source

from .common import Bench, show
from .other_generators import tabular_argn
from .real_data import JUDGED_ON, TUNED_ON, RealTable

TOLERANCE, DELTA, CONFIDENCE = 0.2, 1e-6, 0.95
TEAM_RULES, FEWEST_FLAGGED, MOST_FLAGGED = 40, 50, 0.4
ROLES_OF_CURVES, LONGEST_OF_CURVES = ("entity", "time", "amount", "merchant", "label"), 100
"""TabularARGN divides its budget among the columns, and trains slowly on long histories."""
Rule = dict[str, str]


def private(real: RealTable, epsilon: float, rules: Any, seed: int) -> pd.DataFrame:
    """A table, where the period and the kinds are declared as a team that knows its data would."""
    rows, roles = real
    others = {name: rows[name] for name in rows if name not in roles.values()}
    kinds = {name: "number" if pd.api.types.is_numeric_dtype(values) else "category" for name, values in others.items()}
    period = [rows[roles["time"]].min().date(), rows[roles["time"]].max().date()]
    return generate(rows, columns=roles, rules=rules, seed=seed, epsilon=epsilon, period=period, kinds=kinds)


def plain_rules(real: RealTable) -> list[Rule]:
    """Counts, sums and the like over seven windows, which flag neither very few entities nor very many."""
    small, *larger = real.rows[real.roles["amount"]].quantile([0.2, 0.7, 0.9, 0.98]).round(2)
    conditions = [
        *(f"count() > {count}" for count in (1, 2, 3, 5, 9, 20)),
        *(f"sum(amount) > {amount * times:.2f}" for amount, times in product(larger, (2, 5))),
        *(f"count(where=amount > {amount}) > {count}" for amount, count in product(larger, (1, 3))),
        *(f"count(where=amount < {small}) > {count}" for count in (1, 3)),
        *(f"count(past=True) > 1 and amount > {times} * mean(amount, past=True)" for times in (2, 5)),
        *(f"std(amount) > {amount}" for amount in larger),
    ]
    if "merchant" in real.roles:
        conditions += [f"distinct(merchant) > {count}" for count in (1, 2, 4, 9)]
        conditions += [f"count(by=[entity, merchant]) > {count}" for count in (1, 3, 7)]
    pairs = product(("10m", "1h", "6h", "1d", "3d", "7d", "30d"), conditions)
    rules = [{"name": f"rule_{number}", "window": window, "when": when} for number, (window, when) in enumerate(pairs)]
    share, entities = measures(real.rows, real.roles, rules)["entities"], real.rows[real.roles["entity"]].nunique()
    return [rule for rule in rules if FEWEST_FLAGGED / entities <= share[rule["name"]] <= MOST_FLAGGED]


def measures(table: pd.DataFrame, roles: dict[str, str], rules: list[Rule]) -> pd.DataFrame:
    alerts = alert_table(table, columns=roles, rules=rules)
    return pd.DataFrame({"entities": alerts.groupby(table[roles["entity"]]).any().mean(), "alerts": alerts.mean()})


def on_real_tables(trials: int, names: list[str]) -> None:
    """At epsilon 4: the share of the rules that were not calibrated on, and are within the tolerance."""
    lines = []
    for name in names:
        real, shares = (TUNED_ON | JUDGED_ON)[name](), []
        book = plain_rules(real)
        on_real = measures(real.rows, real.roles, book)
        for seed in range(100, 100 + trials):  # The method was tuned with other books.
            shuffled = [book[position] for position in np.random.default_rng(seed).permutation(len(book))]
            teams, others = np.split(shuffled, [min(TEAM_RULES, len(book) // 2)])
            on_private = measures(private(real, 4, list(teams), seed), real.roles, list(others))
            is_near = (on_private / on_real.loc[on_private.index] - 1).abs() <= TOLERANCE
            shares.append([is_near["entities"].mean(), is_near.all(axis=1).mean()])
        spans = [f"{each.mean():.0%} ({each.min():.0%} to {each.max():.0%})" for each in np.transpose(shares)]
        lines.append([name, real.rows[real.roles["entity"]].nunique(), *spans])
    show(["Table", "People", "Within 20% in entities flagged", "And in alerts per row"], lines)


def on_simulated_cards(trials: int, cards: int, longest: int) -> None:
    """At epsilon 1: the decision on a fit of each of so many real tables, beside that on other real cards."""
    layers, lines = {name: name == "copying" for name in LAYER_NAMES}, []  # The other layers only add cautions.
    for seed in range(120, 120 + trials):  # The method was tuned with other seeds.
        real = RealTable(simulate(cards, seed, largest=longest), ROLES)
        table = private(real, 1, "standard", seed)
        bench = Bench(*real, "standard", probes=False, layers=layers)
        found, _ = decision.get(bench.against(table))
        faultless, _ = decision.get(bench.against(simulate(cards, 1000 + seed, largest=longest)))
        misses = [
            f"{name} is {status}: {found.gaps[name].brief}" for name, status in found.rules.items() if status != "fit"
        ]
        rules_fit = f"{len(found.named('fit'))} of {len(found.rules)}"
        lines.append([found.verdict, faultless.verdict, rules_fit, found.text, "; ".join(misses)])
        print(*lines[-1], file=sys.stderr)  # A fit takes minutes.
    show(["Verdict", "On other real cards", "Rules fit", "Why", "The other rules"], lines)


def curves(
    trials: int, people: list[int], epsilons: list[float], plot: Path, argn_python: Path | None, most_for_argn: int
) -> None:
    """The probes' share by epsilon and the number of simulated cards."""
    roles, shares = {role: ROLES[role] for role in ROLES_OF_CURVES}, {}
    for cards in people:
        for seed in range(100, 100 + trials):
            real = RealTable(simulate(cards, seed, largest=LONGEST_OF_CURVES)[list(roles.values())], roles)
            bench = Bench(*real, "standard")
            for epsilon in epsilons:
                tables = {"synfid": private(real, epsilon, "standard", seed)}
                if argn_python and cards <= most_for_argn:
                    tables["TabularARGN"] = tabular_argn(real, argn_python, epsilon)[0]
                for name, table in tables.items():
                    shares[name, cards, epsilon, seed] = probes_of(bench.against(table)).within_tolerance
                    print(name, cards, epsilon, len(table), shares[name, cards, epsilon, seed], file=sys.stderr)
    means = pd.Series(shares).groupby(level=[0, 1, 2]).mean().unstack()
    lines = [[*index, *(f"{share:.0%}" for share in line)] for index, line in means.iterrows()]
    show(["Generator", "People", *(f"epsilon {epsilon:g}" for epsilon in epsilons)], lines)

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for (name, cards), line in means.iterrows():
        style, colour = "o-" if name == "synfid" else "s--", f"C{people.index(cards)}"
        axes.plot(100 * line, style, color=colour, clip_on=False, label=f"{name}, {cards:,} people")
    axes.set(xscale="log", xlabel="epsilon", ylabel="Probes within tolerance (%)", ylim=(0, 100))
    axes.set_xticks(epsilons, [f"{epsilon:g}" for epsilon in epsilons])
    axes.minorticks_off()
    axes.legend(fontsize="small", ncols=2)
    figure.savefig(plot, dpi=120)


class Watched(Accountant):
    """Notes each query's exact sums and its answer. With `earlier`, it gives that one's answers again."""

    def __init__(self, epsilon: float, *, has_noise: bool, earlier: "Watched | None" = None) -> None:
        super().__init__(epsilon, DELTA)
        self.notes: list[tuple[Any, Any, float]] = []
        self._has_noise, self._earlier = has_noise, earlier

    def deviation(self, share: float) -> float:
        return super().deviation(share) if self._has_noise else 1e-3

    def noisy(self, sums: np.ndarray, share: float) -> np.ndarray:
        return self._noted(sums, share, super().noisy)

    def noisy_above_threshold(self, sums: Mapping[str, int], share: float) -> dict[str, int]:
        return self._noted(dict(sums), share, super().noisy_above_threshold)

    def _noted(self, sums: Any, share: float, with_noise: Any) -> Any:
        if self._earlier:
            answer = self._earlier.notes[len(self.notes)][1]
        else:
            answer = with_noise(sums, share) if self._has_noise else sums
        self.notes.append((sums, answer, share))
        return answer

    def log_likelihood(self) -> float:
        """Of the answers, given these sums, but for a constant. Values under a threshold are left out."""
        total = 0.0
        for sums, answer, share in self.notes:
            errors = [answer[key] - sums.get(key, 0) for key in answer] if isinstance(answer, dict) else answer - sums
            total -= np.sum((np.array(errors) / (UNIT * self.deviation(share))) ** 2) / 2
        return float(total)


def epsilon_at_least(hits: int, false_alarms: int, trials: int) -> float:
    """The bound of Jagielski, Ullman and Oprea (2020), from Clopper and Pearson's limits on both rates."""
    tail = (1 - CONFIDENCE) / 2
    found = beta.ppf(tail, hits, trials - hits + 1) if hits else 0
    mistaken = beta.ppf(1 - tail, false_alarms + 1, trials - false_alarms) if false_alarms < trials else 1
    return float(np.log(max((found - DELTA) / mistaken, 1)))


def audit(trials: int, epsilon: float = 1) -> None:
    """Two attacks on whether one odd person was among 300. One sees the table, the other all answers and all others."""
    roles = {role: ROLES[role] for role in ("entity", "time", "amount", "merchant", "country")}
    others = simulate(300, 0, largest=50)[list(roles.values())]
    odd = others.sample(400, replace=True, random_state=0).assign(card=0, amount=9e6, country="Atlantis")
    sources = [source_of(rows, "real", None) for rows in (others, pd.concat([others, odd]))]
    period = [others["time"].min().date(), others["time"].max().date()]
    declared = Declared.of(Method.model_validate({"columns": roles, "period": period}), sources[0])
    model, lines = Histories(model="histories", epsilon=epsilon, calibrate=False), []
    for has_noise in (True, False):
        guesses = np.zeros((2, 2), int)  # By attack, and by whether the person was there.
        for is_in, seed in product((0, 1), range(trials)):
            true = Watched(epsilon, has_noise=has_noise)
            other = Watched(epsilon, has_noise=has_noise, earlier=true)
            fit = fit_privately(sources[is_in], declared, model, [], true)
            fit_privately(sources[1 - is_in], declared, model, [], other)
            table = as_source(private_table(fit, declared, [], scale=5, seed=seed)).to_pandas()
            guesses[0, is_in] += (table["country"] == "Atlantis").any() or table["amount"].max() > 1e6
            guesses[1, is_in] += (true.log_likelihood() > other.log_likelihood()) == is_in
        for attack, (false_alarms, hits) in zip(("the table", "the answers"), guesses, strict=True):
            bound = epsilon_at_least(hits, false_alarms, trials)
            lines.append(["on" if has_noise else "off", attack, f"{hits} of {trials}", false_alarms, f"{bound:.2f}"])
    show(["Noise", "The attack sees", "Found", "False alarms", f"Epsilon at least (stated: {epsilon:g})"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["rules", "cards", "curves", "audit"], default=["rules", "audit"])
    parser.add_argument("--trials", type=int, help="default: 10, and 100 for the audit")
    parser.add_argument("--tables", nargs="+", default=["retail orders", "purchase cards", "CD purchases"])
    parser.add_argument("--cards", type=int, default=100_000)
    parser.add_argument("--longest", type=int, default=15_000, help="the most payments of one of those cards")
    parser.add_argument("--people", type=int, nargs="+", default=[1_000, 4_000, 16_000], help="for the curves")
    parser.add_argument("--epsilons", type=float, nargs="+", default=[1, 4, 16], help="for the curves")
    parser.add_argument("--most-for-argn", type=int, default=16_000, help="TabularARGN is not run on more people")
    parser.add_argument("--plot", type=Path, default=Path("private.png"))
    parser.add_argument("--argn-python", type=Path, help="the Python of an environment with mostlyai-engine")
    arguments = parser.parse_args()
    logging.getLogger("synfid").setLevel(logging.ERROR)
    trials = arguments.trials or 10
    parts = {
        "rules": lambda: on_real_tables(trials, arguments.tables),
        "cards": lambda: on_simulated_cards(trials, arguments.cards, arguments.longest),
        "curves": lambda: curves(
            trials,
            arguments.people,
            sorted(arguments.epsilons),
            arguments.plot,
            arguments.argn_python,
            arguments.most_for_argn,
        ),
        "audit": lambda: audit(arguments.trials or 100),
    }
    for part in arguments.parts:
        parts[part]()


if __name__ == "__main__":
    main()
