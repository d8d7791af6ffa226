"""The base of everything that a fitted model holds, so that the store can keep it as JSON."""

import base64
import io
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


def _as_text(array: np.ndarray) -> str:
    """An array as its `.npy` file in Base64. Equal arrays give equal text."""
    if array.dtype.names:  # The padding between fields holds whatever was in memory.
        array, given = np.zeros(array.shape, array.dtype), array
        for field in given.dtype.names or ():
            array[field] = given[field]
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def _as_array(given: Any) -> np.ndarray:
    if isinstance(given, str):
        return np.asarray(np.load(io.BytesIO(base64.b64decode(given)), allow_pickle=False))
    return np.asarray(given)


Array = Annotated[np.ndarray, PlainValidator(_as_array), PlainSerializer(_as_text)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")
