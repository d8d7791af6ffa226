"""Computes a value only if neither this process nor the store has it."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from ..engine.triggers import Triggers
from ..tables.events import Events
from .entries import MemoryStore, Store, digest

T = TypeVar("T")


class Codec(NamedTuple, Generic[T]):
    """Turns a value into what the store holds, an Arrow table or JSON, and back."""

    encode: Callable[[T], Any]
    decode: Callable[[Any], T]


def _arrays_to_table(arrays: dict[str, np.ndarray]) -> pa.Table:
    """Arrays of any shapes as a table of one row: a flat list for each, and the shapes as metadata."""
    columns = {name: pa.LargeListArray.from_arrays([0, array.size], array.ravel()) for name, array in arrays.items()}
    return pa.table(columns, metadata={"shapes": json.dumps({name: array.shape for name, array in arrays.items()})})


def _table_to_arrays(table: pa.Table) -> dict[str, np.ndarray]:
    """The reverse of `_arrays_to_table`."""
    shapes = json.loads(table.schema.metadata[b"shapes"])
    return {name: np.asarray(table[name][0].values).reshape(shape) for name, shape in shapes.items()}


def typed(kind: type[T]) -> Codec[T]:
    """The codec that stores, as JSON, a value of a type that Pydantic can validate."""
    adapter = functools.cache(lambda: TypeAdapter(kind))
    return Codec(
        lambda value: adapter().dump_python(value, mode="json", exclude_unset=True),
        lambda stored: adapter().validate_python(stored),
    )


def arrays_of(kind: Callable[..., T]) -> Codec[T]:
    """The codec for a named tuple of arrays, whose class is `kind`."""
    return Codec(
        lambda arrays: _arrays_to_table(cast(Any, arrays)._asdict()), lambda table: kind(**_table_to_arrays(table))
    )


TABLE: Codec[pa.Table] = Codec(lambda table: table, lambda table: table)
EVENTS = Codec(Events.to_arrow, Events.from_arrow)
TRIGGERS = Codec(Triggers.to_arrow, Triggers.from_arrow)
ARRAYS = Codec(_arrays_to_table, _table_to_arrays)
ARRAY: Codec[np.ndarray] = Codec(
    lambda array: _arrays_to_table({"values": array}), lambda table: _table_to_arrays(table)["values"]
)


class Cache:
    """Values by key: from this object's memory, else from the store, else computed and stored."""

    def __init__(self, store: Store | MemoryStore, invocation: str) -> None:
        self.store, self.invocation = store, invocation
        self._values: dict[object, Any] = {}
        # For each computation under way, the innermost last, the keys that it has asked for. The store notes them.
        self._keys_used: list[set[str]] = []

    def once(self, key: object, compute: Callable[[], T]) -> T:
        """A value that is computed once and held only in memory. It is for what cannot be stored: a fitted model."""
        if key not in self._values:
            self._values[key] = compute()
        return cast(T, self._values[key])

    def get(self, key: str, codec: Codec[T], compute: Callable[[], T]) -> T:
        """The value under a key. `compute` is called only if it is missing, and `codec` says how it is stored."""
        return self.get_many([key], codec, lambda _: [compute()])[0]

    def get_many(self, keys: Sequence[str], codec: Codec[T], compute: Callable[[list[int]], Sequence[T]]) -> list[T]:
        """As `get`, for several keys. `compute` gets the positions of the missing ones, to do them in one pass."""
        if self._keys_used:
            self._keys_used[-1].update(keys)
        if self._load(keys, codec):
            with self.store.lock(digest(keys)):  # Of runs that need the same thing, one computes and the rest wait.
                missing = self._load(keys, codec)
                if missing:
                    self._compute([keys[i] for i in missing], codec, lambda: compute(missing))
        return [cast(T, self._values[key]) for key in keys]

    def _load(self, keys: Sequence[str], codec: Codec[T]) -> list[int]:
        """Bring into memory those that the store has. Returns the positions of the keys that are still missing."""
        for key in keys:
            if key not in self._values:
                stored = self.store.get(key)
                if stored is not None:
                    self._values[key] = codec.decode(stored)
        return [position for position, key in enumerate(keys) if key not in self._values]

    def _compute(self, keys: list[str], codec: Codec[T], compute: Callable[[], Sequence[T]]) -> None:
        """Call `compute`, which gives a value for each key, and store those with the keys that it asked for."""
        used: set[str] = set()
        self._keys_used.append(used)
        try:
            values = compute()
        finally:
            self._keys_used.pop()
        for key, value in zip(keys, values, strict=True):
            stored = codec.encode(value)
            self.store.put(key, stored, self.invocation, used)
            # Later steps get what a reader of the store would get, so reuse cannot change a result.
            self._values[key] = codec.decode(stored)
