"""The weights of attributes, as whole numbers, so that a sum is the same in any order and the same as in SQL."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binsim_db.bits.matrix import parts
from binsim_db.bits.sparse import BitRows, SparseBits, as_sparse


@dataclass(frozen=True, eq=False)
class Weights:
    """A measure's formula takes `unit` times each sum of `units`."""

    units: NDArray[np.int64]  # for each attribute
    other_units: int  # of a query's item that the collection lacks
    unit: float
    step: int = 1  # The index measures an object's weight in steps of so many units.

    def totals(self, bits: BitRows) -> NDArray[np.int64]:
        """What each row's ones weigh. One that has come since the weights were read weighs `other_units`."""
        units, sums = np.append(self.units, self.other_units), np.zeros(len(bits), np.int64)
        for part in bits.parts() if isinstance(bits, SparseBits) else parts(*bits.shape):
            rows, positions = as_sparse(bits[part]).cells()
            np.add.at(sums[part], rows, units.take(positions, mode="clip"))
        return sums

    @classmethod
    def of(cls, weights: ArrayLike, other: float = 1.0, most_others: int = 0) -> Self:
        """For weights that are only being tried, with room in a sum for so many items of the weight `other`."""
        given = np.asarray(weights, np.float64)
        unit = 2.0 ** (math.ceil(math.log2(max(given.sum() + (most_others + 1) * other, 1e-200))) - 61)
        return cls(np.rint(given / unit).astype(np.int64), round(other / unit), unit)
