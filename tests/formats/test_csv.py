"""The same table, however it was saved."""

import gzip

import pytest

from binsim_db.core.errors import InputError
from tests.trials import TEXTBOOK, TEXTBOOK_BITS

HEADER, *ROWS = TEXTBOOK.splitlines()
NAMES = HEADER.split(",")[1:]


def each_cell(change, separator=","):
    return "".join(separator.join(map(change, line.split(","))) + "\n" for line in TEXTBOOK.splitlines())


def with_words(yes, no):
    return each_cell(lambda cell: {"Y": yes, "P": yes, "N": no}.get(cell, cell))


SAVED_AS = {
    "clean": TEXTBOOK,
    "semicolons": TEXTBOOK.replace(",", ";"),
    "tabs": TEXTBOOK.replace(",", "\t"),
    "bars": TEXTBOOK.replace(",", "|"),
    "crlf": TEXTBOOK.replace("\n", "\r\n"),
    "cr": TEXTBOOK.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + TEXTBOOK,
    "no final newline": TEXTBOOK.strip(),
    "title": "Ward 4, March\n\n" + TEXTBOOK,
    "padded title": "Ward 4,,,,,,,\nExported:,2024-03-01,,,,,,\n,,,,,,,\n" + TEXTBOOK,
    "comments": "# from the lab; do not edit\n#version: 2\n" + TEXTBOOK,
    "marked header": "# a comment\n#" + TEXTBOOK,
    "excel's sep line": "sep=;\n" + TEXTBOOK.replace(",", ";"),
    "empty rows": "\n\n" + TEXTBOOK.replace("\n", "\n\n,,,,,,,\n  \n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in TEXTBOOK.splitlines()),
    "rows end in a comma": HEADER + "\n" + "".join(row + ",\n" for row in ROWS),
    "header ends in a comma": HEADER + ",\n" + "\n".join(ROWS),
    "r's short header": TEXTBOOK.removeprefix("name,"),
    "blank key header": TEXTBOOK.removeprefix("name"),
    "quotes": each_cell(lambda cell: f'"{cell}"'),
    "spaces before quotes": each_cell(lambda cell: f'"{cell}"', ", "),
    "spaces": each_cell(lambda cell: f" {cell}\u00a0"),
    "words": with_words("Yes", "NO"),
    "excel booleans": with_words("TRUE", "FALSE"),
    "floats": with_words("1.0", "0.00"),
    "decimal commas": with_words("1.0", "0.0").replace(",", ";").replace(".", ","),
    "signs": with_words("+", "-"),
    "lab words": with_words("Detected", "not  detected"),
    "abbreviations": with_words("pos.", "Neg."),
    "full-width letters": with_words("Ｙ", "Ｎ"),
    "a row of sums": with_words("1", "0") + "Total,,3,1,2,0,1,0\n\n",
    "a row of totals": TEXTBOOK + "TOTAL:,,,,,,,\n",
    "ticks": with_words("✓", ""),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_the_textbook_table(trial, text):
    trial.load(text)
    assert trial.bits() == TEXTBOOK_BITS
    assert trial.attributes() == [
        ("gender", "symmetric", "M", "F"),
        *((name, "asymmetric", None, None) for name in NAMES[1:]),
    ]


def test_gzip_and_another_encoding(trial):
    text = TEXTBOOK.replace("Jack", "Jürgen")
    with pytest.raises(InputError, match="encoding"):
        trial.load(text.encode("cp1252"))
    trial.load(gzip.compress(text.encode("utf-16")), "data.csv.gz", encoding="utf-16")
    assert trial.bits()["Jürgen"] == TEXTBOOK_BITS["Jack"]


def test_other_scripts_match_in_any_case(trial):
    trial.load("id,Fièvre,Кашель,性別\n李,1,0,男\nZoë,0,1,女\n")
    trial.load("id,FIE\u0300VRE,кашель,性別\nΩ,1,1,女\n")
    assert trial.names() == ["Fièvre", "Кашель", "性別"]
    assert trial.bits() == {"李": "101", "Zoë": "010", "Ω": "110"}


@pytest.mark.parametrize("title", ["Exported:,2024-03-01,", "Ward 4, March", ",Symptoms,"])
def test_a_title_nearly_as_wide_as_the_table(trial, title):
    report = trial.load(f"{title}\nid,fever,cough\nk,Y,N\nm,N,N\n")
    assert trial.bits() == {"k": "10", "m": "00"}
    assert "line 2 is the header" in str(report)


def test_an_object_may_be_called_total(trial):
    trial.load("company,listed,staff\nShell,0,90\nTotal,1,100\n")
    assert trial.bits() == {"Shell": "0", "Total": "1"}


def test_keys_are_exact_text(trial):
    trial.load("id,a\n007,1\n7,0\nNA,1\n7.0,0\n")
    assert trial.bits() == {"007": "1", "7": "0", "NA": "1", "7.0": "0"}


def test_a_table_without_a_header_needs_the_option(trial):
    with pytest.raises(InputError, match=r"(?s)line 1: .*no_header=True"):
        trial.load("\n".join(ROWS))
    trial.load("\n".join(ROWS), no_header=True)
    assert trial.bits() == TEXTBOOK_BITS
    assert trial.names() == list("2345678")


@pytest.mark.parametrize("header", ["id,x,y", ",0,1", "id,t,f"])
def test_headers_that_happen_to_be_yes_no_words(trial, header):
    trial.load(header + "\na,1,0\nb,0,1\n")
    assert trial.bits() == {"a": "10", "b": "01"}


def test_no_row_is_lost_to_the_header_or_a_comment(trial):
    trial.load("fever\nk,Y\nm,N\n")
    assert trial.bits() == {"k": "1", "m": "0"}
    trial.load("# a note\n#1,1\n#2,0\nk,1\n", no_header=True, replace_all=True)
    assert trial.bits() == {"#1": "1", "#2": "0", "k": "1"}
    with pytest.raises(InputError, match="no_header"):
        trial.another().load("k,Y\nm,N\n")


def test_a_header_that_lacks_its_last_name_is_not_shifted(trial):
    with pytest.raises(InputError, match="line 2: the row has 4 cells"):
        trial.load("id,a,b\nk,1,0,1\nm,0,1,1\n")


def test_a_ragged_row_is_named(trial):
    with pytest.raises(InputError, match=r"data.csv, line 5: the row has 3 cells") as refusal:
        trial.load(TEXTBOOK + "Ann,F,Y\n")
    assert not refusal.value.advice


def test_an_unclosed_quote_is_named(trial):
    with pytest.raises(InputError, match="line 3: a quote"):
        trial.load('id,a,note\n1,Y,5" nail\n2,N,"oops\n3,Y,fine\n4,N,fine\n')


@pytest.mark.parametrize("note", ['"two\nlines, ""quoted"""', '5" nail'])
@pytest.mark.usefixtures("small_pieces")
def test_a_stray_value_on_the_last_line_is_found_there(trial, note):
    text = "title\n\nid,a,b,note\n" + "".join(f"k{i},Y,N,{note}\n\n" for i in range(70))
    line = text.count("\n") + 1
    with pytest.raises(InputError, match=rf'data.csv, line {line}, column "b": "Nn" is not a yes/no'):
        trial.load(text + "last,Y,Nn,\n")
    assert not trial.exists()
    trial.load(text, metadata="note")
    assert trial.metadata()["k69"] == {"note": 'two\nlines, "quoted"' if "two" in note else note}


def test_a_repeated_header_keeps_both_columns(trial):
    report = trial.load("id,a,A,a_2\nk,1,0,1\n")
    assert trial.names() == ["a", "A_3", "a_2"]
    assert '"A_3"' in str(report)


def test_a_very_wide_table(trial):
    header = ",".join(f"g{i}" for i in range(5_000))
    trial.load(f"id,{header}\na,{','.join('10' * 2_500)}\nb,{','.join('0?' * 2_500)}\n")
    assert trial.bits() == {"a": "10" * 2_500, "b": "0?" * 2_500}


@pytest.mark.parametrize("content", ["", "\n\n", "# nothing\n", "id,a,b\n"])
def test_a_file_without_objects_makes_no_collection(trial, content):
    with pytest.raises(InputError, match=r"empty|only comments|no objects"):
        trial.load(content)
    assert not trial.exists()


def test_a_missing_or_damaged_file(trial):
    with pytest.raises(InputError, match=r"Cannot read .*nowhere.csv: No such file"):
        trial.ingest(trial.folder / "nowhere.csv")
    with pytest.raises(InputError, match="Cannot read"):
        trial.load(gzip.compress(TEXTBOOK.encode())[:-12], "cut.csv.gz")
