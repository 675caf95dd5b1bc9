"""Turns a layout into segments: signatures, transposed into slices, and written."""

from collections.abc import Collection, Iterator
from itertools import count, islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from binsim_db import storage
from binsim_db.batch import Batch, Indices
from binsim_db.errors import LimitError
from binsim_db.index.bit_matrix import column_sums, ones_per_row, signatures, transposed
from binsim_db.index.layout import lay_out
from binsim_db.session import Connection

MOST_BUCKETS = 64_000  # a slice of this many bits fills one page
LAST_PLACE = (1 << storage.SEGMENT_BITS) - 1
ATTRIBUTE_BITS = 20  # a slice's id is its segment, then this many bits of attribute
SLICE_BYTES_AT_ONCE = 1 << 21


def write(conn: Connection, collection_id: int, batch: Batch) -> tuple[Indices, NDArray[np.int64]]:
    """Write segments for the batch. Returns the order in which to store its objects, and their buckets."""
    possible, ones = batch.possible, ones_per_row(batch.present)
    query = "SELECT first_bucket, objects FROM binsim._segment WHERE first_bucket >> 32 = %s"
    existing: dict[int, int] = dict(conn.execute(query, [collection_id]).fetchall())
    layout, plan = lay_out(batch, ones, sum(existing.values()))
    floors = ones[layout].min(axis=1)
    by_floor = np.argsort(floors, kind="stable")
    parts = np.array_split(by_floor, -(-len(by_floor) // MOST_BUCKETS))
    orders, buckets = [], []
    for part, first_bucket in zip(parts, _free_segments(collection_id, existing, len(parts)), strict=True):
        members = layout[part]
        # A bucket that is not full repeats its last member.
        is_real = np.diff(members, axis=1, prepend=-1) != 0
        order = members[is_real]
        distinct, sizes = np.unique(floors[part], return_counts=True)
        conn.execute(
            "INSERT INTO binsim._segment VALUES (%s, %s, %s, %s, %s, %s::integer[], %s::integer[], %s::integer[]) "
            "ON CONFLICT DO NOTHING",  # only a stale snapshot can clash, and this makes that a failure to retry
            [
                first_bucket,
                len(part),
                len(order),
                batch.unknown is not None and bool(batch.unknown[order].any()),
                plan.common_share,
                distinct.tolist(),
                sizes.cumsum().tolist(),
                storage.array_text(column_sums(possible, order)[: batch.width]),
            ],
        )
        storage.copy_into(conn, "binsim._slice", _slice_rows(first_bucket, signatures(possible, members)))
        orders.append(order)
        buckets.append(first_bucket + np.nonzero(is_real)[0])
    return np.concatenate(orders), np.concatenate(buckets)


def _slice_rows(first_bucket: int, bucket_bits: NDArray[np.uint8]) -> Iterator[pa.Buffer]:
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
