"""Keys for objects that have none."""

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import TEXT
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.index import Holders
from binsim_db.store import ingesting
from binsim_db.store.catalog import StoredCollection


class Numbering:
    def __init__(self, holders: Holders, occupied: StoredCollection | None, options: IngestOptions) -> None:
        """`occupied` is the collection if it already has objects. The numbers then go on from its last."""
        self._holders, self._occupied, self._may_append = holders, occupied, options.append
        self.last: int | None = None

    def next_keys(self, count: int) -> pa.Array:
        last = self.last or 0
        if occupied := self._occupied:
            if not self._may_append:
                raise InputError(
                    f"The input has no keys, and {quoted(occupied.name)} already has objects. Give "
                    f"{option('append', True)} to add these too, {option('replace_all', True)} to start again, "
                    f"or {option('id')} to name a key column."
                )
            last = last or ingesting.traits_of(occupied).remembered.last_number
            wanted = _numerals(last, count).to_pylist()
            last = self._holders.highest_number_if_taken(occupied.id, wanted) or last
        self.last = last + count
        return _numerals(last, count)


def _numerals(last: int, count: int) -> pa.Array:
    return pa.array(np.arange(last + 1, last + count + 1)).cast(TEXT)
