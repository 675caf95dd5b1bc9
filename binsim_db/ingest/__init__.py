"""From a file, frame or query to a collection, in one direction.

A format gives a plain table. `inference` gives a `Reading` of it. `coding` turns the table into bits by that reading.
`loading` writes them, and is the only step that changes the database.
"""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from binsim_db.bits.batch import Batch
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import IngestReport
from binsim_db.core.messages import counted, option
from binsim_db.core.remembered import Traits
from binsim_db.formats import sources_of
from binsim_db.formats.common.spool import Spool
from binsim_db.ingest.coding import coded_rows
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.rows import CodedRows, InvalidRows
from binsim_db.ingest.inference import inferred
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.loading.loader import Loader
from binsim_db.ingest.loading.numbering import Numbering
from binsim_db.ingest.query import query_table
from binsim_db.ingest.reading import Reading
from binsim_db.postgres.session import Connection, Session
from binsim_db.store import catalog, ingesting
from binsim_db.store.catalog import StoredCollection

__all__ = ["ingest", "read_queries"]


def ingest(session: Session, name: str, source: Any, options: IngestOptions) -> IngestReport:
    """Create or extend a collection, in one transaction."""
    report = IngestReport(name, options.dry_run)
    if not options.dry_run:
        session.ensure_schema()
    has_schema = not options.dry_run or session.schema_revision() is not None
    with session.transaction(snapshot=options.dry_run, needs_schema=has_schema) as connection:
        stored, report.created = _open(connection, name, options) if has_schema else (None, True)
        codebook = Codebook(connection, name, stored)
        with (
            closing(Loader(connection, stored, codebook, options, report)) as loader,
            closing(_read(connection, source, options, codebook, loader.traits, for_queries=False)) as steps,
        ):
            for step in steps:
                if isinstance(step, Reading):
                    loader.begin(step)
                elif isinstance(step, InvalidRows):
                    report.invalid += step.count
                    report.note(_left_out(step))
                else:
                    loader.add(step)
            loader.finish()
    if report.symmetric and report.asymmetric and loader.traits.measure is None:
        report.note(f"The default measure leaves symmetric attributes out; {option('measure', 'mixed')} counts them.")
    return report


def read_queries(session: Session, name: str, source: Any, options: IngestOptions) -> Iterator[Batch]:
    """Objects to search for, coded as an ingest would code them. Nothing is written.

    Items that an open collection lacks get positions past its last.
    """
    # The batches are set aside so that the caller's searches run outside our transaction.
    with closing(Spool[Batch]()) as batches:
        with session.transaction(snapshot=True) as connection:
            stored = catalog.require(connection, name)
            codebook, numbering = Codebook(connection, name, stored), Numbering(connection, None, options)
            traits = ingesting.traits_of(stored)
            with closing(_read(connection, source, options, codebook, traits, for_queries=True)) as steps:
                for step in steps:
                    if isinstance(step, CodedRows):
                        batches.append(step.batch(numbering.next_keys))
                    elif isinstance(step, InvalidRows):
                        logging.getLogger(__name__).warning(_left_out(step))
        yield from batches


def _left_out(rows: InvalidRows) -> str:
    return f"Left out {counted(rows.count, 'invalid structure')}, first at {rows.first_fault}"


def _open(connection: Connection, name: str, options: IngestOptions) -> tuple[StoredCollection | None, bool]:
    """The collection as the input finds it, and whether it is new. A dry run may have none to find."""
    if options.measure:  # A wrong name should not come to light only after a long load.
        ingesting.check_measure(connection, options.measure)
    if options.dry_run:
        found = catalog.find(connection, name)
        return None if options.replace_all else found, found is None
    stored, created = catalog.open_for_ingest(connection, name, replacing=options.replace_all)
    return ingesting.empty(connection, stored) if options.replace_all else stored, created


def _read(
    connection: Connection, given: Any, options: IngestOptions, codebook: Codebook, traits: Traits, *, for_queries: bool
) -> Generator[Reading | CodedRows | InvalidRows, None, None]:
    """Each source's reading, followed by its objects. A source meets the collection as those before have left it."""
    if (given is None) == (options.query is None):
        raise InputError(f"Give either a source to read, or {option('query')}.")
    for source in sources_of(given) if options.query is None else [partial(query_table, connection, options.query)]:
        known = Known(codebook.collection, traits, codebook.width, codebook.find, for_queries)
        codebook.takes_new_names = known.takes_new_names
        try:
            with inferred(source, options, known) as (table, reading):
                yield reading
                yield from coded_rows(table, reading, codebook)
        except UnicodeError as error:  # JSON and Python can spell half of a surrogate pair.
            raise InputError(f"The input holds text that is not Unicode: {error}.") from error
        traits = reading.traits
