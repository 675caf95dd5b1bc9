"""Tables that are not a column for each attribute."""

import pytest

from binsim_db.core.errors import InputError

LONG = """\
#description: terms of diseases
database_id\tdisease_name\tqualifier\thpo_id\tevidence
D1\tFlu\t\tfever\tPCS
D2\tCold\t\tcough\tPCS
D1\tFlu\tNOT\trash\tPCS
D1\tFlu\t\tcough\tIEA
D1\tFlu\t\tCough \tIEA
"""


@pytest.fixture(params=["whole", "in pieces"])
def any_size(request):
    if request.param == "in pieces":
        request.getfixturevalue("small_pieces")


@pytest.mark.usefixtures("any_size")
def test_long_pairs_are_united_by_key(trial):
    trial.load(LONG + "D2\tCold\t\tcough\tPCS\n" * 80, items="hpo_id", where="qualifier!=NOT")
    assert trial.items() == {"D1": {"fever", "cough"}, "D2": {"cough"}}
    assert trial.metadata() == {
        "D1": {"disease_name": "Flu", "evidence": ["PCS", "IEA"]},
        "D2": {"disease_name": "Cold", "evidence": "PCS"},
    }


def test_a_field_that_differs_within_a_key_is_a_list_that_conditions_match(trial):
    trial.load(LONG + "D2\tCommon cold\t\tsneezing\tPCS\n", items="hpo_id", where="qualifier!=NOT")
    assert trial.metadata()["D2"]["disease_name"] == ["Cold", "Common cold"]
    found = trial.db.collection(trial.name).search(present="cough", where="disease_name=common cold")
    assert [match.key for match in found] == ["D2"]


def test_a_row_that_denies_its_item_is_not_taken_as_present(trial):
    with pytest.raises(InputError, match='column "qualifier" is NOT') as refusal:
        trial.load(LONG, items="hpo_id")
    trial.load(LONG, **refusal.value.options)
    assert trial.items()["D1"] == {"fever", "cough"}


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("header", "options"), [("count", {}), ("seen", {"presence": True}), ("seen", {"count": "seen"})]
)
def test_an_item_that_is_counted_zero_times_is_absent(trial, header, options):
    rows = "A,oak,3\nA,elm,0\nB,oak,0\nB,elm,5\nC,oak,NA\nC,elm,0\nC,elm,2\nC,elm,NA\nD,ash,no\n"
    trial.load(f"site,species,{header}\n{rows}", items="species", **options)
    trial.load(f"site,species,{header}\nE,oak,0\nE,ash,1\n")
    assert trial.bits() == {"A": "100", "B": "010", "C": "?10", "D": "000", "E": "001"}


def test_zeros_under_another_header_are_in_doubt(trial):
    text = "order,item,discount\n1,tea,0\n1,jam,5\n2,tea,5\n"
    with pytest.raises(InputError, match='column "discount" is 0') as refusal:
        trial.load(text, items="item")
    assert [advice.added for advice in refusal.value.advice] == [{"count": "discount"}, {"metadata": "discount"}]
    trial.load(text, items="item", metadata="discount")
    assert trial.items() == {"1": {"tea", "jam"}, "2": {"tea"}}


def test_each_column_of_lists_has_its_own_items(trial):
    trial.load("id,fruit,drinks\nk,apple;other,other\nm,,tea\n", items=["fruit", "drinks"], item_separator=";")
    trial.load("id,drinks\nn,tea\n")
    assert trial.items() == {
        "k": {"fruit=apple", "fruit=other", "drinks=other"},
        "m": {"drinks=tea"},
        "n": {"drinks=tea"},
    }


def test_numbered_columns_share_their_items_and_later_files_may_have_more(trial):
    trial.load("id,s1,s2\nk,cough,fever\nm,fever,\n", items="s*")
    trial.load("id,s1,s2,s3\nn,rash,,cough\n")
    assert trial.items() == {"k": {"cough", "fever"}, "m": {"fever"}, "n": {"rash", "cough"}}


@pytest.mark.usefixtures("any_size")
def test_a_key_of_several_columns(trial):
    trial.load("who,day,item\na|b,c,tea\na,b|c,jam\na,b|c,tea\n", items="item", id="who,day")
    trial.load("day,who,item\n2,z,tea\n")
    assert trial.items() == {"a\\|b|c": {"tea"}, "a|b\\|c": {"jam", "tea"}, "z|2": {"tea"}}
    assert trial.metadata()["z|2"] == {"who": "z", "day": 2}


def test_a_header_that_comes_again_is_no_object(trial):
    trial.load("order,item\n1,tea\norder,item\n2,jam\n", items="item")
    assert trial.items() == {"1": {"tea"}, "2": {"jam"}}


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("options", [{}, {"ignore": "total"}])
def test_totals_of_counts_are_no_object(trial, options):
    rows = "".join(f"s{i},{i},2,{i + 2}\n" for i in range(10))
    trial.load(f"site,oak,elm,sum\n{rows}Total,45,20,65\n", presence=True, **options)
    assert trial.bits() == {f"s{i}": f"{min(i, 1)}1" for i in range(10)}


def test_ignoring_a_row_of_totals_that_is_left_out_anyway(trial):
    trial.load("species,A,B\noak,1,1\nelm,1,0\nTotal,2,1\n", transpose=True, ignore="total")
    assert trial.bits() == {"A": "11", "B": "10"}


def test_an_empty_column_of_crosses_is_an_object(trial):
    trial.load("species,A,B,C\noak,x,,\nelm,x,x,\n", transpose=True)
    assert trial.bits() == {"A": "11", "B": "01", "C": "00"}


def test_a_pattern_leaves_out_the_empty_column_after_a_last_separator(trial):
    trial.load("id,a,b,\nk,a_1,,\nm,,b_1,\n", filled="*")
    assert trial.bits() == {"k": "10", "m": "01"}


def test_a_pangenome_that_r_has_saved(trial):
    trial.load("Gene,Non.unique.Gene.name,Annotation,No..isolates,A,B\nabc,,pump,2,a_1,b_1\nxyz,,gate,1,,b_2\n")
    assert trial.items() == {"A": {"abc"}, "B": {"abc", "xyz"}}


def test_panaroo_has_three_columns_about_genes(trial):
    text = "Gene,Non-unique Gene name,Annotation,A,B\nabc,,pump,a_1;a_2,b_1\ngroup_1,x,hypothetical,,b_2\n"
    trial.load(text)
    assert trial.items() == {"A": {"abc"}, "B": {"abc", "group_1"}}
    trial.load(text, transpose=False, replace_all=True)
    assert trial.items() == {"abc": {"A", "B"}, "group_1": {"B"}}


def test_several_items_in_a_cell_and_the_layout_is_remembered(trial):
    trial.load("sku,tags,price\na,red; wool;red,5\nb,,6\nc,wool,7\n", items="tags", item_separator=";")
    trial.load("sku,tags,price\nd,silk;RED,8\n")
    assert trial.items() == {"a": {"red", "wool"}, "b": set(), "c": {"wool"}, "d": {"red", "silk"}}
    assert trial.bits()["a"] == "110"


def test_what_looks_like_a_list_is_in_doubt(trial):
    text = "id,tags\na,x|y\nb,y|z\n"
    with pytest.raises(InputError, match="could be one item or a list") as refusal:
        trial.load(text, items="tags")
    assert refusal.value.options == {"items": ("tags",), "item_separator": "|"}
    trial.load(text, **refusal.value.advice[1].options)
    trial.load("id,tags\nc,p|q\n")
    assert trial.items() == {"a": {"x|y"}, "b": {"y|z"}, "c": {"p|q"}}


@pytest.mark.usefixtures("any_size")
def test_objects_as_columns(trial):
    genomes = [f"g{i}" for i in range(40)]
    rows = [["Gene", "Annotation", *genomes]]
    rows += [[f"gene{j}", f"protein {j}", *(str(i >> j & 1) for i in range(40))] for j in range(70)]
    text = "".join("\t".join(row) + "\n" for row in rows)
    with pytest.raises(InputError, match="ignore='Annotation'"):
        trial.load(text, "genes.Rtab")
    trial.load(text, "genes.Rtab", ignore="Annotation,gene69")
    assert trial.bits() == {name: f"{i:069b}"[::-1] for i, name in enumerate(genomes)}


def test_one_hot(trial):
    trial.load("id,colour,big\na,red,Y\nb,Blue,N\nc,RED,N\nd,,Y\n", one_hot="colour")
    assert trial.names() == ["colour=Blue", "colour=red", "big"]
    trial.load("id,colour,big\ne,green,N\n")
    assert trial.bits() == {"a": "0110", "b": "1000", "c": "0100", "d": "??1?", "e": "0001"}


def test_hex_is_never_a_number(trial):
    trial.load("id,h,size\na,1e3,5\nb,0x00F,6\n", hex="h")
    assert trial.bits() == {"a": "000111100011", "b": "000000001111"}
    assert trial.metadata()["a"] == {"size": 5}
    assert trial.measure() == "hamming"


def test_signed_and_unsigned_integers_are_one_hash(trial):
    trial.load("id,h\na,-1\nb,18446744073709551615\nc,1\nd,-9223372036854775808\n", int64="h")
    assert trial.bits() == {"a": "1" * 64, "b": "1" * 64, "c": "0" * 63 + "1", "d": "1" + "0" * 63}


def test_bit_strings_keep_leading_zeros_and_unknowns(trial):
    trial.load("id,b\nx1,0010\nx2,1?01\n", bits="b")
    assert trial.bits() == {"x1": "0010", "x2": "1?01"}
    assert trial.measure() == "asymmetric"
    with pytest.raises(InputError, match=r"has 8 bits, and .* has 4"):
        trial.load("id,b\nx3,10100000\n", bits="b")


@pytest.mark.parametrize(
    ("notation", "cells", "message"),
    [
        ("bits", "1010 10100000", "line 3: .* has 8 bits, and the others have 4"),
        ("bits", "1010 1020", 'line 3: "1020" is not'),
        ("hex", "0f 0g", 'line 3: "0g" is not hex'),
        ("hex", "0f 0f0", "has 12 bits, and the others have 8"),
        ("int64", "1 18446744073709551616", "line 3: .* does not fit"),
        ("int64", "1 -9223372036854775809", "does not fit"),
        ("int64", "1 1.23457E+18", "all its digits"),
    ],
)
def test_bad_bit_strings(trial, notation, cells, message):
    first, second = cells.split()
    with pytest.raises(InputError, match=message):
        trial.load(f"id,h\na,{first}\nb,{second}\n", **{notation: "h"})


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("id,h\na,00ff00ff\nb,0f0f0f0f\nc,12345678\n", "hex='h'"),
        ("id,h\na,00ff00ff\nb,0f0f0f0f\n", "hex='h'"),
        ("id,h\na,001011\nb,110100\nc,111111\n", "bits='h'"),
        ("id,tags\na,x;y\nb,y;z\nc,q\n", "item_separator=';'"),
        ("order,product\n1,milk\n1,tea\n2,jam\n3,tea\n4,jam\n", "items='product'"),
        ("3 5 8\n1 2\n4 9 7\n", "format='baskets'"),
    ],
)
def test_a_table_with_no_binary_column_is_told_its_layout(trial, text, advice):
    with pytest.raises(InputError, match=advice):
        trial.load(text)


@pytest.mark.parametrize(
    "cells", [("['a, b', 'é']", "[]"), ('["a, b","\\u00e9"]', "[]"), ('{"a, b",é}', "{}"), ("{'a, b', 'é'}", "NA")]
)
def test_lists_that_were_saved_as_text(trial, cells):
    trial.load("id\ttags\nk\t{}\nm\t{}\n".format(*cells), items="tags", delimiter="tab")
    assert trial.items() == {"k": {"a, b", "é"}, "m": set()}


def test_an_item_in_brackets_is_no_list(trial):
    trial.load("id,ion\nk,[Na+]\nk,[Cl-]\n", items="ion")
    assert trial.items() == {"k": {"[Na+]", "[Cl-]"}}


def test_a_value_on_one_row_of_a_key_is_its_metadata(trial):
    trial.load("id,item,city\nk,a,\nk,b,Oslo\nk,c,\nm,a,\n", items="item")
    assert trial.metadata() == {"k": {"city": "Oslo"}, "m": {}}
