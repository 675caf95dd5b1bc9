"""Agreement with SciPy, R and RDKit, and results that go straight into SciPy and scikit-learn."""

import csv
import gzip

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import DBSCAN
from sklearn.neighbors import NearestNeighbors

from tests.analysis.tables import UNKNOWN, load, random_cells

pytestmark = pytest.mark.usefixtures("either_way")


@pytest.fixture(scope="module")
def cells():
    cells = random_cells(np.random.default_rng(3), 120, 77, variation=0.25)
    cells[100:] = cells[:20]
    return cells.astype(bool)


@pytest.fixture(scope="module")
def collection(shared_db, shared_sql, cells):
    return shared_db.collection(load(shared_sql, cells))


def groups(members):
    by_cluster = {}
    for member in members:
        by_cluster.setdefault(member.cluster, []).append(int(member.key))
    return list(by_cluster.values())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("asymmetric", "jaccard"),
        ("symmetric", "hamming"),
        ("hamming", "cityblock"),
        ("dice", "dice"),
        ("cosine", "cosine"),
        ("rogers_tanimoto", "rogerstanimoto"),
        ("russell_rao", "russellrao"),
        ("sokal_sneath", "sokalsneath"),
        ("phi", "correlation"),
        ("yule", "yule"),
    ],
)
def test_matrix_equals_pdist(collection, cells, ours, theirs):
    matrix = collection.matrix(measure=ours)
    np.testing.assert_allclose(matrix.condensed, pdist(cells, theirs), rtol=0, atol=1e-12)
    np.testing.assert_array_equal(matrix.square(), squareform(matrix.condensed))


def test_matrix_goes_straight_into_linkage(collection, cells):
    np.testing.assert_allclose(linkage(collection.matrix(), "average"), linkage(cells, "average", "jaccard"))


@pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")
def test_graph_goes_straight_into_scikit_learn_with_its_zeros(collection, cells):
    keys, graph = collection.neighbor_graph(k=5)

    ours, _ = NearestNeighbors(n_neighbors=5, metric="precomputed").fit(graph).kneighbors()
    theirs, _ = NearestNeighbors(n_neighbors=5, metric="jaccard").fit(cells).kneighbors()

    assert keys == [str(row) for row in range(120)]
    assert (ours[:, 0] == 0).sum() == 40
    np.testing.assert_allclose(ours, theirs, atol=1e-12)
    assert collection.neighbor_graph(k=5, include_self=False).distances.nnz == 5 * 120


def test_graph_within_a_distance_serves_dbscan(collection, cells):
    graph = collection.neighbor_graph(max_distance=0.41).distances
    ours = DBSCAN(eps=0.41, min_samples=3, metric="precomputed").fit_predict(graph)
    assert ours.max() > 2
    assert list(ours) == list(DBSCAN(eps=0.41, min_samples=3, metric="jaccard").fit_predict(cells))


@pytest.mark.parametrize("distance", [0.0, 0.3, 0.41, 0.7, 1.0])
def test_components_equal_scipys(collection, cells, distance):
    count, labels = connected_components(squareform(pdist(cells, "jaccard")) <= distance + 1e-12)
    ours = groups(collection.cluster(max_distance=distance))
    assert sorted(map(sorted, ours)) == sorted(list(np.flatnonzero(labels == n)) for n in range(count))
    assert list(map(len, ours)) == sorted(map(len, ours), reverse=True)


@pytest.mark.parametrize("measure", ["asymmetric", "russell_rao", "tversky(1,0.2)"])
@pytest.mark.parametrize("distance", [0.0, 0.25, 0.6])
def test_clusters_follow_their_definitions_with_copies_and_unknowns(shared_db, shared_sql, measure, distance):
    random = np.random.default_rng(4)
    cells = random_cells(random, 40, 12, 0.45, gaps=0.2, variation=0.4)[random.integers(40, size=70)]
    collection = shared_db.collection(load(shared_sql, cells))
    options = {"measure": measure, "min_known": 9}
    close = collection.matrix(**options).square() <= distance + 1e-12

    count, labels = connected_components(close, directed=False)
    components = groups(collection.cluster(max_distance=distance, **options))
    assert sorted(map(sorted, components)) == sorted(list(np.flatnonzero(labels == n)) for n in range(count))

    free, expected = set(range(70)), {}
    for centre in sorted(range(70), key=lambda row: (-close[row].sum(), str(row))):
        if centre in free:
            expected[centre] = free & set(np.flatnonzero(close[centre]))
            free -= expected[centre]
    butina = groups(collection.cluster(max_distance=distance, method="butina", **options))
    assert {members[0]: set(members) for members in butina} == expected


@pytest.mark.deployment
@pytest.mark.parametrize("distance", [0.3001, 0.4001, 0.7501])
def test_butina_equals_rdkits(shared_db, shared_sql, cells, distance):
    from rdkit.ML.Cluster import Butina

    # Of two equal centres RDKit takes the later row and we the earlier key. These keys make that the same.
    name = load(shared_sql, cells, [str(999 - row) for row in range(len(cells))])
    theirs = Butina.ClusterData(squareform(pdist(cells, "jaccard")), len(cells), distance, isDistData=True)

    ours = groups(shared_db.collection(name).cluster(max_distance=distance, method="butina"))

    assert 1 < len(ours) < len(cells)
    assert {999 - c[0]: {999 - key for key in c} for c in ours} == {c[0]: set(c) for c in theirs}


@pytest.mark.deployment
def test_a_pair_at_the_threshold_is_joined_where_rdkits_rounding_parts_it(shared_db, shared_sql):
    from rdkit.ML.Cluster import Butina

    collection = shared_db.collection(load(shared_sql, [[1] * 10, [1] * 7 + [0] * 3]))
    assert groups(collection.cluster(max_distance=0.3, method="butina")) == [[0, 1]]
    assert groups(collection.cluster(min_similarity=0.7, method="butina")) == [[0, 1]]
    assert len(Butina.ClusterData([1 - 7 / 10], 2, 0.3, isDistData=True)) == 2
    assert len(Butina.ClusterData([1 - 7 / 10], 2, 0.3 + 1e-12, isDistData=True)) == 1


@pytest.mark.outside_data
@pytest.mark.parametrize("table", ["animals", "plantTraits", "dune", "Zoo"])
@pytest.mark.parametrize(("ours", "theirs"), [("symmetric", "symm"), ("asymmetric", "asymm"), ("mixed", "mixed")])
def test_matrix_equals_daisy(shared_db, shared_sql, outside_data, table, ours, theirs):
    folder = outside_data / "reference"
    _, *rows = csv.reader((folder / f"{table}.csv").read_text().splitlines())
    states = {"0": 0, "FALSE": 0, "1": 1, "TRUE": 1, "NA": UNKNOWN}
    kinds = csv.DictReader((folder / f"{table}.attributes.csv").read_text().splitlines())
    symmetric = [n for n, kind in enumerate(kinds) if kind["type"] == "symmetric" and ours == "mixed"]
    cells = [[states[cell] for cell in row[1:]] for row in rows]
    name = load(shared_sql, cells, [row[0] for row in rows], symmetric)

    distances = shared_db.collection(name).matrix(measure=ours).to_pandas()

    with gzip.open(folder / f"{table}.expected.csv.gz", "rt") as lines:
        expected = [row for row in csv.DictReader(lines) if row["measure"] == f"daisy:{theirs}"]
    assert len(expected) > 300
    for row in expected:
        distance = distances.at[row["a"], row["b"]]
        if row["value"] == "NA":  # daisy leaves 0/0 undefined, where nothing differs
            assert distance == 0 or np.isnan(distance)
        else:
            assert distance == pytest.approx(float(row["value"]), abs=1e-12)
