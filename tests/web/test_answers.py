"""The API gives what Python gives."""

import csv
import io
import json
import random
from dataclasses import asdict
from urllib.parse import quote

import numpy as np
import openpyxl
import pytest

from binsim_db import BinsimError, Collection
from binsim_db.web.options import ServeOptions
from binsim_db.web.routes.search import Search, search
from binsim_db.web.service import Call, Progress, Service

AWKWARD = ["a/b", "a%2Fb", "/", "a b?c#d&e;f", "café 日本", "<b>x</b>", "objects/x", "a\nb", "x\n", ".", "..", ".;"]


def plain(rows):
    return [asdict(row) for row in rows]


def segment(name):
    return f"{name};" if name in (".", "..") else quote(name, safe="")


@pytest.fixture
def shop(db):
    chance = random.Random(1)
    shop = db.create_collection("shop")
    shop.put_many(
        {"key": f"b{n:02}", "present": chance.sample("abcdefgh", 3), "metadata": {"size": n % 3}} for n in range(60)
    )
    return shop


def test_searches_and_their_remarks_are_pythons(api, db, patients, shop, make):
    make(a="1100", b="0000", c="1???", d="????", e="1110")
    make(["a0", "a1"], "both", a="00", b="01")
    queries = [{"key": key} for key in ("Jack", "a", "b", "c", "d", "b07")]
    queries += [{"present": names} for names in (["fever"], ["a"], ["a", "new"], ["a0"], [])]
    queries += [{"bits": "0000"}, {"hex": "c"}, {"present": ["fever"], "absent": ["cough"]}]
    rankings = [{}, {"k": 2, "with_ties": True}, {"min_similarity": 0.4}, {"measure": "mixed", "where": "size>=1"}]
    rankings += [{"measure": "hamming", "max_distance": 2, "k": 1, "with_ties": True}]
    remarked = failed = 0
    for name in ("patients", "shop", "c", "both"):
        collection = db.collection(name)
        for query in queries:
            for ranking in rankings:
                answer = api.post(f"/collections/{name}/search", json=query | ranking).json()
                try:
                    found = collection.search(**query | ranking)
                except BinsimError as error:
                    failed += 1
                    assert answer["message"] == str(error)  # noqa: PT017
                    break
                assert answer == {"matches": plain(found), "remarks": collection.remarks(found, **query | ranking)}
                remarked += bool(answer["remarks"])
    assert min(remarked, failed) > 10


def test_a_plain_search_does_not_ask_for_remarks(db, shop, monkeypatch):
    call = Call(Service(db, ServeOptions()), "read", Progress())
    monkeypatch.delattr(Collection, "remarks")
    for query in ({"key": "b01"}, {"present": ["a", "b"]}):
        assert search(call, "shop", Search(**query)).matches == shop.search(**query)


def test_a_change_of_kind_is_remarked_on_at_once(api, make):
    collection = make(a="110", b="101")
    assert api.post("/collections/c/search", json={"key": "a"}).json()["remarks"] == []
    collection.alter(symmetric="a2")
    assert "ignores symmetric" in api.post("/collections/c/search", json={"key": "a"}).json()["remarks"][0]


def test_the_other_questions(api, shop):
    def ask(question, **body):
        return api.post(f"/collections/shop/{question}", json=body).raise_for_status().json()

    answer = ask("search", key="b01", k=3, explain=True, vote="size")
    votes = shop.vote("size", "b01", 3)
    assert answer == {"matches": plain(shop.explain("b01", 3)), "remarks": votes.remarks, "votes": plain(votes)}
    many = ask("search_many", queries=[{"key": "b02"}, {"present": ["a"]}], k=2)["results"]
    assert [each["matches"] for each in many] == [plain(shop.search("b02", 2)), plain(shop.search(present="a", k=2))]
    assert ask("related", attribute="a", k=3)["related"] == plain(shop.related("a", 3))
    recommended = ask("recommend", like=["b01", "b02"], unlike=["b03"], k=4, with_ties=True)["matches"]
    assert recommended == plain(shop.recommend(["b01", "b02"], ["b03"], 4, with_ties=True))
    assert ask("suggest", key="b01", n=2)["suggestions"] == plain(shop.suggest("b01", n=2))
    assert ask("pairs", min_similarity=1)["pairs"] == plain(shop.pairs(min_similarity=1))
    compared, table = ask("compare", a="b01", b="b02"), shop.contingency("b01", "b02")
    assert compared["comparisons"] == plain(shop.compare("b01", "b02"))
    assert all(compared[cell] == getattr(table, cell) for cell in ("both", "only_a", "only_b", "neither"))

    groups, members = ask("cluster", min_similarity=1), shop.cluster(min_similarity=1)
    assert groups["groups"][0]["keys"] == [member.key for member in members if member.cluster == 1]
    assert groups["objects"] - groups["grouped"] + groups["total"] == members[-1].cluster
    matrix, distances = ask("matrix", where="size=1"), shop.matrix(where="size=1")
    order = [distances.keys.index(key) for key in matrix["keys"]]
    assert sorted(order) == list(range(20))
    assert matrix["distances"] == distances.square()[np.ix_(order, order)].tolist()
    assert api.post("/collections/shop/plot", json={"among": ["b01", "b02"]}).content.startswith(b"\x89PNG")
    assert api.get("/measures").json()["measures"][0]["name"] == "asymmetric"
    failure = api.post("/collections/shop/search_many", json={"queries": [{"key": "b01"}, {"key": "none"}]})
    assert (failure.status_code, failure.json()["message"][:8]) == (404, "Query 2:")


@pytest.mark.parametrize("name", AWKWARD)
def test_any_name_and_key_works(api, db, name):
    assert api.post("/collections", json={"name": name}).status_code == 201
    collection = f"/collections/{segment(name)}"
    address = f"{collection}/objects/{segment(name)}"
    assert api.put(address, json={"present": ["a/b"]}).json() == {"outcome": "added"}
    assert api.get(address).json() == asdict(db.collection(name).show(name))
    assert api.post(f"{collection}/search", json={"present": ["a/b"]}).json()["matches"][0]["key"] == name
    assert api.post(f"{collection}/search?format=csv", json={"present": ["a/b"]}).status_code == 200
    assert api.delete(address).json() == {"deleted": 1}
    assert api.delete(collection).json() == {"dropped": name}
    assert api.get(collection).json()["code"] == "not_found"


def test_paging_and_typing_ahead(api, shop):
    keys, after = [], {}
    while after.get("after", "") is not None:
        page = api.get("/collections/shop/objects", params={"limit": 10, "where": "size=1", **after}).json()
        keys, after = keys + [each["key"] for each in page["objects"]], {"after": page["next"]}
    assert keys == [f"b{n:02}" for n in range(1, 60, 3)]
    assert [each.key for each in shop.objects(2, prefix="b1")] == ["b10", "b11"]
    assert [each.key for each in shop.objects(containing="B05")] == ["b05"]
    api.put("/collections/shop/objects/x", json={"present": ["Green tea", "Teapot", "tea"]})
    found = api.get("/collections/shop/attributes", params={"containing": "TEA", "limit": 2}).json()
    assert ([each["name"] for each in found["attributes"]], found["total"]) == (["tea", "Teapot"], 3)
    assert api.get("/collections/shop/attributes?offset=2").json()["attributes"] == plain(shop.attributes()[2:])
    overview = api.get("/collections/shop").json()
    assert [overview[name] for name in ("objects", "attributes", "is_open", "fields")] == [61, 11, True, ["size"]]


def test_many_objects_are_written_all_or_none(api, patients, sql):
    def ask(verb, **body):
        return api.post(f"/collections/patients/{verb}_many", json=body)

    ann = {"key": "Ann", "present": ["fever"], "metadata": {"age": 3}}
    assert ask("put", objects=[ann, {"key": 7, "present": ["no such"]}]).status_code == 404
    assert ask("get", keys=["Ann"]).json() == {"objects": [], "missing": ["Ann"]}
    assert ask("put", objects=[ann, {"key": 7, "bits": "1100000"}]).json() == {"outcomes": ["added", "added"]}
    assert ask("put", objects=[ann | {"present": []}], on_conflict="error").status_code == 409
    assert [each["key"] for each in ask("get", keys=["Jim", 7]).json()["objects"]] == ["Jim", "7"]
    assert ask("delete", keys=["Jim", "none"]).status_code == 404
    for nothing in ({}, {"keys": []}, {"where": []}, {"require": []}, {"keys": [], "where": "age=3"}):
        ask("delete", **nothing)
    assert patients.info().objects == 5
    assert ask("delete", where="age=3").json() == ask("delete", keys=[7]).json() == {"deleted": 1}
    api.put("/collections/patients/objects/Jim", content='{"metadata": {"x": 0.12345678901234567890123}}')
    exact = "SELECT metadata ->> 'x' FROM binsim.objects WHERE key = 'Jim'"
    assert sql.execute(exact).fetchone() == ("0.12345678901234567890123",)
    threshold = '{"key": "Jack", "min_similarity": 0.66666666666666663}'  # as C prints it
    assert len(api.post("/collections/patients/search", content=threshold).json()["matches"]) == 1


def test_text_stays_text_in_downloads(api, db):
    texts = ["=1+1", "@SUM(A1)", "<r><t>x</t></r>", "{=A1}", "007", "http://example.invalid", "a\x01b"]
    db.create_collection("c").put_many({"key": text, "present": "a", "metadata": {"=f": text}} for text in texts)

    def download(format):
        return api.post(f"/collections/c/search?format={format}", json={"present": ["a"]})

    rows = list(csv.reader(io.StringIO(download("csv").content.decode("utf-8-sig"))))
    assert rows[0][-1] == "'=f"
    assert {row[1] for row in rows[1:]} == {"'=1+1", "'@SUM(A1)", *texts[2:]}
    sheet = openpyxl.load_workbook(io.BytesIO(download("xlsx").content)).active
    assert {cell.value.replace("_x0001_", "\x01") for cell in sheet["B"][1:]} == set(texts)
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    assert sheet["C2"].value == 1
    exported = api.get("/collections/c/export?format=jsonl").text.splitlines()
    assert {json.loads(line).get("key") for line in exported} >= set(texts)
