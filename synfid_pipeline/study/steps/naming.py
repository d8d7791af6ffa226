"""Finds the rules that a table cannot trigger, because they name real ids and its own are new."""

import pyarrow as pa

from ...engine.derived import parse_derived
from ...schema.naming import has_real_values, named_values
from ..step import Work
from .real import checked_rules, real_events
from .synthetic import synthetic_events


def rules_naming_ids(work: Work) -> dict[str, str]:
    """The rules that name real ids which the partition's table lacks, each with the column of those ids."""
    lacking: dict[str, str] = {}
    for rule, by_column in work.cache.once((__name__, "named values"), lambda: _named_values(work)).items():
        for column, values in by_column.items():
            if not has_real_values(synthetic_events.get(work), real_events.get(work), column, values):
                lacking.setdefault(rule, column)
    return lacking


def _named_values(work: Work) -> dict[str, dict[str, pa.Array]]:
    """By rule and then by column, the values that the rule's text names."""
    meanings = parse_derived(work.method.derive, work.method.columns).meanings
    derived = {name: meaning.root for name, meaning in meanings.items()}
    return {rule.name: named_values(rule.when, real_events.get(work), derived) for rule in checked_rules(work)}
