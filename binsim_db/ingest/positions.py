"""Bit strings, whose attributes have places and no names."""

import binascii
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import characters_of, joined, lengths_of, matching
from binsim_db.bits.batch import PackedBits, bytes_for
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.words import NO_LABEL, YES_LABEL, fold, suggestion
from binsim_db.ingest.parcel import Places
from binsim_db.ingest.target import Kind, Target, check_width

_REVERSED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def claim_width(target: Target, width: int, place: str) -> None:
    """Give a new collection its attributes, or check that it is as wide as the input."""
    if width == 0:
        raise InputError(f"{place}: there are no bits.")
    check_width(width, place)
    if target.width == 0 and not target.for_queries:
        add_plain_attributes(target, [str(position) for position in range(width)], place)
        target.is_open = False
        target.reading["positional"] = True
    if width != target.width:
        raise InputError(
            f"{place}: the input has {width:,} bits, and {quoted(target.report.collection)} has "
            f"{target.width:,}. Nothing is padded or cut."
        )
    target.used(sorted(target.attributes(), key=lambda attribute: attribute.position))


def check_fingerprint_type(kind: str | None, source: str, target: Target) -> None:
    if kind and (stored := target.reading.setdefault("fingerprint_type", kind)) != kind:
        raise InputError(
            f'{source} holds fingerprints of type "{kind}", and {quoted(target.report.collection)} '
            f'of type "{stored}". They cannot be compared.'
        )


def add_plain_attributes(target: Target, names: Sequence[str], place: str) -> list[int]:
    """The positions of attributes whose cells are ones and zeros."""
    symmetric = {fold(name) for name in target.settings.symmetric}
    for stray in symmetric - {"*", *map(fold, names)}:
        raise InputError(f"--symmetric: there is no attribute {quoted(stray)}.{suggestion(stray, names)}")
    attributes = []
    for name, attribute in zip(names, target.find(names), strict=True):
        if attribute is None:
            kind: Kind = "symmetric" if "*" in symmetric or fold(name) in symmetric else "asymmetric"
            attribute = target.add(name, kind, place, unknown_before=True)
            if kind == "symmetric":
                attribute = target.relabel(attribute, YES_LABEL, NO_LABEL)
        attributes.append(attribute)
    target.used(attributes)
    return [attribute.position for attribute in attributes]


def lowest_bit_first(bits: PackedBits) -> PackedBits:
    """Reverses each byte: from a fingerprint's order to ours, or back."""
    return np.frombuffer(bytearray(bits.tobytes()).translate(_REVERSED_BYTES), np.uint8).reshape(bits.shape)


def width_of_hex(digits: int, target: Target) -> int:
    """A fingerprint's hex is whole bytes, whatever its width."""
    return target.width if target.fingerprint_order and 0 <= 4 * digits - target.width < 8 else 4 * digits


def check_lengths(texts: pa.Array, length: int, bits_each: int, width: int, places: Places) -> None:
    lengths = lengths_of(texts)
    for row in np.flatnonzero(lengths != length)[:1]:
        raise InputError(
            f"{places.of(row)}: {quoted(texts[row].as_py())} has {int(lengths[row]) * bits_each:,} bits, "
            f"and the others have {width:,}. Nothing is padded or cut."
        )


def from_hex(texts: pa.Array, width: int, places: Places, *, fingerprint_order: bool) -> PackedBits:
    digits = 2 * bytes_for(width) if fingerprint_order else (width + 3) // 4
    try:
        check_lengths(texts, digits, 4, width, places)
        data = binascii.unhexlify(characters_of(joined(texts, "0") if digits % 2 else texts).data)
    except (binascii.Error, InputError):
        check_pattern(texts, "[0-9a-fA-F]+", "hex", places)
        raise
    bits = np.frombuffer(data, np.uint8).reshape(len(texts), -1)
    bits = lowest_bit_first(bits) if fingerprint_order else bits.copy()
    check_spare_bits(bits, width, places)
    return bits


def check_pattern(texts: pa.Array, pattern: str, what: str, places: Places) -> None:
    for row in np.flatnonzero(~matching(texts, f"^(?:{pattern})$"))[:1]:
        raise InputError(f"{places.of(row)}: {quoted(texts[row].as_py() or '')} is not {what}.")


def check_spare_bits(bits: PackedBits, width: int, places: Places) -> None:
    if width % 8:
        for row in np.flatnonzero(bits[:, -1] & (255 >> width % 8))[:1]:
            raise InputError(f"{places.of(row)}: a bit is set beyond the {width:,} that there are.")
