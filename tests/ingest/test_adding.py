"""Later files, and keys that are seen again."""

import pytest

import binsim_db
from binsim_db.core.errors import BinsimError, ConflictError, InputError
from tests.trials import TEXTBOOK, TEXTBOOK_BITS

FIRST = "id,a,b,age,ward\nk,1,0,30,4\nm,0,1,41,7\n"
AGAIN = "id,a,b,age,ward\nk,0,?,31,\nm,0,1,41.0,7\nn,1,1,52,9\n"
OUTCOMES = {
    "replace": ("0?", {"age": 31}),
    "merge": ("00", {"age": 31, "ward": 4}),
    "skip": ("10", {"age": 30, "ward": 4}),
}


def test_a_rerun_changes_nothing(trial):
    trial.load(TEXTBOOK)
    report = trial.load(TEXTBOOK)
    assert (report.added, report.unchanged) == (0, 3)
    assert trial.bits() == TEXTBOOK_BITS


@pytest.mark.parametrize("together", [False, True])
def test_columns_are_matched_by_name(trial, together):
    files = [trial.file("id,a,b\nk,1,0\n", "1.csv"), trial.file("id,c, B\nm,0,1\n", "2.csv")]
    for source in [files] if together else files:
        trial.ingest(source)
    assert trial.bits() == {"k": "10?", "m": "?10"}


def test_the_collection_holds_over_inference(trial):
    trial.load("name,hand,fever,site\nAnn,L,Y,Oslo\nBob,R,N,Rome\nCy,R,N,Bern\n")
    trial.load("name,hand,fever,site\nDi,r,N,Y\nEd,r,Y,N\n")
    assert trial.bits()["Di"] == "10"
    assert trial.metadata()["Di"] == {"site": "Y"}
    with pytest.raises(InputError, match=r'line 2, column "hand": "both" is a third label'):
        trial.load("name,hand\nFay,both\n")
    with pytest.raises(InputError, match=r"symmetric=.*alter"):
        trial.load("name,fever\nFay,Y\n", symmetric="fever")


def test_a_second_label_is_learnt_later(trial):
    trial.load("id,sex,a\nk,F,1\n")
    trial.load("id,sex,a\nm,M,1\nn,f,0\n")
    assert trial.items() == {"k": {"sex=F", "a"}, "m": {"sex=M", "a"}, "n": {"sex=F"}}


def test_a_collection_made_in_sql(trial):
    trial.sql.execute("SELECT binsim.create_collection(%s, '{fever}', '{gender,vote}')", [trial.name])
    trial.load("id,vote,gender,fever\nk,Y,F,1\nm,N,M,0\n")
    trial.ingest({"n": ["gender=m", "fever"]})
    assert trial.items() == {
        "k": {"fever", "gender=F", "vote=yes"},
        "m": {"gender=M", "vote=no"},
        "n": {"fever", "gender=M"},
    }


def test_a_new_item_is_absent_for_earlier_objects(trial):
    trial.ingest({"a": ["milk"]})
    assert trial.ingest({"a": ["MILK"], "b": ["tea"]}).unchanged == 1
    assert trial.bits() == {"a": "10", "b": "01"}
    trial.ingest({"a": ["jam"]}, on_conflict="merge")
    assert trial.items()["a"] == {"milk", "jam"}


def test_other_values_are_an_error_that_changes_nothing(trial):
    trial.load(FIRST)
    before = trial.contents()
    with pytest.raises(ConflictError, match=r'line 2: the key "k" has another value of "a".*on_conflict'):
        trial.load(AGAIN)
    with pytest.raises(ConflictError, match=r'line 3: the key "z" has another value of "age" in .*line 2'):
        trial.load("id,a,age\nz,1,30\nz,1,31\n")
    assert trial.contents() == before


@pytest.mark.parametrize("policy", OUTCOMES)
@pytest.mark.parametrize("earlier", ["stored", "in the file", "in an earlier chunk"])
def test_on_conflict(trial, request, policy, earlier):
    text = FIRST + AGAIN.partition("\n")[2]
    if earlier == "stored":
        trial.load(FIRST)
        text = AGAIN
    elif earlier == "in an earlier chunk":
        request.getfixturevalue("small_pieces")
        text = text.replace("k,0", "".join(f"x{i},0,0,2{i},{i + 2}\n" for i in range(120)) + "k,0")
    report = trial.load(text, on_conflict=policy)
    assert (trial.bits()["k"], trial.metadata()["k"]) == OUTCOMES[policy]
    assert (report.unchanged, report.replaced + report.merged + report.skipped) == (1, 1)
    assert trial.bits()["n"] == "11"


def test_merging_many_rows_of_one_key_in_order(trial):
    trial.load("id,a,b,c\nk,1,?,?\nk,?,0,?\nm,1,1,1\nk,0,?,1\nk,1,?,?\n", on_conflict="merge")
    assert trial.bits() == {"k": "101", "m": "111"}


def test_merge_adds_a_column_or_only_metadata(trial):
    trial.load(FIRST)
    trial.load("id,c\nk,1\n", on_conflict="merge")
    trial.load("id,weight\nm,70\n", on_conflict="merge")
    assert trial.bits() == {"k": "101", "m": "01?"}
    assert trial.metadata()["m"] == {"age": 41, "ward": 7, "weight": 70}


def test_numbered_objects_are_never_doubled_or_overwritten(trial):
    text = "a,b\n1,0\n0,0\n"
    trial.load(text)
    with pytest.raises(InputError, match=r"append.*replace_all"):
        trial.load(text)
    trial.sql.execute("SELECT binsim.put(%s, '4', present => '{b}')", [trial.name])
    trial.load(text, append=True)
    assert trial.bits() == {"1": "10", "2": "00", "4": "01", "5": "10", "6": "00"}


def test_replace_all_lands_whole_or_not_at_all(trial):
    trial.load(TEXTBOOK, measure="dice")
    for bad in ("id,a\nk,1\nk,0\n", "id,a\n"):
        with pytest.raises(BinsimError):
            trial.load(bad, replace_all=True)
    assert trial.bits() == TEXTBOOK_BITS
    trial.load("milk,tea\n", format="baskets", replace_all=True)
    assert trial.bits() == {"1": "11"}
    assert trial.measure() == "dice"


@pytest.mark.parametrize("dry_run", [False, True])
def test_an_unknown_measure_is_refused(trial, dry_run):
    trial.load(FIRST)
    with pytest.raises(BinsimError, match="dise"):
        trial.load(FIRST, measure="dise", dry_run=dry_run)


def test_a_dry_run_says_what_would_happen(trial):
    trial.load(FIRST)
    before = trial.contents()
    text = "id,a,b,c,age,ward\nk,1,0,?,30,4\nm,0,1,0,41,7\nn,1,1,1,52,9\n"
    dry = trial.load(text, on_conflict="replace", dry_run=True)
    assert trial.contents() == before
    assert (dry.added, dry.unchanged, dry.replaced) == (1, 1, 1)
    assert str(dry).splitlines()[1:] == str(trial.load(text, on_conflict="replace")).splitlines()


def test_a_dry_run_installs_no_schema(trial, empty_database_url):
    with binsim_db.connect(empty_database_url) as db:
        assert db.ingest("patients", trial.file(TEXTBOOK), dry_run=True).added == 3
        with pytest.raises(binsim_db.core.errors.SchemaError):
            db.collection("patients").info()


def test_progress_counts_every_object(trial):
    steps = []
    trial.load(TEXTBOOK, progress=steps.append)
    assert sum(steps) == 3


@pytest.mark.parametrize("policy", ["replace", "merge", "skip"])
@pytest.mark.parametrize("stored", [False, True])
def test_a_dry_run_meets_keys_of_earlier_chunks(trial, small_pieces, policy, stored):
    if stored:
        trial.load("id,a\nk0,1\nk1,0\n")
    rows = "".join(f"k{number % 60},{number // 60 % 2}\n" for number in range(200))
    files = [trial.file("id,a\n" + rows, "1.csv"), trial.file("id,a,b\nk59,0,?\nk58,0,1\n", "2.csv")]
    with pytest.raises(ConflictError, match="another value"):
        trial.ingest(files, dry_run=True)
    dry = trial.ingest(files, on_conflict=policy, dry_run=True)
    assert str(dry).splitlines()[1:] == str(trial.ingest(files, on_conflict=policy)).splitlines()


def test_a_dry_run_knows_that_an_unknown_category_stays_unknown(trial):
    trial.load("id,c\nk,red\nm,?\n", one_hot="c")
    assert trial.load("id,c\nm,?\nn,blue\n", dry_run=True).unchanged == 1


@pytest.mark.parametrize(
    ("before", "after", "replaced"),
    [("1", "true", 1), ("[0]", "[false]", 1), ("0.1", "0.10000000000000000001", 1), ("1.50", "15e-1", 0)],
)
def test_metadata_differs_where_postgresql_says_so(trial, before, after, replaced):
    for value in (before, after):
        record = f'{{"key": "k", "present": ["a"], "metadata": {{"n": {value}}}}}'
        report = trial.load(record, "data.jsonl", on_conflict="replace")
    assert report.replaced == replaced
