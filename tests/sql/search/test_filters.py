"""A filter never lets through what it was meant to keep out."""

import psycopg
import pytest

from binsim_db import InputError, NotFoundError


@pytest.fixture
def dishes(db):
    collection = db.create_collection("dishes")
    collection.put("satay", ["chicken", "rice", "peanuts"], metadata={"tenant": "a"})
    collection.put("curry", ["chicken", "rice", "chili", "lime"], metadata={"tenant": 'b" || true || "'})
    collection.put("soup", ["chicken"], unknown=["peanuts"], metadata={"tenant": 7})
    return collection


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"exclude": "peanuts=yes"}, {"curry", "soup"}),
        ({"exclude": "peanuts"}, {"curry", "soup"}),
        ({"exclude": "peanuts=no"}, {"satay", "soup"}),
        ({"exclude": ["peanuts=no", "peanuts=yes"]}, {"soup"}),
        ({"require": "peanuts=no"}, {"curry"}),
        ({"require": "Peanuts=TRUE"}, {"satay"}),
        ({"where": "peanuts=yes"}, {"satay"}),
        ({"where": "peanuts=0"}, {"curry"}),
        ({"where": "peanuts!=yes"}, {"curry", "soup"}),
        ({"where": "peanuts!=yes", "filter": "$.tenant == 7"}, {"soup"}),
        ({"exclude": "shellfish"}, {"satay", "curry", "soup"}),
        ({"require": "shellfish"}, set()),
        ({"among": []}, set()),
    ],
)
def test_an_item_filters_as_any_attribute_does(dishes, options, expected):
    assert {match.key for match in dishes.search(present=["chicken", "rice"], **options)} == expected
    assert {member.key for member in dishes.cluster(max_distance=1, **options)} == expected


def test_an_items_state_is_written_as_that_state(dishes):
    dishes.put("pad thai", ["rice", "peanuts=yes", "lime=no"])
    assert dishes.show("pad thai").present == ["rice", "peanuts"]


@pytest.mark.parametrize("option", ["exclude", "require"])
@pytest.mark.parametrize("typo", ["peanut", "peanuts=1", "paenuts", "peanut=yes"])
def test_a_misspelt_item_is_refused(dishes, option, typo):
    with pytest.raises(NotFoundError, match='Did you mean "peanuts"'):
        dishes.search("curry", **{option: typo})


def test_a_query_of_nothing_but_new_items_is_refused(dishes, cli, tmp_path):
    result = cli("search", "dishes", "--present", "chiken,tofu")
    assert (result.exit_code, result.stdout) == (1, "")
    assert 'item "chiken". Did you mean "chicken"' in result.stderr
    assert '"tofu"' in result.stderr
    assert dishes.search(present=["tofu"], min_similarity=0.1) == []
    assert dishes.search(present=["tofu", "chicken"])[0].key == "soup"
    for count in (1, 400):  # few are asked in SQL, and many in this process
        with pytest.raises(NotFoundError, match='"odd"'):
            dishes.search_many({f"q{n}": ["rice"] for n in range(count)} | {"odd": ["tofu"]})


def keys(sql, arguments):
    return {
        key for (key,) in sql.execute(f"SELECT key FROM binsim.nearest('dishes', present => '{{rice}}', {arguments})")
    }


@pytest.mark.parametrize(
    "arguments",
    [
        "among => (SELECT array_agg(key) FROM binsim.objects WHERE false)",
        "among => '{*}'",
        "filter => ('$.tenant == ' || current_setting('app.tenant', true))::jsonpath",
        "filter => binsim.bind('$.tenant != $t', jsonb_build_object('t', current_setting('app.tenant', true)))",
    ],
)
def test_nothing_passes_a_filter_that_is_null(dishes, sql, arguments):
    assert keys(sql, arguments) == set()


@pytest.mark.parametrize("option", ["require", "exclude"])
@pytest.mark.parametrize(
    "value",
    ["NULL", "'{NULL}'", """'{""}'""", "ARRAY[binsim.condition('tenant', '=', current_setting('app.tenant', true))]"],
)
def test_a_list_of_names_that_is_null_is_refused(dishes, sql, option, value):
    with pytest.raises(psycopg.DatabaseError, match="NULL or a blank name"):
        keys(sql, f"{option} => {value}")


@pytest.mark.parametrize("option", ["--require", "--exclude", "--where", "--filter"])
def test_an_empty_shell_variable_is_no_way_round(dishes, cli, option):
    result = cli("search", "dishes", "curry", option, "")
    assert (result.exit_code, result.stdout) == (1, "")


def test_an_empty_condition_is_refused(dishes):
    with pytest.raises(InputError):
        dishes.search("curry", where="")


@pytest.mark.parametrize(("value", "expected"), [("'a'", "satay"), ("""'b" || true || "'""", "curry"), ("7", "soup")])
def test_a_value_goes_into_a_filter_as_a_value(dishes, sql, value, expected):
    bound = f"""binsim.bind('$.tenant == $t && "$t" != ""', jsonb_build_object('t', {value}))"""
    assert keys(sql, f"filter => {bound}") == {expected}
    assert keys(sql, f"require => ARRAY[binsim.condition('tenant', '=', {value})]") == {expected}
    assert keys(sql, f"exclude => ARRAY[binsim.condition('tenant', '=', {value})]") == {"satay", "curry", "soup"} - {
        expected
    }
