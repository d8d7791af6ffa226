"""What the benchmarks share."""

import os
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil

from synfid_pipeline.api.arguments import rules_of, source_of
from synfid_pipeline.compiled import compile_all
from synfid_pipeline.config.method import Method, Partition
from synfid_pipeline.store.cache import Cache
from synfid_pipeline.store.entries import MemoryStore
from synfid_pipeline.study.inputs import Tables
from synfid_pipeline.study.step import Work

RETAIL = Path(__file__).parents[2] / "shared" / "data" / "retail"


class Bench:
    """One real table, whose side of the work is shared by every table compared with it, as in a project."""

    def __init__(self, real: Any, columns: dict[str, str], rules: Any, **settings: Any) -> None:
        method = Method(columns=columns, **settings)
        self._tables = Tables(method, source_of(real, "real", None), {})
        self.real = Work(method, rules_of(rules, columns), self._tables, Cache(MemoryStore(), ""))

    def against(self, synthetic: Any) -> Work:
        count = len(self._tables.synthetic_sources) + 1
        self._tables.synthetic_sources[f"table_{count}"] = source_of(synthetic, "synthetic", None)
        return self.real.on(Partition(f"table_{count}", count))


def trials_of(run: Callable[[int], list[Any]], seeds: range) -> Iterator[Any]:
    """A process per usable core, each with one thread."""
    compile_all()
    os.environ["NUMBA_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with get_context("spawn").Pool(len(os.sched_getaffinity(0)), maxtasksperchild=25) as pool:
        for done, trials in enumerate(pool.imap(run, seeds), 1):
            print(f"{done} of {len(seeds)} real tables", file=sys.stderr)
            yield from trials


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def processor_seconds(work: Callable[[], object]) -> float:
    """On all threads, and in the processes that this one has started. Other programs' load hardly changes it."""

    def used_by_children() -> float:
        running = psutil.Process().children(recursive=True)
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return ended.ru_utime + ended.ru_stime + sum(sum(child.cpu_times()[:2]) for child in running)

    of_children, start = used_by_children(), time.process_time()
    work()
    return time.process_time() - start + used_by_children() - of_children


def fastest(
    works: dict[str, Callable[[], object]], repeats: int = 7, timer: Callable[[Callable[[], object]], float] = seconds
) -> dict[str, float]:
    """Each one's best time. They take turns, so that a slow spell of the machine falls on all."""
    rounds = [{name: timer(work) for name, work in works.items()} for _ in range(repeats)]
    return {name: min(own[name] for own in rounds) for name in works}


def peak_gib() -> float:
    """This process's own high-water mark, on Linux. `ru_maxrss` would include its parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20


def show(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (heads, ["---"] * len(heads), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def show_targets(rows: Iterable[tuple[str, float, str, float]]) -> None:
    """Rows of: what, the figure, "at most" or "at least", the target."""
    show(
        ["Measure", "Measured", "Target", ""],
        (
            [
                what,
                f"{value:.3g}",
                f"{bound} {target:g}",
                "met" if (value <= target if bound == "at most" else value >= target) else "MISSED",
            ]
            for what, value, bound, target in rows
        ),
    )
