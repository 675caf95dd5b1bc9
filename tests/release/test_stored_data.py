"""What a release has stored opens whole in today's code. The release's own answers are the oracle."""

import pytest

import binsim_db
from binsim_db.core.words import lower_case_table
from tests.postgres.definitions import definitions
from tests.release import usage
from tests.servers import execute

READING = ["search", "list", "read", "relate", "use views"]
WRITING = ["put", "update", "delete", "ingest", "optimize", "alter", "drop"]


@pytest.fixture
def not_upgraded(stored):
    with stored.copy() as url:
        yield url


@pytest.fixture
def upgraded(stored):
    with stored.copy() as url:
        with binsim_db.connect(url) as db:
            assert db.upgrade().state == "current"
        yield url


def assert_same(found, expected):
    assert list(found) == list(expected)
    for question in expected:
        assert found[question] == expected[question], question


def test_every_object_answer_and_view_is_the_same(release, not_upgraded, upgraded):
    expected = release.call(usage.observe, not_upgraded)
    assert_same(usage.observe(upgraded), expected)
    with binsim_db.connect(upgraded) as db:
        db.upgrade()
    assert_same(usage.observe(upgraded), expected)


def test_writes_ingests_and_optimize_carry_on(release, not_upgraded, upgraded, tmp_path):
    release.call(usage.carry_on, not_upgraded, tmp_path)
    usage.carry_on(upgraded, tmp_path)
    assert_same(usage.observe(upgraded), release.call(usage.observe, not_upgraded))
    expected = usage.observe(upgraded)  # The first look has refreshed the materialized views.
    for full in (False, True):
        with binsim_db.connect(upgraded) as db:
            for summary in db.collections():
                db.collection(summary.name).optimize(full=full)
            assert {summary.unindexed for summary in db.collections()} == {0}
        assert_same(usage.observe(upgraded), expected)


def test_every_role_can_do_just_what_it_could(release, stored, not_upgraded, upgraded):
    expected = {
        "owner": [*READING, *WRITING, "grant"],
        "writer": [*READING, *WRITING],
        "reader": READING,
        "revoked": [],
        "stranger": [],
    }
    for role, able in expected.items():
        assert release.call(usage.abilities, stored.address(not_upgraded, role)) == able, role
        assert usage.abilities(stored.address(upgraded, role)) == able, role
    execute(upgraded, "SELECT binsim.revoke_access(%s)", [stored.roles["writer"]])
    assert usage.abilities(stored.address(upgraded, "writer")) == []


def test_names_that_now_fold_differently_are_still_found(not_upgraded):
    names = {"plain": ["brown sugar"], "odd": ["brown\u00a0sugar", "\u1c89a"], "both": ["a b", "a\u00a0b"]}
    for collection, items in names.items():
        execute(not_upgraded, "SELECT binsim.create_collection(%s)", [collection])
        execute(not_upgraded, "SELECT binsim.put(%s, 'k', %s::text[])", [collection, items])
    # A release that ran on Python 3.13 or older did not know that this letter has a small form.
    execute(not_upgraded, "UPDATE binsim._attribute SET lookup = replace(lookup, %s, %s)", ["\u1c8a", "\u1c89"])
    with binsim_db.connect(not_upgraded) as db:
        db.upgrade()
        assert [attribute.name for attribute in db.collection("odd").attributes()] == names["odd"]
        assert db.collection("odd").search(present=["brown sugar", "\u1c89a"])[0].q == 2
        plain, odd = db.collection("both").attributes()
        assert (plain.name, odd.name) == ("a b", f"a\u00a0b ({odd.position})")


def test_this_python_folds_names_as_they_were_stored():
    """A newer Unicode that gives another letter a small form needs a revision that respells the stored names."""
    assert len(lower_case_table()) == 865


def test_the_schema_equals_a_fresh_one(upgraded, database_url):
    assert definitions(upgraded) == definitions(database_url)


def test_exported_files_ingest(stored, upgraded):
    def objects(name, columns):
        query = f"SELECT key, {columns} FROM binsim.objects WHERE collection = %s ORDER BY key"
        return execute(upgraded, query, [name])

    def description(name):
        query = """SELECT c.measure, a.position, a.name, a.kind, a.present_label, a.absent_label
            FROM binsim.collections c JOIN binsim.attributes a ON a.collection = c.name WHERE c.name = %s ORDER BY 2"""
        return execute(upgraded, query, [name])

    by_name = "ARRAY(SELECT unnest(present) ORDER BY 1), ARRAY(SELECT unnest(unknown) ORDER BY 1), metadata"
    kept = {"parquet": "present, unknown, bits, metadata::text", "csv": by_name, "jsonl": by_name, "fps": "bits"}
    with binsim_db.connect(upgraded) as db:
        for file in usage.EXPORTS:
            original, _, extension = file.partition(".")
            db.ingest(file, stored.exports / file)
            assert objects(file, kept[extension]) == objects(original, kept[extension]), file
            if extension == "parquet":
                assert description(file) == description(original), file
