"""What a dry run would have written, so that it can meet a key again as a real run does."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import mask_of
from binsim_db.bits.batch import Batch
from binsim_db.formats.common.spool import Spool


class DryRunStore:
    def __init__(self) -> None:
        self._keys: list[pa.Array] = []
        self._batches: Spool[Batch] = Spool()

    def write(self, batch: Batch) -> None:
        self._keys.append(batch.keys)
        self._batches.append(batch)

    def read(self, keys: pa.Array) -> Iterator[Batch]:
        """The latest version of each of these objects that was written."""
        for number, written in reversed(list(enumerate(self._keys))):
            if len(rows := np.flatnonzero(mask_of(pc.is_in(written, keys)))):
                yield self._batches[number].take(rows)
                keys = keys.filter(pc.invert(pc.is_in(keys, written.take(rows))))

    def close(self) -> None:
        self._batches.close()
