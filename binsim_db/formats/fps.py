"""chemfp's FPS format: a fingerprint in hex, a tab and an id on each line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import (
    characters_of,
    first_true,
    joined,
    lengths_of,
    mask_of,
    matching,
    row_slices,
    texts_of,
    trimmed,
)
from binsim_db.bits.sparse import as_packed
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import quoted
from binsim_db.core.remembered import Description
from binsim_db.core.words import OUTER_SPACE
from binsim_db.formats.common.bit_strings import check_pattern, from_hex, reverse_each_byte
from binsim_db.formats.common.described import DESCRIPTION_NAME, as_items, cannot_hold, check_line
from binsim_db.formats.common.json_columns import json_objects, json_strings
from binsim_db.formats.files import Chunk, File
from binsim_db.formats.table import BitBlock, BitTable, Expected, ItemTable, Locations, check_options

WRITES, WRITES_TEXT = BitTable, True
MAX_FIELDS = 100
_HEADER = re.compile(r"(?:#[^\n]*\n|[ \t]*\n)*")


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[BitTable | ItemTable]:
    check_options(options, {"encoding", "symmetric"}, "the fps format")
    with file.open_text(options.encoding) as chunks:
        header, body = _read_header(chunks)
        parts = (_fields(chunk, file.name) for chunk in chain([body], chunks) if chunk.text.lstrip(OUTER_SPACE))
        width = None
        if "num_bits" in header:
            if not re.fullmatch("[0-9]{1,12}", header["num_bits"]):
                raise InputError(f"{file.name}: #num_bits={quoted(header['num_bits'])} is not a number of bits.")
            width = int(header["num_bits"])
        first = list(islice(parts, 1)) if width is None else []
        if first:
            width = _width_of_first(*first[0])
        table = BitTable(
            file.name,
            (_block(fields, locations, width or 0) for fields, locations in chain(first, parts)),
            width,
            "the id after each fingerprint",
            is_rounded_up="num_bits" not in header,
            is_fingerprint=True,
            fingerprint_type=" ".join(header.get("type", "").split()) or None,
            description=header[DESCRIPTION_NAME].encode() if DESCRIPTION_NAME in header else None,
        )
        if not table.description or not (attributes := Description.parse(table.description, file.name).attributes):
            yield table
            return
        check_options(options, {"encoding"}, "an export that describes its attributes")
        if len(attributes) != width:
            raise InputError(f"{file.name} describes {len(attributes):,} attributes, and has another number of bits.")
        yield ItemTable(file.name, as_items(table.blocks, attributes), table.key_origin, description=table.description)


def write(table: BitTable, stream: BinaryIO, extension: str) -> None:
    assert table.width is not None
    kind = f"#type={table.fingerprint_type}\n" if table.fingerprint_type else ""
    description = f"#{DESCRIPTION_NAME}={table.description.decode()}\n" if table.description else ""
    check_line(len(description), "FPS")
    stream.write(f"#FPS1\n#num_bits={table.width}\n{kind}{description}".encode())
    for block in table.blocks:
        assert block.keys is not None
        if (row := first_true(matching(block.keys, rf"[\t\r\n]|^[{OUTER_SPACE}]|[{OUTER_SPACE}]$"))) is not None:
            raise cannot_hold("FPS", f"the tab, line break or outer space in the key {quoted(block.keys[row].as_py())}")
        if block.unknown is not None and (row := first_true(block.unknown.any(axis=1))) is not None:
            raise cannot_hold("FPS", f"the unknown values of {quoted(block.keys[row].as_py())}")
        for rows in row_slices(len(block.keys), table.width):
            bits = as_packed(block.present[rows], table.width)
            digits = reverse_each_byte(bits).tobytes().hex(" ", bits.shape[1])
            fingerprints = pc.split_pattern(texts_of([digits]), " ").flatten()
            stream.write(characters_of(joined(fingerprints, "\t", block.keys[rows], "\n")).data)


def _read_header(chunks: Iterator[Chunk]) -> tuple[dict[str, str], Chunk]:
    """The header's values, and what follows it in the chunk where it ends."""
    header: dict[str, str] = {}
    for chunk in chunks:
        end = match.end() if (match := _HEADER.match(chunk.text)) else 0
        for name, value in re.findall(
            rf"(?im)^#[ \t]*(num_bits|type|{DESCRIPTION_NAME})[ \t]*=(.*)$", chunk.text[:end]
        ):
            header[name.lower()] = value.strip()
        if end < len(chunk.text):
            return header, chunk.from_offset(end)
    return header, Chunk("", 1)


def _fields(chunk: Chunk, source: str) -> tuple[pa.Array, Locations]:
    """A list of fields for each line that is not empty."""
    lines = chunk.lines()
    filled = np.flatnonzero(lengths_of(trimmed(lines)))
    locations = Locations(source, "line", chunk.first_line + filled)
    fields = pc.split_pattern(lines if len(filled) == len(lines) else lines.take(filled), "\t")
    counts = fields.value_lengths().to_numpy()
    if (row := first_true(counts < 2)) is not None:
        line = quoted(fields[row][0].as_py())
        raise InputError(f"{locations.of(row)}: {line} is not a fingerprint in hex, a tab and an id.")
    if (row := first_true(counts > MAX_FIELDS)) is not None:
        raise InputError(f"{locations.of(row)}: a line may have {MAX_FIELDS} fields at most.")
    return fields, locations


def _width_of_first(fields: pa.Array, locations: Locations) -> int:
    digits = trimmed(pc.list_element(fields[:1], 0))
    check_pattern(digits, "([0-9a-fA-F]{2})+", "whole bytes of hex", locations)
    return 4 * int(lengths_of(digits)[0])


def _block(fields: pa.Array, locations: Locations, width: int) -> BitBlock:
    present = from_hex(trimmed(pc.list_element(fields, 0)), width, locations, fingerprint_order=True)
    further = {}  # The format does not name the fields after the id, so they are called field_3, field_4, ...
    for number in range(2, fields.value_lengths().to_numpy().max()):
        texts = trimmed(pc.list_slice(fields, number, number + 1, return_fixed_size_list=True).values)
        if mask_of(stated := pc.not_equal(texts, "")).any():
            further[f"field_{number + 1}"] = json_strings(pc.if_else(stated, texts, None))
    keys = trimmed(pc.list_element(fields, 1))
    return BitBlock(locations, keys, present, None, json_objects(list(further.items())), list(further))
