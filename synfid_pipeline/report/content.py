"""What a report is made from."""

from dataclasses import dataclass
from typing import Any

from ..config.method import Partition


@dataclass(frozen=True)
class Content:
    summary: dict[str, Any]
    figures: dict[Partition, dict[str, Any]]
    """The data of each partition's plots."""
    rules: dict[str, dict[str, Any]]
    """Each rule as written; without its condition where that may spell out ids."""
    settings: dict[str, Any]
    checksums: dict[str, str]
