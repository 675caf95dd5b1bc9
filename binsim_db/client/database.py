"""The way in: `connect`, and what concerns a whole database."""

from typing import TYPE_CHECKING, Any, Self

from binsim_db.client.collection import Collection
from binsim_db.client.query import Terms, text_list
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import IngestReport
from binsim_db.core.results import CollectionSummary, MeasureInfo, Rows
from binsim_db.postgres.session import Session, Target

if TYPE_CHECKING:
    from binsim_db.postgres.revision import Status


def connect(database: Target = None) -> "Database":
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

    def ingest(self, collection: str, source: Any = None, **options: Any) -> IngestReport:
        """Create or extend a collection from paths, a data frame, a matrix, or a mapping of key to items."""
        from binsim_db.ingest import ingest

        return ingest(self._session, collection, source, IngestOptions.of(options))

    def collection(self, name: str) -> Collection:
        self._session.query("SELECT (binsim._find(%s)).id", [name])
        return Collection(self._session, name)

    def create_collection(
        self, name: str, attributes: Terms = (), symmetric: Terms = (), measure: str | None = None
    ) -> Collection:
        """An empty collection for `put`. With no attributes it is open: each new item becomes one."""
        self._session.ensure_schema()
        with self._session.transaction() as conn:
            conn.execute(
                "SELECT binsim.create_collection(%s, %s::text[], %s::text[], %s)",
                [name, text_list(attributes), text_list(symmetric), measure],
            )
        return Collection(self._session, name)

    def drop(self, name: str) -> None:
        Collection(self._session, name).drop()

    def collections(self) -> Rows[CollectionSummary]:
        if self._session.schema_revision() is None:
            return Rows(CollectionSummary)
        rows = self._session.query("SELECT * FROM binsim.collections ORDER BY name")
        return Rows(CollectionSummary, (CollectionSummary(*row) for row in rows))

    @staticmethod
    def measures() -> Rows[MeasureInfo]:
        from binsim_db.core.measures import MEASURES

        return Rows(MeasureInfo, (MeasureInfo(m.signature, list(m.aliases), m.formula, m.counted) for m in MEASURES))

    def upgrade(self) -> "Status":
        """Install the schema, or bring it up to this client's."""
        return self._session.upgrade()

    def status(self) -> "Status":
        return self._session.status()
