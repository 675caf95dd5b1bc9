"""Ingesting a file that was sent."""

import gzip
import io
import json
from dataclasses import fields

import pytest
from starlette.datastructures import UploadFile

from binsim_db import IngestOptions, SearchOptions
from binsim_db.web import bodies
from binsim_db.web.errors import Refusal
from binsim_db.web.routes.files import _saved

TABLE = "name,age,sex,fever,smoker\nAnn,31,F,yes,no\nBob,47,M,no,yes\nCy,52,M,yes,yes\n"


@pytest.fixture
def upload(api):
    def upload(text=TABLE, name="ward.csv", **options):
        return api.post("/collections/c/ingest", files={"file": (name, text)}, data={"options": json.dumps(options)})

    return upload


def roles(answer):
    return {column["name"]: column["role"] for column in answer.json()["columns"]}


def test_a_dry_run_tells_the_roles_and_each_can_be_corrected(upload, db):
    first = upload(dry_run=True)
    assert list(roles(first).values()) == ["id", "metadata", "symmetric", "asymmetric", "asymmetric"]
    assert first.json()["columns"][2]["examples"] == ["F", "M"]
    for role in ("metadata", "ignore", "symmetric"):
        assert roles(upload(dry_run=True, **{role: ["smoker"]}))["smoker"] == role
    for role in ("one_hot", "bins"):
        assert roles(upload(dry_run=True, **{role: ["age"]}))["age"] == role
    listed = upload("id,tags\n1,a;b\n2,b\n", dry_run=True, items=["tags"], item_separator=";")
    assert roles(listed) == {"id": "id", "tags": "items"}
    assert roles(upload("id,h\n1,f0\n2,0f\n", dry_run=True, hex="h")) == {"id": "id", "h": "hex"}
    assert not db.collections()
    assert upload(gzip.compress(TABLE.encode()), "ward.CSV.gz", metadata=["smoker"]).json()["added"] == 3
    assert db.collection("c").outline().fields == ["age", "smoker"]


def test_an_error_names_the_users_file_and_its_advice_works(upload):
    text = "name,a,b\nx,y,n\nx,n,y\n"
    error = upload(text, "../../twice.csv").json()
    assert error["message"].startswith("twice.csv, line 3")
    assert {"name": "on_conflict", "value": "replace"} in error["options"]
    assert upload(text, **error["advice"][0]["options"]).json()["added"] == 2


@pytest.mark.parametrize("name", ["-", "..", "é" * 300 + ".csv", "C:\\Users\\me\\ward.csv"])
def test_a_files_name_is_only_a_name(upload, name):
    assert upload(name=name, dry_run=True).json()["added"] == 3


def test_a_misplaced_dry_run_loads_nothing(api, db):
    file = {"file": ("ward.csv", TABLE)}
    assert api.post("/collections/c/ingest?dry_run=true", files=file).status_code == 422
    assert api.post("/collections/c/ingest", files=file, data={"dry_run": "true"}).status_code == 422
    assert api.post("/collections/c/ingest", content=TABLE).status_code == 422
    assert not db.collections()
    assert api.post("/collections/c/ingest", files=file).json()["added"] == 3


def test_only_allowed_options_get_through(api, upload, tmp_path):
    path = tmp_path / "secret.csv"
    path.write_text(TABLE)
    left_out = {entry.name for entry in fields(IngestOptions)} - set(bodies.INGEST)
    assert "query" in left_out
    for name in left_out | {"source", "hierarchy", "titles", "weights"}:
        assert "There is no option" in upload(**{name: str(path)}).json()["message"]
    for name in {entry.name for entry in fields(SearchOptions)} - {*bodies.QUERY, *bodies.RANKING} | {"reading"}:
        assert "There is no option" in api.post("/collections/c/search", json={name: str(path)}).json()["message"]
    assert api.post("/collections/c/search_many", json={"queries": str(path)}).status_code == 422
    assert api.post("/collections/c/ingest", data={"file": str(path)}).status_code == 422
    assert api.patch("/collections/c", json={"weights": str(path)}).status_code == 422


def test_the_limit_holds_for_what_a_file_unpacks_to(upload, tmp_path):
    packed = gzip.compress(gzip.compress(bytes(5000)))
    with pytest.raises(Refusal, match="unpack"):
        _saved(UploadFile(io.BytesIO(packed), filename="a.csv.gz.gz"), tmp_path / "0", 4999)
    assert upload(packed[:-9], "a.csv.gz").json()["message"].startswith("Cannot unpack a.csv.gz")
