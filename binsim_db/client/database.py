"""The way in: `connect`, and what concerns a whole database."""

import json
from collections.abc import Sequence
from typing import Any, Self

from binsim_db.client import writing
from binsim_db.client.collection import Collection
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import IngestReport
from binsim_db.core.measures import MEASURES
from binsim_db.core.messages import option
from binsim_db.core.options import Names
from binsim_db.core.results import CollectionSummary, MeasureInfo, Rows
from binsim_db.core.search_options import text_list
from binsim_db.postgres.revision import Status
from binsim_db.postgres.session import Session, Target
from binsim_db.store import contents
lazy from binsim_db.client import sharding
lazy from binsim_db.ingest import ingest


def connect(database: Target = None) -> Database:
    """Takes a URL, a SQLAlchemy Engine or Connection, or a psycopg Connection, whose transaction it joins.

    With none, it uses BINSIM_DATABASE_URL, or else a private local PostgreSQL.
    """
    return Database(Session(database))


class Database:
    """Safe to share between threads, unless it was made from a single connection."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections that it opened itself."""
        self._session.close()

    @property
    def has_shards(self) -> bool:
        """Whether its calls so far have found it to be a coordinator."""
        return self._session.has_shards

    def ingest(self, collection: str, source: Any = None, **options: Any) -> IngestReport:
        """Create or extend a collection from paths, a data frame, a matrix, a list or a mapping."""
        report = ingest(self._session, collection, source, IngestOptions.of(options))
        if not report.dry_run:
            writing.deliver(self._session, collection, patiently=True)
        return report

    def collection(self, name: str) -> Collection:
        contents.require_collection(self._session.query, name)
        return Collection(self._session, name)

    def create_collection(
        self,
        name: str,
        attributes: Names = (),
        symmetric: Names = (),
        measure: str | None = None,
        *,
        width: int | None = None,
    ) -> Collection:
        """An empty collection for `put`. With a `width` it holds hashes or fingerprints of so many bits.

        With neither that nor attributes it is open: each new item becomes an attribute.
        """
        names, symmetric_names = text_list(attributes), text_list(symmetric)
        if width is not None and (names or symmetric_names):
            raise InputError(f"Give either {option('width')} or the names of attributes, not both.")
        self._session.ensure_schema()
        with writing.changing(self._session, name) as conn:
            if width is None:
                contents.create(conn, name, names, symmetric_names, measure)
            else:
                contents.create_for_bits(conn, name, width, measure)
        return Collection(self._session, name)

    def follow(
        self,
        collection: str,
        source: str,
        key: str | None = None,
        items: str | Sequence[str] | None = None,
        bits: str | None = None,
        metadata: Names = (),
        tenant: str | None = None,
    ) -> Collection:
        """Make a collection of a table's rows, and keep it in step with them. The other arguments name its columns."""
        if items is not None and not isinstance(items, str):
            items = "{" + ",".join(json.dumps(name, ensure_ascii=False) for name in items) + "}"
        self._session.ensure_schema()
        with self._session.transaction() as conn:
            contents.follow(
                conn, collection, source, key=key, items=items, bits=bits, metadata=text_list(metadata), tenant=tenant
            )
        return Collection(self._session, collection)

    def unfollow(self, collection: str) -> None:
        """Stop keeping a collection in step with its table. The collection stays."""
        with self._session.transaction() as conn:
            contents.unfollow(conn, collection)

    def drop(self, name: str) -> None:
        Collection(self._session, name).drop()

    def optimize(self, *, full: bool = False) -> int:
        """Optimize every collection, each in a transaction of its own. Returns how many objects it moved."""
        return sum(Collection(self._session, each.name).optimize(full=full) for each in self.collections())

    def collections(self) -> Rows[CollectionSummary]:
        if self._session.schema_revision() is None:
            return Rows(CollectionSummary)
        return Rows(CollectionSummary, contents.summaries(self._session.query))

    @staticmethod
    def measures() -> Rows[MeasureInfo]:
        return Rows(MeasureInfo, (MeasureInfo(m.signature, list(m.aliases), m.formula, m.counted) for m in MEASURES))

    def upgrade(self) -> Status:
        """Install the schema, or bring it up to this client's, also on any shards."""
        return self._session.upgrade()

    def status(self) -> Status:
        return self._session.status()

    def shard(self, *urls: str, timeout: int | None = None) -> Status:
        """Make this database the coordinator of just these shards, and move each object to its own.

        `timeout` is how many seconds a shard may take over a question. With no addresses, only that changes.
        """
        sharding.change_shards(self._session, urls, sharding.just_these, timeout)
        return self.status()

    def add_shards(self, *urls: str) -> Status:
        """Spread the objects over these shards too. Doubling their number moves the fewest objects for each."""
        sharding.change_shards(self._session, urls, sharding.also_these, None)
        return self.status()

    def move_shard(self, number: int, url: str) -> Status:
        """Move a shard's objects to an empty database, or tell the coordinator where that shard is now."""
        sharding.change_shards(self._session, [url], sharding.in_place_of(number), None)
        return self.status()
