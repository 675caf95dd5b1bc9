"""What coding gives."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import first_true, lengths_of, mask_of, matching
from binsim_db.bits.batch import Batch
from binsim_db.bits.sparse import cheaper
from binsim_db.core.advice import Guess
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.limits import MAX_KEY_BYTES, MAX_METADATA_BYTES
from binsim_db.core.messages import quoted
from binsim_db.formats.table import BitBlock, Locations


@dataclass(frozen=True)
class CodedRows:
    """One object or more, whose bits are in the order of the collection's attributes."""

    block: BitBlock
    width: int
    states_absence: bool = True  # A list of items says what is present, and no more.

    def batch(self, next_keys: Callable[[int], pa.Array]) -> Batch:
        """Checks that the objects can be stored. `next_keys` gives keys to those that have none."""
        block = self.block
        if block.keys is not None:
            _check_keys(block.keys, block.locations)
        if block.metadata is not None:
            _check_metadata(block.metadata, block.locations)
        keys = next_keys(len(block.locations)) if block.keys is None else block.keys
        unknown = cheaper(block.unknown, self.width) if block.unknown is not None and block.unknown.any() else None
        return Batch(keys, self.width, cheaper(block.present, self.width), unknown, block.metadata)


@dataclass(frozen=True)
class InvalidRows:
    """The rows of a table that were left out, as the user asked, because they could not be coded."""

    count: int
    first_fault: str


def _check_keys(keys: pa.Array, locations: Locations) -> None:
    lengths = lengths_of(keys)
    if (row := first_true(lengths == 0)) is not None:
        guess = Guess("the objects are to be numbered", {"no_id": True})
        raise InputError(f"{locations.of(row)}: the key is blank.", [guess])
    if (row := first_true(lengths > MAX_KEY_BYTES)) is not None:
        key = quoted(keys[row].as_py())
        raise LimitError(f"{locations.of(row)}: the key {key} is longer than {MAX_KEY_BYTES:,} bytes.")
    if (row := first_true(mask_of(pc.match_substring(keys, "\0")))) is not None:
        raise InputError(f"{locations.of(row)}: a key cannot hold a zero byte.")


def _check_metadata(metadata: pa.Array, locations: Locations) -> None:
    if (row := first_true(lengths_of(metadata) > MAX_METADATA_BYTES)) is not None:
        raise LimitError(f"{locations.of(row)}: the metadata is larger than {MAX_METADATA_BYTES:,} bytes.")
    if (row := first_true(matching(metadata, r"[^\\](\\\\)*\\u0000"))) is not None:
        raise InputError(f"{locations.of(row)}: metadata cannot hold a zero byte.")
