"""Files of hierarchies and titles."""

import gzip

import pandas as pd
import pytest

from binsim_db import InputError
from binsim_db.core.concepts import Term
from binsim_db.formats.terms import read_hierarchy, read_titles

OBO = """format-version: 1.2

[Term]
id: X:1
name: Root\\, and all ! a comment
[Term]
id: X:2
name: Leaf
alt_id: X:20
alt_id: X:1
is_a: X:1 {source="a"} ! Root
relationship: part_of X:5 ! no parent

[Term]
id: X:3
is_obsolete: true
replaced_by: X:4

[Term]
id: X:4
is_obsolete: true
replaced_by: X:2

[Term]
id: X:5
name: obsolete Split
is_obsolete: true
replaced_by: X:1
replaced_by: X:2

[Typedef]
id: part_of
is_a: overlaps
"""
MILK = {"whole": Term(("milk", "fat")), "milk": Term()}


def test_an_obo_file_gives_parents_titles_and_aliases(tmp_path):
    (tmp_path / "x.obo.gz").write_bytes(gzip.compress(OBO.replace("\n", "\r\n").encode("utf-8-sig")))
    assert read_hierarchy(tmp_path / "x.obo.gz") == {
        "X:1": Term((), "Root, and all", ("X_1",)),
        "X:2": Term(("X:1",), "Leaf", ("X:20", "X:3", "X:4", "X_2")),
        "X:5": Term((), "obsolete Split"),
    }
    assert read_titles(tmp_path / "x.obo.gz")["X:2"] == "Leaf"


@pytest.mark.parametrize(
    "text",
    [
        "child,parent\nwhole,milk\nwhole,fat\nmilk,\n",
        "Parent ID;Term ID\nmilk;whole\n;\nfat; whole\nNA;milk\n",
        "product\tcategory\tprice\nwhole\tmilk\t1\nwhole\tfat\t1\nmilk\t\t\n",
        "child,parent\nwhole,milk\nWHOLE,fat\nMilk,\n",
        "id,parent1,parent2\nwhole,milk,fat\nmilk,,\n",
    ],
)
def test_a_table_is_read_by_its_headers(tmp_path, text):
    (tmp_path / "h.csv").write_text(text)
    assert read_hierarchy(tmp_path / "h.csv") == MILK


def test_a_synonym_is_an_alias_only_if_it_can_mean_nothing_else(tmp_path):
    (tmp_path / "x.obo").write_text(
        '[Term]\nid: a\nname: Fit\nsynonym: "A \\"turn\\"" EXACT layperson [x:1]\nsynonym: "FIT" EXACT []\n'
        'synonym: "Attack" EXACT []\nsynonym: "Faint" EXACT []\nsynonym: "Shaking" RELATED []\n'
        'synonym: "SZ" EXACT abbreviation []\n[Term]\nid: b\nname: Faint\nsynonym: "attack" EXACT []\n'
    )
    assert read_hierarchy(tmp_path / "x.obo") == {"a": Term((), "Fit", ('A "turn"',)), "b": Term((), "Faint")}


def test_a_title_is_one_that_can_be_typed():
    assert read_titles(pd.DataFrame({"id": ["a"], "title": ["Whole\xa0fresh\n milk"]})) == {"a": "Whole fresh milk"}


def test_frames_and_titles(tmp_path):
    assert read_hierarchy(pd.DataFrame({"term": ["whole", "milk"], "parents": [["milk", "fat"], []]})) == MILK
    (tmp_path / "t.csv").write_text("name,id,parent_id,parent_name\nWhole milk,7,3,Milk\n")
    assert read_hierarchy(tmp_path / "t.csv") == {"7": Term(("3",), "Whole milk")}
    assert read_titles(tmp_path / "t.csv") == {"7": "Whole milk"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("h.csv", "whole,milk\nskimmed,milk\n", "header"),
        ("h.csv", "child,parent\n", "holds no terms"),
        ("h.csv", "child,parent\na,b\n,b\n", 'line 3: column "child" is blank'),
        ("h.csv", "child,parent,title\na,b,One\nA,c,Two\n", 'already has the title "One"'),
        ("h.obo", "[Term]\nname: x\n", "a term has no id"),
        ("h.obo", "child,parent\n", "cannot be read as OBO"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_hierarchy(tmp_path / name)
