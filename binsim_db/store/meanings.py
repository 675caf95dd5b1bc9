"""A collection's hierarchy, titles and bins, and the weights that an export holds."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from binsim_db.core.bins import Wish
from binsim_db.core.concepts import NONE, Hierarchy, Term, Titles
from binsim_db.core.exact_json import json_text
from binsim_db.core.remembered import Extras
from binsim_db.postgres.session import Connection
from binsim_db.store.catalog import one_row
from binsim_db.store.search import Query


def read_concepts(conn: Connection, collection_id: int) -> tuple[Hierarchy, Titles]:
    rows = conn.execute(
        """SELECT lookup, name, parents, same_as, title FROM binsim._concept
        WHERE binsim._is_lookup_in(%s, lookup) ORDER BY lookup""",
        [collection_id],
    ).fetchall()
    names = {lookup: name for lookup, name, *_ in rows}
    aliases = defaultdict(list)
    for _, name, _, same_as, _ in rows:
        aliases[same_as].append(name)
    hierarchy = {
        name: Term(tuple(names[parent] for parent in parents), None, tuple(aliases.get(name, ())))
        for _, name, parents, _, _ in rows
        if parents is not None
    }
    return hierarchy, {name: title for _, name, _, _, title in rows if title}


def set_hierarchy(conn: Connection, name: str, hierarchy: Hierarchy) -> list[str]:
    """Gives sentences on what the user might not expect."""
    terms = json.dumps({term: facts.to_json() for term, facts in hierarchy.items()})
    return list(one_row(conn, "SELECT remarks FROM binsim._set_hierarchy(%s, %s::jsonb)", [name, terms])[0])


def set_titles(conn: Connection, name: str, titles: Titles | None) -> None:
    """None removes them all."""
    conn.execute("SELECT binsim.set_titles(%s, %s::jsonb)", [name, json.dumps(NONE if titles is None else titles)])


def titles(query: Query, name: str, terms: Iterable[str] | None) -> dict[str, str]:
    """Of those of the terms that have one, or else of all the attributes that do."""
    rows = query(
        """SELECT term, title FROM binsim._find(%s) c,
            unnest(CASE WHEN c.has_concepts THEN coalesce(%s::text[], ARRAY(
                SELECT a.name FROM binsim._attribute a WHERE a.collection_id = c.id ORDER BY a.position)) END) term,
            binsim._title(c, term) title
        WHERE title IS NOT NULL""",
        [name, None if terms is None else list(dict.fromkeys(terms))],
    )
    return dict(rows)


def forget_concepts(conn: Connection, collection_id: int) -> None:
    conn.execute("SELECT binsim._forget_concepts(%s)", [collection_id])


def set_bins(conn: Connection, name: str, wishes: Sequence[Wish] | None) -> None:
    """None removes them all."""
    bins = NONE if wishes is None else {wish.field: wish.to_json() for wish in wishes}
    conn.execute("SELECT binsim.set_bins(%s, %s::jsonb)", [name, json_text(bins)])


def count_once(conn: Connection, name: str, columns: Sequence[str | None]) -> None:
    conn.execute("SELECT binsim.count_once(%s, %s::text[])", [name, list(columns)])


def share_out(conn: Connection, collection_id: int) -> None:
    conn.execute("SELECT binsim._share_out(%s)", [collection_id])


def read_extras(conn: Connection, collection_id: int) -> Extras:
    rows = conn.execute(
        """SELECT name, weight, share FROM binsim._attribute
        WHERE collection_id = %s AND num_nonnulls(weight, share) > 0 ORDER BY position""",
        [collection_id],
        binary=True,  # As text, a session's setting could round them.
    ).fetchall()
    statement = "SELECT other_weight FROM binsim._collection WHERE id = %s"
    ((other_weight,),) = conn.execute(statement, [collection_id], binary=True).fetchall()
    weights = {name: weight for name, weight, _ in rows if weight is not None}
    shares = {name: share for name, _, share in rows if share is not None}
    return Extras(*read_concepts(conn, collection_id), weights, shares, other_weight)


def restore_weights(conn: Connection, collection_id: int, extras: Extras) -> None:
    names = list({**extras.weights, **extras.shares})
    conn.execute(
        """UPDATE binsim._attribute a SET weight = given.weight, share = given.share
        FROM unnest(%b::text[], %b::float8[], %b::float8[]) given (name, weight, share)
        WHERE a.lookup = binsim._lookup_of(%s, given.name)""",
        [names, list(map(extras.weights.get, names)), list(map(extras.shares.get, names)), collection_id],
    )
    conn.execute("UPDATE binsim._collection SET other_weight = %s WHERE id = %s", [extras.other_weight, collection_id])
    conn.execute("SELECT binsim._reweigh(%s)", [collection_id])
