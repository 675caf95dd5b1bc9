"""Which objects share a bucket."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from binsim_db.batch import Indices, PackedBits


@dataclass(frozen=True)
class Layout:
    members: Indices  # a row for each bucket
    common_share: float


def lay_out(possible: PackedBits, ones: NDArray[np.int32]) -> Layout:
    return Layout(np.arange(len(ones))[:, None], 1.0)
