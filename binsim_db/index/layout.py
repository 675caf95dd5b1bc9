"""Which objects share a bucket."""

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.batch import Batch, Indices
from binsim_db.bits.matrix import column_sums
from binsim_db.bits.packed import PackedBits
from binsim_db.bits.sparse import BitRows, SparseBits
from binsim_db.core.buckets import FEWEST_GROUPED, HEAD_BITS
from binsim_db.index.plan import Plan
lazy from binsim_db.index import grouping, tuning  # Numba takes longer to load than a small ingest takes.

SAMPLED_ROWS = 100_000
LEAST_SHARE = 0.001  # of the objects, for an attribute to count as common


def lay_out(batch: Batch, ones: NDArray[np.int32], others: int, plan: Plan | None = None) -> tuple[Indices, Plan]:
    """A row of objects for each bucket. The last bucket is filled up by repeating its last member.

    `others` is how many objects the collection has indexed already.
    """
    if plan is None and len(ones) < FEWEST_GROUPED:
        return np.arange(len(ones))[:, None], Plan(1, 1.0)

    bits = _to_group_by(batch.possible)
    order = grouping.sort(bits)
    plan = plan or tuning.choose(batch, bits, ones, order, others)
    return grouping.group(bits, ones, order, plan.bucket_size), plan


def _to_group_by(bits: BitRows) -> PackedBits:
    """Of lists, only the commonest attributes. Grouping cannot find the few objects that share a rare one."""
    if not isinstance(bits, SparseBits):
        return bits
    sample = np.arange(0, len(bits), 1 + len(bits) // SAMPLED_ROWS)
    counts = column_sums(bits, sample)
    words = np.clip(np.count_nonzero(counts > LEAST_SHARE * len(sample)) // 64, 1, HEAD_BITS // 64)
    return bits.columns(np.argsort(-counts, kind="stable")[: 64 * words] if len(counts) else np.arange(1))
