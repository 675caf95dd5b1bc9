"""Large collections are preloaded within one budget."""

import numpy as np

from binsim_db.web.preloading import FEWEST_OBJECTS, Preloader
from tests.web.test_running import metric, until


def test_the_smallest_comes_first_and_a_dropped_one_makes_room(service, api, db, patients):
    for name, count in (("large", FEWEST_OBJECTS + 500), ("small", FEWEST_OBJECTS)):
        db.ingest(name, np.random.default_rng(1).random((count, 256)) < 0.1)
    expected = [match.key for match in db.collection("small").search("7")]
    until(lambda: metric(service, "binsim_preloaded_objects") == 2 * FEWEST_OBJECTS + 500)
    found = api.post("/collections/small/search", json={"key": "7"}).json()["matches"]
    assert [match["key"] for match in found] == expected

    megabytes = 0.75 * metric(service, "binsim_preloaded_bytes") / 1e6
    preloader = Preloader(db, megabytes)
    preloader.look()
    assert preloader.size().objects == FEWEST_OBJECTS
    db.drop("small")
    preloader.look()
    assert preloader.size().objects == FEWEST_OBJECTS + 500
    assert preloader.size().bytes <= megabytes * 1e6
