"""What to advise where no change to the finished table would help, and a better generator must."""

from collections.abc import Sequence
from typing import NamedTuple

_CALIBRATE = "Set `calibrate: true`, which keeps the entities whose alerts together match the real ones."


class Advice(NamedTuple):
    """Sentences that end a remedy. They never advise what the table's generator already does."""

    uses_histories: bool = False
    """The table comes from synfid's own generator."""
    calibrated: bool = False

    @property
    def histories(self) -> str:
        """For a fault that takes a generator of whole histories to mend."""
        return self.for_columns([])

    def for_columns(self, columns: Sequence[str]) -> str:
        """The same, for a fault that lies in one of these columns. Every seed has it, as all draw from one model."""
        if not self.uses_histories:
            return "Use a generator of whole histories, such as synfid's own (`model: histories`)."
        return f"synfid's own generator misses this, with any seed. {self.last_resort(columns)}"

    def last_resort(self, columns: Sequence[str]) -> str:
        """For a gap that nothing more particular would close, in a rule that reads these columns."""
        if not self.calibrated:
            return _CALIBRATE
        if not self.uses_histories or not columns:
            return "Test this rule on real data."
        names = " and ".join(map(repr, columns))
        return (
            f"See with `synfid describe` how it reads {names}. Correct a wrong kind under `kinds`, and state under "
            "`invariants` how a column follows from others. If the gap stays, test this rule on real data."
        )
