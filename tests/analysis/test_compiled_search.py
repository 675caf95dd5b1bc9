"""The compiled search may skip only what comparing every pair would also leave out."""

import itertools
import threading

import numpy as np
import pytest

from binsim_db.analysis import compiled_search, finder
from binsim_db.analysis.arithmetic import make_rule
from binsim_db.analysis.operands import prepare, prepare_queries
from binsim_db.bits.vectors import BLOCK
from binsim_db.bits.weights import Weights
from binsim_db.bits.workers import cores, in_parts
from binsim_db.core.measures import MEASURES, ChosenMeasure
from tests.analysis.tables import WEIGHTS, as_batch, random_cells, random_keys, random_weights

CHOSEN = [
    ChosenMeasure(measure, f"{measure.name}{weights}", *weights)
    for measure in MEASURES
    for weights in (WEIGHTS if measure.weighted else [()])
]


def as_rows(cells):
    return as_batch(random_keys(np.random.default_rng(0), len(cells)), cells)


def operands(cells, mask, chosen, weights=None):
    return prepare(as_rows(cells), mask, chosen.measure, None if weights is None else Weights.of(weights))


def assert_both_ways_agree(rule, objects, queries, rows, **options):
    answers = []
    for small_job in (-1, 10**18):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(finder, "SMALL_JOB", small_job)
            parts = finder.Finder(rule, objects, queries).find(rows, **options)
            answers.append(np.hstack([np.array(found) for _, found in parts]))
    np.testing.assert_array_equal(*answers)
    return answers[0]


@pytest.mark.parametrize("seed", range(160))
def test_several_blocks_of_random_objects(seed, request):
    random = np.random.default_rng(seed)
    width = random.choice([2, 9, 63, 64, 65, 200, 700])
    if seed % 4 == 0:
        request.getfixturevalue("listing")
        width = min(width, 65)
    count = random.choice([BLOCK, BLOCK + 1, 4 * BLOCK - 7])
    cells = random_cells(random, count, width, random.choice([0.02, 0.2, 0.5, 0.95]), random.choice([0, 0, 0.02, 0.4]))
    mask = "0" + "".join(random.choice(["0", "1"], width - 1, p=[0.8, 0.2]))
    chosen = CHOSEN[random.integers(len(CHOSEN))]
    rule = make_rule(
        chosen,
        min_similarity=random.choice([None, None, 0.0, 0.5, 0.85, 1.0]),
        max_distance=random.choice([None, None, 4 if chosen.measure.name == "hamming" else 0.25]),
        min_known=random.choice([1, 1, 1 + width // 2]),
    )
    assert_both_ways_agree(
        rule,
        operands(cells, mask, chosen, random_weights(random, cells) if seed % 3 == 0 else None),
        None,
        random.permutation(count)[: 25 if seed % 3 and seed % 4 else 8],
        k=random.choice([None, 1, 10, 300]),
        with_ties=bool(random.random() < 0.3),
        later_keys_only=bool(random.random() < 0.3),
    )


@pytest.mark.parametrize("chosen", CHOSEN, ids=lambda chosen: chosen.label)
@pytest.mark.parametrize("weights", [None, [0.7, 0, 1.3, 2, 31.1]], ids=["plain", "weighted"])
def test_bounds_hold_for_every_pair_of_five_attributes(chosen, weights):
    everything = np.array(list(itertools.product(range(3), repeat=5)), np.int8)
    totals = (everything == 1) @ np.array(weights or [1] * 5)
    # One total at a time makes the bounds as tight as they get.
    for total in np.unique(totals)[:: 3 if weights else 1]:
        objects = operands(everything[totals == total], "10000", chosen, weights)
        queries = prepare_queries(as_rows(everything), objects.columns)
        for threshold in (0, 0.5, 1) if weights else (0, 1 / 3, 0.5, 0.7, 1):
            assert_both_ways_agree(make_rule(chosen, threshold), objects, queries, np.arange(len(everything)))


def test_matches_that_overflow_a_part_all_arrive_in_order(monkeypatch):
    monkeypatch.setattr(compiled_search, "MATCHES_AT_ONCE", 500)
    objects = operands(random_cells(np.random.default_rng(1), 200, 30), "0" * 30, CHOSEN[0])
    found = assert_both_ways_agree(make_rule(CHOSEN[0], 0.0), objects, None, np.arange(200))
    assert found.shape[1] == 200 * 199


def test_very_wide_objects():
    cells = random_cells(np.random.default_rng(2), 12, 100_003, density=0.7)
    objects = operands(cells, "0" * 100_003, CHOSEN[0])
    assert assert_both_ways_agree(make_rule(CHOSEN[0]), objects, None, np.arange(12), k=3).shape[1] == 36


def test_a_reader_that_leaves_stops_the_work():
    started, stop, lock = [], np.zeros(1, bool), threading.Lock()

    def job(part):
        with lock:
            started.append(part)
        return part.start

    parts = in_parts(job, 100_000, 1, stop)
    assert next(parts) == (slice(0, 1), 0)
    parts.close()
    assert stop[0]
    assert len(started) <= cores() + 1
