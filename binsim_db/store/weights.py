"""Reading and setting the weights of a collection's attributes."""

import json
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from binsim_db.bits.batch import Indices
from binsim_db.bits.matrix import ones_per_row
from binsim_db.bits.sparse import BitRows
from binsim_db.bits.weights import Weights
from binsim_db.core.buckets import LARGEST_SIZE
from binsim_db.core.limits import MAX_WIDTH
from binsim_db.postgres.session import Connection
from binsim_db.store.catalog import holes, one_row

type Sizes = tuple[Indices, Indices | None]


def read(conn: Connection, collection_id: int) -> Weights | None:
    """None if every attribute weighs 1."""
    units, other_units, unit, step = one_row(
        conn,
        """SELECT ARRAY(
                SELECT binsim._in_units(c, binsim._weight(c, a)) FROM binsim._attribute a
                WHERE a.collection_id = c.id AND c.weight_unit IS NOT NULL ORDER BY a.position),
            binsim._other_units(c), float8send(c.weight_unit), c.weight_step
        FROM binsim._collection c WHERE c.id = %s""",
        [collection_id],
    )
    return None if unit is None else Weights(np.array(units, np.int64), other_units, struct.unpack(">d", unit)[0], step)


def read_as_stored(conn: Connection, collection_id: int) -> Weights | None:
    """The same by stored position. A hole weighs what the item that fills it will."""
    if (found := read(conn, collection_id)) is None:
        return None
    before = [hole - earlier for earlier, hole in enumerate(holes(conn, collection_id))]
    return replace(
        found, units=np.insert(found.units, np.minimum(before, len(found.units)).astype(int), found.other_units)
    )


def sizes(conn: Connection, collection_id: int, present: BitRows) -> Sizes:
    """The columns `ones` and `weighed` for some objects, whose bits have the collection's holes."""
    if (found := read_as_stored(conn, collection_id)) is None:
        return ones_per_row(present), None
    totals = found.totals(present)
    return np.minimum(totals // found.step, LARGEST_SIZE), totals


def write(conn: Connection, name: str, weights: Mapping[str, float] | str) -> bool:
    """Returns whether the caller must now weigh the objects anew, in this transaction."""
    statement = "SELECT binsim._rescale(binsim._give_weights(%s, %s::jsonb))"
    return bool(one_row(conn, statement, [name, json.dumps(weights)])[0])


def reweigh_unless(conn: Connection, name: str, done: int) -> None:
    """Weighs every object in SQL, unless there are just as many as have been `done`."""
    statement = """SELECT binsim._weigh_objects(c.id) FROM binsim._find(%s) c
        WHERE binsim._objects_between(binsim._base(c.id), binsim._top(c.id)) <> %s"""
    conn.execute(statement, [name, done])


def alternatives(conn: Connection, collection_id: int) -> dict[Any, Weights | None]:
    """The weights that the collection has, and those that `alter` would give it for "none" and for "rarity"."""
    shares, rarities, of_new_items = one_row(
        conn,
        """SELECT coalesce(array_agg(coalesce(a.share, 1) ORDER BY a.position), '{}'),
            coalesce(array_agg(coalesce(a.share, 1) * binsim._rarity(n.objects - n.unknown, n.possible - n.unknown)
                ORDER BY a.position), '{}'),
            binsim._rarity(max(n.objects), 1)
        FROM binsim._attribute_counts(%s) n
        JOIN binsim._attribute a ON a.collection_id = %s AND a.position = n.attribute""",
        [collection_id, collection_id],
    )
    return {
        "stored": read(conn, collection_id),
        "none": Weights.of(shares, 1, MAX_WIDTH) if set(shares) - {1} else None,
        "rarity": Weights.of(rarities, of_new_items, MAX_WIDTH),
    }
