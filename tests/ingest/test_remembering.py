"""Later input needs no option again."""

import pytest

from binsim_db.core.errors import InputError


@pytest.mark.parametrize(
    ("options", "first", "later", "bits"),
    [
        ({"ignore": "ssn"}, "id,a,ssn\nk,1,123\n", "id,a,SSN\nm,0,456\n", "0"),
        ({"ignore": "ssn*"}, "id,a,ssn\nk,1,123\n", "id,a,ssn_2\nm,0,456\n", "0"),
        ({"presence": True}, "id,a,b\nk,3,0\n", "id,a,b,c\nm,0,7,2\n", "011"),
        ({"blank": "absent"}, "id,a,b\nk,1,0\n", "id,a,b\nm,0,\n", "00"),
        ({"blank": "unknown"}, "id,a,b\nk,x,x\n", "id,a,b\nm,x,\n", "1?"),
        ({}, "id,a,b\nk,no,\nl,no,yes\n", "id,a,b\nm,yes,\n", "1?"),
        ({"filled": "g*"}, "id,g1,g2\nk,a_1,\n", "id,g1,g2,g3\nm,,b_1,b_2\n", "011"),
        (
            {"transpose": True, "ignore": "about"},
            "gene,about,k\na,pump,1\nb,gate,0\n",
            "gene,about,m\na,pump,0\nb,gate,1\n",
            "01",
        ),
        ({"transpose": True}, "gene,k\na,1\nb,0\n", "id,a,b\nm,0,1\n", "01"),
        ({"no_header": True}, "k,1,0\n", "m,0,1\n", "01"),
        ({"header_rows": 2}, "id,Q1,Q2\n,hot,wet\nk,1,0\n", "id,Q1,Q2\n,hot,wet\nm,0,1\n", "01"),
    ],
)
def test_an_option_holds_for_later_files(trial, options, first, later, bits):
    trial.load(first, **options)
    trial.load(later)
    assert (trial.bits()["m"], trial.metadata()["m"]) == (bits, {})


def test_an_ignored_column_is_noted_and_can_be_asked_for(trial):
    trial.load("id,a,ssn\nk,1,123\n", ignore="ssn")
    assert "Ignored, as in earlier input: ssn." in str(trial.load("id,a,ssn\nm,1,456\n"))
    trial.load("id,a,ssn\nn,1,789\n", metadata="ssn")
    trial.load("id,a,ssn\no,1,12\n")
    trial.load("id,a,ssn\np,1,34\n", ignore="ssn")
    trial.load("id,a,ssn\nq,1,56\n")
    assert {key: fields for key, fields in trial.metadata().items() if fields} == {"n": {"ssn": 789}, "o": {"ssn": 12}}


def test_an_attribute_that_is_ignored_once_is_read_again(trial):
    for row, options in (("k,1,1", {}), ("m,1,junk", {"ignore": "b"}), ("n,1,0", {})):
        trial.load(f"id,a,b\n{row}\n", **options)
    assert trial.bits() == {"k": "11", "m": "1?", "n": "10"}


def test_new_words_join_the_earlier_ones(trial):
    trial.load("id,a\nk,seen\n", true="seen")
    trial.load("id,a\nm,seen\nn,tbc\n", missing="tbc")
    trial.load("id,a\no,seen\np,tbc\n")
    assert "".join(bits for _, bits in sorted(trial.bits().items())) == "11?1?"


def test_a_later_column_is_symmetric_if_all_were(trial):
    trial.load("id,a\nk,1\nm,0\n", symmetric="*")
    assert trial.load("id,a,b\nn,1,0\n").symmetric == ["a", "b"]


@pytest.mark.parametrize("symmetric", ["g", "*"])
@pytest.mark.parametrize(("later", "terms"), [("2 1", "g=2 g=1"), ("0 1", "g=0 g=1"), ("no yes", "g=no g=yes")])
def test_a_symmetric_column_of_ones_takes_either_other_value(trial, symmetric, later, terms):
    trial.load("id,g\nk,1\n", symmetric=symmetric)
    trial.load("id,g\nm,{}\nn,{}\n".format(*later.split()))
    assert trial.bits() == {"k": "1", "m": "0", "n": "1"}
    assert [*trial.items()["m"], *trial.items()["k"]] == terms.split()


def test_one_no_does_not_turn_a_sheet_of_ones_unknown(trial):
    text = "id,a,b,c\nx,1,,1\ny,,1,\nz,1,1,\n"
    trial.load(text)
    other = trial.another()
    with pytest.raises(InputError, match=r"4 blank cells, and only 1 that spells out no. blank") as refusal:
        other.load(text + "w,0,1,1\n")
    other.load(text + "w,0,1,1\n", **refusal.value.options)
    assert other.bits() == trial.bits() | {"w": "011"}
