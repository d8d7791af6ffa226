"""The fitted model, and its form in the store: plain arrays."""

from typing import NamedTuple, Self, get_type_hints

import numpy as np
from numba.np.numpy_support import as_dtype
from pydantic import TypeAdapter

from .plan import Plan
from .records import Model


class Fitted(NamedTuple):
    """It holds pieces of real rows, and so is as private as the real table."""

    plan: Plan
    model: Model

    def to_arrays(self) -> dict[str, np.ndarray]:
        """An array of records becomes an array per field, and the plan the bytes of its JSON."""
        arrays = {"plan": np.frombuffer(TypeAdapter(Plan).dump_json(self.plan), np.uint8)}
        for name, array in self.model._asdict().items():
            if array.dtype.names:
                arrays |= {f"{name}.{field}": array[field] for field in array.dtype.names}
            else:
                arrays[name] = array
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        restored = {}
        for name, hint in get_type_hints(Model, include_extras=True).items():
            dtype = as_dtype(hint.__metadata__[0].dtype)
            if not dtype.names:
                restored[name] = np.array(arrays[name], dtype)
                continue
            restored[name] = np.zeros(arrays[f"{name}.{dtype.names[0]}"].shape, dtype)
            for field in dtype.names:
                restored[name][field] = arrays[f"{name}.{field}"]
        return cls(TypeAdapter(Plan).validate_json(arrays["plan"].tobytes()), Model(**restored))
