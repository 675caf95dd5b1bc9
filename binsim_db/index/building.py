"""Turns a layout into segments: signatures, transposed into slices, and written.

`_build_segment` in SQL gives the same segments, and a test holds the two equal. It has to read the stored objects back
and transposes several times more slowly, so the client brings its own slices.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from binsim_db.bits.batch import Batch, Indices, PackedBits
from binsim_db.bits.matrix import column_sums, listed_signatures, ones_per_row, signatures, transposed
from binsim_db.bits.sparse import BitRows, SparseBits
from binsim_db.bits.workers import mapped
from binsim_db.core.buckets import MOST_BUCKETS
from binsim_db.index.layout import lay_out
from binsim_db.postgres.session import Connection
from binsim_db.store import segments, weights
from binsim_db.store.segments import NewSegment
from binsim_db.store.storage import Placement

type Slices = Iterable[tuple[Indices, BitRows]]


def write(conn: Connection, collection_id: int, batch: Batch, others: int) -> Iterator[Placement]:
    """Write segments for the batch, and give where each one's objects go. The next is worked out meanwhile.

    `others` is how many objects the collection has beside these.
    """
    possible, ones = batch.possible, ones_per_row(batch.present)
    layout, plan = lay_out(batch, ones, others)
    floors = weights.sizes(conn, collection_id, batch.present)[0][layout.T].min(axis=0)
    by_floor = np.argsort(floors.astype(np.min_scalar_type(floors.max())), kind="stable")
    parts = np.array_split(by_floor, -(-len(by_floor) // MOST_BUCKETS))

    def segment_of(numbered: tuple[Indices, int]) -> tuple[Placement, NewSegment, Slices]:
        part, first_bucket = numbered
        members = layout[part]
        # A bucket that is not full repeats its last member.
        is_real = np.diff(members, axis=1, prepend=-1) != 0
        order = members[is_real]
        has_unknown = batch.unknown is not None and bool(batch.unknown[order].any())
        frequencies = column_sums(possible, order)[: batch.width]
        segment = NewSegment(first_bucket, floors[part], len(order), has_unknown, plan.common_share, frequencies)
        placement = Placement(order, first_bucket + np.nonzero(is_real)[0])
        if isinstance(possible, SparseBits):
            return placement, segment, [listed_signatures(possible, members).transposed()]
        return placement, segment, _slices(signatures(possible, members))

    firsts = segments.free_segments(conn, collection_id, len(parts))
    for placement, segment, slices in mapped(segment_of, zip(parts, firsts, strict=True), 1):
        segments.write(conn, segment, slices)
        yield placement


def _slices(bucket_bits: PackedBits) -> Iterator[tuple[Indices, PackedBits]]:
    """The attributes that some bucket has, and their slices."""
    step = max(1, segments.SLICE_BYTES_AT_ONCE // len(bucket_bits))
    for start in range(0, bucket_bits.shape[1], step):
        slices = transposed(bucket_bits[:, start : start + step])
        attributes = np.flatnonzero(slices.any(axis=1))
        if len(attributes):
            yield 8 * start + attributes, slices[attributes]
