"""Which of a stage's shards are finished, and how long the rest will take."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

_log = logging.getLogger("synfid")


class Progress:
    """Logs how many of a stage's shards are done. Those of an earlier run do not count towards the pace."""

    def __init__(self, stage: str, total: int, done: int) -> None:
        self._stage, self._total, self._at_start, self._start = stage, total, done, time.monotonic()
        self._done = done
        _log.info(f"{stage}: {done:,} of {total:,} shards")

    def reached(self, done: int) -> None:
        """Log that so many shards are done, if that is news, with the time left at the pace of this run."""
        if done > self._done:
            self._done = done
            left = (time.monotonic() - self._start) / (done - self._at_start) * (self._total - done)
            in_words = f"{left:.0f} s" if left < 120 else f"{left / 60:,.0f} min"
            _log.info(f"{self._stage}: {done:,} of {self._total:,} shards, about {in_words} left")


def unfinished(outputs: Sequence[Path]) -> list[int]:
    return [number for number, path in enumerate(outputs) if not path.exists()]
