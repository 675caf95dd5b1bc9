"""Random tables whose cells are 0, 1 or UNKNOWN, and ways to hand them to the product."""

import itertools
import json

import numpy as np
import pyarrow as pa

from binsim_db.bits.batch import Batch
from binsim_db.bits.sparse import SparseBits
from binsim_db.core.measures import MEASURES

UNKNOWN = 2
WEIGHTS = [(0.7, 0.3), (1, 0), (0, 2), (0, 0), (0.5, 0.5)]
MEASURE_NAMES = [m.name for m in MEASURES if not m.weighted] + [f"tversky({a},{b})" for a, b in WEIGHTS]

_numbers = itertools.count()


def random_cells(random, count, width, density=0.3, gaps=0.0, variation=0.1):
    """Variations on a few patterns, so that there are near matches, ties and copies."""
    patterns = random.random((1 + count // 8, width)) < density
    cells = patterns[random.integers(len(patterns), size=count)]
    redrawn = random.random(cells.shape) < variation
    cells = np.where(redrawn, random.random(cells.shape) < density, cells).astype(np.int8)
    cells[(random.random(cells.shape) < gaps) & (random.random((count, 1)) < 0.7)] = UNKNOWN
    return cells


def random_keys(random, count):
    """Their bytewise order is neither that of arrival, nor of a locale, nor of UTF-16."""
    return [f"{'aZé～😀'[number % 5]}{number}" for number in random.permutation(count)]


def random_weights(random, cells):
    """Weights of rarity, small whole ones, a few outliers, or ones of every size. Some are 0."""
    count, width = cells.shape
    return (
        np.log(count / np.maximum(1, (cells == 1).sum(axis=0))),
        random.integers(4, size=width).astype(float),
        np.where(random.random(width) < 0.1, 1000.0, 1.0),
        np.exp(random.normal(0, 4, width)) * (random.random(width) < 0.8),
    )[random.integers(4)]


def as_text(row):
    return "".join("01?"[cell] for cell in row)


def as_batch(keys, cells, as_lists=False):
    present, unknown = np.packbits(cells == 1, axis=1), np.packbits(cells == UNKNOWN, axis=1)
    if as_lists:
        present, unknown = SparseBits.of_packed(present), SparseBits.of_packed(unknown)
    return Batch(pa.array(keys, pa.large_string()), cells.shape[1], present, unknown)


def load(sql, cells, keys=None, symmetric=(), metadata=None):
    """Creates a collection and returns its name. Keys are row numbers unless given."""
    name = f"table{next(_numbers)}"
    cells = np.asarray(cells, np.int8)
    sql.execute(
        "SELECT binsim.create_collection(%s, %s::text[], %s::text[])",
        [name, [f"x{column}" for column in range(cells.shape[1])], [f"x{column}" for column in symmetric]],
    )
    sql.execute(
        "SELECT binsim.put(%s, key, bits => bits, metadata => metadata) "
        "FROM unnest(%s::text[], %s::text[], %s::jsonb[]) given (key, bits, metadata)",
        [
            name,
            keys or [str(row) for row in range(len(cells))],
            [as_text(row) for row in cells],
            [json.dumps(fields) for fields in metadata or [{}] * len(cells)],
        ],
    )
    return name
