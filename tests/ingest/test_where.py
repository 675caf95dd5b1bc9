"""`where` keeps the rows that a search would keep of the objects that they become."""

import pandas as pd
import pytest

from binsim_db.core.conditions import conditions_of
from binsim_db.core.errors import InputError

VISITS = """\
id,fever,sex,city,when,dose
a,P,F,Zurich,31/01/2024 09:00,5
b,N,M,bern,31/01/2024 15:30,"1,200.5"
c,,F,Athens,01/02/2024,NA
d,yes,,,30/01/2024,70
"""


@pytest.mark.parametrize(
    ("condition", "keys"),
    [
        ('city<"c"', "bc"),
        ("city!=BERN", "acd"),
        ("city=", "d"),
        ("when>=2024-01-31 12:00", "bc"),
        ("when=2024-01-31", "ab"),
        ("when<=2024-01-31", "abd"),
        ("when>2024-01-31", "c"),
        ("dose>=70", "bd"),
        ("dose!=", "abd"),
    ],
)
def test_a_field_is_compared_as_it_is_stored(trial, condition, keys):
    whole = trial.another()
    whole.load(VISITS)
    (test,) = conditions_of(condition)
    trial.load(VISITS, where=condition)
    assert (
        set(trial.bits())
        == set(keys)
        == {k for k, fields in whole.metadata().items() if test.holds(fields.get(test.field))}
    )


@pytest.mark.parametrize(
    ("condition", "options", "keys"),
    [
        ("fever=yes", {}, "ad"),
        ("fever=0", {}, "b"),
        ("fever!=yes", {}, "bc"),
        ("fever!=no", {}, "acd"),
        ("fever=no", {"blank": "absent"}, "bc"),
        ("fever=yes", {"metadata": "fever", "symmetric": "sex"}, "d"),
        ("sex=f", {}, "ac"),
        ("sex!=F", {}, "bd"),
    ],
)
def test_an_attribute_is_compared_by_its_state(trial, condition, options, keys):
    trial.load(VISITS, where=condition, **options)
    assert set(trial.bits()) == set(keys)


def test_a_blank_stays_unknown_when_every_no_is_left_out(trial):
    trial.load("id,a\nk,Y\nm,N\nn,\n", where="a!=no")
    assert trial.bits() == {"k": "1", "n": "?"}


def test_stray_cells_can_be_left_out(trial):
    trial.load("id,a\nk,Y\nm,N\nn,maybe\no,Y\n", where="a!=maybe")
    assert trial.bits() == {"k": "1", "m": "0", "o": "1"}


def test_a_cell_in_doubt_is_an_error_unless_another_condition_rules_its_row_out(trial):
    text = "id,a,weight\nk,1,80\nm,0,70 kg\nn,1,50\n"
    with pytest.raises(InputError, match='line 3, column "weight": "70 kg" cannot be compared with "60"'):
        trial.load(text, where="weight>60")
    trial.load(text, where=["weight>60", 'weight!="70 kg"'])
    assert list(trial.bits()) == ["k"]


def test_dates_of_unknown_order_are_named_as_the_cause(trial):
    with pytest.raises(InputError, match=r"(?s)line 2, .*date_order='dmy'"):
        trial.load("id,a,seen\nk,1,01/02/2024\n", where="seen>2024-01-15")


def test_a_list_passes_if_a_member_does(trial):
    frame = pd.DataFrame({"id": ["k", "m"], "tags": [["red", "wool"], ["silk"]]})
    trial.ingest(frame, items="tags", where="tags=wool")
    assert trial.items() == {"k": {"red", "wool"}}
