"""No result depends on the collation of a caller's arguments, or of the database."""

import re

import psycopg
import pytest

import binsim_db
from tests.servers import scratch_database

CALLS = (
    "SELECT binsim.create_collection({c}, ARRAY[{SICK}, {size}, {itch}], ARRAY[{size}], {DICE})",
    "SELECT binsim.create_bit_collection({h}, 4, {DICE})",
    "SELECT binsim.put({c}, {a}, ARRAY[{SICK}, {size=BIG}], metadata => jsonb_build_object('city', 'Izmir'))",
    "SELECT binsim.put({c}, {A}, ARRAY[{sick}, {ITCH}, {SIZE=Little}], on_conflict => {MERGE})",
    "SELECT binsim.put({c}, {A}, bits => {1?0}, on_conflict => {SKIP})",
    "SELECT binsim.put({c}, {b}, absent => ARRAY[{ITCH}], unknown => ARRAY[{SICK}])",
    "SELECT * FROM binsim.nearest({c}, {a}, measure => {MIXED})",
    "SELECT * FROM binsim.nearest({c}, bits => {1?0}, among => ARRAY[{A}], with_ties => true, k => 1)",
    "SELECT * FROM binsim.nearest({c}, present => ARRAY[{SICK=YES}], exclude => ARRAY[{size=little}])",
    "SELECT * FROM binsim.nearest({c}, {A}, require => ARRAY[binsim.condition({CITY}, {=}, {IZMIR})])",
    "SELECT * FROM binsim.nearest({c}, {A}, filter => binsim.bind('$.city == $x', jsonb_build_object('x', {Izmir})))",
    "SELECT * FROM binsim.compare({c}, {a}, {A})",
    "SELECT * FROM binsim.compare({c}, {a}, {A}, {TVERSKY(1,0)})",
    "SELECT * FROM binsim.related({c}, {SICK}, measure => {SIMPLE MATCHING})",
    "SELECT binsim.similarity(1, 2, 3, 4, {DICE}), binsim.hamming({01}, {11})",
    "SELECT binsim.create_wide_view({c}, {WIDE})",
    "SELECT * FROM wide",
    "SELECT binsim.set_hierarchy({c}, jsonb_build_object('ITCH', 'IRRITATION', 'IRRITATION', 'ILL'))",
    "SELECT binsim.set_titles({c}, jsonb_build_object('irritation', 'RIGID SKIN')), binsim.title({c}, {IRRITATION})",
    "SELECT binsim.set_bins({c}, jsonb_build_object('CITY', ARRAY['IZMIR', 'BILECIK']))",
    "SELECT binsim.put({c}, {i}, ARRAY[{rigid skin}, {CITY=bilecik}])",
    "SELECT binsim.rename_attribute({c}, {ill}, {ILLNESS}), binsim.count_once({c}, (ARRAY[{x}])[:0])",
    "SELECT * FROM binsim.nearest({c}, present => ARRAY[{itch}, {city=IZMIR}], require => ARRAY[{RIGID SKIN}])",
    "SELECT * FROM binsim.nearest({c}, {B})",
    "SELECT * FROM binsim.nearest({c}, present => ARRAY[{SIK}])",
    "SELECT * FROM binsim.nearest({C}, {a})",
    "SELECT binsim.grant_read({no such role})",
    "SELECT binsim.drop_collection({H})",
    "SELECT binsim.drop_collection({h})",
)


def outcomes(url, collation):
    """Each {text} of a call stands for a value whose collation is implicit, as a column's is."""
    value = rf"(SELECT t FROM (SELECT '\1'::text COLLATE {collation}) column_of (t))"
    found = []
    with psycopg.connect(url, autocommit=True) as sql:
        sql.execute("CREATE COLLATION loose (provider = icu, locale = 'tr-u-ks-level1', deterministic = false)")
        for call in CALLS:
            try:
                found.append(sql.execute(re.sub(r"{(.*?)}", value, call)).fetchall())
            except psycopg.DatabaseError as error:
                found.append((error.sqlstate, error.diag.message_primary))
    return found


@pytest.mark.parametrize(
    ("options", "collation"), [("", "loose"), ("LOCALE_PROVIDER icu ICU_LOCALE 'tr-TR' ENCODING 'UTF8'", '"default"')]
)
def test_every_public_function(server_url, database_url, options, collation):
    expected = outcomes(database_url, '"C"')
    assert [outcome[0] for outcome in expected if isinstance(outcome, tuple)] == ["BS001"] * 5
    with scratch_database(server_url, options=options) as url:
        with binsim_db.connect(url) as db:
            db.upgrade()
        assert outcomes(url, collation) == expected
