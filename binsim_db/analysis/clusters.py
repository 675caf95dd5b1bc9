"""Groups of objects at a threshold. No method keeps the pairs, so memory follows the collection's size."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from binsim_db.analysis.arithmetic import Rule, within
from binsim_db.analysis.finder import Finder, compare_in_numpy, cost_of_a_pair
from binsim_db.analysis.marks import Integers, Marks, Words
from binsim_db.analysis.operands import WORDS_AT_ONCE, Operands, inverse
from binsim_db.analysis.results import ClusterMethod, Membership, Progress
from binsim_db.analysis.snapshot import Snapshot

CENTRES_AT_ONCE = 8192


def cluster(snapshot: Snapshot, method: ClusterMethod, progress: Progress) -> list[Membership]:
    """The largest cluster comes first. In each, the leader comes first, and then the rest in order of key.

    A cluster's leader is its centre under Butina's method, and otherwise its member with the first key.
    """
    rank = snapshot.objects.rank
    distinct, copy_of, copies = np.unique(
        _first_copies(snapshot.rule, snapshot.objects), return_inverse=True, return_counts=True
    )
    objects = snapshot.objects if len(distinct) == len(snapshot) else snapshot.objects.take(distinct)
    finder = Finder(snapshot.rule, objects)
    leaders = _butina(finder, copies, progress) if method == "butina" else _components(finder, progress)

    leader = distinct[leaders[copy_of]]
    order = np.lexsort((rank, leader != snapshot.rows(), rank[leader], -np.bincount(leader)[leader]))
    numbers = np.cumsum(np.diff(leader[order], prepend=-1) != 0)
    return list(map(Membership, snapshot.keys.take(order).to_pylist(), numbers.tolist(), strict=True))


def _first_copies(rule: Rule, objects: Operands) -> Integers:
    """For each object, its exact copy with the first key. Only those are clustered, so copies cost nothing."""
    rows = np.arange(len(objects.rank))
    pieces = [piece for marks in (objects.present, objects.unknown) for piece in _as_columns(marks) if piece.size]
    words = np.hstack(pieces) if len(pieces) > 1 else (*pieces, objects.present.words)[0]
    if words.size == 0:
        return rows
    _, patterns = np.unique(words.view(f"V{8 * words.shape[1]}").ravel(), return_inverse=True)
    first = _first_by_key(patterns, objects)
    # Even exact copies can fail to match: too little may be known of them, or the measure may be russell_rao.
    later_copies = np.flatnonzero(first != rows)
    for part in np.array_split(later_copies, 1 + len(later_copies) * cost_of_a_pair(objects) // WORDS_AT_ONCE):
        itself = compare_in_numpy(rule, objects, part, objects, part)
        apart = part[~within(rule, itself.similarity, itself.distance)]
        first[apart] = apart
    return first


def _as_columns(marks: Marks) -> Iterator[Words]:
    """The words, and then a column of numbers that are equal where the lists are."""
    yield marks.words
    if len(marks.listed):
        buffers = [None, pa.py_buffer(marks.starts * marks.listed.itemsize), pa.py_buffer(marks.listed)]
        lists = pa.Array.from_buffers(pa.large_binary(), len(marks.words), buffers)
        yield lists.dictionary_encode().indices.to_numpy().astype(np.uint64)[:, None]


def _first_by_key(groups: Integers, objects: Operands) -> Integers:
    """For each object, the member of its group that has the first key."""
    lowest = np.full(len(groups), len(groups))
    np.minimum.at(lowest, groups, objects.rank)
    return inverse(objects.rank).take(lowest.take(groups))


def _components(finder: Finder, progress: Progress) -> Integers:
    """Each object's leader. The finder's groups are united along the way, so that it skips pairs already joined."""
    count = len(finder.groups)
    links: list[Integers] = []
    waiting = done = 0
    search = finder.find(np.arange(count), later_keys_only=not finder.rule.directed, ordered=False)
    with closing(search) as parts:
        for rows, found in parts:
            links.append(np.stack([found.query, found.object]))
            waiting += len(found.query)
            done += len(rows)
            progress(len(rows), count)
            # Uniting takes a pass over all the objects, so wait for enough links to pay for it.
            if 4 * waiting >= count or done == count:
                _unite(finder.groups, np.hstack(links))
                links, waiting = [], 0
                if (finder.groups == finder.groups[0]).all():
                    break
    progress(count - done, count)
    return _first_by_key(finder.groups, finder.objects)


def _unite(groups: Integers, links: Integers) -> None:
    """Joins the linked groups, while other threads read them.

    A group's number is always the row of one of its members. So two objects with equal numbers are in one group,
    even for a thread that reads one number from before the change and one from after it.
    """
    count = len(groups)
    graph = coo_matrix((np.ones(links.shape[1], bool), tuple(groups[links])), (count, count))
    _, components = connected_components(graph, directed=False)
    member = np.empty(count, np.int64)
    member[components] = np.arange(count)
    groups[:] = member[components[groups]]


def _butina(finder: Finder, copies: Integers, progress: Progress) -> Integers:
    """Each object's centre. The free object with the most neighbours becomes a centre, and takes the free ones."""
    count = len(copies)
    neighbors = _count_neighbors(finder, copies, progress)
    queue = np.lexsort((finder.objects.rank, -neighbors))
    centre_of = np.full(count, -1)
    # Search for few centres at first, because under a loose threshold the first ones take nearly every object.
    start, size = 0, 1
    while start < count:
        candidates = queue[start : start + size]
        free = candidates[centre_of[candidates] < 0]
        # A centre whose only neighbours are its own copies needs no search, but it still keeps its place in line.
        alone = neighbors[free] == copies[free]
        for centre, near in _neighborhoods(finder, free, alone):
            if centre_of[centre] < 0:
                centre_of[centre] = centre
                centre_of[near[centre_of[near] < 0]] = centre
        progress(len(candidates), 2 * count)
        start, size = start + size, min(2 * size, CENTRES_AT_ONCE)
    return centre_of


def _count_neighbors(finder: Finder, copies: Integers, progress: Progress) -> Integers:
    neighbors, directed = copies.copy(), finder.rule.directed
    with closing(finder.find(np.arange(len(copies)), later_keys_only=not directed, ordered=False)) as parts:
        for rows, found in parts:
            np.add.at(neighbors, found.query, copies[found.object])
            if not directed:
                np.add.at(neighbors, found.object, copies[found.query])
            progress(len(rows), 2 * len(copies))
    return neighbors


def _neighborhoods(finder: Finder, rows: Integers, alone: NDArray[np.bool_]) -> Iterator[tuple[int, Integers]]:
    with closing(finder.find(rows[~alone])) as parts:
        searched = (near for _, found in parts for near in np.split(found.object, np.unique(found.starts())[1:]))
        for row, is_alone in zip(rows.tolist(), alone.tolist(), strict=True):
            yield row, rows[:0] if is_alone else next(searched)
