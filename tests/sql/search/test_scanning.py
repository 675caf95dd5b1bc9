"""A scan is exact whether or not its sample guessed the k-th distance well."""

from contextlib import nullcontext

import numpy as np
import pytest

from tests import oracle
from tests.sql.search.scans import retuned, scans_of


@pytest.mark.parametrize("guesses_badly", [False, True])
def test_a_large_k_on_dense_data(db, sql, guesses_badly):
    table = (np.random.default_rng(3).random((4001, 2048)) < 0.7).astype(int)
    query, table = table[0], table[1:]
    db.ingest("c", table.astype(bool), measure="hamming")
    objects = {str(number): row for number, row in enumerate(table, 1)}
    statement = "SELECT * FROM binsim.nearest('c', bits => %s, k => 200)"
    with retuned(sql, "_search_the_rest", "2 * k * sample_size", "0") if guesses_badly else nullcontext():
        rows, scans = scans_of(sql, "_slice", lambda: sql.execute(statement, [oracle.as_text(query)]).fetchall())
    assert scans == 0
    oracle.assert_same(rows, oracle.nearest(objects, query, np.zeros(2048, bool), "hamming", 200))
