"""A column that holds each object's whole bit string."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import characters_of, lengths_of, mask_of, trimmed
from binsim_db.bits.batch import Batch, PackedBits
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.ingest.layouts.fields import metadata_of, name_fields
from binsim_db.ingest.layouts.keys import keys_of, take_key_column
from binsim_db.ingest.parcel import Parcel, Places
from binsim_db.ingest.positions import check_lengths, check_pattern, claim_width, from_hex, width_of_hex
from binsim_db.ingest.tables.sheet import Sheet
from binsim_db.ingest.target import Target

HASH_BITS = 64


def read_bit_strings(sheet: Sheet, target: Target, column: int, notation: str) -> Iterator[Parcel]:
    sheet.drop([column])
    key = take_key_column(sheet, target)
    fields = name_fields(sheet, [c for c in sheet.columns if not sheet.states_nothing(c)], target)
    if notation != "bits" and target.width == 0:
        target.measure = target.measure or "hamming"
    for number, page in enumerate(sheet):
        block = page.block
        texts = trimmed(block.column(column)).fill_null("")
        places = replace(block.places, source=f"{sheet.source}, column {quoted(sheet.names[column])}")
        if notation == "hex":
            texts = pc.replace_substring_regex(texts, r"^(0[xX]|\\x)", "")
        if number == 0:
            claim_width(target, _width(texts, notation, target, places), places.of(0))
        unknown = None
        if notation == "hex":
            present = from_hex(texts, target.width, places, fingerprint_order=target.fingerprint_order)
        elif notation == "int64":
            present = _from_integers(texts, places)
        else:
            present, unknown = _from_bits(texts, target.width, places)
        batch = Batch(keys_of(block, key, target), target.width, present, unknown, metadata_of(sheet, page, fields))
        yield Parcel(batch, block.places)


def _width(texts: pa.Array, notation: str, target: Target, places: Places) -> int:
    length = int(lengths_of(texts)[0])
    if notation != "hex":
        return HASH_BITS if notation == "int64" else length
    check_pattern(texts[:1], "[0-9a-fA-F]+", "hex", places)
    return width_of_hex(length, target)


def _from_bits(texts: pa.Array, width: int, places: Places) -> tuple[PackedBits, PackedBits | None]:
    check_pattern(texts, "[01?]+", "a string of 0, 1 and ?", places)
    check_lengths(texts, width, 1, width, places)
    characters = characters_of(texts).reshape(len(texts), width)
    unknown = np.packbits(characters == ord("?"), axis=1)
    return np.packbits(characters == ord("1"), axis=1), unknown if unknown.any() else None


def _from_integers(texts: pa.Array, places: Places) -> PackedBits:
    check_pattern(texts, "[-+]?[0-9]{1,20}", "a 64-bit integer with all its digits", places)
    negative = mask_of(pc.starts_with(texts, "-"))
    digits = pc.utf8_lpad(pc.utf8_ltrim(texts, "+-"), 20, "0")
    largest = pc.if_else(pa.array(negative), f"{2**63:020}", f"{2**64 - 1:020}").cast(digits.type)
    for row in np.flatnonzero(mask_of(pc.greater(digits, largest)))[:1]:
        raise InputError(f"{places.of(row)}: {quoted(texts[row].as_py())} does not fit in 64 bits.")
    sizes = digits.cast(pa.uint64()).to_numpy()
    hashes = np.array(np.where(negative, -sizes, sizes), ">u8")
    return hashes.view(np.uint8).reshape(-1, 8)
