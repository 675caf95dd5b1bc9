"""A file or standard input, as bytes or as runs of whole lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import texts_of
from binsim_db.core.errors import InputError, LimitError
from binsim_db.core.limits import MAX_LINE_CHARACTERS

PASSAGE_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Passage:
    """Whole lines, each ending in one line feed."""

    text: str
    first_line: int

    def lines(self) -> pa.Array:
        return pc.split_pattern(texts_of([self.text]), "\n").flatten()[:-1]

    def line_at(self, offset: int) -> int:
        return self.first_line + self.text.count("\n", 0, offset)


@dataclass(frozen=True)
class File:
    path: str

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
                stream = sys.stdin.buffer if self.path == "-" else stack.enter_context(open(self.path, "rb"))
                if self.path.lower().endswith(".gz"):
                    stream = cast(BinaryIO, stack.enter_context(gzip.open(stream)))
                yield stream
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {self.name}: {getattr(error, 'strerror', 0) or error}.") from error

    @contextmanager
    def open_seekable(self) -> Iterator[BinaryIO]:
        with self.open() as stream:
            yield stream if self.is_plain else io.BytesIO(stream.read())

    def passages(self, encoding: str | None) -> Iterator[Passage]:
        encoding = encoding or "utf-8"
        with self.open() as stream:
            try:
                reader = io.TextIOWrapper(stream, encoding)
            except LookupError as error:
                raise InputError(f'--encoding: there is no text encoding "{encoding}".') from error
            try:
                yield from self._cut(reader)
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not {encoding} text. Name its encoding, such as --encoding cp1252 "
                    "or --encoding utf-16, or its --format."
                ) from error
            finally:
                reader.detach()  # standard input is not ours to close

    def _cut(self, reader: io.TextIOWrapper) -> Iterator[Passage]:
        line = 1
        while text := reader.read(PASSAGE_CHARACTERS):
            start = text.rfind("\n") + 1
            text += reader.readline(MAX_LINE_CHARACTERS + 1)
            text = text if text.endswith("\n") else text + "\n"
            passage = Passage(text.removeprefix("\ufeff") if line == 1 else text, line)
            if len(text) - start > MAX_LINE_CHARACTERS + 1:
                raise LimitError(
                    f"{self.name}, line {passage.line_at(start)}: "
                    f"a line may hold {MAX_LINE_CHARACTERS:,} characters at most."
                )
            if (zero := passage.text.find("\0")) >= 0:
                raise InputError(
                    f"{self.name}, line {passage.line_at(zero)}: text cannot hold a zero byte. "
                    "Name the file's encoding, such as --encoding utf-16-le, or its --format."
                )
            yield passage
            line += text.count("\n")
