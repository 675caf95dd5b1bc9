"""Rules that exist in both Python and SQL give the same results."""

from hypothesis import given, settings
from hypothesis import strategies as st

from binsim_db.core.words import fold, suggestion
from binsim_db.store import catalog

NAMES = st.text("abcAB éÉ\u00a0=ς", min_size=1, max_size=7)


def test_folding_and_suggestions(sql):
    @settings(max_examples=300)
    @given(NAMES, st.lists(NAMES, max_size=8))
    def agree(wrong, names):
        found = sql.execute("SELECT binsim._fold(%s), binsim._suggestion(%s, %s::text[])", [wrong, wrong, names])
        assert found.fetchone() == (fold(wrong), suggestion(wrong, names))

    agree()


def test_the_spelling_of_every_kind_of_state(db, sql):
    collection = db.create_collection("c", ["none", "one", "zero", "both", "yes"], "*")
    collection.put("a", ["one=M", "zero=0", "both=M", "yes=yes"])
    collection.put("b", ["both=F"])
    query = "SELECT binsim._term(a, 0), binsim._term(a, 1) FROM binsim._attribute a ORDER BY position"
    attributes = catalog.attributes(sql, catalog.require(sql, "c").id)
    assert [(each.term(0), each.term(1)) for each in attributes] == sql.execute(query).fetchall()
