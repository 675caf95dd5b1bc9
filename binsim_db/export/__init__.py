"""A collection as a file that `ingest` reads."""

import os

from binsim_db import catalog, storage
from binsim_db.errors import InputError
from binsim_db.export.contents import Contents
from binsim_db.export.destination import destination
from binsim_db.export.fingerprints import write_fps
from binsim_db.export.records import write_json_lines, write_parquet
from binsim_db.export.table import write_csv
from binsim_db.ingest.sources import FORMATS_BY_EXTENSION
from binsim_db.ingest.streams import File
from binsim_db.session import Connection, Session

WRITERS = {"csv": write_csv, "jsonl": write_json_lines, "parquet": write_parquet, "fps": write_fps}


def export(
    session: Session,
    name: str,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    force: bool = False,
) -> int:
    """Write one snapshot of a collection, and give the number of objects. "-" is standard output."""
    file = File(os.fsdecode(path))
    form = format or FORMATS_BY_EXTENSION.get(file.extension, "csv")
    if form not in WRITERS:
        raise InputError(f'A collection cannot be exported as "{form}". The formats are {", ".join(WRITERS)}.')
    with session.transaction(snapshot=True) as connection:
        collection = catalog.require(connection, name)
        contents = Contents(
            collection,
            catalog.attributes(connection, collection.id),
            storage.read_objects(connection, collection),
            lambda: _fields_in_use(connection, collection.id),
            "\t" if file.extension == ".tsv" else ",",
        )
        with destination(file.path, force) as stream:
            WRITERS[form](contents, stream)
    return contents.objects_given


def _fields_in_use(connection: Connection, collection_id: int) -> list[str]:
    rows = connection.execute(
        """
        SELECT DISTINCT jsonb_object_keys(metadata) COLLATE "C" FROM binsim._object
        WHERE collection_id = %s AND metadata IS NOT NULL ORDER BY 1
        """,
        [collection_id],
    )
    return [field for (field,) in rows]
