"""A collection as a file that `ingest` reads."""

import os

from binsim_db.core.errors import InputError
from binsim_db.export.contents import Contents
from binsim_db.export.destination import destination
from binsim_db.export.fingerprints import write_fps
from binsim_db.export.headers import field_headers
from binsim_db.export.records import write_json_lines, write_parquet
from binsim_db.export.table import write_csv
from binsim_db.ingest.sources import FORMATS_BY_EXTENSION
from binsim_db.ingest.streams import File
from binsim_db.postgres.session import Session
from binsim_db.store import catalog, storage

TABLES = ("", ".csv", ".tsv", ".txt")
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
    form = format or FORMATS_BY_EXTENSION.get(file.extension, "csv" if file.extension in TABLES else file.extension)
    if form not in WRITERS:
        raise InputError(f'A collection cannot be exported as "{form}". Give --format {", ".join(WRITERS)}.')
    with session.transaction(snapshot=True) as connection:
        collection = catalog.require(connection, name)
        attributes = catalog.attributes(connection, collection.id)
        contents = Contents(
            collection,
            attributes,
            storage.read_objects(connection, collection),
            lambda: field_headers(connection, collection.id, attributes),
            "\t" if file.extension == ".tsv" else ",",
        )
        with destination(file.path, force) as stream:
            WRITERS[form](contents, stream)
    return contents.objects_given
