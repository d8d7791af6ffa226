"""Numba kernels with one fixed signature each, compiled on first use and cached on disk.

A kernel's signature is read from its annotations, which may be:

- `int`, `float` or `bool`;
- a flat array, such as `Floats`, or `OutFloats` if the kernel writes to it;
- any other array, as `Annotated[np.ndarray, array_type(...)]`;
- a `NamedTuple` whose fields are annotated with `array_type` or as scalars.

Kernels release the GIL and run on plain threads, which keeps them safe in forked workers.
"""

import functools
import hashlib
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import EnumMeta
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic, register_jitable
from numpy.typing import DTypeLike, NDArray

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

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

LANES = 8
"""So many float32 are added at a stroke by `add_lanes`."""

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_FEWEST_ROWS_FOR_THREADS = 50_000
"""It trades the cost of starting threads against idle cores, and changes no result."""

_loaders: list[Callable[[], object]] = []
"""For each kernel that has been imported, the function that compiles it or loads it from the cache."""
_compiling = threading.Lock()


def record(**fields: Any) -> np.dtype:
    """A structured dtype whose fields kernels read as attributes, as in `record(time="f8", place=("f4", 3))`."""
    return np.dtype(list(fields.items()), align=True)


def array_type(dtype: DTypeLike, dimensions: int = 1) -> numba.types.Array:
    """Numba's type for a writable array in C order."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


def tuple_type(named_tuple: type) -> numba.types.NamedTuple:
    """Numba's type for a `NamedTuple` class, from the annotations of its fields."""
    annotations = get_type_hints(named_tuple, include_extras=True).values()
    return numba.types.NamedTuple([_numba_type(annotation) for annotation in annotations], named_tuple)


def kernel(function: Function) -> Function:
    """Compile `function`, when it is first called, for the types in its annotations. It takes no keyword arguments."""
    load = functools.cache(lambda: _compiled(function))
    _loaders.append(load)
    dispatcher = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        if dispatcher is None:
            with _compiling:
                dispatcher = load()
        return dispatcher(*arguments)

    return cast(Function, call)


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It is inlined into them, and stays plain Python elsewhere.

    Its annotations are for the reader alone. It counts no references, which is fast, and so cannot allocate an array.
    """
    cast(Any, function).py_func = function  # As on Numba's own functions; `_sources` knows a helper by it.
    return cast(Function, register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function))


def compile_all() -> None:
    """Compile, or load from the cache, every kernel in the modules that have been imported so far."""
    with _compiling:
        for load in _loaders:
            load()


def threads() -> int:
    """The number of usable cores, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], *, rows: int) -> list[Result]:
    """`work` applied to each item, in order. It runs on threads if the job, which is about `rows` rows, repays them."""
    items = list(items)
    if threads() == 1 or len(items) < 2 or rows < _FEWEST_ROWS_FOR_THREADS:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads()) as pool:
        return list(pool.map(work, items))


@helper
def mix(word: Any) -> Any:
    """The SplitMix64 finaliser: a well-spread hash of a uint64, or of each in an array."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@helper
def at(index: Any) -> Any:
    """An integer index as unsigned. Where it cannot be negative, that spares Numba's wrap-around test in hot loops."""
    return np.uint64(index)


@intrinsic
def add_lanes(_: Any, sums: Any, first_sum: Any, values: Any, first_value: Any) -> Any:
    """In a kernel, `sums.flat[first_sum:][:LANES] += values.flat[first_value:][:LANES]`, for float32 in C order.

    It is one instruction. Numba adds so few numbers one by one. No bounds are checked.
    """

    def write_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(position: int) -> Any:
            """That of the lanes which the array at this position among the arguments, and the index after it, give."""
            array = context.make_array(signature.args[position])(context, builder, arguments[position])
            first = builder.gep(array.data, [arguments[position + 1]])
            return builder.bitcast(first, ir.VectorType(ir.FloatType(), LANES).as_pointer())

        target, source = address(0), address(2)
        builder.store(builder.fadd(builder.load(target, align=4), builder.load(source, align=4)), target, align=4)

    return numba.void(sums, numba.int64, values, numba.int64), write_code


class _Announcer(event.Listener):
    """Tells the user, once, why the first run is slow."""

    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            logging.getLogger("synfid").warning("Compiling synfid's kernels. This happens once per install.")
            self.announced = True

    def on_end(self, _: object) -> None:
        """Numba requires this hook; only the start is announced."""


_announcer = _Announcer()


def _numba_type(annotation: Any) -> numba.types.Type:
    """Numba's type for one of the annotations that are listed at the top of this module."""
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if get_origin(annotation) is not Annotated:
        return tuple_type(annotation)
    _, declared, *flags = get_args(annotation)
    if isinstance(declared, numba.types.Type):
        return declared
    # Read-only types accept both Arrow's buffers and ordinary arrays, so one compilation serves both.
    return numba.types.Array(getattr(numba, declared), 1, "C", readonly="written" not in flags)


def _sources(function: Callable[..., Any], visited: set[object]) -> Iterator[bytes]:
    """All that a function's machine code comes from: its file, and the helpers and constants that it names.

    Functions in `visited` are left out, and those that are read are added to it.
    """
    if function in visited:
        return
    visited.add(function)
    file = Path(function.__code__.co_filename)
    if file.is_file():
        yield file.read_bytes()
    for value in _globals_named_by(function):
        if hasattr(value, "py_func"):
            yield from _sources(value.py_func, visited)
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, EnumMeta):
            yield repr(value.__members__).encode()
        elif isinstance(value, int | float | tuple | np.generic):
            yield repr(value).encode()


def _globals_named_by(function: Callable[..., Any]) -> list[Any]:
    """What a function may reach as `name`, or as `module.name` in a module of this package. Other names give None."""
    names = function.__code__.co_names
    values = [function.__globals__.get(name) for name in names]
    modules = [value for value in values if isinstance(value, ModuleType)]
    for module in modules:
        if module.__name__.startswith(str(__package__)):
            values += [getattr(module, name, None) for name in names]
    return values


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's dispatcher for a kernel, with its one signature compiled or loaded from the cache."""
    arguments = [annotation for name, annotation in function.__annotations__.items() if name != "return"]
    signature = tuple(_numba_type(annotation) for annotation in arguments)

    # Numba names the cache files after the function, and watches only the function's own file. With this hash in the
    # name, an edit to a helper in another file recompiles too.
    fingerprint = hashlib.sha256(b"".join(_sources(function, set()))).hexdigest()[:16]
    function.__qualname__ = f"{function.__name__}_{fingerprint}"

    build = functools.partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        dispatcher = build(cache=True)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        dispatcher = build()
    with event.install_listener("numba:compile", _announcer):
        try:
            _compile_through_cache(dispatcher, signature)
        except OSError as error:  # Such as a full disk. The cache only saves time.
            _warn_of_no_cache(error.strerror)
            dispatcher = build()
            dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _compile_through_cache(dispatcher: Any, signature: tuple[numba.types.Type, ...]) -> None:
    """Load a kernel from Numba's cache, or compile it into that. A damaged cache is emptied, and tried once more."""
    try:
        dispatcher.compile(signature)
    except OSError:
        raise
    except Exception:  # A damaged cache fails in many ways. A true error comes again.
        dispatcher.recompile()  # Empties the cache.
        dispatcher.compile(signature)


@functools.cache
def _warn_of_no_cache(cause: str) -> None:
    """Warn, once for each cause."""
    logging.getLogger("synfid").warning(
        f"The compiled kernels cannot be kept ({cause}), so each start compiles them again. "
        "Set NUMBA_CACHE_DIR to a folder that has room."
    )
