"""`objects_with` and `related` find objects through the slices, and miss none of them."""

import numpy as np
import pytest


@pytest.mark.parametrize("unknown_share", [0, 0.01])
def test_they_equal_a_scan_while_the_index_is_behind(db, sql, small_blocks, unknown_share):
    random = np.random.default_rng(0)
    shares = np.array([0.9, 0.3, 0.05, 0.02, 0.02, 0.004, 0, *[0.01] * 30])
    table = np.where(random.random((1500, 37)) < unknown_share, np.nan, random.random((1500, 37)) < shares)
    db.ingest("c", table)
    collection = db.collection("c")
    names = [attribute.name for attribute in collection.attributes()]
    rows = {str(number): row for number, row in enumerate(table, 1)}
    for key in ("3", "4", "new1", "new2"):
        rows[key] = np.isin(np.arange(37), [2, 5, 6]).astype(float)
        collection.put(key, present=[names[2], names[5], names[6]])
    collection.delete("5")
    del rows["5"]
    for required in ([0], [2], [5], [6], [2, 3], [1, 2], []):
        query = "SELECT key FROM binsim.objects_with('c', %s::text[], exclude => %s)"
        found = sql.execute(query, [[names[at] for at in required], [names[4]]]).fetchall()
        wanted = [key for key, row in rows.items() if (row[required] == 1).all() and row[4] != 1]
        assert sorted(key for (key,) in found) == sorted(wanted)
    now = np.array(list(rows.values()))
    for at in (2, 5, 6):
        for relation in collection.related(names[at], k=40):
            pairs = now[:, [at, names.index(relation.attribute)]]
            cells = [int((pairs == cell).all(axis=1).sum()) for cell in ((1, 1), (1, 0), (0, 1), (0, 0))]
            assert [relation.q, relation.r, relation.s, relation.t] == cells
