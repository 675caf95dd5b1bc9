"""Files that come in, and whole collections that go out."""

import gzip
import re
import tempfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Annotated, Literal

from fastapi import Form, UploadFile
from pydantic import BaseModel, ConfigDict, Field, Json
from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from binsim_db import BinsimError, IngestReport, InputError
from binsim_db.core import limits
from binsim_db.core.messages import Message
from binsim_db.postgres import cancelling
from binsim_db.web.bodies import IngestBody
from binsim_db.web.errors import NamedOption, Refusal, named_options
from binsim_db.web.rendering import attachment
from binsim_db.web.routing import COLLECTION, route
from binsim_db.web.service import Call

COPY_BYTES = 1 << 20
NAME_BYTES = 200
BYTES = "application/octet-stream"


class Upload(BaseModel):
    model_config = ConfigDict(extra="forbid")

    file: list[UploadFile] = Field(description="One file or several. A name's extension tells the format.")
    options: Json[IngestBody] | None = Field(None, description='JSON, such as {"dry_run": true}.')


@dataclass(repr=False)
class Ingested(IngestReport):
    """`note_options` lists, for each of the `notes`, the options that it names."""

    note_options: list[list[NamedOption]] = field(default_factory=list)


@route("POST", COLLECTION + "/ingest", writes=True, lane="long", is_upload=True)
def ingest(call: Call, name: str, form: Annotated[Upload, Form(media_type="multipart/form-data")]) -> Ingested:
    """Creates or extends a collection. All of it lands, or nothing does. A dry run tells each column's role."""
    options = {} if form.options is None else form.options.given()
    with tempfile.TemporaryDirectory(prefix="binsim-upload-") as folder:
        paths: list[Path] = []
        for number, upload in enumerate(form.file):
            room = limits.MAX_UPLOAD_BYTES - sum(path.stat().st_size for path in paths)
            paths.append(_saved(upload, Path(folder, str(number)), room))

        def plain(message: Message) -> Message:
            """The user knows a file by its name alone."""
            return Message(re.sub(re.escape(folder) + r"[/\\]\d+[/\\]", "", message.marked))

        try:
            report = call.db.ingest(name, paths, progress=call.progress.advance, **options)
        except BinsimError as error:
            error.cause = plain(error.cause)
            error.advise(error.advice)
            raise
    report.notes = list(map(plain, report.notes))
    return Ingested(**vars(report), note_options=list(map(named_options, report.notes)))


@route("GET", COLLECTION + "/export", lane="long", files=(BYTES,))
def export(call: Call, name: str, format: Literal["csv", "jsonl", "parquet", "fps"] = "csv") -> Response:
    """The whole collection, as a file that ingests back with the same scores."""
    folder = tempfile.TemporaryDirectory(prefix="binsim-export-")  # If it is never sent, its finalizer removes it.
    path = Path(folder.name, f"export.{format}")
    call.collection(name).export(path)
    return FileResponse(path, 200, attachment(name, format), BYTES, BackgroundTask(folder.cleanup))


def _saved(upload: UploadFile, folder: Path, room: int) -> Path:
    """It keeps the end of its name, which tells the format. It is unpacked here, so that the limit still holds."""
    name = re.sub(r"[\x00-\x1f]", "_", re.split(r"[/\\]", upload.filename or "")[-1])
    name = name.encode(errors="replace")[-NAME_BYTES:].decode(errors="ignore")
    source: IO[bytes] | gzip.GzipFile = upload.file
    while name.lower().endswith(".gz"):
        name, source = name[: -len(".gz")], gzip.GzipFile(fileobj=source, mode="rb")
    folder.mkdir()
    path = folder / (name if name.strip(".") else "upload")
    try:
        with path.open("wb") as copy:
            while part := source.read(COPY_BYTES):
                cancelling.check()
                if copy.tell() + len(part) > room:
                    raise Refusal("too_large", f"An upload may unpack to {limits.MAX_UPLOAD_BYTES:,} bytes at most.")
                copy.write(part)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack {path.name}.gz: {error}.") from None
    return path
