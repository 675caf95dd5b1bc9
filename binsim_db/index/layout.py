"""Which objects share a bucket."""

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.batch import Batch, Indices
from binsim_db.bits.sparse import as_packed
from binsim_db.core.buckets import FEWEST_GROUPED
from binsim_db.index.plan import Plan


def lay_out(batch: Batch, ones: NDArray[np.int32], others: int, plan: Plan | None = None) -> tuple[Indices, Plan]:
    """A row of objects for each bucket. The last bucket is filled up by repeating its last member.

    `others` is how many objects the collection has indexed already.
    """
    if plan is None and len(ones) < FEWEST_GROUPED:
        return np.arange(len(ones))[:, None], Plan(1, 1.0)

    from binsim_db.index import grouping, tuning  # Numba takes longer to load than a small ingest takes

    possible = as_packed(batch.possible, batch.width)
    order = grouping.sort(possible)
    plan = plan or tuning.choose(batch, ones, order, others)
    return grouping.group(possible, ones, order, plan.bucket_size), plan
