"""What a report is made from."""

from dataclasses import dataclass

from ..config.method import Method, Partition
from ..engine.rule_files import RuleText
from ..results.diagnosis import Plots
from ..results.summary import Summary


@dataclass(frozen=True)
class Content:
    summary: Summary
    plots: dict[Partition, Plots]
    rules: dict[str, RuleText]
    """Each rule as written; without its condition where that may spell out ids."""
    settings: Method
    checksums: dict[str, str]
