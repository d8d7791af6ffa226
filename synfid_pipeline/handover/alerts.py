"""The table of alerts that goes out with a table."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from ..compiled import Flags
from ..engine.rules import Rule


def alerts_table(keys: pa.Table, rules: Sequence[Rule], flags: Iterable[Flags]) -> pa.Table:
    """The columns that identify each row, and then for each rule whether it alerts there.

    Args:
        flags: For each rule, (row,).
    """
    alerts = keys.replace_schema_metadata()
    for rule, alerting in zip(rules, flags, strict=True):
        alerts = alerts.append_column(rule.name, pa.array(alerting))
    return alerts
