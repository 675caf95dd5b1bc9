"""Small steps between Arrow's strings and NumPy."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from binsim_db.bits.batch import Indices
from binsim_db.core.words import OUTER_SPACE

TEXT = pa.large_string()
BATCH_BYTES = 16_000_000


def texts_of(values: Sequence[str | None]) -> pa.Array:
    return pa.array(values, TEXT)


def mask_of(condition: pa.Array) -> NDArray[np.bool_]:
    """Null counts as false."""
    return np.asarray(condition.fill_null(False).to_numpy(zero_copy_only=False))


def matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return mask_of(pc.match_substring_regex(texts, pattern))


def first_true(mask: ArrayLike) -> int | None:
    return int(np.argmax(mask)) if np.any(mask) else None


def rewritten(texts: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """Passes those texts that match a pattern through a Python function, which would be slow for all of them."""
    chosen = matching(texts, pattern)
    if not chosen.any():
        return texts
    return pc.replace_with_mask(texts, pa.array(chosen), texts_of(list(map(rewrite, texts.filter(chosen).to_pylist()))))


def trimmed(texts: pa.Array) -> pa.Array:
    return pc.utf8_trim(texts, OUTER_SPACE)


def lengths_of(texts: pa.Array) -> Indices:
    return np.asarray(pc.binary_length(texts).fill_null(0).to_numpy())


def joined(*parts: pa.Array | str) -> pa.Array:
    """Element by element; null where any part is null."""
    typed = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*typed)


def characters_of(texts: pa.Array) -> NDArray[np.uint8]:
    """The bytes of all the texts, end to end, without a copy."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)
    return np.frombuffer(data, np.uint8)[ends[texts.offset] : ends[texts.offset + len(texts)]]


def encoded(texts: pa.Array | pa.ChunkedArray) -> tuple[Indices, pa.Array]:
    """Each text's index among the distinct texts, and those, in order of first appearance."""
    coded = pc.dictionary_encode(texts, null_encoding="encode")
    chunks = coded.chunks if isinstance(coded, pa.ChunkedArray) else [coded]
    if not chunks:
        return np.zeros(0, np.int32), texts_of([])
    return np.concatenate([chunk.indices.to_numpy() for chunk in chunks]), chunks[-1].dictionary.cast(TEXT)


def first_rows(codes: Indices, distinct: int) -> Indices:
    """Where each code first stands, or `len(codes)` for one that is not used."""
    first = np.full(distinct, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def row_slices(count: int, row_bytes: int, budget: int | None = None) -> Iterator[slice]:
    """Runs of rows that are small enough to hold at once: each has `budget` bytes at most, or is one row."""
    step = max(1, (budget or BATCH_BYTES) // max(1, row_bytes))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def sized_slices(row_bytes: Indices, budget: int | None = None) -> Iterator[slice]:
    """The same for rows that differ in size."""
    ends, start = np.cumsum(row_bytes, dtype=np.int64), 0
    while start < len(ends):
        room = ends[start] - row_bytes[start] + (budget or BATCH_BYTES)
        stop = max(start + 1, int(np.searchsorted(ends, room, "right")))
        yield slice(start, stop)
        start = stop
