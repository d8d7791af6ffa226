"""Finds the invariants of a real table."""

from collections.abc import Collection, Sequence

from ...tables.events import Events
from .invariant import Invariant


def discover(real: Events, declared: Sequence[str] = (), struck: Collection[str] = ()) -> list[Invariant]:
    """The user's own invariants, and then those that the real rows keep.

    Args:
        declared: Conditions in the rule language: the config's `invariants`.
        struck: The names of found ones to leave out: the config's `not_invariants`.
    """
    return []
