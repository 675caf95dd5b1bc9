"""Reading and setting the weights of a collection's attributes."""

import numpy as np

from binsim_db.bits.weights import Weights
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
