"""What a report is made from."""

from dataclasses import dataclass

from ..config.method import Method, Partition
from ..engine.language.rule_files import RuleText
from ..results.diagnosis import Plots
from ..results.preview import Samples
from ..results.summary import Summary


@dataclass(frozen=True)
class Content:
    summary: Summary
    plots: dict[Partition, Plots]
    rules: dict[str, RuleText]
    """Each rule as written; without its condition where that may spell out ids."""
    features: dict[str, dict[str, str]]
    """For each rule whose condition is shown, the text of the features that it uses."""
    settings: Method
    checksums: dict[str, str]
    """The SHA-256 of each input file, by what the page calls it."""
    samples: Samples | None
    """Of the recommended table, where they may be shown."""

    @property
    def tolerances(self) -> dict[str, float]:
        """Each rule's tolerance, by name: its own, or else the project's."""
        usual = self.settings.tolerance
        return {name: usual if rule.tolerance is None else rule.tolerance for name, rule in self.rules.items()}
