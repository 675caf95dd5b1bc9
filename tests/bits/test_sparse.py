"""Lists of ones behave as a matrix of booleans does."""

import operator

import numpy as np
import pytest

from binsim_db.bits import sparse
from binsim_db.bits.sparse import SparseBits, as_packed, cheaper, stacked, without


def listed(cells):
    return SparseBits.of_cells(*np.nonzero(cells), len(cells))


def pack(cells):
    return np.packbits(cells, axis=1)


def holds(bits, cells):
    if isinstance(bits, SparseBits):
        return len(bits) == len(cells) and np.array_equal(bits.cells(), np.nonzero(cells))
    return np.array_equal(bits, pack(cells))


@pytest.mark.parametrize(("count", "share"), [(0, 0.5), (1, 0.5), (30, 0), (30, 0.02), (30, 0.6)])
def test_lists_behave_as_a_matrix(count, share, monkeypatch):
    monkeypatch.setattr(sparse, "ONES_AT_ONCE", 17)
    random = np.random.default_rng(count)
    a, b = random.random((2, count, 45)) < share
    bits = listed(a)
    assert holds(SparseBits.of_packed(pack(a)), a)
    assert holds(bits.packed(45), a)
    assert holds(bits.packed(11), a[:, :11])
    assert holds(bits.columns(np.array([44, 3, 20])), a[:, [44, 3, 20]])
    assert np.array_equal(bits.counts(), a.sum(axis=1))
    assert np.array_equal(bits.any(axis=1), a.any(axis=1))
    assert bits.any() == a.any()
    for rows in (random.integers(count or 1, size=2 * count), slice(2, 9), slice(9, 2), slice(0, 99, 3), b[:, 0]):
        assert holds(bits[rows], a[rows])
    for left, right in ((bits, listed(b)), (bits, pack(b)), (pack(a), listed(b))):
        for combine in (operator.and_, operator.or_, operator.xor):
            assert holds(combine(left, right), combine(a, b))
        assert holds(without(left, right), a & ~b)
    mask = random.random((1, 45)) < 0.5
    assert holds(bits & pack(mask), a & mask)


def test_only_wide_and_thin_rows_are_listed():
    cells = np.zeros((4, 9000), bool)
    cells[:, [5, 8000]] = True
    assert isinstance(cheaper(pack(cells), 9000), SparseBits)
    assert isinstance(cheaper(listed(cells[:, :2048]), 2048), np.ndarray)
    assert isinstance(cheaper(listed(~cells), 9000), np.ndarray)
    assert holds(as_packed(pack(cells[:, :8]), 9000), cells & (np.arange(9000) < 8))
    for other, form in ((cells, SparseBits), (~cells, np.ndarray)):
        whole = stacked([listed(cells), pack(other)], 9000)
        assert isinstance(whole, form)
        assert holds(whole, np.vstack([cells, other]))
