"""Which of a project's tables is the most usable.

A `Standing` is a generator over all its seeds, and a `Scorecard` the table of one seed. A team takes one table, so that
table's own decision says what it serves for. The generator's can only take away: what all seeds together show to be
off is off in each of them.
"""

from typing import NamedTuple

from ...results.decision import Decision, TableVerdict
from ...results.summary import Scorecard, Standing, Summary

_VERDICTS: tuple[TableVerdict, ...] = ("fit", "undetermined", "unfit")
"""From best to worst."""


class Use(NamedTuple):
    """What one of a generator's tables is good for."""

    row: Standing
    table: Scorecard

    @property
    def verdict(self) -> TableVerdict:
        """The worse of the table's and the generator's."""
        return max(self.table.decision.verdict, self.row.decision.verdict, key=_VERDICTS.index)

    @property
    def decisions(self) -> dict[str, Decision]:
        """For each rule, the worst first, the decision on it: the table's, unless it is off only over all seeds."""
        alone, pooled = self.table.decision, self.row.decision
        deciding = dict.fromkeys(alone.rules, alone) | dict.fromkeys(self.off_over_seeds, pooled)
        return dict(sorted(deciding.items(), key=lambda pair: pair[1].rank(pair[0])))

    @property
    def off_over_seeds(self) -> list[str]:
        """The rules that are off for the generator but not in this table alone, the worst first."""
        alone, pooled = self.table.decision, self.row.decision
        return [name for name in pooled.worst_first if pooled.rules[name] == "off" and alone.rules[name] != "off"]

    @property
    def rules(self) -> list[str]:
        """The rules that may be tested here: fit on this table, and not off over all seeds. None if a seed leaks."""
        alone, pooled = self.table.decision, self.row.decision
        if pooled.copies or alone.copies:
            return []
        return [name for name in alone.named("fit") if pooled.rules[name] != "off"]


def results_of(summary: Summary, row: Standing) -> list[Scorecard]:
    """The scorecard of each seed behind a generator's row of the leaderboard."""
    return [result for result in summary.results if result.generator == row.generator and result.seed in row.seeds]


def best_use(summary: Summary, row: Standing) -> Use:
    """What a generator's best table may be used for. The best has no copies, then a fit verdict, then most rules."""

    def merit(use: Use) -> tuple[bool, bool, int]:
        return not use.table.decision.copies, use.table.decision.verdict == "fit", len(use.rules)

    return max((Use(row, table) for table in results_of(summary, row)), key=merit)


def by_merit(summary: Summary) -> list[Standing]:
    """The most usable first. A table that leaks is of no use, however its rules fare."""

    def merit(row: Standing) -> tuple[float, ...]:
        decision, use = row.decision, best_use(summary, row)
        usable = row.yardstick, decision.copies, use.verdict != "fit"
        rules = -len(use.rules), len(decision.named("off"))
        assigned = row.entities == "assigned"  # Its cautions are against the control, and so milder.
        return *usable, *rules, assigned, len(decision.cautions), row.b_vr or 0

    return sorted(summary.leaderboard, key=merit)


def recommended(summary: Summary) -> Use | None:
    """The table to take, if any serves for a rule."""
    rows = by_merit(summary)
    use = best_use(summary, rows[0]) if rows else None
    return use if use and use.rules else None
