"""Safe output to a file, which appears whole or not at all."""

import gzip
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO, cast

from binsim_db.core.errors import ConflictError, InputError
from binsim_db.core.messages import option
from binsim_db.core.safe_text import for_terminal


@contextmanager
def destination(name: str, force: bool) -> Iterator[BinaryIO]:
    """The name "-" is standard output, and ".gz" is packed. Only `force` overwrites a file."""
    try:
        with _opened(name, force) as stream:
            if name.lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", 6, stream) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield stream
            stream.flush()
    except BrokenPipeError:
        raise  # A reader such as `head` has seen enough, which is no fault.
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror or error}.") from error


def escaping(terminal: BinaryIO) -> BinaryIO:
    """Takes whole lines of UTF-8, and shows any control character but a tab and a line feed as its escape."""

    def write(data: bytes) -> None:
        terminal.write(re.sub(r"[^\t\n]+", lambda run: for_terminal(run[0]), bytes(data).decode()).encode())

    return cast(BinaryIO, SimpleNamespace(write=write))


@contextmanager
def _opened(name: str, force: bool) -> Iterator[BinaryIO]:
    if name == "-":
        yield sys.stdout.buffer
        return
    if os.path.exists(name) and not os.path.isfile(name):  # A pipe or a device must not be replaced.
        with open(name, "wb") as stream:
            yield stream
        return
    path = Path(name).resolve()
    if path.exists() and not force:
        raise ConflictError(f"{name} exists. Give {option('force', True)} to overwrite it.")
    partial = path.with_name(f".binsim-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, partial)
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
