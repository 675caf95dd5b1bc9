"""Reading and setting the weights of a collection's attributes."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from binsim_db.bits.weights import Weights
from binsim_db.core.limits import MAX_WIDTH
from binsim_db.postgres.session import Connection
from binsim_db.store.catalog import one_row


def read(conn: Connection, collection_id: int) -> Weights | None:
    """None if every attribute weighs 1."""
    units, other_units, unit = one_row(
        conn,
        """SELECT ARRAY(
                SELECT binsim._in_units(c, binsim._weight(c, a)) FROM binsim._attribute a
                WHERE a.collection_id = c.id AND c.weight_unit IS NOT NULL ORDER BY a.position),
            binsim._in_units(c, c.other_weight), ln(c.weight_unit) / ln(2::float8)
        FROM binsim._collection c WHERE c.id = %s""",
        [collection_id],
    )
    return None if unit is None else Weights(np.array(units, np.int64), other_units, 2.0 ** round(unit))


def write(conn: Connection, name: str, weights: Mapping[str, float] | str) -> None:
    conn.execute("SELECT binsim.set_weights(%s, %s::jsonb)", [name, json.dumps(weights)])


def alternatives(conn: Connection, collection_id: int) -> dict[Any, Weights | None]:
    """The weights that the collection has, and those that `alter` would give it for "none" and for "rarity"."""
    shares, rarities, of_new_items = one_row(
        conn,
        """SELECT coalesce(array_agg(coalesce(a.share, 1) ORDER BY a.position), '{}'),
            coalesce(array_agg(coalesce(a.share, 1) * ln(greatest(n.objects - n.unknown, 1)::float8
                / greatest(n.possible - n.unknown, 1)) ORDER BY a.position), '{}'),
            ln(greatest(max(n.objects), 1)::float8)
        FROM binsim._attribute_counts(%s) n
        JOIN binsim._attribute a ON a.collection_id = %s AND a.position = n.attribute""",
        [collection_id, collection_id],
    )
    return {
        "stored": read(conn, collection_id),
        "none": Weights.of(shares, 1, MAX_WIDTH) if set(shares) - {1} else None,
        "rarity": Weights.of(rarities, of_new_items, MAX_WIDTH),
    }
