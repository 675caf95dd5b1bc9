"""A file or standard input, as bytes or as chunks of whole lines."""

import gzip
import io
import sys
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import texts_of
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.limits import MAX_LINE_CHARACTERS
from binsim_db.core.messages import option, quoted

CHUNK_CHARACTERS = 4_000_000
REPLAY_BYTES = 32_000_000


@dataclass(frozen=True)
class Chunk:
    """Whole lines, each ending in one line feed."""

    text: str
    first_line: int

    def lines(self) -> pa.Array:
        return pc.split_pattern(texts_of([self.text]), "\n").flatten()[:-1]

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.text.split("\n")[:-1], self.first_line)

    def line_at(self, offset: int) -> int:
        return self.first_line + self.text.count("\n", 0, offset)

    def from_offset(self, offset: int) -> Chunk:
        return Chunk(self.text[offset:], self.line_at(offset))

    def from_line(self, line: int) -> Chunk:
        return self if line <= self.first_line else Chunk(self.text.split("\n", line - self.first_line)[-1], line)


class _Replay(io.RawIOBase):
    """Keeps the start of a stream that cannot be opened twice, so that a sample of it can be read many times."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name
        self._start = bytearray()
        self._offset = self._taken = 0

    def from_start(self) -> BinaryIO:
        self._offset = 0
        return cast(BinaryIO, io.BufferedReader(self))

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        """It outlives each reader that is put around it."""

    def readinto(self, buffer: Any) -> int:
        if self._offset < len(self._start):
            data = bytes(self._start[self._offset : self._offset + len(buffer)])
        elif self._offset < self._taken:
            raise InputError(f"Only the first {REPLAY_BYTES:,} bytes of {self._name} can be read again.")
        else:
            data = self._stream.read(len(buffer))
            self._taken += len(data)
            self._start += data[: REPLAY_BYTES - len(self._start)]
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


class File:
    """It can be opened many times. If it is a pipe or standard input, only its start can be read again."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._replay: _Replay | None = None

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path

    @property
    def extension(self) -> str:
        return Path(self.path.lower().removesuffix(".gz")).suffix

    @property
    def is_plain(self) -> bool:
        """Whether it can be read from the disk in any order."""
        return self.path != "-" and not self.path.lower().endswith(".gz") and Path(self.path).is_file()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with ExitStack() as stack:
                stream = stack.enter_context(self._from_start())
                if self.path.lower().endswith(".gz"):
                    stream = cast(BinaryIO, stack.enter_context(gzip.open(stream)))
                yield stream
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {self.name}: {getattr(error, 'strerror', 0) or error}.") from error

    @contextmanager
    def open_seekable(self) -> Iterator[BinaryIO]:
        with self.open() as stream:
            yield stream if self.is_plain else io.BytesIO(stream.read())

    @contextmanager
    def open_text(self, encoding: str | None) -> Iterator[Iterator[Chunk]]:
        encoding = encoding or "utf-8"
        with self.open() as stream:
            try:
                reader = io.TextIOWrapper(stream, encoding)
            except LookupError as error:
                raise InputError(f"{option('encoding')}: there is no text encoding {quoted(encoding)}.") from error
            with reader:
                yield self._chunks(reader, encoding)

    def _from_start(self) -> BinaryIO:
        if self.path != "-" and Path(self.path).is_file():
            return open(self.path, "rb")
        if self._replay is None:
            stream = sys.stdin.buffer if self.path == "-" else open(self.path, "rb")  # noqa: SIM115
            if self.path != "-":
                weakref.finalize(self, stream.close)
            self._replay = _Replay(stream, self.name)
        return self._replay.from_start()

    def _chunks(self, reader: io.TextIOWrapper, encoding: str) -> Iterator[Chunk]:
        line = 1
        try:
            while text := reader.read(CHUNK_CHARACTERS):
                last_start = text.rfind("\n") + 1
                text += reader.readline(MAX_LINE_CHARACTERS + 1)
                text = text if text.endswith("\n") else text + "\n"
                chunk = Chunk(text.removeprefix("\ufeff") if line == 1 else text, line)
                if len(text) - last_start > MAX_LINE_CHARACTERS + 1:
                    raise LimitError(
                        f"{self.name}, line {chunk.line_at(last_start)}: "
                        f"a line may hold {MAX_LINE_CHARACTERS:,} characters at most."
                    )
                if (zero := chunk.text.find("\0")) >= 0:
                    raise InputError(
                        f"{self.name}, line {chunk.line_at(zero)}: text cannot hold a zero byte. Name the file's "
                        f"encoding, such as {option('encoding', 'utf-16-le')}, or its {option('format')}."
                    )
                yield chunk
                line += text.count("\n")
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {encoding} text. Name its encoding, such as {option('encoding', 'cp1252')} "
                f"or {option('encoding', 'utf-16')}, or its {option('format')}."
            ) from error
