"""Advice has been tried, and a reading that makes no sense is not stored."""

import random
import shlex

import pandas as pd
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from binsim_db.core.errors import InputError
from tests.ingest.test_messy import proposals

HASHES = "img/a.jpg,f0e1d2c3b4a59687\nimg/b.jpg,f0e1d2c3b4a59686\nimg/c.jpg,0f1e2d3c4b5a6978\n"


def table(header, cells_of, rows=40):
    rng = random.Random(1)
    return header + "\n" + "".join(",".join(map(str, cells_of(row, rng))) + "\n" for row in range(rows))


def advice_for(trial, text, **options):
    with pytest.raises(InputError) as refusal:
        trial.load(text, **options)
    assert not trial.exists()
    return [advice.added for advice in refusal.value.advice]


@pytest.mark.parametrize(
    ("text", "likeliest"),
    [
        (
            table(
                "plot,burnt,year,oak,elm,ash,yew",
                lambda i, r: [f"p{i}", i % 2, 2000 + i, *r.choices([0, 0, 4, 7, 12], k=4)],
            ),
            {"presence": True, "metadata": "year"},
        ),
        (
            table("gene,core,A,B,C,D", lambda i, r: [f"g{i}", i % 2, *(r.choice(["", f"{s}_{i}"]) for s in "ABCD")]),
            {"filled": "*", "metadata": "core"},
        ),
        (
            table("bruised,cap,gill,ring,smell", lambda i, r: [i % 2, *r.choices(["red", "tan", "grey"], k=4)]),
            {"one_hot": "*", "asymmetric": "bruised"},
        ),
        (
            table(
                "site,species,present", lambda i, r: [f"s{i // 4}", ["oak", "elm", "ash", "yew"][i % 4], r.choice("01")]
            ),
            {"items": "species", "id": "site"},
        ),
        (
            table("OTU ID,A,B,C", lambda i, r: [f"otu{i}", *r.choices([0, 0, 40, 7, 12], k=3)]),
            {"transpose": True, "presence": True},
        ),
        (
            table("e,x,k", lambda i, r: [r.choice("ebc"), r.choice("xsw"), r.choice("kgu")]),
            {"no_header": True, "one_hot": "*"},
        ),
        (table("tea,jam,egg", lambda i, r: r.sample(["tea", "jam", "egg", "ham", "oil"], 3)), {"format": "baskets"}),
        (HASHES, {"no_header": True, "hex": "2"}),
        ("a\t0101\nb\t1100\nc\t0111\n", {"no_header": True, "bits": "2"}),
        ("1,milk\n1,tea\n2,milk\n2,jam\n3,tea\n", {"no_header": True, "items": "2", "id": "1"}),
        ("id,a,b\n1,1,-1\n2,-1,1\n3,1,1\n", {"false": ["-1"]}),
        ("smiles,active\nCCO,1\nCCN,0\nc1ccccc1,1\nCCC,0\n", {"smiles": "smiles"}),
    ],
)
def test_a_reading_that_makes_no_sense_is_refused_for_a_likelier_one(trial, text, likeliest):
    assert advice_for(trial, text)[0] == likeliest
    assert trial.load(text, **likeliest).added > 2


def test_a_table_of_counts_is_not_advised_to_lose_columns(trial):
    text = table("id,Lathyrus,Lonicera,Poa,Rumex", lambda i, r: [i, *r.choices([0, 0, 0, 0, 0, 0, 1, 1, 1, 5], k=4)])
    assert advice_for(trial, text) == [{"presence": True}]


def test_a_stray_cell_does_not_cost_a_table_of_counts_its_column(trial):
    text = "plot,oak,elm,ash\np1,0,12,3\np2,4,0,0\np3,some,0,5\np4,0,0,8\np5,7,0,0\n"
    with pytest.raises(InputError, match='line 4, column "oak": "some"'):
        trial.load(text, presence=True)
    assert advice_for(trial, text.replace("some", "9")) == [{"presence": True}]


def test_baskets_that_start_with_their_keys(trial):
    text = "T1,milk,tea\nT2,jam,tea,egg\nT3,milk\nT4,egg,jam\nT5\n"
    (advice,) = advice_for(trial, text)
    trial.load(text, **advice)
    assert trial.items() == {row[0]: set(row[1:]) for line in text.split() for row in [line.split(",")]}


def test_a_form_with_multiple_choice_and_yes_no_questions(trial):
    text = "Name,Kochst du?,Herbs\nAnn,ja,Basil;Dill\nBo,nein,Dill\nCy,,Mint;Basil\n"
    trial.load(text, **advice_for(trial, text)[0])
    trial.load("Name,Kochst du?,Herbs\nDi,ja,Mint\n")
    trial.load("Name,Herbs\nEd,Dill\n")
    assert trial.names() == ["Basil", "Dill", "Mint", "Kochst du?"]
    assert trial.bits() == {"Ann": "1101", "Bo": "0100", "Cy": "101?", "Di": "0011", "Ed": "010?"}


def test_addresses_are_no_lists(trial):
    assert trial.load('id,a,town\nk,1,"Lyon, France"\nm,0,"Nice, France"\nn,1,Monaco\n').metadata == ["town"]


def test_a_title_above_a_table_with_no_header(trial):
    assert advice_for(trial, "Photos of May\n" + HASHES) == [{"no_header": True, "hex": "2"}]


def test_long_names_that_start_alike_are_one_pattern(trial):
    question = "How much do you like each of the following herbs? - "
    names = [question + "Basil", question + "Dill", question + "Mint", "region", *"abcdefg"]
    text = table(",".join(names), lambda i, r: [*r.choices(["much", "little", "not at all"], k=4), *range(i, i + 7)])
    assert advice_for(trial, text)[0] == {"one_hot": [question[:40] + "*", "region"]}


def test_what_was_refused_can_be_insisted_on(trial):
    text = table("bruised,cap,gill,ring,smell", lambda i, r: [i % 2, *r.choices(["red", "tan", "grey"], k=4)])
    assert trial.load(text, **advice_for(trial, text)[1]).asymmetric == ["bruised"]


def test_a_hash_is_never_a_header(trial):
    assert advice_for(trial, HASHES, hex="f0e1d2c3b4a59687") == []


def test_zero_and_one_are_no_items(trial):
    text = "otter 1 0 1 0\nheron 0 1 1 0\nvole 1 0 0 1\n"
    assert advice_for(trial, text, format="baskets") == [{"format": "csv", "no_header": True}]
    assert advice_for(trial, "id,a\nk,1\nm,0\nn,1\no,0\n", items="a") == []


def test_bins_are_proposed_for_nothing_but_measurements(trial):
    assert advice_for(trial, table("name,height,weight", lambda i, r: [f"n{i}", 150 + i, 50.5 + i])) == [{"bins": "*"}]


def test_nothing_is_proposed_where_nothing_is_sensible(trial):
    assert advice_for(trial, table("sentence", lambda i, r: [f"word{i}"])) == []


def test_the_row_of_the_error_is_in_the_sample(trial, monkeypatch, small_pieces):
    monkeypatch.setattr("binsim_db.ingest.trying.MOST_ROWS", 10)
    with pytest.raises(InputError, match=r"11 objects .* with 1 unknown cell from the first rows") as refusal:
        trial.load(table("id,a,b", lambda i, r: [i, i % 2, "dunno" if i == 35 else r.choice("01")]))
    assert refusal.value.options == {"missing": ["dunno"]}


def test_frames_and_queries_get_advice(trial):
    with pytest.raises(InputError) as refusal:
        trial.ingest(pd.DataFrame({"id": ["k", "m"], "tags": [["red", "wool"], ["red"]]}))
    assert refusal.value.options == {"items": "tags"}
    query = "SELECT * FROM (VALUES (1, 'tea'), (1, 'jam'), (2, 'tea')) AS sales (order_id, item)"
    with pytest.raises(InputError) as refusal:
        trial.ingest(query=query)
    trial.ingest(**refusal.value.options)
    assert trial.items() == {"1": {"tea", "jam"}, "2": {"tea"}}


def test_the_command_can_be_pasted(cli, sql, database_url, tmp_path):
    path = tmp_path / "my $(file)'s.tsv"
    path.write_text('name\tage\t"Tea, ""coffee"" or\n`milk`?"\nk\t40\ttea;milk\nm\t50\tmilk;jam\nn\t9\ttea\n')
    secret = conninfo_to_dict(database_url).get("password", "hunter2")
    address = make_conninfo(database_url, password=secret)
    given = ["--delimiter", "\t", "--where", "age>18", "--where", "name!=x", "--database", address]
    result = cli("ingest", "my things", path, *given)
    command = proposals(result)[0]
    assert "this gives 2 objects and 3 attributes (tea, milk, jam).\nTry: " in result.stderr
    assert secret not in result.stderr
    assert conninfo_to_dict(command[-1]) == {k: v for k, v in conninfo_to_dict(address).items() if k != "password"}
    assert cli(*command[:-1], address).exit_code == 0
    stored = sql.execute("SELECT key, present FROM binsim.objects WHERE collection = 'my things'").fetchall()
    assert dict(stored) == {"k": ["tea", "milk"], "m": ["milk", "jam"]}


def test_standard_input_gets_advice(cli):
    result = cli("ingest", "photos", "-", input=HASHES)
    assert result.stderr.endswith(
        "this gives 3 objects, 64 bits each.\nTry: binsim ingest photos - --no-header --hex 2\n"
    )
    assert cli(*shlex.split(result.stderr.splitlines()[-1])[2:], input=HASHES).exit_code == 0
