"""From a file, frame or query to a collection: read, code against the collection, load."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from binsim_db.bits.batch import Batch
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import IngestReport
from binsim_db.ingest.loading import Loader
from binsim_db.ingest.sources import read_source
from binsim_db.ingest.spool import Spool
from binsim_db.ingest.target import Target
from binsim_db.postgres.session import Connection, Session
from binsim_db.store import catalog
from binsim_db.store.catalog import StoredCollection

__all__ = ["ingest", "read_queries"]


def ingest(session: Session, name: str, source: Any, settings: IngestOptions) -> IngestReport:
    """Create or extend a collection, in one transaction."""
    report = IngestReport(name, settings.dry_run)
    if not settings.dry_run:
        session.ensure_schema()
    has_schema = not settings.dry_run or session.schema_revision() is not None
    with session.transaction(snapshot=settings.dry_run, needs_schema=has_schema) as connection:
        if settings.dry_run:
            stored = catalog.find(connection, name) if has_schema else None
            report.created = stored is None
        else:
            stored, report.created = catalog.open_for_ingest(connection, name, replacing=settings.replace_all)
        if settings.measure and has_schema:  # now, and not after a long load
            connection.execute("SELECT binsim._parse_measure(%s)", [settings.measure])
        if stored and settings.replace_all:
            stored = _emptied(connection, stored, settings)
        target = Target(connection, stored, settings, report)
        with closing(Loader(target)) as loader:
            with closing(read_source(source, target)) as parcels:
                for parcel in parcels:
                    loader.add(parcel)
                    if settings.progress:
                        settings.progress(len(parcel.batch))
            makes_nothing = report.created and target.width == 0 and not target.is_described
            if not loader.objects_seen and (settings.replace_all or makes_nothing):
                passing = " that pass --where" if settings.where else ""
                raise InputError(f"The input holds no objects{passing}, so nothing was changed.")
            loader.finish()
    if report.symmetric and report.asymmetric and target.measure is None:
        report.note("The default measure leaves symmetric attributes out; --measure mixed counts them.")
    return report


def _emptied(connection: Connection, stored: StoredCollection, settings: IngestOptions) -> StoredCollection | None:
    if settings.dry_run:
        return None
    catalog.clear(connection, stored.id)
    catalog.update(connection, stored.id, is_open=False, fingerprint_order=False, reading={})
    return catalog.require(connection, stored.name)


def read_queries(session: Session, name: str, source: Any, settings: IngestOptions) -> Iterator[Batch]:
    """Objects to search for, coded as an ingest would code them. Nothing is written.

    Items that an open collection lacks get positions past its last.
    """
    with closing(Spool[Batch]()) as batches:  # so that the caller's searches run outside our transaction
        with session.transaction(snapshot=True) as connection:
            stored = catalog.require(connection, name)
            target = Target(connection, stored, settings, IngestReport(name), for_queries=True)
            with closing(read_source(source, target)) as parcels:
                for parcel in parcels:
                    batches.append(parcel.batch)
        yield from batches
