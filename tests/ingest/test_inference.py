"""What each column of a wide table is taken for."""

import pytest

from binsim_db.core.errors import InputError


def table(header, cells):
    return f"id,fever,{header}\n" + "".join(f"k{i},{i % 2},{cell}\n" for i, cell in enumerate(cells.split()))


def kind_of(report, name):
    return next(kind for kind in ("asymmetric", "symmetric", "metadata") if name in getattr(report, kind))


@pytest.mark.parametrize(
    ("header", "cells", "kind"),
    [
        ("c", "T F F", "asymmetric"),
        ("c", "F F F", "asymmetric"),
        ("c", "NA ? null", "asymmetric"),
        ("has_id", "Y N Y", "asymmetric"),
        ("c", "F F F F F F F F F M", "symmetric"),
        ("sex", "F F F", "symmetric"),
        ("c", "N S s NA", "symmetric"),
        ("c", "X Y Y", "symmetric"),
        ("c", "1 2 2 1", "symmetric"),
        ("c", "left right left", "symmetric"),
        ("age", "40 58 40", "metadata"),
        ("age", "1 40", "metadata"),
        ("legs", "0 2 4 4 6", "metadata"),
        ("grade", "A B F C", "metadata"),
        ("seen", "2024-01-02 2024-01-03 2024-01-02", "metadata"),
        ("site", "Oslo Oslo Oslo", "metadata"),
        ("Class", "Positive Negative Positive", "metadata"),
    ],
)
def test_kinds(trial, header, cells, kind):
    assert kind_of(trial.load(table(header, cells)), header) == kind


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("0 1 0 1 3", r'line 6, column "c": "3".*presence'),
        ("0 1 3", r'line 4, column "c": "3"'),
        ("0 2 2 0", r'line 3, column "c": "2"'),
        ("Y N maybe perhaps Y", r'line 4, column "c": "maybe".*missing'),
        ("N N N N N Yy", r'line 7, column "c": "Yy"'),
        ("no si si no", r'line 3, column "c": "si".*true'),
    ],
)
def test_a_nearly_binary_column_is_an_error(trial, cells, message):
    with pytest.raises(InputError, match=message):
        trial.load(table("c", cells))
    assert kind_of(trial.load(table("c", cells), metadata=["c"]), "c") == "metadata"


def test_presence_converts_counts_and_says_which(trial):
    report = trial.load("id,oak,elm,ash\na,0,12,1\nb,3,0.5,0\n", presence=True)
    assert trial.bits() == {"a": "011", "b": "110"}
    assert "present in: oak, elm." in str(report)


def test_own_words_are_kept_for_later_files(trial):
    trial.load("id,a,b\nx1,ja,nein\nx2,nein,k.A.\n", true="ja", false="nein", missing="k.A.")
    trial.load("id,a,b\nx3,JA,k.a.\n")
    assert trial.bits() == {"x1": "10", "x2": "0?", "x3": "1?"}


def test_own_words_that_turn_one_around_leave_a_later_one_in_doubt(trial):
    trial.load("id,a\nx1,2\nx2,1.0\n", true="2", false="1")
    trial.load("id,a\nx3,1\nx4,0\n")
    with pytest.raises(InputError, match='gave "1" another meaning') as refusal:
        trial.load("id,a\nx5,1\n")
    trial.load("id,a\nx5,1\n", **refusal.value.options)
    assert trial.bits() == {"x1": "1", "x2": "0", "x3": "1", "x4": "0", "x5": "0"}


@pytest.mark.parametrize(
    ("text", "options", "bits"),
    [
        ("id,a,b,c\nk,x,,\nm,,x,\n", {}, {"k": "100", "m": "010"}),
        ("id,a,b\nk,x,\nm,,x\n", {"blank": "unknown"}, {"k": "1?", "m": "?1"}),
        ("id,a,b,notes\nk,Y,,\nm,N,Y,\n", {}, {"k": "1?", "m": "01"}),
        ("id,a,b\nk,Y,\nm,N,NA\n", {"blank": "absent"}, {"k": "10", "m": "0?"}),
        ("id,sex,a\nk,M,\nm,F,x\nn,,x\n", {}, {"k": "10", "m": "01", "n": "?1"}),
    ],
)
def test_blanks(trial, text, options, bits):
    trial.load(text, **options)
    assert trial.bits() == bits


@pytest.mark.parametrize(
    ("header", "cells", "keys"),
    [
        ("age,PatientID", "30,7 31,8 32,9", "7 8 9"),
        ("Unnamed: 0,age", "0,30 1,31 2,32", "0 1 2"),
        ("species,age", "oak,30 elm,31 ash,32", "oak elm ash"),
        ("species,age", "oak,30 oak,31 ash,32", "1 2 3"),
        ("sex,age", "M,30 F,31", "1 2"),
        ("weight,age", "70,30 80,31 90,32", "1 2 3"),
    ],
)
def test_the_key_column(trial, header, cells, keys):
    trial.load(f"{header},fever\n" + "".join(f"{row},Y\n" for row in cells.split()))
    assert set(trial.bits()) == set(keys.split())


def test_a_blank_key_is_an_error(trial):
    with pytest.raises(InputError, match="line 3: the key is blank"):
        trial.load("id,a\nk,1\n,0\n")


def test_options_go_before_inference(trial):
    text = "name,code,vote,class,smoker,junk\nAnn,a,Y,1,Y,1\nAnn,b,N,0,N,0\n"
    trial.load(text, id="CODE", symmetric="vote", asymmetric="class", metadata="smoker", ignore="junk")
    assert trial.attributes() == [("vote", "symmetric", "yes", "no"), ("class", "asymmetric", None, None)]
    assert trial.metadata()["a"] == {"name": "Ann", "smoker": "Y"}


def test_every_attribute_symmetric(trial):
    trial.load("id,a,b,age\nk,1,0,30\nm,0,0,41\n", symmetric="*")
    assert [kind for _, kind, _, _ in trial.attributes()] == ["symmetric", "symmetric"]
    assert trial.measure() == "symmetric"


@pytest.mark.parametrize("option", ["id", "symmetric", "metadata", "ignore", "items", "hex", "one_hot"])
def test_a_misspelt_column_gets_the_nearest(trial, option):
    with pytest.raises(InputError, match=r'no column "fevr". Did you mean "fever"'):
        trial.load("id,fever\nk,1\n", **{option: "fevr"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symetric": "a"}, 'Did you mean "symmetric"'),
        ({"append": True, "replace_all": True}, "cannot be used together"),
        ({"sheet": "1"}, "sheet does not apply"),
        ({"on_conflict": "ignore"}, "is one of"),
        ({"encoding": "klingon"}, "no text encoding"),
    ],
)
def test_wrong_options(trial, options, message):
    with pytest.raises(InputError, match=message):
        trial.load("id,a\nk,1\n", **options)


def test_numbers_stay_numbers_and_codes_stay_text(trial):
    trial.load('id;a;v\n1;Y;40\n2;N;-1,5\n3;Y;007\n4;Y;2310009E13\n5;N;NA\n6;N;"a ""b"" \\"\n7;N;1e-04\n')
    values = [trial.metadata()[key].get("v") for key in "1234567"]
    assert values == [40, -1.5, "007", "2310009E13", None, 'a "b" \\', 0.0001]


@pytest.mark.parametrize("cell", ["1200.25", "1,200.25", "1.200,25", "1\u00a0200,25", "１２００．２５"])
def test_other_spellings_of_a_number(trial, cell):
    trial.load(f"id\ta\tv\nk\tY\t{cell}\n")
    assert trial.metadata()["k"] == {"v": 1200.25}


def prices(delimiter, cells):
    return "".join(
        delimiter.join(row) + "\n"
        for row in [("id", "a", "v"), *((f"k{i}", "Y", f'"{cell}"') for i, cell in enumerate(cells))]
    )


@pytest.mark.parametrize(
    ("delimiter", "cells", "options", "values"),
    [
        (",", ["1,200", "950", "12,000"], {"decimal": "point"}, [1200, 950, 12000]),
        (",", ["1,200", "950", "12,000"], {"decimal": "comma"}, [1.2, 950, 12]),
        (",", ["1,200", "9.5", "12,000"], {}, [1200, 9.5, 12000]),
        (",", ["1,200", "1,200,000", "7"], {}, [1200, 1200000, 7]),
        (",", ["1,200", "9,5", "1.300"], {}, [1.2, 9.5, 1300]),
        (",", ["1.200", "950", "3"], {}, [1.2, 950, 3]),
        (",", ["1,2", "1,3,4", "3"], {"metadata": "v"}, ["1,2", "1,3,4", 3]),
        (",", ["5", "6", "about 7"], {}, [5, 6, "about 7"]),
        (";", ["1,200", "950", "3"], {}, [1.2, 950, 3]),
        (";", ["1.200", "1.200.000", "3"], {}, [1200, 1200000, 3]),
        (";", ["1.200", "0.5", "3"], {}, [1.2, 0.5, 3]),
    ],
)
def test_the_column_settles_its_decimal_mark(trial, delimiter, cells, options, values):
    trial.load(prices(delimiter, cells), **options)
    assert [fields["v"] for _, fields in sorted(trial.metadata().items())] == values


@pytest.mark.parametrize(("delimiter", "cell"), [(",", "1,200"), (";", "1.200")])
def test_a_number_in_doubt_is_an_error_and_its_mark_is_remembered(trial, delimiter, cell):
    text = prices(delimiter, [cell, "950", "3"])
    with pytest.raises(InputError, match=f'line 2, column "v": "{cell}" could be two numbers') as refusal:
        trial.load(text)
    trial.load(text, **refusal.value.options)
    assert trial.load(text).unchanged == 3
    assert [match.key for match in trial.db.collection(trial.name).search(present="a", where="v>1000")] == ["k0"]


def test_no_line_of_a_summary_is_long(trial):
    names = [f"a rather long name for the attribute that has number {number}" for number in range(200)]
    report = trial.load(
        f"id,{','.join(names)},{','.join(names)}\nk{',3' * 300}{',' * 100}\nm{',0' * 300}{',' * 100}\n", presence=True
    )
    assert len(report.notes) == 3
    assert max(map(len, str(report).splitlines())) <= 130


def test_the_summary(trial):
    report = trial.load("name,sex,fever,cough,age\nAnn,F,Y,?,30\nBob,M,N,N,41\nCy,M,N,Y,52\n")
    assert str(report).splitlines() == [
        f"{trial.name} (new): 3 objects added, 0 unchanged",
        '  key:        column "name"',
        "  asymmetric: 2 attributes: fever, cough",
        "  symmetric:  1 attribute: sex",
        "  metadata:   1 field: age",
        "  unknown:    1 cell",
        "Numbers are kept as metadata, and not compared: age. bins='age' compares them.",
        "The default measure leaves symmetric attributes out; measure='mixed' counts them.",
    ]
