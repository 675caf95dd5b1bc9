"""A collection as a file that `ingest` reads."""

import os

from binsim_db import formats
from binsim_db.core.errors import InputError
from binsim_db.export.tables import Snapshot
from binsim_db.formats.destination import destination, escaping
from binsim_db.formats.files import File
from binsim_db.formats.table import BitTable, ItemTable, TextTable
from binsim_db.postgres.session import Session

_TABLES = {TextTable: Snapshot.text_table, ItemTable: Snapshot.item_table, BitTable: Snapshot.bit_table}


def export(
    session: Session, name: str, path: str | os.PathLike[str], *, format: str | None = None, force: bool = False
) -> int:
    """Write one snapshot of a collection, and give the number of objects. "-" is standard output."""
    file = File(os.fsdecode(path))
    writer = formats.writer_for(file, format)
    with session.transaction(snapshot=True) as connection:
        snapshot = Snapshot(connection, name)
        with destination(file.path, force) as stream:
            if stream.isatty() and not writer.WRITES_TEXT:
                raise InputError("This format is not text, and cannot be shown in a terminal. Give a file or a pipe.")
            table = _TABLES[writer.WRITES](snapshot)
            writer.write(table, escaping(stream) if stream.isatty() else stream, file.extension)
    return snapshot.objects_read
