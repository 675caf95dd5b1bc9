"""A name is not missing because it is spelt like a missing value."""

import pandas as pd
import pytest

from binsim_db.core.errors import InputError


def test_sodium_is_an_item(trial):
    trial.load("mineral,element\nhalite,Na\nhalite,Cl\nchlorine,Cl\nvoid,N/A\n", items="element")
    assert trial.items() == {"halite": {"Na", "Cl"}, "chlorine": {"Cl"}, "void": set()}
    assert trial.db.collection(trial.name).search("halite", k=1)[0].similarity == 0.5


def test_an_item_called_na_is_in_doubt(trial):
    text = "id,visited\nk,NA\nk,DE\nm,DE\n"
    with pytest.raises(InputError, match='line 2, column "visited": "NA" could be a name') as refusal:
        trial.load(text, items="visited")
    for advice, items in zip(refusal.value.advice, [{"DE"}, {"NA", "DE"}], strict=True):
        other = trial.another()
        other.load(text, **advice.options)
        other.load("id,visited\nn,NA\n")
        assert other.items() == {"k": items, "m": {"DE"}, "n": items - {"DE"}}


def test_a_frame_has_nulls_of_its_own(trial):
    trial.ingest(pd.DataFrame({"id": ["k", "k", "m"], "visited": ["NA", "DE", None]}), items="visited")
    assert trial.items() == {"k": {"NA", "DE"}, "m": set()}


def test_nulls_beside_nothing_but_crosses_are_in_doubt(trial):
    frame = pd.DataFrame({"id": ["k", "m"], "a": ["x", None], "b": [None, "x"]})
    with pytest.raises(InputError, match="has nulls, and no cell that says no") as refusal:
        trial.ingest(frame)
    trial.ingest(frame, **refusal.value.options)
    assert trial.bits() == {"k": "10", "m": "01"}


def test_text_keeps_it_and_numbers_and_dates_do_not(trial):
    header = "id,a,country,age,seen\n"
    rows = "k,NA,NA,NA,NA\nm,1,DE,40,2024-01-31\nn,0,FR,41,2024-02-01\no,1,NO,42,2024-02-02\n"
    trial.load(header + rows)
    trial.load(header + "p,NA,NA,NA,NA\n")
    assert trial.metadata()["k"] == trial.metadata()["p"] == {"country": "NA"}
    assert trial.bits()["k"] == "?"
    trial.load(header + rows, where="country=NA", replace_all=True)
    assert list(trial.bits()) == ["k"]
    trial.load(header + rows, missing="NA", replace_all=True)
    assert trial.metadata()["k"] == {}


@pytest.mark.parametrize("options", [{}, {"one_hot": "country"}])
def test_na_among_codes_like_it_is_in_doubt(trial, options):
    text = "id,a,country\nk,1,NA\nm,0,DE\nn,1,FR\n"
    with pytest.raises(InputError, match='"NA" could be a name'):
        trial.load(text, **options)
    trial.load(text, literal="NA", **options)
    assert (trial.items()["k"], trial.metadata()["k"]) == (
        ({"a", "country=NA"}, {}) if options else ({"a"}, {"country": "NA"})
    )


def test_sodium_is_a_label_and_a_category(trial):
    trial.load("id,ion,metal\nk,Na,Na\nm,Cl,Fe\n", one_hot="metal")
    trial.load("id,ion,metal\nn,Na,Na\no,NA,NA\n")
    assert trial.items()["k"] == trial.items()["n"] == {"ion=Na", "metal=Na"}
    assert trial.bits()["o"] == "???"
