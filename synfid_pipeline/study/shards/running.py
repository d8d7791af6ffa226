"""Runs one function on each shard that is not finished, here or on Spark."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol, TypeVar

from ...config.method import Method
from ...tables.sources import Source
from .progress import Progress, unfinished
from .splitting import Split

Result = TypeVar("Result")


def one_ahead(work: Callable[[int], Result], numbers: Sequence[int]) -> Generator[Result, None, None]:
    """`work` on each number in turn. While the caller uses one result, another thread makes the next."""
    with ThreadPoolExecutor(1) as thread:
        running = [thread.submit(work, number) for number in numbers[:1]]  # At most the current one and the next.
        for following in range(1, len(numbers) + 1):
            running[0].result()  # Wait for it first, so that nothing further is started after an error.
            if following < len(numbers):
                running.append(thread.submit(work, numbers[following]))
            yield running.pop(0).result()


class Executor(Protocol):
    def each(self, stage: str, work: Callable[[int], None], outputs: Sequence[Path]) -> None:
        """Call `work` with the number of each shard whose output is missing. It writes that file last."""

    def split(self, source: Source, split: Split) -> None:
        """Bring each shard's rows together, and have `split.read_shard` read them."""


class Local:
    """One shard after another, in this process. The engine spreads each over the cores."""

    def each(self, stage: str, work: Callable[[int], None], outputs: Sequence[Path]) -> None:
        """Call `work`, one after another, with the number of each of the `outputs` that is still missing."""
        waiting = unfinished(outputs)
        if waiting:
            finished = len(outputs) - len(waiting)
            progress = Progress(stage, len(outputs), finished)
            for done, number in enumerate(waiting, start=finished + 1):
                work(number)
                progress.reached(done)

    def split(self, source: Source, split: Split) -> None:
        split.cut(source)
        self.each("Reading the table", split.read_from_pieces, split.outputs)


def executor_of(method: Method) -> Executor:
    if method.executor == "spark":
        from .spark import Spark

        return Spark()
    return Local()
