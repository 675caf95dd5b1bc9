"""Gene sets: a name, a description and the members on each line, between tabs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import TEXT, texts_of
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import OUTER_SPACE
from binsim_db.formats.common.json_columns import json_objects, json_strings
from binsim_db.formats.common.splitting import split_lines
from binsim_db.formats.files import Chunk, File
from binsim_db.formats.table import Expected, ItemBlock, ItemTable, Locations, check_options

FIELD = "description"
_WEIGHTED = re.compile(r"(.+),(-?[0-9]+\.[0-9]+)")  # Enrichr writes a member as TP53,1.0.


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[ItemTable]:
    check_options(options, {"encoding", "delimiter", "presence"}, "the gmt format")
    with file.open_text(options.encoding) as chunks:
        blocks = (_block(chunk, file.name, options) for chunk in chunks)
        yield ItemTable(file.name, filter(None, blocks), "the name of each set")


def _block(chunk: Chunk, source: str, options: IngestOptions) -> ItemBlock | None:
    lines, keys, descriptions, members = [], [], [], []
    for line, row in split_lines(chunk, options.delimiter or "\t", source).filled_rows():
        name, *others = (cell.strip(OUTER_SPACE) for cell in row)
        location = f"{source}, line {line}"
        if name.startswith("#") and not any(others[1:]):
            continue
        if not others:
            raise InputError(
                f"{location}: {quoted(name)} is not a name, a description and members between tabs. "
                f"If something else separates them, give it to {option('delimiter')}."
            )
        lines.append(line)
        keys.append(name)
        descriptions.append(others[0] or None)
        members.append([_unweighted(cell, location, options) if "," in cell else cell for cell in others[1:]])
    if not lines:
        return None
    metadata = json_objects([(FIELD, json_strings(texts_of(descriptions)))] if any(descriptions) else [])
    locations, present = Locations(source, "line", np.array(lines)), pa.array(members, pa.large_list(TEXT))
    return ItemBlock(locations, texts_of(keys), present, None, metadata, [] if metadata is None else [FIELD])


def _unweighted(member: str, location: str, options: IngestOptions) -> str:
    if not (weighted := _WEIGHTED.fullmatch(member)):
        return member
    weight = float(weighted[2])
    if weight not in (0, 1) and not options.presence:
        raise InputError(
            f"{location}: the member {quoted(member)} has a weight. "
            f"Give {option('presence', True)} to read every weight above 0 as present."
        )
    return weighted[1] if weight > 0 else ""
