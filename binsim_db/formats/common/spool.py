"""Input set aside on disk, for whatever must see a whole file before it can use any of it."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

from binsim_db.core.errors import InputError

KEPT_IN_MEMORY = 16_000_000


class Spool[Piece]:
    """Pieces that can be gone through any number of times. The file has no name, so only we can write it."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(KEPT_IN_MEMORY)  # noqa: SIM115
        self._starts: list[int] = []

    def append(self, piece: Piece) -> None:
        try:
            self._starts.append(self._file.seek(0, 2))
            pickle.dump(piece, self._file, protocol=5)
        except OSError as error:
            raise InputError(f"Cannot write a temporary file: {error.strerror}. Set TMPDIR.") from error

    def __getitem__(self, number: int) -> Piece:
        self._file.seek(self._starts[number])
        piece: Piece = pickle.load(self._file)
        return piece

    def __iter__(self) -> Iterator[Piece]:
        return (self[number] for number in range(len(self._starts)))

    def close(self) -> None:
        self._file.close()
