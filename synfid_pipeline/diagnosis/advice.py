"""What to advise where no change to the finished table would help, and a better generator must."""

from typing import NamedTuple

_CALIBRATE = "`calibrate: true`, which keeps the entities whose alerts together match the real ones"


class Advice(NamedTuple):
    """Sentences that end a remedy. They never advise what the table's generator already does."""

    uses_histories: bool = False
    """The table comes from synfid's own generator."""
    calibrated: bool = False

    @property
    def histories(self) -> str:
        """For a fault that takes a generator of whole histories to mend."""
        if self.uses_histories:
            return f"synfid's own generator misses this. {self.last_resort}"
        return "Use a generator of whole histories, such as synfid's own (`model: histories`)."

    @property
    def last_resort(self) -> str:
        """For a gap that nothing more particular would close."""
        return "Try another seed, or test this rule on real data." if self.calibrated else f"Set {_CALIBRATE}."
