"""Numba kernels with one fixed signature each, compiled together on first use and cached on disk.

Kernels release the GIL and run on plain threads, which keeps them safe in forked workers.
"""

import functools
import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Floats = Annotated[NDArray[np.float64], "float64"]
Ints = Annotated[NDArray[np.int32], "int32"]
Longs = Annotated[NDArray[np.int64], "int64"]
Hashes = Annotated[NDArray[np.uint64], "uint64"]
Flags = Annotated[NDArray[np.bool_], "boolean"]
Bytes = Annotated[NDArray[np.uint8], "uint8"]
OutFloats = Annotated[Floats, "written"]
OutInts = Annotated[Ints, "written"]
OutLongs = Annotated[Longs, "written"]
OutHashes = Annotated[Hashes, "written"]

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_pending: list[Any] = []
_lock = threading.Lock()


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            logging.getLogger("synfid").warning("Compiling synfid's kernels. This happens once per install.")
            self.announced = True

    def on_end(self, _: object) -> None:
        """Numba requires this hook; only the start is announced."""


def _numba_type(annotation: Any) -> Any:
    if get_origin(annotation) is not Annotated:
        return _SCALARS[annotation]
    _, dtype, *written = get_args(annotation)
    # Read-only types accept both Arrow's buffers and ordinary arrays, so one compilation serves both.
    return numba.types.Array(getattr(numba, dtype), 1, "C", readonly=not written)


def compile_all() -> None:
    with _lock, event.install_listener("numba:compile", _Announcer()):
        while _pending:
            dispatcher = _pending[-1]
            arguments = [kind for name, kind in dispatcher.py_func.__annotations__.items() if name != "return"]
            dispatcher.compile(tuple(_numba_type(kind) for kind in arguments))
            dispatcher.disable_compile()
            _pending.pop()


def kernel(function: F) -> F:
    """Compile `function` for the types in its annotations."""
    try:
        dispatcher = numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    _pending.append(dispatcher)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if _pending:
            compile_all()
        return dispatcher(*arguments)

    return cast(F, call)


def helper(function: F) -> F:
    """A function that kernels call."""
    return cast(F, numba.njit(function, nogil=True, error_model="numpy", forceinline=True, _nrt=False))


def threads() -> int:
    """The usable cores, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


def in_parallel(work: Callable[[T], R], items: Iterable[T], *, rows: int) -> list[R]:
    """Map over threads, unless there are too few rows to repay starting them."""
    items = list(items)
    if threads() == 1 or len(items) < 2 or rows < 50_000:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads()) as pool:
        return list(pool.map(work, items))


@helper
def mix(value: Any) -> Any:
    """The SplitMix64 finaliser: a well-spread 64-bit hash of a 64-bit word."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@helper
def at(index: Any) -> Any:
    """An index known not to be negative, which spares Numba's wrap-around test in hot loops."""
    return np.uint64(index)
