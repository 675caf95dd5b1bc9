"""Strings of bits that are written as text: in hex, as 0, 1 and ?, or as an integer."""

import binascii

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import characters_of, first_true, joined, lengths_of, mask_of, matching
from binsim_db.bits.batch import PackedBits, bytes_for
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.formats.table import Locations

HEX = "[0-9a-fA-F]+"
_REVERSED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def reverse_each_byte(bits: PackedBits) -> PackedBits:
    """From a fingerprint's order, in which a byte's lowest bit comes first, to ours, or back."""
    return np.frombuffer(bytearray(bits.tobytes()).translate(_REVERSED_BYTES), np.uint8).reshape(bits.shape)


def from_hex(texts: pa.Array, width: int, locations: Locations, *, fingerprint_order: bool) -> PackedBits:
    digits = 2 * bytes_for(width) if fingerprint_order else (width + 3) // 4
    try:
        _check_lengths(texts, digits, 4, width, locations)
        data = binascii.unhexlify(characters_of(joined(texts, "0") if digits % 2 else texts).data)
    except binascii.Error, InputError:
        check_pattern(texts, HEX, "hex", locations)  # This is slow, so it is only used to explain a failure.
        raise
    bits = np.frombuffer(data, np.uint8).reshape(len(texts), -1)
    return reverse_each_byte(bits) if fingerprint_order else bits.copy()


def from_characters(texts: pa.Array, width: int, locations: Locations) -> tuple[PackedBits, PackedBits]:
    """What is present, and what is unknown."""
    check_pattern(texts, "[01?]+", "a string of 0, 1 and ?", locations)
    _check_lengths(texts, width, 1, width, locations)
    characters = characters_of(texts).reshape(len(texts), width)
    return np.packbits(characters == ord("1"), axis=1), np.packbits(characters == ord("?"), axis=1)


def from_integers(texts: pa.Array, locations: Locations) -> PackedBits:
    """Each has 64 bits, and may be signed or not."""
    check_pattern(texts, "[-+]?[0-9]{1,20}", "a 64-bit integer with all its digits", locations)
    negative = mask_of(pc.starts_with(texts, "-"))
    digits = pc.utf8_lpad(pc.utf8_ltrim(texts, "+-"), 20, "0")
    largest = pc.if_else(pa.array(negative), f"{2**63:020}", f"{2**64 - 1:020}").cast(digits.type)
    if (row := first_true(mask_of(pc.greater(digits, largest)))) is not None:
        raise InputError(f"{locations.of(row)}: {quoted(texts[row].as_py())} does not fit in 64 bits.")
    sizes = digits.cast(pa.uint64()).to_numpy()
    return np.array(np.where(negative, -sizes, sizes), ">u8").view(np.uint8).reshape(-1, 8)


def check_pattern(texts: pa.Array, pattern: str, what: str, locations: Locations) -> None:
    if (row := first_true(~matching(texts, f"^(?:{pattern})$"))) is not None:
        raise InputError(f"{locations.of(row)}: {quoted(texts[row].as_py() or '')} is not {what}.")


def _check_lengths(texts: pa.Array, length: int, bits_each: int, width: int, locations: Locations) -> None:
    lengths = lengths_of(texts)
    if (row := first_true(lengths != length)) is not None:
        raise InputError(
            f"{locations.of(row)}: {quoted(texts[row].as_py())} has {int(lengths[row]) * bits_each:,} bits, "
            f"and the others have {width:,}. Nothing is padded or cut."
        )
