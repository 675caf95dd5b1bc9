"""A condition means the same on every path. The oracle knows what each value was before it was spelt out."""

import csv
import json
import operator
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import psycopg
import pytest

from binsim_db import InputError
from binsim_db.core.conditions import Condition, conditions_of
from binsim_db.core.exact_json import json_text

COMPARE = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
CITIES = ["Aachen", "basel", "Berlin", "Cádiz", "Zurich", "zug", "Łódź", "St. Gallen", "new york"]
START = datetime(2024, 1, 29, tzinfo=UTC)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def a_number(random):
    number = pick(
        random, [Decimal(int(random.integers(-3, 4))), Decimal(int(random.integers(4_000_000, 4_000_009))) / 4]
    )
    return number, pick(random, [f"{number}", f"{number:,.2f}", f"{number:.3f}"])


def a_time(random):
    moment = START + timedelta(hours=int(random.integers(0, 72)))
    zoned = moment.astimezone(timezone(timedelta(minutes=int(pick(random, [-480, 330, 540, 840])))))
    spellings = ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d %b %Y %H:%M", "%b %d, %Y %I:%M %p"]
    spellings += ["%d/%m/%Y %H:%M", "%Y/%m/%d %H:%M:%S"] + ["%Y-%m-%d"] * 5 * (moment.hour == 0)
    return moment, pick(random, [moment.strftime(pick(random, spellings))] * 2 + [zoned.isoformat()])


def a_city(random):
    city = pick(random, CITIES)
    return city.lower(), pick(random, [city, city.upper(), city.lower()])


FIELDS = {"price": a_number, "when": a_time, "city": a_city}


def a_condition(random):
    """Its text, and a function of what an object's fields really are."""
    field, sign = pick(random, list(FIELDS)), pick(random, [*COMPARE, "!="])
    wanted, spelt = FIELDS[field](random)
    is_day = field == "when" and (len(spelt) == 10 or random.random() < 0.4)
    if is_day:
        wanted, spelt = wanted.date(), wanted.strftime(pick(random, ["%Y-%m-%d", "%d %B %Y", "%d.%m.%Y"]))

    def holds(truth):
        value = truth.get(field)
        met = value is not None and COMPARE[sign.strip("!")](value.date() if is_day else value, wanted)
        return met != (sign == "!=")

    return (field, sign, spelt), holds


def test_every_path_agrees_with_the_oracle(db, sql, tmp_path):
    random = np.random.default_rng(0)
    objects = {
        f"k{number}": {field: make(random) for field, make in FIELDS.items() if random.random() < 0.9}
        for number in range(150)
    }
    path = tmp_path / "objects.csv"
    with path.open("w", newline="") as file:
        rows = ([key, 1, *(fields.get(name, (None, ""))[1] for name in FIELDS)] for key, fields in objects.items())
        csv.writer(file).writerows([["id", "a", *FIELDS], *rows])
    db.ingest("ingested", path)
    as_typed = db.create_collection("as_typed", ["a"])
    for key, fields in objects.items():
        as_typed.put(key, ["a"], metadata={name: spelt for name, (_, spelt) in fields.items()})
    as_typed.optimize()

    for trial in range(60):
        parts, tests = zip(*(a_condition(random) for _ in range(random.integers(1, 3))), strict=True)
        truths = {key: {name: truth for name, (truth, _) in fields.items()} for key, fields in objects.items()}
        expected = {key for key, truth in truths.items() if all(test(truth) for test in tests)}
        where = [f'{field}{sign}"{spelt}"' for field, sign, spelt in parts]
        for collection in (db.collection("ingested"), as_typed):
            assert {match.key for match in collection.search(bits="1", k=999, where=where)} == expected, where
            assert set(collection.matrix(where=where).keys) == expected, where
            terms = ", ".join(["binsim.condition(%s, %s, %s::text)"] * len(parts))
            found = sql.execute(
                f"SELECT key FROM binsim.nearest(%s, k => 999, bits => '1', require => ARRAY[{terms}])",
                [collection.name, *(part for condition in parts for part in condition)],
            )
            assert {key for (key,) in found} == expected, where
        if expected and trial % 2:
            db.ingest("some", path, where=where, replace_all=True)
            assert set(db.collection("some").matrix().keys) == expected, where


TEXTS = [
    *("7", "007", "7.0", "+7", "-7", "7e0", "7E+0", "1,200", "1200", "1.200", "1,2", "1 200,5", "1.200.000", "12,000"),
    *("70 kg", ">89", "n/a", "A7", "12345678901234567890", "12345678901234567891", "0.1234567", ".5", "1", "0", "2024"),
    *("2024-01-31", "2024-02-30", "2024-02-29", "2024-1-31", "2024-01", "01/02/2024", "31/01/2024", "01/12/25"),
    *("2024-01-31T23:30:00-05:00", "2024-02-01 04:30Z", "2024-01-31T09:00:00.250", "2023-12-25", "2025-06-01T10:00"),
    *("31 Jan 2024", "Sept 5, 2024", "31 Foo 2024", "9999-12-31", "0001-01-01", "0000-01-01", "2024-01-31 25:00"),
    *("9:05", "12:00+09:00", "10:00Z", "12:30 am", "13:00 pm", "yes", "No", "TRUE", "", " ", "c", "C ", "Zoë", "ZOË"),
    *("a.b", "axb", "a\\", 'q"', "new\u00a0york", "new york", "(", "i", "İ", "\u212a", "k", "two\nlines"),
]
VALUES = [*TEXTS, 7, 7.0, -7, 1200, Decimal("1.2"), 1, 0, 12345678901234567890, True, False, None]
VALUES += [[], [7, "c"], ["70 kg", 1200], [[7]], [None], {"a": 7}]


def test_python_and_sql_agree_on_every_odd_value(db, sql):
    """Each value is tested by itself, since one in doubt stops a whole search."""
    db.create_collection("c", ["a"]).put("k", metadata={"f": 1})
    sql.execute("""
        CREATE FUNCTION verdicts(term text, metadata jsonb) RETURNS boolean[] LANGUAGE plpgsql AS $$
        DECLARE
            narrowing binsim._narrowing := binsim._narrowing_of(binsim._find('c'), 'true', ARRAY[term], '{}');
            found boolean[];
            one jsonb;
        BEGIN
            FOR one IN SELECT jsonb_array_elements(metadata) LOOP
                BEGIN
                    found := found || binsim._passes('k', B'1', NULL, NULL, NULL, one, narrowing);
                EXCEPTION WHEN SQLSTATE 'BS002' THEN
                    found := found || NULL::boolean;
                END;
            END LOOP;
            RETURN found;
        END $$""")
    metadata = json_text([{"f": value} for value in VALUES] + [{}])
    tally = Counter()
    for text in TEXTS:
        for sign in (*COMPARE, "!="):
            ask = "SELECT verdicts(binsim.condition('f', %s, %s::text), %s)", [sign, text, metadata]
            try:
                condition = Condition("f", sign, text)
            except InputError:
                with pytest.raises(psycopg.DatabaseError, match="Cannot compare with"):
                    sql.execute(*ask)
                continue
            (found,) = sql.execute(*ask).fetchone()
            for value, verdict in zip([*VALUES, None], found, strict=True):
                assert verdict == condition.holds(value), (value, sign, text)
            tally.update(found)
    assert min(tally[True], tally[False], tally[None]) > 1000


def keys_where(db, values, where):
    collection = db.create_collection(f"c{len(db.collections())}", ["a"])
    for value in values:
        collection.put(json.dumps(value), ["a"], metadata={"f": value})
    return [json.loads(match.key) for match in collection.search(bits="1", where=where)]


@pytest.mark.parametrize(
    ("values", "where", "expected"),
    [
        (["2024-01-31T09:00:00", "2024-01-31T13:00:00"], "f>=2024-01-31 12:00", ["2024-01-31T13:00:00"]),
        (["31/01/2024 09:00", "2024-02-01"], "f=2024-01-31", ["31/01/2024 09:00"]),
        (["2024-01-31T23:59:59", "2024-02-01"], "f<=2024-01-31", ["2024-01-31T23:59:59"]),
        (["2024-01-31T12:00+09:00", "2024-01-31T12:00"], "f>2024-01-31T10:00Z", ["2024-01-31T12:00"]),
        (["12:00+09:00", "9:05", "11:00"], "f>10:00Z", ["11:00"]),
        (["Zurich", "Basel", "aachen"], 'f<"c"', ["Basel", "aachen"]),
        (["1,200.50", 950, "1 200"], "f>1000", ["1 200", "1,200.50"]),
        (["007", "7", 7], "f=007", ["007"]),
        (["007", "7", 7], "f=7", ["7", 7]),
        (["1,200", 5000], ["f>1000", "f!='1,200'"], [5000]),
        (['a" || "b', "a"], [("f", "=", 'a" || "b')], ['a" || "b']),
    ],
)
def test_values_compare_as_what_they_are(db, values, where, expected):
    assert keys_where(db, values, where) == expected


@pytest.mark.parametrize(("value", "where"), [("1,200", "f>1000"), ("01/12/25", "f>=2024-01-01"), ("70 kg", "f>50")])
def test_a_stored_value_in_doubt_is_named(db, value, where):
    with pytest.raises(InputError, match=f'is "{value}", which cannot be compared'):
        keys_where(db, [value], where)


def test_a_range_is_spelt_out_as_two_conditions():
    with pytest.raises(InputError, match="where='Mol Weight>=100' and where='Mol Weight<160'"):
        conditions_of("100<=Mol Weight<160")
