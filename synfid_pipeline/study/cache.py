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
from .store import Memory, Store, digest

T = TypeVar("T")


class Codec(NamedTuple, Generic[T]):
    encode: Callable[[T], Any]
    decode: Callable[[Any], T]


def _arrays_to_table(arrays: dict[str, np.ndarray]) -> pa.Table:
    columns = {name: pa.LargeListArray.from_arrays([0, own.size], own.ravel()) for name, own in arrays.items()}
    return pa.table(columns, metadata={"shapes": json.dumps({name: own.shape for name, own in arrays.items()})})


def _table_to_arrays(table: pa.Table) -> dict[str, np.ndarray]:
    shapes = json.loads(table.schema.metadata[b"shapes"])
    return {name: np.asarray(table[name][0].values).reshape(shape) for name, shape in shapes.items()}


def typed(kind: type[T]) -> Codec[T]:
    """As JSON."""
    adapter = functools.cache(lambda: TypeAdapter(kind))
    return Codec(
        lambda value: adapter().dump_python(value, mode="json", exclude_unset=True),
        lambda stored: adapter().validate_python(stored),
    )


def arrays_of(kind: Callable[..., T]) -> Codec[T]:
    """For a named tuple of arrays."""
    return Codec(lambda own: _arrays_to_table(cast(Any, own)._asdict()), lambda table: kind(**_table_to_arrays(table)))


TABLE: Codec[pa.Table] = Codec(lambda table: table, lambda table: table)
EVENTS = Codec(Events.to_arrow, Events.from_arrow)
TRIGGERS = Codec(Triggers.to_arrow, Triggers.from_arrow)
ARRAYS = Codec(_arrays_to_table, _table_to_arrays)
ARRAY: Codec[np.ndarray] = Codec(lambda own: _arrays_to_table({"values": own}), lambda t: _table_to_arrays(t)["values"])


class Cache:
    def __init__(self, store: Store | Memory, invocation: str) -> None:
        self.store, self.invocation = store, invocation
        self._values: dict[object, Any] = {}
        self._reading: list[set[str]] = []

    def once(self, key: object, compute: Callable[[], T]) -> T:
        """For what cannot be stored, such as a fitted model."""
        if key not in self._values:
            self._values[key] = compute()
        return cast(T, self._values[key])

    def get(self, key: str, codec: Codec[T], compute: Callable[[], T]) -> T:
        return self.get_many([key], codec, lambda _: [compute()])[0]

    def get_many(self, keys: Sequence[str], codec: Codec[T], compute: Callable[[list[int]], Sequence[T]]) -> list[T]:
        """`compute` gets the positions of the missing keys, so that they can share one pass."""
        if self._reading:
            self._reading[-1].update(keys)
        if self._load(keys, codec):
            with self.store.lock(digest(keys)):  # Of runs that need the same thing, one computes and the rest wait.
                if missing := self._load(keys, codec):
                    self._compute([keys[i] for i in missing], codec, lambda: compute(missing))
        return [cast(T, self._values[key]) for key in keys]

    def _load(self, keys: Sequence[str], codec: Codec[T]) -> list[int]:
        for key in keys:
            if key not in self._values and (stored := self.store.get(key)) is not None:
                self._values[key] = codec.decode(stored)
        return [position for position, key in enumerate(keys) if key not in self._values]

    def _compute(self, keys: list[str], codec: Codec[T], compute: Callable[[], Sequence[T]]) -> None:
        self._reading.append(used := set[str]())
        try:
            values = compute()
        finally:
            self._reading.pop()
        for key, value in zip(keys, values, strict=True):
            self.store.put(key, stored := codec.encode(value), self.invocation, used)
            # Later steps get what a reader of the store would get, so reuse cannot change a result.
            self._values[key] = codec.decode(stored)
