"""A collection's methods that look at it and change it."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from binsim_db.client.handle import Handle
from binsim_db.client.query import Terms, bits_text, text_list
from binsim_db.core.exact_json import json_text
from binsim_db.core.ingest_options import OnConflict
from binsim_db.core.results import AttributeInfo, CollectionInfo, Rows, StoredObject
from binsim_db.store.catalog import one_row


class Contents(Handle):
    def info(self) -> CollectionInfo:
        """The row of `binsim.collections`, and the bytes that the objects and the index hold."""
        (row,) = self._session.query(
            """SELECT v.*,
                (SELECT coalesce(sum(pg_column_size(o.*)), 0) FROM binsim._object o WHERE o.collection_id = c.id),
                (SELECT coalesce(sum(pg_column_size(s.*)), 0) FROM binsim._slice s
                    WHERE s.id BETWEEN binsim._base(c.id) << 4 AND binsim._top(c.id) << 4)
                + (SELECT coalesce(sum(pg_column_size(r.*)), 0) FROM binsim._run r
                    WHERE r.first_bucket BETWEEN binsim._base(c.id) AND binsim._top(c.id)),
                (SELECT count(*) FROM binsim._segment s
                    WHERE s.first_bucket BETWEEN binsim._base(c.id) AND binsim._top(c.id))
            FROM binsim._find(%s) c LEFT JOIN binsim.collections v ON v.name = c.name""",
            [self.name],
        )
        return CollectionInfo(*row)

    def attributes(self) -> Rows[AttributeInfo]:
        """Names, kinds, labels, and how many objects have each."""
        rows = self._session.query(
            """SELECT a.position, a.name, a.kind, a.present_label, a.absent_label, n.possible - n.unknown, n.unknown,
                (n.possible - n.unknown)::float8 / nullif(n.objects - n.unknown, 0)
            FROM (
                SELECT f.objects, u.* FROM binsim._frequencies((binsim._find(%(name)s)).id) f,
                    unnest(f.possible, f.unknown) WITH ORDINALITY u (possible, unknown, place)
            ) n LEFT JOIN binsim.attributes a ON a.collection = %(name)s AND a.position = n.place - 1
            ORDER BY a.position""",
            {"name": self.name},
        )
        return Rows(AttributeInfo, (AttributeInfo(*row) for row in rows))

    def show(self, key: str | int) -> StoredObject:
        ((name, present, unknown, known, gaps, metadata),) = self._session.query(
            """SELECT v.key, v.present, v.unknown, v.bits::text, coalesce(o.unknown::text, ''), v.metadata
            FROM binsim._find_object(binsim._find(%(name)s), %(key)s) o
            LEFT JOIN binsim.objects v ON v.collection = %(name)s AND v.key = %(key)s""",
            {"name": self.name, "key": str(key)},
        )
        bits = "".join("?" if gap == "1" else bit for bit, gap in zip(known, gaps.ljust(len(known)), strict=False))
        return StoredObject(name, present, unknown, bits, metadata)

    def put(
        self,
        key: str | int,
        present: Terms | None = None,
        *,
        absent: Terms | None = None,
        unknown: Terms | None = None,
        bits: str | Iterable[Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        on_conflict: OnConflict = "replace",
    ) -> str:
        """Write one object. Returns "added", "replaced", "merged", "skipped" or "unchanged"."""
        names = [None if terms is None else text_list(terms) for terms in (present, absent, unknown)]
        text = None if bits is None else bits_text(bits)
        with self._session.transaction() as conn:
            (outcome,) = one_row(
                conn,
                "SELECT binsim.put(%s, %s, %s::text[], %s::text[], %s::text[], %s::text, %s::jsonb, %s)",
                [self.name, str(key), *names, text, json_text(dict(metadata or {}), strict=True), on_conflict],
            )
        return str(outcome)

    def delete(self, *keys: str | int | Iterable[str | int]) -> int:
        """Delete all these objects, or none if a key is missing. Returns how many."""
        wanted = {text for key in keys for text in text_list(key if isinstance(key, Iterable) else [key])}
        with self._session.transaction() as conn:
            (collection_id,) = one_row(conn, "SELECT (binsim._hold(%s)).id", [self.name])
            deleted = conn.execute(
                "DELETE FROM binsim._object WHERE collection_id = %s AND key = ANY (%s::text[]) RETURNING key",
                [collection_id, list(wanted)],
            )
            if missing := wanted.difference(key for (key,) in deleted):
                conn.execute("SELECT binsim._find_object(binsim._find(%s), %s)", [self.name, min(missing)])
        return len(wanted) - len(missing)

    def alter(self, *, symmetric: Terms = (), asymmetric: Terms = (), measure: str | None = None) -> None:
        """Change the kinds of attributes ("*" is all of them), or the default measure."""
        with self._session.transaction() as conn:
            conn.execute(
                "SELECT binsim._alter(%s, %s::text[], %s::text[], %s)",
                [self.name, text_list(symmetric), text_list(asymmetric), measure],
            )

    def optimize(self, *, full: bool = False) -> int:
        """Index what was written through SQL, or with `full` all objects anew. Returns how many it indexed."""
        from binsim_db import index

        with self._session.transaction() as conn:
            return index.optimize(conn, self.name, full=full)

    def export(self, file: str | os.PathLike[str], *, format: str | None = None, force: bool = False) -> int:
        """Write the collection as csv, jsonl, parquet or fps. Returns how many objects."""
        from binsim_db.export import export

        return export(self._session, self.name, file, format=format, force=force)

    def drop(self) -> None:
        with self._session.transaction() as conn:
            conn.execute("SELECT binsim.drop_collection(%s)", [self.name])
