"""NumPy arrays as pydantic fields, stored in JSON as base64, which is much faster and smaller than digits."""

import base64
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator


def _serialize_array(array: np.ndarray) -> tuple[str, tuple[int, ...], str]:
    return array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()


def _deserialize_array(value: np.ndarray | list) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    try:
        dtype, shape, text = value
        return np.frombuffer(base64.b64decode(text, validate=True), dtype).reshape(shape)
    except TypeError as error:
        raise ValueError(error) from None


SerializedArray = Annotated[
    np.ndarray, PlainValidator(_deserialize_array), PlainSerializer(_serialize_array, when_used="json")
]
