"""A SMILES on each line, and then perhaps a name and further values. A first line that says "smiles" is a header."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import counted
from binsim_db.core.words import OUTER_SPACE
from binsim_db.formats import csv
from binsim_db.formats.common.spool import Spool
from binsim_db.formats.common.values import NumberedRow, blocks_of_rows
from binsim_db.formats.files import File
from binsim_db.formats.table import STRUCTURE_FILE_OPTIONS, Expected, TextTable, check_columns, check_options

_HEADER = re.compile(r"(?i)[\w .-]*smiles[\w .-]*|smi|structure")
_SMILES = re.compile(r"\S+(?: \|[^|]*\|)?")  # ChemAxon's extensions follow between bars.
_DELIMITED = re.compile(r'(?:"[^"]*"|[^\s,;]+)([,;])')  # No SMILES holds a comma or a semicolon.
_ATOM = r"(?:[BCNOPSFIbcnops*]|Cl|Br|\[[^]]*\])"
_LIKE_SMILES = re.compile(rf"{_ATOM}(?:{_ATOM}|[-0-9=#$:/\\().%~<>])*")
_WORDS = re.compile(r'[^\s,;"]+')
SAMPLE_LINES = 20


@contextmanager
def read(file: File, options: IngestOptions, expected: Expected) -> Iterator[TextTable]:
    check_options(options, {*STRUCTURE_FILE_OPTIONS, "smiles", "delimiter"}, "the smi format")
    with file.open_text(options.encoding) as chunks:
        lines = (text.strip() for chunk in chunks for _, text in chunk.numbered_lines())
        sample = list(islice((text for text in lines if text.strip(",;") and not _is_comment(text)), SAMPLE_LINES))
    if not sample:
        raise InputError(f"{file.name} is empty.")
    first, words = sample[0], [_WORDS.findall(text) for text in sample]
    # A molecule's name may hold the word "smiles" too, but then a structure stands before it.
    has_header = not _are_smiles(words[:1], 0) and any(_HEADER.fullmatch(word.lstrip("#")) for word in words[0])
    has_header |= options.smiles is not None and options.smiles.lower() in first.lower()
    is_name_first = not has_header and not _are_smiles(words, 0) and _are_smiles(words, 1)
    if delimiter := options.delimiter or ((found := _DELIMITED.match(first)) and found[1]):
        as_csv = IngestOptions(encoding=options.encoding, delimiter=delimiter, no_header=not has_header)
        with csv.read(file, as_csv, expected) as table:
            assert isinstance(table, TextTable)
            yield _with_structures(table, has_header, is_name_first)
        return
    with file.open_text(options.encoding) as chunks, closing(Spool[list[tuple[int, list[str]]]]()) as spool:
        names, columns = _cells(first.lstrip("# "), 0) if has_header else [], 1
        awaits_header = has_header
        for chunk in chunks:
            rows = []
            for line, text in chunk.numbered_lines():
                if awaits_header:
                    awaits_header = text.strip() != first
                elif text.strip() and not text.startswith("#"):
                    rows.append((line, _cells(text, 0 if is_name_first else len(names) or 2)))
            columns = max(columns, 0, *(len(row) for _, row in rows))
            if names and (long := next((row for row in rows if len(row[1]) > len(names)), None)):
                cells = counted(len(long[1]), "value")
                raise InputError(f"{file.name}, line {long[0]}: the line has {cells}, and the header {len(names)}.")
            spool.append(rows)
        names = names or [""] * columns
        check_columns(len(names), file.name)
        padded: Iterator[NumberedRow] = ((n, row + [""] * (len(names) - len(row))) for rows in spool for n, row in rows)
        table = TextTable(file.name, names, blocks_of_rows(padded, len(names), file.name, "line"))
        yield _with_structures(table, has_header, is_name_first)


def _is_comment(text: str) -> bool:
    """Some programs write their header as #SMILES."""
    return text.startswith("#") and not re.match(r"(?i)#\s?smiles(\s+\S+)?(\t|,|$)", text)


def _are_smiles(lines: list[list[str]], column: int) -> bool:
    return 2 * sum(bool(_LIKE_SMILES.fullmatch(word)) for words in lines for word in words[column:][:1]) > len(lines)


def _cells(text: str, columns: int) -> list[str]:
    """Tabs separate them. In a line with none spaces do, but the last of `columns`, if given, keeps its own."""
    first, *others = (cell.strip(OUTER_SPACE) for cell in text.rstrip(OUTER_SPACE).split("\t"))
    if (columns == 2 or not others) and (found := _SMILES.match(first)):
        return [found[0], *first[found.end() :].strip().split(None, columns - 2 if columns else -1), *others]
    return [first, *others]


def _with_structures(table: TextTable, has_header: bool, is_name_first: bool) -> TextTable:
    if has_header:
        column = next((number for number, name in enumerate(table.names) if _HEADER.fullmatch(name.strip())), 0)
        return replace(table, structure_column=column)
    opening = ["name", "smiles"] if is_name_first else ["smiles", "name"]
    names = [*opening, *(f"field_{number + 1}" for number in range(2, len(table.names)))][: len(table.names)]
    key = names.index("name") if "name" in names else None
    return replace(table, names=names, structure_column=int(is_name_first and len(names) > 1), key_column=key)
