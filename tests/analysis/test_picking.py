"""MaxMin picks, against their definition and against RDKit's."""

import json
from dataclasses import astuple

import numpy as np
import pytest

from binsim_db.analysis import picking
from binsim_db.core.errors import InputError, NotFoundError
from tests import oracle
from tests.analysis.tables import UNKNOWN, load, random_cells, random_keys


def by_definition(table, candidates, chosen, count, measure, **options):
    symmetric = np.zeros(len(table[candidates[0]]), bool)
    scores = {
        (key, match[0]): match[1:3]
        for key in candidates
        for match in oracle.nearest(table, table[key], symmetric, measure, k=len(table), **options)
    }

    def nearest(key):
        rivals = [(other, *scores[key, other]) for other in chosen if (key, other) in scores]
        return min(rivals, key=lambda rival: round(rival[2], 12), default=(None, None, None))

    def place(key):
        distance = nearest(key)[2]
        return distance is None, -round(distance or 0, 12), (table[key] == UNKNOWN).sum(), key.encode()

    picks, chosen = [], list(chosen)
    while len(picks) < count and (left := [key for key in candidates if key not in chosen]):
        key = min(left, key=place)
        picks.append((len(picks) + 1, key, *nearest(key)))
        chosen.append(key)
    return picks


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(("seed", "measure"), list(enumerate(oracle.SIMILARITIES)))
def test_picks_follow_the_definition(shared_db, shared_sql, monkeypatch, seed, measure):
    monkeypatch.setattr(picking, "COMPILED_WORDS_AT_ONCE", 500)
    random = np.random.default_rng(seed)
    cells, keys = random_cells(random, 24, 14, gaps=[0, 0.2, 0.6][seed % 3], variation=0.3), random_keys(random, 24)
    name = load(shared_sql, cells, keys, metadata=[{"row": row} for row in range(24)])
    weights = random.integers(1, 9, 14) / 4 if seed % 2 else None
    if weights is not None:
        given = {f"x{column}": weight for column, weight in enumerate(weights)}
        shared_sql.execute("SELECT binsim.set_weights(%s, %s::jsonb)", [name, json.dumps(given)])
    beyond, count = keys[2 : 2 + seed % 4], int(random.choice([5, 99]))

    picks = shared_db.collection(name).pick(count, beyond=beyond, measure=measure, min_known=5, where="row>=4")

    table = dict(zip(keys, cells, strict=True))
    expected = by_definition(table, keys[4:], beyond, count, measure, min_known=5, weights=weights)
    assert [astuple(pick) for pick in picks] == [pytest.approx(row, abs=1e-12) for row in expected]


def test_the_command(patients, cli):
    result = cli("pick", "patients", "-n", 5, "--fields", "age", "--output", "json")
    assert [(row["key"], row["nearest"], row["key_age"]) for row in json.loads(result.stdout)] == [
        ("Jack", None, 41),
        ("Jim", "Jack", 23),
        ("Mary", "Jack", 52),
    ]
    assert "only 3 to pick from" in result.stderr
    lines = cli("pick", "patients", "-n", 1, "--beyond", "Mary", "--output", "csv").stdout.splitlines()
    assert lines == ["rank,key,nearest,similarity,distance", "1,Jim,Mary,0.25,0.75"]


def test_nothing_to_pick_and_wrong_calls(patients):
    assert patients.pick(2, where="age>100") == patients.pick(2, beyond=["Jack", "Jim", "Mary", "Jim"]) == []
    with pytest.raises(NotFoundError, match=r'no key "jack"\. Did you mean "Jack"'):
        patients.pick(1, beyond="jack")
    for wrong in (0, -1, 1.5, "2", None):
        with pytest.raises(InputError, match="n must be a whole number"):
            patients.pick(wrong)
    with pytest.raises(InputError, match="min_similarity"):
        patients.pick(1, min_similarity=0.5)


@pytest.mark.deployment
@pytest.mark.usefixtures("either_way")
def test_picks_equal_rdkits_where_nothing_ties(shared_db, shared_sql):
    from rdkit.DataStructs import CreateFromBitString
    from rdkit.SimDivFilters import MaxMinPicker

    random = np.random.default_rng(1)
    cells = (random.random((150, 1500)) < random.uniform(0.1, 0.5, (150, 1))).astype(int)
    vectors = [CreateFromBitString(oracle.as_text(row)) for row in cells]
    theirs = MaxMinPicker().LazyBitVectorPick(vectors, len(vectors), 42, firstPicks=[7, 3])
    ours = shared_db.collection(load(shared_sql, cells)).pick(40, beyond=[7, 3])
    assert [7, 3, *(int(pick.key) for pick in ours)] == list(theirs)
