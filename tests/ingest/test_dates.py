"""Dates in metadata, and `where` on cells that are respelt."""

import pytest

from binsim_db.core.errors import InputError


def table(*cells):
    return "id;a;seen\n" + "".join(f"k{number};Y;{cell}\n" for number, cell in enumerate(cells))


def seen(trial):
    return [fields.get("seen") for _, fields in sorted(trial.metadata().items())]


@pytest.mark.parametrize(
    "cells",
    [
        ("01/02/2024", "31/12/2020"),
        ("2/1/2024", "12/31/2020"),
        ("1.2.2024", "31.12.2020"),
        ("2024/02/01", "2020-12-31"),
        ("2024-2-1", "2020.12.31"),
        ("1 Feb 2024", "31-DEC-2020"),
        ("February 1, 2024", "Dec. 31, 2020"),
    ],
)
def test_every_spelling_gives_iso(trial, cells):
    assert not trial.load(table(*cells, "NA")).notes
    assert seen(trial) == ["2024-02-01", "2020-12-31", None]


def test_times_of_day(trial):
    trial.load(table("12/31/2020 2:05 PM", "1/2/2021 12:00:09 am", "1/2/2021 23:59"))
    assert seen(trial) == ["2020-12-31T14:05:00", "2021-01-02T00:00:09", "2021-01-02T23:59:00"]


def test_the_last_line_settles_the_order(trial, small_pieces):
    trial.load(table(*["01/02/2024"] * 30, "12/31/2020"))
    assert set(seen(trial)) == {"2024-01-02", "2020-12-31"}


@pytest.mark.parametrize("cells", [("01/02/2024",), ("01/02/2024", "31/12/2020", "12/31/2020")])
def test_a_doubtful_order_is_not_guessed(trial, cells):
    with pytest.raises(InputError, match=r'line 2, column "seen".*"01/02/2024".*date_order'):
        trial.load(table(*cells))


def test_the_order_is_remembered(trial):
    trial.load(table("01/02/2024"), date_order="mdy")
    trial.load(table("01/02/2024", "03/04/2024"))
    assert seen(trial) == ["2024-01-02", "2024-03-04"]
    with pytest.raises(InputError, match="not in the order mdy"):
        trial.load(table("01/02/2024", "31/12/2020"))


@pytest.mark.parametrize("cell", ["31/02/2024", "1 Foo 2024", "31/01/2024 25:00", "12-34-56", "1.2.10"])
def test_what_is_no_date_stays_text(trial, cell):
    trial.load(table(cell))
    assert seen(trial) == [cell]


@pytest.mark.parametrize(
    ("cells", "options", "dates"),
    [
        (("01/12/25", "31/01/99"), {}, ["2025-12-01", "1999-01-31"]),
        (("01/12/25", "1/31/2024"), {}, ["2025-01-12", "2024-01-31"]),
        (("01/12/25",), {"date_order": "mdy"}, ["2025-01-12"]),
        (("25/12/01",), {"date_order": "ymd"}, ["2025-12-01"]),
        (("31.01.24", "5-Mar-07"), {}, ["2024-01-31", "2007-03-05"]),
        (("31/01/55", "01/01/20"), {"first_year": 1930}, ["1955-01-31", "2020-01-01"]),
        (
            ("31/01/2024 09:00:01.25 +9", "1 Feb 2024 2:05 PM UTC"),
            {},
            ["2024-01-31T09:00:01.25+09:00", "2024-02-01T14:05:00Z"],
        ),
        (("2024/01/31 2:05:09 pm GMT-0330",), {}, ["2024-01-31T14:05:09-03:30"]),
    ],
)
def test_short_years_zones_and_fractions(trial, cells, options, dates):
    trial.load(table(*cells), **options)
    assert seen(trial) == dates


@pytest.mark.parametrize(
    ("cell", "options"),
    [("01/12/25", {"date_order": "dmy"}), ("24-01-31", {"date_order": "dmy"}), ("31/01/55", {"first_year": 1930})],
)
def test_a_short_year_that_is_in_doubt(trial, cell, options):
    with pytest.raises(InputError, match=f'line 2, column "seen": nothing settles .*"{cell}"') as refusal:
        trial.load(table(cell))
    assert refusal.value.options == options
    assert len(refusal.value.advice) == 2


@pytest.mark.parametrize(
    ("cells", "condition"),
    [
        (("01/02/2021", "31/12/2020", "NA"), "seen>2020-12-31"),
        (("01/02/2021", "31/12/2020"), "seen=1 Feb 2021"),
        (("10,5", "1,5", "NA"), "seen>2"),
    ],
)
def test_where_compares_what_the_cells_mean(trial, cells, condition):
    trial.load(table(*cells), where=condition)
    assert list(trial.bits()) == ["k0"]
