"""JSON Lines and Parquet: `key`, `present`, `unknown` and `metadata` for each object."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import TEXT, texts_of
from binsim_db.bits.batch import Batch
from binsim_db.export.contents import Contents, write_lines
from binsim_db.ingest.description import DESCRIPTION_KEY, describe
from binsim_db.ingest.metadata import json_strings

NAMES = pa.large_list(TEXT)
SCHEMA = pa.schema({"key": TEXT, "present": NAMES, "unknown": NAMES, "metadata": TEXT})
ROW_GROUP_BYTES = 32_000_000


def _records(contents: Contents, spell: Callable[[pa.Array], pa.Array]) -> Iterator[tuple[Batch, pa.Array, pa.Array]]:
    """Each batch with its lists of what is present and unknown. A symmetric state is `gender=F`."""
    attributes = contents.attributes
    names = spell(texts_of([attribute.name for attribute in attributes]))
    states = [a.term(state) for a in attributes for state in (0, 1)]
    state_names = spell(texts_of(states))
    symmetric = np.array([attribute.kind == "symmetric" for attribute in attributes], np.bool_)
    for batch in contents.batches():
        present, unknown = (
            np.unpackbits(bits, axis=1, count=batch.width).view(np.bool_)
            for bits in (batch.present, batch.unknown_or_zeros())
        )
        named = present | (symmetric & ~unknown)
        places = 2 * np.nonzero(named)[1] + present[named]
        yield (
            batch,
            _lists(named, state_names.take(places)),
            _lists(unknown, names.take(np.nonzero(unknown)[1])),
        )


def _lists(chosen: np.ndarray, values: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(chosen.sum(axis=1))]), values)


def write_json_lines(contents: Contents, stream: BinaryIO) -> None:
    comma = pa.scalar(", ", TEXT)
    for batch, present, unknown in _records(contents, json_strings):
        write_lines(
            stream,
            *('{"key": ', json_strings(batch.keys)),
            *(', "present": [', pc.binary_join(present, comma)),
            *('], "unknown": [', pc.binary_join(unknown, comma)),
            *('], "metadata": ', "{}" if batch.metadata is None else batch.metadata.fill_null("{}"), "}"),
        )


def write_parquet(contents: Contents, stream: BinaryIO) -> None:
    import pyarrow.parquet as pq

    schema = SCHEMA.with_metadata({DESCRIPTION_KEY: describe(contents.collection, contents.attributes)})
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        group: list[pa.RecordBatch] = []
        for batch, present, unknown in _records(contents, lambda names: names):
            metadata = batch.metadata_or_nulls()
            group.append(pa.record_batch([batch.keys, present, unknown, metadata], schema))
            if sum(part.nbytes for part in group) > ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
        if group:
            writer.write_table(pa.Table.from_batches(group))
