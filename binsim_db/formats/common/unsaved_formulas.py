"""Finds the formulas of an xlsx sheet that a library wrote and no spreadsheet has worked out. They read as blank."""

import re
import zipfile
from contextlib import suppress
from typing import BinaryIO
from xml.etree.ElementTree import fromstring

from binsim_db.formats.common.workbook_size import column_number, pieces_of

# A formula that gives empty text also has an empty value, but it has the type "str".
_CELL = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?\br="([A-Z]{1,3})(\d{1,10})"[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def unsaved_formulas(stream: BinaryIO, sheet: str) -> dict[int, set[int]]:
    """For each row that has some, their columns. Both count from 1. Other kinds of workbook have none."""
    found: dict[int, set[int]] = {}
    with suppress(zipfile.BadZipFile, KeyError, SyntaxError), zipfile.ZipFile(stream) as archive:
        entries = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = {e.get("name"): link for e in entries for name, link in e.items() if name.endswith("}id")}
        targets = {e.get("Id"): e.get("Target", "") for e in fromstring(archive.read("xl/_rels/workbook.xml.rels"))}
        with archive.open("xl/" + targets[links[sheet]].removeprefix("/xl/")) as content:
            for piece in pieces_of(content):
                for letters, row in _CELL.findall(piece) if b"<f" in piece else ():
                    found.setdefault(int(row), set()).add(column_number(letters))
    return found
