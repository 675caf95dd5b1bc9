"""Evaluation, against scikit-learn, brute force, and the searches whose results it predicts."""

import json
import shlex
from collections import Counter
from math import log

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from binsim_db import InputError, LimitError, NotFoundError
from binsim_db.analysis.evaluation import estimates, outcomes
from tests import oracle


def written(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in (header, *rows)))
    return path


def cases(random, count, width, gaps=0.0):
    """Rows of 0, 1 and UNKNOWN, each leaning towards its kind's own attributes."""
    kinds = random.choice(3, count, p=[0.55, 0.3, 0.15])
    rows = (random.random((count, width)) < 0.2 + 0.25 * (np.arange(width) % 3 == kinds[:, None])).astype(int)
    return np.where(random.random(rows.shape) < gaps, oracle.UNKNOWN, rows), kinds


def table_of(path, rows, labels, prefix="p", column="kind"):
    header = ["id", column, *(f"a{at}" for at in range(rows.shape[1]))]
    lines = (
        [f"{prefix}{n}", label, *oracle.as_text(row)] for n, (row, label) in enumerate(zip(rows, labels, strict=True))
    )
    return written(path, header, lines)


@pytest.fixture
def clinic(db, tmp_path):
    """Few attributes, so that there are many ties, and some unknown."""
    rows, kinds = cases(np.random.default_rng(1), 90, 9, gaps=0.05)
    labels = np.array(["flu", "cold", "asthma"])[kinds]
    db.ingest("clinic", table_of(tmp_path / "clinic.csv", rows, labels), symmetric="a0")
    return db.collection("clinic"), rows, labels


def test_leaving_one_out_equals_scikit_learn(db, sql, tmp_path):
    random = np.random.default_rng(2)
    rows, kinds = cases(random, 70, 30)
    labels = np.where(kinds == 0, "flu", "cold")
    db.ingest("c", table_of(tmp_path / "c.csv", rows, labels), metadata="kind")
    weights = random.uniform(0.5, 2, 30)  # With these, no two distances tie.
    sql.execute("SELECT binsim.set_weights('c', %s)", [json.dumps({f"a{at}": w for at, w in enumerate(weights)})])
    distances = 1 - ((rows[:, None] & rows) @ weights) / ((rows[:, None] | rows) @ weights)
    found = db.collection("c").evaluate("kind", measure="jaccard", weights="stored", k=[1, 3, 7])
    for trial in found.trials:
        model = KNeighborsClassifier(trial.k, metric="precomputed")
        predicted = cross_val_predict(model, distances, labels, cv=LeaveOneOut())
        assert trial.accuracy == pytest.approx(metrics.accuracy_score(labels, predicted))
        assert trial.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
        wilson = binomtest(int((labels == predicted).sum()), 70).proportion_ci(method="wilson")
        assert (trial.low, trial.high) == pytest.approx(wilson)
        if trial is found.best:
            cells = {(cell.actual, cell.predicted): cell.count for cell in found.confusion}
            assert cells == Counter(zip(labels, predicted, strict=True))
    commonest, count = Counter(labels).most_common(1)[0]
    assert found.baseline == (commonest, pytest.approx(count / 70), pytest.approx(0.5))
    assert (len(found.trials), found.current, found.adopt) == (3, None, {})


def test_each_score_is_what_voting_gives(clinic, monkeypatch):
    monkeypatch.setattr(outcomes, "ROOM_FOR_TIES", 0)  # Most ties then need the second search.
    collection, _, labels = clinic
    for trial in collection.evaluate("KIND", measure=["mixed", "overlap"], weights="none", k=[1, 4]).trials:
        votes = [collection.vote("kind", f"p{n}", trial.k, trial.measure)[0].value for n in range(len(labels))]
        assert trial.accuracy == pytest.approx(np.mean(votes == labels))


def test_the_weights_tried_are_those_that_alter_sets(db):
    baskets = {n: [f"t{n % 3}", f"u{n % 7}", f"v{n % 2}"] for n in range(30)}
    db.ingest("c", baskets)
    collection, queries = db.collection("c"), {n: [*items[n % 2 :], "v0", "new"] for n, items in baskets.items()}
    before = collection.evaluate(queries=queries, measure=["jaccard", "phi"])
    collection.alter(weights="rarity")
    after = collection.evaluate(queries=queries, measure=["jaccard", "phi"])
    assert (before.current.weights, after.current.weights) == ("none", "rarity")
    assert {(t.measure, t.weights, t.mrr) for t in after.trials} == {
        (t.measure, t.weights, t.mrr) for t in before.trials
    }
    collection.alter(weights={"v0": 100})
    found = collection.evaluate(queries=queries, measure="jaccard")
    assert found.current.weights == "stored"
    assert found.remarks == ["Adopting it replaces the weights that the collection has now."]


def test_queries_from_a_file_vote_as_they_do_in_a_search(clinic, tmp_path):
    collection, rows, labels = clinic
    new_rows, kinds = cases(np.random.default_rng(3), 25, 9)
    # The first ten are stored objects, which must not vote for themselves. The rest only share their keys.
    answers = np.append(labels[:10], np.array(["Flu", "COLD", "asthma"])[kinds])
    path = table_of(tmp_path / "new.csv", np.vstack([rows[:10], new_rows]), answers)
    votes = {vote.query: vote.value for vote in reversed(collection.vote_many("kind", path, 3))}
    found = collection.evaluate("kind", path, measure="asymmetric", weights="none", k=3)
    assert found.best.accuracy == pytest.approx(np.mean([votes[f"p{n}"] == a.lower() for n, a in enumerate(answers)]))


def test_an_attribute_cannot_predict_itself(db, tmp_path):
    random = np.random.default_rng(4)
    rows = [(n, *random.choice(["yes", "no"], 3)) for n in range(120)]
    db.ingest("c", written(tmp_path / "c.csv", ["id", "died", "a", "b"], rows))
    collection = db.collection("c")
    found = collection.evaluate("died", measure="symmetric", weights="none", k=5)
    assert found.best.accuracy < 0.7
    assert found.remarks == ["Taken as unknown in each query: died."]
    assert {cell.actual for cell in found.confusion} == {"yes", "no"}


def test_a_number_is_not_predicted_from_its_own_bins(db, tmp_path):
    random = np.random.default_rng(4)
    rows = [(n, random.integers(1, 4), *random.choice(["yes", "no"], 2)) for n in range(120)]
    db.ingest("c", written(tmp_path / "c.csv", ["id", "stage", "a", "b"], rows), bins="stage=2/3")
    found = db.collection("c").evaluate("stage", measure="mixed", weights="none", k=5)
    assert found.best.accuracy < 0.6
    assert found.remarks == ["Taken as unknown in each query: stage>=2, stage>=3."]


def test_objects_without_a_label_are_left_out_and_filters_apply(clinic):
    collection, rows, _ = clinic
    wishes = {"measure": "cosine", "weights": "none", "k": 3}
    before = collection.evaluate("kind", **wishes)
    for number in range(30):
        collection.put(f"new{number}", bits=oracle.as_text(rows[number]), metadata={"kind": " "} if number % 2 else {})
    after = collection.evaluate("kind", **wishes)
    assert (after.trials, after.remarks) == (before.trials, ['Left out 30 objects with no value for "kind".'])
    narrowed = collection.evaluate("kind", where="kind!=flu", sample=20, **wishes)
    assert (narrowed.tested, sum(cell.count for cell in narrowed.confusion)) == (20, 20)
    assert {cell.predicted for cell in narrowed.confusion} == {"cold", "asthma"}


def test_ranks_equal_brute_force_with_ties_averaged(db, tmp_path):
    random = np.random.default_rng(5)
    rows, _ = cases(random, 150, 12, gaps=0.03)
    objects = {f"{n}.10": row for n, row in enumerate(rows)}  # These keys must not be read as numbers.
    header = ["disease", *(f"a{at}" for at in range(12))]
    db.ingest(
        "c", written(tmp_path / "c.csv", header, ([k, *oracle.as_text(r)] for k, r in objects.items())), id="disease"
    )
    targets = random.choice(list(objects), 40).tolist()
    queries = [np.where(random.random(12) < 0.25, 0, objects[key]) for key in targets]
    lines = [[key, *oracle.as_text(row)] for key, row in zip([*targets, "lost"], [*queries, rows[0]], strict=True)]
    found = db.collection("c").evaluate(
        "disease", written(tmp_path / "q.csv", header, lines), measure=["jaccard", "tversky(1,0)", "yule"]
    )
    assert found.remarks == ['Left out 1 of the queries, with no key that can be found, such as "lost".']
    rarity = np.array([log((column != 2).sum() / max((column == 1).sum(), 1)) for column in rows.T])
    assert len(found.trials) == 6
    for trial in found.trials:
        weights, credits = rarity if trial.weights == "rarity" else None, []
        for target, query in zip(targets, queries, strict=True):
            matches = oracle.nearest(objects, query, np.zeros(12, bool), trial.measure, 150, weights=weights)
            standing = {row[0]: (round(row[2], 11), row[7]) for row in matches}
            places = np.flatnonzero([own == standing[target] for own in standing.values()]) + 1
            credits.append(np.mean([places == 1, places <= 10, 1 / places], axis=1) * (places[-1] <= 100))
        assert (trial.top_1, trial.top_10, trial.mrr) == pytest.approx(np.mean(credits, axis=0))


def test_a_tie_does_not_flatter_the_first_key(db):
    db.ingest("c", {f"{n:02}": ["tea", "jam"] for n in range(20)})
    found = db.collection("c").evaluate(queries={"00": ["tea"], "01": ["jam", "new"]}, measure="cosine", weights="none")
    assert (found.best.top_1, found.best.top_10) == pytest.approx((0.05, 0.5))
    assert (found.baseline, found.confusion) == (None, None)


def test_the_winner_of_a_lottery_is_not_believed():
    random = np.random.default_rng(6)
    lotteries = [1.0 * (random.random((60, 80)) < 0.5) for _ in range(20)]
    found = [estimates.of_the_winner(credits, np.zeros(80, int), rival=0) for credits in lotteries]
    assert np.mean([credits.mean(axis=1).max() for credits in lotteries]) > 0.61
    assert np.mean([expected.value for expected, _ in found]) == pytest.approx(0.5, abs=0.03)
    assert all(expected.low < 0.5 < expected.high and gain.low < 0 for expected, gain in found)


def test_the_command_finds_a_better_setting_and_changes_nothing(db, cli, tmp_path):
    """Each query names a few of a long list of items, so a measure should forgive what the query leaves out."""
    random = np.random.default_rng(7)
    lists = {f"d{n}": random.permutation(60)[: 40 if n < 30 else 3].tolist() for n in range(90)}
    db.ingest("my diseases", {key: [f"t{item}" for item in items] for key, items in lists.items()})
    rows = [
        (f"p{n}", f"d{n % 30}", f"t{item}") for n in range(90) for item in random.permutation(lists[f"d{n % 30}"])[:6]
    ]
    path = written(tmp_path / "patients.csv", ["patient", "disease", "term"], rows)
    arguments = ["evaluate", "my diseases", "--queries", path, "--items", "term", "--label", "disease"]
    lines = cli(*arguments).stdout.splitlines()
    assert db.collection("my diseases").info().measure == "asymmetric"
    assert lines[-2].startswith("That is clearly better than the current setting")
    assert cli(*shlex.split(lines[-1].partition(": binsim ")[2])).exit_code == 0
    again = cli(*arguments, "-o", "json")
    assert "The current setting is the best." in again.stderr
    assert json.loads(again.stdout)[0]["measure"] == db.collection("my diseases").info().measure != "asymmetric"


def test_mistakes_are_named(clinic, tmp_path):
    collection, rows, labels = clinic
    keys = table_of(tmp_path / "keys.csv", rows[:3], ["p1", "p2", "p3"], column="right")
    for error, words, arguments in [
        (InputError, "Give label", {}),
        (NotFoundError, 'Did you mean "kind"', {"label": "kinds"}),
        (InputError, "has 1 value", {"label": "kind", "where": "kind=flu"}),
        (InputError, "has 0 values", {"label": "kind", "among": []}),
        (InputError, "by is one of accuracy", {"label": "kind", "by": "mrr"}),
        (InputError, "weights is one of none", {"label": "kind", "weights": "idf"}),
        (InputError, "k must be a whole number", {"label": "kind", "k": [3, 0]}),
        (LimitError, "at most 1,000", {"label": "kind", "k": 1001}),
        (InputError, "min_similarity does not apply", {"label": "kind", "min_similarity": 0.5}),
        (InputError, "k applies to a vote", {"label": "right", "queries": keys, "k": 3}),
        (InputError, "No query has a value", {"label": "wrong", "queries": keys}),
        (InputError, "None of the keys", {"queries": table_of(tmp_path / "q.csv", rows, labels, prefix="q")}),
    ]:
        with pytest.raises(error, match=words):
            collection.evaluate(**arguments)
