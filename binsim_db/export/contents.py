"""What every writer is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import characters_of, joined, row_slices
from binsim_db.bits.batch import Batch
from binsim_db.store.catalog import Attribute, StoredCollection


@dataclass
class Contents:
    collection: StoredCollection
    attributes: Sequence[Attribute]
    stored: Iterator[Batch]
    field_headers: Callable[[], dict[str, str]]  # on demand, because it reads all the metadata
    delimiter: str
    objects_given: int = 0

    def batches(self) -> Iterator[Batch]:
        """Small enough to unpack."""
        for batch in self.stored:
            for rows in row_slices(len(batch), 4 * batch.width):
                yield batch.take(np.arange(rows.start, rows.stop))
            self.objects_given += len(batch)


def write_lines(stream: BinaryIO, *parts: pa.Array | str) -> None:
    stream.write(characters_of(joined(*parts, "\n")).data)
