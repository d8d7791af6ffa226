"""Standard output holds the result; progress and warnings go to standard error."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.progress import Progress, TaskID
from rich.status import Status
from rich.text import Text

from ..report.wording import blanked

_errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(text: str, style: str | None = None) -> None:
    """Print to standard error, with control characters made harmless. `style` is one of Rich's, such as "red"."""
    _errors.print("\n".join(map(blanked, text.split("\n"))), style=style)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))


class _Handler(logging.Handler):
    """Prints synfid's warnings, and shows its lesser messages beside the spinner, if there is one."""

    spinner: Status | None = None

    def emit(self, record: logging.LogRecord) -> None:
        """Print a warning. A message on progress only replaces the spinner's text, if there is a spinner."""
        if record.levelno > logging.INFO:
            note(record.getMessage(), "yellow")
        elif self.spinner:
            self.spinner.update(Text(blanked(record.getMessage())))


_handler = _Handler()


@contextmanager
def logged() -> Iterator[None]:
    """Within the block, synfid's log goes to the terminal and nowhere else."""
    log = logging.getLogger("synfid")
    level, propagate = log.level, log.propagate
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(_handler)
    try:
        yield
    finally:
        log.removeHandler(_handler)
        log.setLevel(level)
        log.propagate = propagate


@contextmanager
def working(doing: str) -> Iterator[None]:
    """In a terminal, a spinner that says what is under way."""
    with _errors.status(doing) if _errors.is_terminal else nullcontext() as _handler.spinner:
        try:
            yield
        finally:
            _handler.spinner = None


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float], None]]:
    """In a terminal, a bar for each stage that is reported, with the share of it that is done."""
    stages: dict[str, TaskID] = {}
    with Progress(console=_errors, disable=not _errors.is_terminal) as bars:

        def report(stage: str, done: float) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=1)
            bars.update(stages[stage], completed=done)

        yield report
