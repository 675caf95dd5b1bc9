"""A source that cannot be opened twice can still be sampled before it is read."""

import io

import pytest

from binsim_db.core.errors import InputError
from binsim_db.formats.files import File

CONTENT = b"".join(b"line %d\n" % number for number in range(100_000))


def test_the_start_of_standard_input_can_be_read_again(monkeypatch):
    stdin = io.TextIOWrapper(io.BytesIO(CONTENT))
    monkeypatch.setattr("sys.stdin", stdin)
    monkeypatch.setattr("binsim_db.formats.files.REPLAY_BYTES", 50_000 + io.DEFAULT_BUFFER_SIZE)  # It reads ahead.
    file = File("-")
    for size in (7, 30_000):
        with file.open() as stream:
            assert stream.read(size) == CONTENT[:size]
    with file.open_text(None) as chunks:
        assert "".join(chunk.text for chunk in chunks).encode() == CONTENT
    with pytest.raises(InputError, match="can be read again"), file.open() as stream:
        stream.read()
    assert not stdin.closed
