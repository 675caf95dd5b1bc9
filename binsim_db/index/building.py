"""Turns a layout into segments: signatures, transposed into slices, and written."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from binsim_db.bits.batch import Batch, Indices, PackedBits
from binsim_db.bits.matrix import column_sums, ones_per_row, signatures, transposed
from binsim_db.bits.workers import mapped
from binsim_db.core.buckets import segment_starts
from binsim_db.core.errors import LimitError
from binsim_db.index.layout import lay_out
from binsim_db.postgres.session import Connection
from binsim_db.store import segments
from binsim_db.store.segments import NewSegment, Segment
from binsim_db.store.storage import Placement

MOST_BUCKETS = 64_000  # a slice of this many bits fills one page
SLICE_BYTES_AT_ONCE = 1 << 21


def write(conn: Connection, collection_id: int, batch: Batch) -> Iterator[Placement]:
    """Write segments for the batch, and give where each one's objects go. The next is worked out meanwhile."""
    possible, ones = batch.possible, ones_per_row(batch.present)
    existing = segments.existing(conn, collection_id)
    layout, plan = lay_out(batch, ones, sum(segment.objects for segment in existing))
    floors = ones[layout.T].min(axis=0)
    by_floor = np.argsort(floors.astype(np.min_scalar_type(batch.width)), kind="stable")
    parts = np.array_split(by_floor, -(-len(by_floor) // MOST_BUCKETS))

    def segment_of(numbered: tuple[Indices, int]) -> tuple[Placement, NewSegment, PackedBits]:
        part, first_bucket = numbered
        members = layout[part]
        # A bucket that is not full repeats its last member.
        is_real = np.diff(members, axis=1, prepend=-1) != 0
        order = members[is_real]
        has_unknown = batch.unknown is not None and bool(batch.unknown[order].any())
        frequencies = column_sums(possible, order)[: batch.width]
        segment = NewSegment(
            first_bucket, len(part), len(order), has_unknown, plan.common_share, floors[part], frequencies
        )
        return Placement(order, first_bucket + np.nonzero(is_real)[0]), segment, signatures(possible, members)

    firsts = _free_segments(collection_id, existing, len(parts))
    for placement, segment, bucket_bits in mapped(segment_of, zip(parts, firsts, strict=True), 1):
        segments.write(conn, segment, _slices(bucket_bits))
        yield placement


def _slices(bucket_bits: PackedBits) -> Iterator[tuple[Indices, PackedBits]]:
    """The attributes that some bucket has, and their slices."""
    step = max(1, SLICE_BYTES_AT_ONCE // len(bucket_bits))
    for start in range(0, bucket_bits.shape[1], step):
        slices = transposed(bucket_bits[:, start : start + step])
        attributes = np.flatnonzero(slices.any(axis=1))
        if len(attributes):
            yield 8 * start + attributes, slices[attributes]


def _free_segments(collection_id: int, existing: list[Segment], wanted: int) -> list[int]:
    starts, taken = segment_starts(collection_id), {segment.first_bucket for segment in existing}
    if len(taken) + wanted > len(starts):
        raise LimitError(f"A collection may have at most {len(starts):,} index segments. Split it.")
    return list(islice((first for first in starts if first not in taken), wanted))
