"""A reading is a plain value, and what a collection remembers of it outlives a release."""

import json
from dataclasses import fields

from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.remembered import ColumnLayout, OwnWords, Remembered, Traits
from binsim_db.formats import sources_of
from binsim_db.ingest.inference import inferred
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import (
    AttributeColumn,
    CellRules,
    Field,
    ItemColumn,
    ItemColumnsLayout,
    Reading,
    WideLayout,
)

# Every fact that version 0.1.0 stores, as it stores it.
RELEASED = {
    "key": "sku",
    "metadata": ["price"],
    "one_hot": ["colour"],
    "ignored": ["ssn"],
    "layout": {"kind": "items", "column": "tags", "separator": ";"},
    "words": {"true": ["ja"]},
    "date_order": "mdy",
    "blank_is_absent": True,
    "basket_separator": ",",
    "positional": True,
    "fingerprint_type": "A/1",
    "last_number": 7,
}


def test_what_the_release_stored_is_read_whole():
    remembered = Remembered.from_json(RELEASED)
    assert remembered == Remembered(
        "sku",
        ("price",),
        ("colour",),
        ("ssn",),
        ColumnLayout("items", "tags", ";"),
        OwnWords(("ja",)),
        "mdy",
        True,
        ",",
        True,
        "A/1",
        7,
    )
    assert set(RELEASED) <= {entry.name for entry in fields(Remembered)}
    assert Remembered.from_json(json.loads(json.dumps(remembered.to_json()))) == remembered


def test_a_source_can_be_tried_with_several_options_and_no_database(tmp_path):
    (tmp_path / "a.csv").write_text("id,sex,fever,seen\nk,F,Y,31/01/2024\nm,M,N,01/02/2024\n")
    (source,) = sources_of(tmp_path / "a.csv")
    known = Known("c", Traits(), 0, lambda names: [None] * len(names))
    with inferred(source, IngestOptions(items="sex"), known) as (_, reading):
        assert reading.layout == ItemColumnsLayout((ItemColumn(1),))
    with inferred(source, IngestOptions(), known) as (_, reading):
        columns = AttributeColumn(1, "sex", "symmetric", ("F", "M")), AttributeColumn(2, "fever", "asymmetric")
        assert reading == Reading(
            WideLayout(columns, CellRules(False, False, False)),
            Traits(remembered=Remembered(key="id", metadata=("seen",), quantities=("seen",))),
            'column "id"',
            0,
            (Field(3, "seen", "dmy"),),
        )
