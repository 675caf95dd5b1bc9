"""The weights of attributes, as whole numbers, so that a sum is the same in any order and the same as in SQL."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Weights:
    """A measure's formula takes `unit` times each sum of `units`."""

    units: NDArray[np.int64]  # for each attribute
    other_units: int  # of a query's item that the collection lacks
    unit: float

    @classmethod
    def of(cls, weights: ArrayLike, other: float = 1.0, most_others: int = 0) -> Self:
        """For weights that are only being tried, with room in a sum for so many items of the weight `other`."""
        given = np.asarray(weights, np.float64)
        unit = 2.0 ** (math.ceil(math.log2(max(given.sum() + (most_others + 1) * other, 1e-200))) - 61)
        return cls(np.rint(given / unit).astype(np.int64), round(other / unit), unit)
