"""Forms and surveys: other languages, checkboxes, further header rows, and patterns for many columns."""

import pytest

from binsim_db.core.errors import InputError

WORDS = "Ja/Nein OUI/non sí/no si/no Sim/Não sim/nao да/нет Evet/HAYIR "
WORDS += "是/否 はい/いいえ 예/아니요 نعم/لا हाँ/नहीं ΝΑΙ/ΟΧΙ WAHR/FALSCH"


@pytest.mark.parametrize("pair", [*WORDS.split(), "Checked/Unchecked", "Selected/Not selected"])
def test_yes_and_no_in_other_words(trial, pair):
    yes, no = pair.split("/")
    trial.load(f"id,a,b,c\nk,{yes},{no},{yes}\nm,{no},{no},{yes}\n")
    trial.load(f"id,a,b,c\nn,{no},{no},NA\n")
    assert trial.bits() == {"k": "101", "m": "001", "n": "00?"}
    assert {kind for _, kind, _, _ in trial.attributes()} == {"asymmetric"}


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ("ja en ja", "symmetric"),
        ("da ne da", "symmetric"),
        ("ja ja ja", "metadata"),
        ("checked checked checked", "metadata"),
        ("Si Si Si", "metadata"),
        ("da ne ja", "metadata"),
    ],
)
def test_such_a_word_is_otherwise_a_label(trial, cells, kind):
    report = trial.load("id,a,code\n" + "".join(f"k{i},no,{cell}\n" for i, cell in enumerate(cells.split())))
    assert getattr(report, kind) == ["code"]


def test_a_typo_among_such_words_is_an_error(trial):
    with pytest.raises(InputError, match='line 4, column "b": "jaa"'):
        trial.load("id;a;b\nk;ja;ja\nm;nein;nein\nn;ja;jaa\n")


def test_stored_labels_stay_as_they_are(trial):
    trial.db.create_collection(trial.name, ["a"], ["a"]).put("k", ["a=nein"])
    trial.load("id,a\nm,ja\nn,nein\n")
    assert trial.bits() == {"k": "1", "m": "0", "n": "1"}


@pytest.mark.parametrize(("present", "absent"), [("ja", "nein"), ("current", "never"), ("flying", "not flying")])
def test_a_label_that_denies_is_coded_zero(trial, present, absent):
    trial.load(f"id,a\nk,{present}\nm,{absent}\n", symmetric="a")
    assert trial.attributes() == [("a", "symmetric", present, absent)]


def test_checkboxes_that_nobody_or_everybody_ticked(trial):
    trial.load(
        "id,cook,Herbs - Basil,Herbs - Dill,Herbs - Mint,remark\n"
        "k,Yes,Basil,Dill,,call back\nm,,Basil,,,\nn,No,Basil,,,\n"
    )
    trial.load("id,Herbs - Mint\no,Mint\n")
    assert trial.bits() == {"k": "1110", "m": "?100", "n": "0100", "o": "???1"}
    assert trial.metadata()["k"] == {"remark": "call back"}


def test_what_is_written_in_beside_checkboxes_is_kept(trial):
    trial.load("id,Herbs - Basil,Herbs - Other (please specify)\nk,Basil,Lovage\nm,,\nn,Basil,\n")
    assert (trial.names(), trial.metadata()["k"]) == (["Herbs - Basil"], {"Herbs - Other (please specify)": "Lovage"})
    with pytest.raises(InputError, match="not a yes/no value"):
        trial.load("id,Herbs - Basil\no,Basil\np,maybe\n")


def test_a_single_row_shows_its_language(trial):
    trial.load("id,a,b\nk,sí,no\n")
    assert trial.bits() == {"k": "10"}


def test_a_run_of_checkboxes_needs_no_labels_in_its_header(trial):
    trial.load("id,q1,q2,q3\nk,Basil,Dill,\nm,Basil,,Mint\nn,,Dill,\n")
    assert trial.bits() == {"k": "110", "m": "101", "n": "010"}


def test_what_one_object_alone_has_is_no_checkbox(trial):
    trial.load("id,a,b,street,town,note\nk,1,0,Elm Row,Leith,moved\nm,0,1,,,\nn,1,1,,,\n")
    assert trial.metadata()["k"] == {"street": "Elm Row", "town": "Leith", "note": "moved"}


def test_ticks_beside_questions_that_spell_out_no(trial):
    trial.load("id,a,b\nk,yes,x\nm,no,\nn,,\n")
    assert trial.bits() == {"k": "11", "m": "00", "n": "?0"}


def test_names_join_the_rows_of_the_header(trial):
    trial.load("id,Cook?,Herbs?,\n,Response,Basil,Dill\n1,Yes,Basil,\n2,No,,Dill\n", header_rows=2)
    assert trial.names() == ["Cook?", "Herbs? - Basil", "Herbs? - Dill"]


def test_the_bookkeeping_of_qualtrics_is_not_compared(trial):
    rows = [f"2024-01-31,2024-01-31,0,{done},R_{done},{code},{done},1" for done, code in enumerate(["EN", "DE"])]
    report = trial.load("\n".join(["StartDate,EndDate,Status,Finished,ResponseId,UserLanguage,Q1,Q2", *rows]))
    assert (report.asymmetric, report.symmetric) == (["Q1", "Q2"], [])


@pytest.mark.parametrize("mark", ["", "#"])
def test_a_row_of_units_is_no_object(trial, mark):
    text = mark + "plot,oak,elm,cover\n,-,-,%\np1,1,0,40\np2,0,1,55\n"
    with pytest.raises(InputError, match="the header seems to go on") as refusal:
        trial.load(text)
    trial.load(text, **refusal.value.options)
    assert trial.items() == {"p1": {"oak"}, "p2": {"elm"}}


def test_a_word_for_nothing_fills_no_cell(trial):
    trial.load("id,a,b,c\nk,Basil,None,0\nm,.,Dill,NA\n", filled="*")
    assert trial.bits() == {"k": "100", "m": "01?"}


def test_r_writes_a_table_between_spaces(trial):
    trial.load('"fur" "fly"\n"sea otter" 1 0\n"heron" 0 1\n')
    assert trial.items() == {"sea otter": {"fur"}, "heron": {"fly"}}


def test_a_first_row_of_refusals_is_no_header(trial):
    trial.load("id,a,b\nk,refused,refused\nm,1,0\nn,0,1\n", missing="refused")
    assert trial.bits()["k"] == "??"


@pytest.mark.parametrize(
    ("options", "asymmetric", "symmetric", "metadata"),
    [
        ({"metadata": "Q*"}, "x", "", "Q1? Q2? Q[3] age"),
        ({"symmetric": "Q*?"}, "Q[3] x", "Q1? Q2?", "age"),
        ({"ignore": "*", "asymmetric": "Q*"}, "Q1? Q2? Q[3]", "", ""),
        ({"ignore": "Q*", "metadata": "q[*]"}, "x", "", "Q[3] age"),
        ({"metadata": "*", "symmetric": "x"}, "", "x", "Q1? Q2? Q[3] age"),
        ({"one_hot": "*", "ignore": "Q*,x"}, "age=30 age=41", "", ""),
        ({"id": "na*"}, "Q1? Q2? Q[3] x", "", "age"),
    ],
)
def test_patterns(trial, options, asymmetric, symmetric, metadata):
    report = trial.load("name,Q1?,Q2?,Q[3],x,age\nk,1,0,1,0,30\nm,0,1,0,1,41\n", **options)
    assert [" ".join(names) for names in (report.asymmetric, report.symmetric, report.metadata)] == [
        asymmetric,
        symmetric,
        metadata,
    ]
    assert set(trial.bits()) == {"k", "m"}


@pytest.mark.parametrize(
    ("options", "message"), [({"ignore": "z*"}, r'no column "z\*"'), ({"hex": "a*"}, "takes one column")]
)
def test_a_pattern_that_does_not_fit(trial, options, message):
    with pytest.raises(InputError, match=message):
        trial.load("id,a1,a2\nk,1,0\n", **options)


def test_a_name_may_hold_commas(trial):
    trial.load('"Last, first","Tea, coffee or\nmilk?"\nk,tea\nk,milk\n', id="Last, first", items="Tea, coffee or milk?")
    assert trial.items() == {"k": {"tea", "milk"}}
