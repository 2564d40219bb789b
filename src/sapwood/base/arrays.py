"""Names for the array types that pass between the parts, and sums over their rows."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Bits: TypeAlias = NDArray[np.uint64]


def total(weights: Floats, rows: Bools) -> float:
    """Not `@`, whose idle BLAS threads spin on the cores that the search needs."""
    return float(np.einsum("i,i", weights, rows))
