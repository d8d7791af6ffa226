"""An invariant, as it is stored, checked and handed over."""

from typing import Literal

from pydantic import TypeAdapter

from .facts import Fact, Frozen

InvariantKind = Literal["combinations", "nulls", "order", "arithmetic", "grid", "range", "history", "declared"]


class Invariant(Frozen):
    """A condition on each row, in the rule language.

    It applies to the rows on which `applies` is true and `when` is not null, and those on which `when` is false break
    it. One that was found names no identifier's value, and nothing that rests on fewer than ten people.
    """

    name: str
    kind: InvariantKind
    """`declared` is the user's own, whose text may hold anything."""
    when: str
    applies: str | None = None
    """None is every row."""
    says: str = ""
    """The same in words, as a clause: "`refunded` is at most `amount`"."""
    columns: tuple[str, ...]
    """Those that it reads, with the entity if it looks along a history."""
    real: float = 0.0
    """Of the real rows that it applies to, the share that break it."""
    fact: Fact | None = None
    """None only for a user's own invariant of no known form."""

    @property
    def condition(self) -> str:
        """`when` and `applies` in one: true where it is kept, false where it is broken, and null on the other rows."""
        return f"({self.when}) if {self.applies} else None" if self.applies else self.when

    @property
    def asked(self) -> str:
        """An expression that is true on the rows that it applies to, and never null."""
        is_known = f"not is_null({self.when})"
        return f"coalesce({self.applies}, false) and {is_known}" if self.applies else is_known

    @property
    def broken(self) -> str:
        """An expression that is true on the rows that break it: a rule that alerts on them."""
        return f"({self.applies}) and not ({self.when})" if self.applies else f"not ({self.when})"


INVARIANTS = TypeAdapter(list[Invariant])
"""Reads and writes a list of them as JSON."""
