"""An SD file: each record is a molfile, whose first line is its title, and then tags with their values."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.limits import MAX_LINE_CHARACTERS
from binsim_db.formats.common.spool import Spool
from binsim_db.formats.common.values import blocks_of_rows
from binsim_db.formats.files import Chunk, File
from binsim_db.formats.table import STRUCTURE_FILE_OPTIONS, Expected, TextBlock, TextTable, check_columns, check_options

_RECORD_END = re.compile(r"\n\$\$\$\$[ \t]*\n")
_COUNTS = re.compile(r"(?m)^[ 0-9]{6,}[vV][23]000[ \t]*$")
# A value runs to the next empty line. Where that was forgotten, it ends at the next tag.
_TAG = re.compile(r"(?m)^>[^<\n]*<(.+)>.*\n((?:(?!>\s*<.+>)[ \t]*\S.*\n)*)")
HEADER_LINES = 3


class _Record(NamedTuple):
    line: int
    molblock: str
    title: str
    tags: dict[str, str]


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[TextTable]:
    """The records are set aside first, because the last may bring a new tag."""
    check_options(options, STRUCTURE_FILE_OPTIONS, "the sdf format")
    with file.open_text(options.encoding) as chunks, closing(Spool[list[_Record]]()) as spool:
        tags: dict[str, str] = {}
        has_titles = has_records = False
        for records in _records(chunks, file.name):
            for record in records:
                tags.update(record.tags)
                has_titles, has_records = has_titles or bool(record.title), True
            check_columns(len(tags), file.name)
            spool.append(records)
        if not has_records:
            raise InputError(f"{file.name} is empty.")
        names = ["smiles", *["title"] * has_titles, *tags]

        def blocks() -> Iterator[TextBlock]:
            for records in spool:
                rows = (
                    (r.line, [r.molblock, *[r.title] * has_titles, *(r.tags.get(tag, "") for tag in tags)])
                    for r in records
                )
                yield from blocks_of_rows(rows, len(names), file.name, "line")

        key = 1 if has_titles else None
        yield TextTable(file.name, names, blocks(), key_column=key, structure_column=0, has_molblocks=True)


def _records(chunks: Iterable[Chunk], source: str) -> Iterator[list[_Record]]:
    rest, line = "", 1
    for chunk in chunks:
        *texts, rest = _RECORD_END.split(rest + chunk.text)
        records = []
        for text in texts:
            records += [_record(text + "\n", line, source)] if text.strip() else []
            line += text.count("\n") + 2
        yield records
        if len(rest) > MAX_LINE_CHARACTERS:
            raise LimitError(f"{source}, line {line}: a record may hold {MAX_LINE_CHARACTERS:,} characters at most.")
    if rest.strip():  # A molfile is one record with no mark at its end.
        yield [_record(rest, line, source)]


def _record(text: str, line: int, source: str) -> _Record:
    molblock, end, data = text.partition("\nM  END")
    if "\nM  END" in data:
        raise InputError(f"{source}, line {line}: two structures follow each other with no line $$$$ between them.")
    # Editors add and remove empty lines at the start of a record, where the place of each line is its meaning.
    if (counts := _COUNTS.search(molblock)) and (above := molblock.count("\n", 0, counts.start())) != HEADER_LINES:
        if above < HEADER_LINES:
            molblock = "\n" * (HEADER_LINES - above) + molblock
        elif not "".join((lines := molblock.split("\n", above - HEADER_LINES))[:-1]).strip():
            molblock, line = lines[-1], line + above - HEADER_LINES
    tags: dict[str, str] = {}
    for name, value in _TAG.findall(data):
        tags[name] = f"{tags.get(name, '')}\n{value}".strip()
    return _Record(line, molblock + end + "\n", molblock.partition("\n")[0].strip(), tags)
