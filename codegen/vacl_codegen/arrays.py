"""Aliases of the NumPy array types that cross module boundaries, and interleaving of several parts' rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Frame = NDArray[np.uint16]


def interleave_arrays(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Row i is row i // n of array i % n, up to the shortest array's length, so any prefix samples all equally."""
    row_count = min(map(len, arrays))
    return (
        arrays[0]
        if len(arrays) == 1
        else np.stack([array[:row_count] for array in arrays], 1).reshape(-1, *arrays[0].shape[1:])
    )
