"""A file of queries is coded against the collection, and changes nothing."""

from contextlib import closing

import numpy as np
import pytest

from binsim_db.core.errors import InputError, NotFoundError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.ingest import read_queries
from binsim_db.postgres.session import Session
from tests.trials import TEXTBOOK


@pytest.fixture
def queries(trial, module_database_url):
    def read(source, **options):
        before, coded = trial.contents(), {}
        for batch in read_queries(session, trial.name, source, IngestOptions.of(options)).batches:
            states = np.unpackbits(batch.present, axis=1, count=batch.width)
            if batch.unknown is not None:
                states += 2 * np.unpackbits(batch.unknown, axis=1, count=batch.width)
            coded |= {str(key): "".join("01?"[s] for s in row) for key, row in zip(batch.keys, states, strict=True)}
        assert trial.contents() == before
        return coded

    with closing(Session(module_database_url)) as session:
        yield read


def test_stored_labels_and_lacking_columns(trial, queries):
    trial.load(TEXTBOOK)
    assert queries(trial.file("cough,Gender,age\nY,F,30\n")) == {"1": "0?1????"}


def test_a_column_that_the_collection_lacks(trial, queries):
    trial.load(TEXTBOOK)
    with pytest.raises(NotFoundError, match=r'no attribute "fevr". Did you mean "fever"'):
        queries(trial.file("name,fevr\nAnn,Y\n"))


def test_items_that_no_object_has_go_at_the_end(trial, queries):
    trial.ingest({"a": ["milk", "tea"]})
    assert queries({"q": ["jam", "tea"]}) == {"q": "011"}


def test_a_query_of_only_new_items_is_told_the_nearest(trial):
    trial.ingest({"a": ["peanuts", "tea"]})
    with pytest.raises(NotFoundError, match=r'(?s)query "q".*"peanut".*Did you mean "peanuts"'):
        trial.db.collection(trial.name).search_many({"p": ["jam", "tea"], "q": ["peanut"]})


def test_an_error_in_the_queries_advises_an_option_that_search_takes(cli, tmp_path):
    for name, text in {"a.csv": "id,a,b\nk,1,0\nm,0,1\n", "q.csv": "id,a,b\nq,3,0\nr,0,2\n"}.items():
        (tmp_path / name).write_text(text)
    cli("ingest", "c", tmp_path / "a.csv")
    search = ["search", "c", "--queries", tmp_path / "q.csv", "-k", 1, "-o", "csv"]
    assert "this gives 2 queries.\nTry: add --presence\n" in cli(*search).stderr
    assert "q,1,k,1" in cli(*search, "--presence").stdout


def test_fingerprints_are_checked(trial, queries):
    trial.load("#num_bits=10\n#type=A\n0102\ta\n", "a.fps")
    assert queries(trial.file("id,h\nq,0102\n"), hex="h", hex_order="fps") == {"q": "1000000001"}
    with pytest.raises(InputError, match='type "B"'):
        queries(trial.file("#type=B\n0102\tq\n", "q.fps"))


@pytest.mark.parametrize(
    ("stored", "query", "expected"),
    [("yes,no", "yes,", "1?"), ("yes,no", "x,", "10"), ("1,", "1,", "10")],
)
def test_blanks_follow_the_collection_unless_beside_ticks(trial, queries, stored, query, expected):
    trial.load(f"id,a,b\nfirst,{stored}\nsecond,{stored.split(',')[0]},{stored.split(',')[0]}\n")
    assert queries(trial.file(f"a,b\n{query}\n")) == {"1": expected}
