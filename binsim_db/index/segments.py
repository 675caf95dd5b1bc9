"""Turns a layout into segments: signatures, transposed into slices, and written."""

from collections.abc import Collection, Iterator
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.bits.batch import Batch, Indices, PackedBits
from binsim_db.bits.matrix import column_sums, ones_per_row, signatures, transposed
from binsim_db.bits.workers import mapped
from binsim_db.core.errors import LimitError
from binsim_db.index.layout import lay_out
from binsim_db.postgres.session import Connection
from binsim_db.store import storage
from binsim_db.store.storage import Placement

MOST_BUCKETS = 64_000  # a slice of this many bits fills one page
LAST_PLACE = (1 << storage.SEGMENT_BITS) - 1
ATTRIBUTE_BITS = 20  # a slice's id is its segment, then this many bits of attribute
SLICE_BYTES_AT_ONCE = 1 << 21


def write(conn: Connection, collection_id: int, batch: Batch) -> Iterator[Placement]:
    """Write segments for the batch, and give where each one's objects go. The next is worked out meanwhile."""
    possible, ones = batch.possible, ones_per_row(batch.present)
    query = "SELECT first_bucket, objects FROM binsim._segment WHERE first_bucket >> 32 = %s"
    existing: dict[int, int] = dict(conn.execute(query, [collection_id]).fetchall())
    layout, plan = lay_out(batch, ones, sum(existing.values()))
    floors = ones[layout.T].min(axis=0)
    by_floor = np.argsort(floors.astype(np.min_scalar_type(batch.width)), kind="stable")
    parts = np.array_split(by_floor, -(-len(by_floor) // MOST_BUCKETS))

    def segment_of(numbered: tuple[Indices, int]) -> tuple[Placement, list[Any], PackedBits]:
        part, first_bucket = numbered
        members = layout[part]
        # A bucket that is not full repeats its last member.
        is_real = np.diff(members, axis=1, prepend=-1) != 0
        order = members[is_real]
        distinct, sizes = np.unique(floors[part], return_counts=True)
        row = [
            first_bucket,
            len(part),
            len(order),
            batch.unknown is not None and bool(batch.unknown[order].any()),
            plan.common_share,
            distinct.tolist(),
            sizes.cumsum().tolist(),
            storage.array_text(column_sums(possible, order)[: batch.width]),
        ]
        return Placement(order, first_bucket + np.nonzero(is_real)[0]), row, signatures(possible, members)

    firsts = _free_segments(collection_id, existing, len(parts))
    for placement, row, bucket_bits in mapped(segment_of, zip(parts, firsts, strict=True), 1):
        conn.execute(
            "INSERT INTO binsim._segment VALUES (%s, %s, %s, %s, %s, %s::integer[], %s::integer[], %s::integer[]) "
            "ON CONFLICT DO NOTHING",  # only a stale snapshot can clash, and this makes that a failure to retry
            row,
        )
        storage.copy_into(conn, "binsim._slice", _slice_rows(int(placement.buckets[0]), bucket_bits))
        yield placement


def _slice_rows(first_bucket: int, bucket_bits: PackedBits) -> Iterator[pa.Buffer]:
    first_id = first_bucket >> storage.SEGMENT_BITS << ATTRIBUTE_BITS
    step = max(1, SLICE_BYTES_AT_ONCE // len(bucket_bits))
    for start in range(0, bucket_bits.shape[1], step):
        slices = transposed(bucket_bits[:, start : start + step])
        attributes = np.flatnonzero(slices.any(axis=1))
        if len(attributes):
            head = np.empty(len(attributes), ">i2,>i4,>i8")
            head["f0"], head["f1"], head["f2"] = 2, 8, first_id + 8 * start + attributes
            yield storage.copy_rows(
                storage.fixed_fields(head), storage.bit_fields(slices[attributes], len(bucket_bits))
            )


def _free_segments(collection_id: int, taken: Collection[int], wanted: int) -> list[int]:
    if len(taken) + wanted > LAST_PLACE:
        raise LimitError(f"A collection may have at most {LAST_PLACE:,} index segments. Split it.")
    firsts = count(storage.unindexed_bucket(collection_id) + LAST_PLACE + 1, LAST_PLACE + 1)
    return list(islice((first for first in firsts if first not in taken), wanted))
