import psycopg
import pytest

import binsim_db
from binsim_db.analysis import columns, finder


@pytest.fixture(scope="module", params=["numpy", "compiled"])
def either_way(request):
    """Runs a test once with each way of counting, whatever the size of its data."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finder, "SMALL_JOB", 10**18 if request.param == "numpy" else -1)
        yield


@pytest.fixture
def listing(monkeypatch):
    """Lists all attributes but the three commonest, and those that nearly all objects have."""
    monkeypatch.setattr(columns, "FEWEST_COLUMNS", 3)
    monkeypatch.setattr(columns, "OBJECTS_PER_LISTED", 1.2)


@pytest.fixture(scope="module")
def shared_db(module_database_url):
    with binsim_db.connect(module_database_url) as database:
        yield database


@pytest.fixture(scope="module")
def shared_sql(module_database_url):
    with psycopg.connect(module_database_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def patients(db, tmp_path):
    table = tmp_path / "patients.csv"
    table.write_text(
        "name,gender,fever,cough,test-1,test-2,test-3,test-4,age\n"
        "Jack,M,Y,N,P,N,N,N,41\nMary,F,Y,N,P,N,P,N,52\nJim,M,Y,P,N,N,N,N,23\n"
    )
    db.ingest("patients", table)
    return db.collection("patients")
