"""Where an export goes. A file appears whole or not at all."""

import gzip
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from binsim_db.core.errors import ConflictError, InputError


@contextmanager
def destination(name: str, force: bool) -> Iterator[BinaryIO]:
    try:
        with _opened(name, force) as stream:
            if name.lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", 6, stream) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield stream
            stream.flush()
    except BrokenPipeError:
        raise  # `| head` is no fault
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror or error}.") from error


@contextmanager
def _opened(name: str, force: bool) -> Iterator[BinaryIO]:
    if name == "-":
        yield sys.stdout.buffer
        return
    if os.path.exists(name) and not os.path.isfile(name):  # a pipe or a device, which must not be replaced
        with open(name, "wb") as stream:
            yield stream
        return
    path = Path(name).resolve()
    if path.exists() and not force:
        raise ConflictError(f"{name} exists. Give --force to overwrite it.")
    partial = path.with_name(f".binsim-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, partial)
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
