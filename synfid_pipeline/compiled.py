"""Numba kernels with one fixed signature each, compiled on first use and cached on disk.

Kernels release the GIL and run on plain threads, which keeps them safe in forked workers.
"""

import functools
import hashlib
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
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
_kernels: list[Callable[[], Any]] = []
_lock = threading.Lock()


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            logging.getLogger("synfid").warning("Compiling synfid's kernels. This happens once per install.")
            self.announced = True

    def on_end(self, _: object) -> None:
        """Numba requires this hook; only the start is announced."""


_announcer = _Announcer()


def _numba_type(annotation: Any) -> Any:
    if get_origin(annotation) is not Annotated:
        return _SCALARS[annotation]
    _, dtype, *written = get_args(annotation)
    if not isinstance(dtype, str):  # A Numba type, for records and tuples of arrays.
        return dtype
    # Read-only types accept both Arrow's buffers and ordinary arrays, so one compilation serves both.
    return numba.types.Array(getattr(numba, dtype), 1, "C", readonly=not written)


def _inlined(function: Any) -> Iterator[bytes]:
    """All that a function's machine code comes from: its file, and the helpers and constants that it names."""
    names, file = function.__code__.co_names, Path(function.__code__.co_filename)
    yield file.read_bytes() if file.is_file() else b""
    named = [function.__globals__.get(name) for name in names]
    ours = [own for own in named if isinstance(own, ModuleType) and own.__name__.startswith(str(__package__))]
    for value in named + [getattr(module, name, None) for module in ours for name in names]:
        if hasattr(value, "py_func"):
            yield from _inlined(cast(Any, value).py_func)
        elif isinstance(value, int | float | tuple | np.generic | np.ndarray):
            yield value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()


def _compiled(function: Any) -> Any:
    signature = tuple(_numba_type(kind) for name, kind in function.__annotations__.items() if name != "return")
    # Numba names the cache files after the function, and watches only the function's own file.
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(b''.join(_inlined(function))).hexdigest()[:16]}"
    build = functools.partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        dispatcher = build(cache=True)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        dispatcher = build()
    with event.install_listener("numba:compile", _announcer):
        try:
            dispatcher.compile(signature)
        except Exception:  # A damaged cache fails in many ways. A true error comes again.
            dispatcher.recompile()  # Empties the cache.
            dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def kernel(function: F) -> F:
    """Compile `function`, when it is first called, for the types in its annotations."""
    _kernels.append(load := functools.cache(lambda: _compiled(function)))
    dispatcher = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        if dispatcher is None:
            with _lock:
                dispatcher = load()
        return dispatcher(*arguments)

    return cast(F, call)


def compile_all() -> None:
    with _lock:
        for load in _kernels:
            load()


def helper(function: F) -> F:
    """A function that kernels call. It is compiled only into them, and stays plain Python elsewhere."""
    cast(Any, function).py_func = function
    return cast(F, register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function))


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
