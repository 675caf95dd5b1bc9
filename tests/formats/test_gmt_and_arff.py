"""The text formats of gene sets and of Weka."""

import pytest

from binsim_db.core.errors import InputError


@pytest.mark.usefixtures("small_pieces")
def test_gene_sets(trial):
    trial.load('# sets\nONE\t"cell cycle, late"\tG1\tG2\tNA\t\t\n\nTWO\t\tG2,1.0\tG3,1.0\nNONE\tempty\n', "a.gmt")
    assert trial.items() == {"ONE": {"G1", "G2", "NA"}, "TWO": {"G2", "G3"}, "NONE": set()}
    assert trial.metadata() == {"ONE": {"description": "cell cycle, late"}, "TWO": {}, "NONE": {"description": "empty"}}


def test_gene_sets_with_weights_or_without_tabs(trial):
    with pytest.raises(InputError, match=r"line 1: .* between tabs"):
        trial.load("ONE na G1 G2\n", "a.gmt")
    with pytest.raises(InputError, match=r'line 1: the member "G1,0.4" has a weight'):
        trial.load("ONE\t\tG1,0.4\tG2,0.0\n", "a.gmt")
    trial.load("ONE\t\tG1,0.4\tG2,0.0\n", "a.gmt", presence=True)
    assert trial.items() == {"ONE": {"G1"}}


HEADER = """% pond animals
@RELATION 'the pond'
@attribute name string
@Attribute 'has fur' {false, true} % seen from the bank
@attribute swims{0,1}
@attribute weight NUMERIC
@DATA
"""


@pytest.mark.parametrize(
    "rows",
    [
        "'O\\'Tter, sr',true,1,9.5\nheron, false, ?, 2\n% the end\n",
        '"O\'Tter, sr"\ttrue\t1\t9.5\r\n\r\nheron,false,?,2,{3} % weighted\r\n',
        "{0 'O\\'Tter, sr', 1 true, 2 1, 3 9.5}\n{0 heron,2 ?,3 2}, {3}\n",
    ],
)
def test_arff_rows_dense_and_sparse(trial, rows):
    trial.load(HEADER + rows, "a.arff")
    assert trial.names() == ["has fur", "swims"]
    assert trial.bits() == {"O'Tter, sr": "11", "heron": "0?"}
    assert trial.metadata() == {"O'Tter, sr": {"weight": 9.5}, "heron": {"weight": 2}}


def test_wekas_baskets_lack_what_they_leave_open(trial):
    trial.load("@relation shop\n@attribute milk {t}\n@attribute tea { t}\n@data\nt,?\n?,t\nt,t\n", "a.arff")
    assert trial.bits() == {"1": "10", "2": "01", "3": "11"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "otter,true,1\n", "line 8: the row has 3 values, and 4"),
        (HEADER + "{4 1}\n", "line 8: a sparse row"),
        ("@attribute bag relational\n", "line 1: a column of the type"),
        ("id,a\nk,1\n", "line 1: .* ARFF"),
    ],
)
def test_bad_arff(trial, text, message):
    with pytest.raises(InputError, match=message):
        trial.load(text, "a.arff")
