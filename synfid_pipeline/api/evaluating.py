"""One comparison, with no project and no Dagster."""

import html
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..config.method import LAYER_NAMES, Method, Partition
from ..documents import validate
from ..report.content import Content
from ..report.tables import leaderboard_markdown
from ..study.cache import Cache
from ..study.inputs import Tables
from ..study.step import Outcomes, Work
from ..study.steps.report import report_content
from ..study.store import Memory, write_atomically
from .arguments import Rules, rules_of, source_of


class Evaluation:
    """What `evaluate` returns. In a notebook it shows the report."""

    def __init__(self, content: Content) -> None:
        self._content = content

    def to_dict(self) -> dict[str, Any]:
        """The summary, as in summary.json, with one entry in `results`."""
        return self._content.summary.to_json()

    def write_report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report as one HTML file."""
        write_atomically(Path(path), self._page().encode())
        return Path(path)

    def _page(self) -> str:
        from ..report.page import render_page  # Matplotlib is slow to import.

        return render_page(self._content)

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self._page())}" style="width:100%;height:50em;border:0"></iframe>'

    def __repr__(self) -> str:
        return leaderboard_markdown(self._content.summary)


def evaluate(
    real: Any,
    synthetic: Any,
    *,
    columns: Mapping[str, str],
    rules: Rules = "standard",
    seed: int = 42,
    assignment: str = "consecutive",
    time_unit: str | None = None,
    layers: Iterable[str] = LAYER_NAMES,
) -> Evaluation:
    """Compare a synthetic table with the real one.

    Each table is a path or a pandas, Arrow or Polars table. `columns` maps roles to column names,
    and needs `entity` and `time`. `rules` is a pack, a file, a folder, a rule as a dict, or a list
    of those. `layers` are those to compute beside the rules. Bad input raises `InputError`.
    """
    wanted = dict.fromkeys(LAYER_NAMES, False) | dict.fromkeys([layers] if isinstance(layers, str) else layers, True)
    given = {"columns": columns, "time_unit": time_unit, "assignment": assignment, "seeds": [seed], "layers": wanted}
    method = validate(Method, given, "evaluate")
    rule_set, time = rules_of(rules, method.columns), method.columns["time"]
    others = {"synthetic": source_of(synthetic, "the synthetic table", time)}
    tables = Tables(method, source_of(real, "the real table", time), others)
    work = Work(
        method, rule_set, tables, Cache(Memory(), ""), outcomes=Outcomes([Partition("synthetic", method.seeds[0])])
    )
    return Evaluation(report_content(work))
