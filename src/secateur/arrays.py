"""Names for the array types, and room for arrays that grow."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]


def with_room(array: Array, length: int) -> Array:
    """The array itself if it has `length` rows, or else a much longer copy, padded with zeros."""
    if len(array) >= length:
        return array
    # Zeroed pages cost nothing until they are written to.
    longer = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def joined_ranges(first: Ints, end: Ints) -> Ints:
    """The integers from each `first` up to its `end`, one range after another."""
    lengths = end - first
    return np.asarray(np.repeat(end - lengths.cumsum(), lengths) + np.arange(lengths.sum()))


def distinct_rows(rows: Array) -> tuple[Ints, Ints]:
    """The first row of each kind, and the kind of each row."""
    packed = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    return np.unique(packed, return_index=True, return_inverse=True)[1:]
