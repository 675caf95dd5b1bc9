"""chemfp's FPS format: a fingerprint in hex, a tab and an id on each line."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import lengths_of, mask_of, trimmed
from binsim_db.bits.batch import Batch
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.ingest.metadata import json_objects, json_strings
from binsim_db.ingest.parcel import Parcel, Places
from binsim_db.ingest.positions import check_fingerprint_type, check_pattern, claim_width, from_hex, width_of_hex
from binsim_db.ingest.streams import File, Passage
from binsim_db.ingest.target import Target

MAX_FIELDS = 100
_HEADER = re.compile(r"(?:#[^\n]*\n|[ \t]*\n)*")


def read_fps(file: File, target: Target) -> Iterator[Parcel]:
    passages = file.passages(target.settings.encoding)
    header, body = _read_header(passages)
    check_fingerprint_type(header.get("type"), file.name, target)
    target.use_keys("the id after each fingerprint")
    width = None
    if "num_bits" in header:
        if not re.fullmatch("[0-9]{1,12}", header["num_bits"]):
            raise InputError(f"{file.name}: #num_bits={quoted(header['num_bits'])} is not a number of bits.")
        width = _claim(target, int(header["num_bits"]), file.name)
    for passage in chain([body], passages):
        lines = passage.lines()
        filled = np.flatnonzero(lengths_of(trimmed(lines)))
        if not len(filled):
            continue
        places = Places(file.name, "line", passage.first_line + filled)
        fields = pc.split_pattern(lines if len(filled) == len(lines) else lines.take(filled), "\t")
        for row in np.flatnonzero(fields.value_lengths().to_numpy() < 2)[:1]:
            line = quoted(fields[row][0].as_py())
            raise InputError(f"{places.of(row)}: {line} is not a fingerprint in hex, a tab and an id.")
        digits = trimmed(pc.list_element(fields, 0))
        width = width or _claim(target, _width_of_first(digits, places, target), places.of(0))
        present = from_hex(digits, width, places, fingerprint_order=True)
        keys = trimmed(pc.list_element(fields, 1))
        yield Parcel(Batch(keys, width, present, None, _further_fields(fields, places, target)), places)


def _read_header(passages: Iterator[Passage]) -> tuple[dict[str, str], Passage]:
    """The header's values, and what follows it in the passage where it ends."""
    header: dict[str, str] = {}
    for passage in passages:
        end = match.end() if (match := _HEADER.match(passage.text)) else 0
        for name, value in re.findall(r"(?im)^#[ \t]*(num_bits|type)[ \t]*=(.*)$", passage.text[:end]):
            header[name.lower()] = " ".join(value.split())
        if end < len(passage.text):
            return header, Passage(passage.text[end:], passage.line_at(end))
    return header, Passage("", 1)


def _claim(target: Target, width: int, place: str) -> int:
    target.fingerprint_order = target.fingerprint_order or target.width == 0
    claim_width(target, width, place)
    return width


def _width_of_first(digits: pa.Array, places: Places, target: Target) -> int:
    check_pattern(digits[:1], "([0-9a-fA-F]{2})+", "whole bytes of hex", places)
    return width_of_hex(int(lengths_of(digits)[0]), target)


def _further_fields(fields: pa.Array, places: Places, target: Target) -> pa.Array | None:
    """The format does not name them, so they are kept as `field_3`, `field_4`, ..."""
    counts = fields.value_lengths().to_numpy()
    if counts.max() > MAX_FIELDS:
        raise InputError(f"{places.of(counts.argmax())}: a line may have {MAX_FIELDS} fields at most.")
    members = []
    for number in range(2, counts.max()):
        texts = trimmed(pc.list_slice(fields, number, number + 1, return_fixed_size_list=True).values)
        if mask_of(stated := pc.not_equal(texts, "")).any():
            members.append((f"field_{number + 1}", json_strings(pc.if_else(stated, texts, None))))
    target.use_fields(name for name, _ in members)
    return json_objects(members)
