"""From a file, frame or query to a collection, in one direction.

A format gives a plain table. `inference` gives a `Reading` of it. `coding` turns the table into bits by that reading.
`loading` writes them, and is the only step that changes the database.
After an error, `trying` looks for options that work.
"""

import logging
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from binsim_db.bits.batch import Batch
from binsim_db.bits.matrix import column_sums
from binsim_db.bits.sparse import SparseBits
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import ColumnRole, IngestReport
from binsim_db.core.messages import counted, option
from binsim_db.core.remembered import Traits
from binsim_db.formats import Source, sources_of
from binsim_db.formats.table import Expected, Table
from binsim_db.index import Holders
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.rows import CodedRows, InvalidRows
from binsim_db.ingest.column_roles import column_roles
from binsim_db.ingest.inference import inferred
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.loading.loader import Loader
from binsim_db.ingest.loading.numbering import Numbering
from binsim_db.ingest.meanings import Meanings, note_what_was_replaced
from binsim_db.ingest.query import query_table
from binsim_db.ingest.reading import Reading
from binsim_db.ingest.trying import advising
from binsim_db.postgres import spanning
from binsim_db.postgres.session import Connection, Session
from binsim_db.postgres.shards.two_phase import Span
from binsim_db.store import catalog, ingesting
from binsim_db.store.catalog import StoredCollection

__all__ = ["ingest", "read_queries"]


class Queries(NamedTuple):
    batches: list[Batch]
    new_items: dict[int, str]  # the names that an open collection lacks, by their positions past its last
    collection: StoredCollection  # as it was when they were coded
    items: dict[int, catalog.Attribute] | None  # If they are to be asked by names, the attributes that this takes.


class _Input:
    """What a caller gave, as sources."""

    def __init__(self, given: Any, options: IngestOptions, label: str | None = None) -> None:
        if (given is None) == (options.query is None):
            raise InputError(f"Give either a source to read, or {option('query')}.")
        self.connection: Connection  # A query runs in the transaction that is reading.
        self.sources = sources_of(given) if options.query is None else [self._query]
        self.meanings = Meanings(options)
        self.opened: list[Source] = []
        self.columns: list[ColumnRole] = []
        self._label = label
        self.tried: list[CodedRows] | None = None  # Only a trial keeps the objects.

    def try_on(self, samples: Sequence[Source]) -> list[CodedRows]:
        """From now on it reads these samples. It gives the list that will hold their objects."""
        self.sources, self.tried = list(samples), []
        return self.tried

    def _query(self, options: IngestOptions, expected: Expected) -> AbstractContextManager[Table]:
        return query_table(self.connection, options.query or "", options, expected)

    def steps(
        self, options: IngestOptions, codebook: Codebook, traits: Traits, *, for_queries: bool
    ) -> Generator[Reading | CodedRows | InvalidRows]:
        """Each source's reading, followed by its objects. A source meets the collection as those before left it."""
        for source in self.sources:
            self.opened.append(source)
            known = Known(codebook.collection, traits, codebook.width, codebook.find, for_queries).labelled(self._label)
            codebook.takes_new_names = known.takes_new_names
            try:
                with inferred(source, options, known) as (table, reading):
                    if options.dry_run and self.tried is None:
                        self.columns = self.columns or column_roles(table, reading)
                    yield reading
                    for rows in self.meanings.coded_rows(table, reading, codebook, options):
                        if self.tried is not None and isinstance(rows, CodedRows):
                            self.tried.append(rows)
                        yield rows
            except UnicodeError as error:  # JSON and Python can spell half of a surrogate pair.
                raise InputError(f"The input holds text that is not Unicode: {error}.") from error
            traits = reading.traits


def ingest(session: Session, name: str, source: Any, options: IngestOptions) -> IngestReport:
    """Create or extend a collection, in one transaction."""
    given = _Input(source, options)

    def trial(samples: Sequence[Source], guessed: IngestOptions) -> tuple[str, list[CodedRows]]:
        parts = given.try_on(samples)
        return _load(session, name, given, replace(guessed, dry_run=True)).outcome(), parts

    with advising(trial, given.sources, given.opened, options):
        return _load(session, name, given, options)


def read_queries(session: Session, name: str, source: Any, options: IngestOptions, label: str | None = None) -> Queries:
    """Objects to search for, coded as an ingest would code them, with the column `label` as their metadata."""
    given = _Input(source, options, label)

    def trial(samples: Sequence[Source], guessed: IngestOptions) -> tuple[str, list[CodedRows]]:
        parts = given.try_on(samples)
        count = sum(map(len, _queries(session, name, given, guessed).batches))
        return f"{count:,} {'query' if count == 1 else 'queries'}", parts

    with advising(trial, given.sources, given.opened, options):
        return _queries(session, name, given, options)


def _load(session: Session, name: str, given: _Input, options: IngestOptions) -> IngestReport:
    report = IngestReport(name, options.dry_run)
    if not options.dry_run:
        session.ensure_schema()
    has_schema = not options.dry_run or session.schema_revision() is not None
    with _transaction(session, options, has_schema) as span:
        connection, holders = span.connection, Holders(span)
        replaced = catalog.find(connection, name) if has_schema and options.replace_all else None
        stored, report.created = _open(span, name, options) if has_schema else (None, True)
        if stored and not options.dry_run:
            stored = given.meanings.save_given(connection, stored, report)
            holders.open(name)
        codebook = given.meanings.codebook(connection, name, stored)
        with (
            # A query may read this very collection, and PL/Proxy cannot see what this transaction has sent the shards.
            session.transaction() if span.shards and options.query else nullcontext(connection) as given.connection,
            closing(Loader(holders, stored, codebook, given.meanings.ancestors, options, report)) as loader,
            closing(given.steps(options, codebook, loader.traits, for_queries=False)) as steps,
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
        traits = given.meanings.finish(holders, codebook, loader.traits, options, report)
        holders.close(name)
    report.columns = given.columns
    if replaced:
        note_what_was_replaced(replaced, traits, options, report)
    if report.symmetric and report.asymmetric and traits.measure is None:
        report.note(f"The default measure leaves symmetric attributes out; {option('measure', 'mixed')} counts them.")
    return report


def _transaction(session: Session, options: IngestOptions, has_schema: bool) -> AbstractContextManager[Span]:
    if options.dry_run or (options.query is not None and not session.concurrent):
        return spanning.alone(session, snapshot=options.dry_run, needs_schema=has_schema)
    return spanning.with_shards(session)


def _queries(session: Session, name: str, given: _Input, options: IngestOptions) -> Queries:
    batches = []
    with session.transaction(snapshot=True) as connection:
        stored = catalog.require(connection, name)
        given.connection, codebook = connection, given.meanings.codebook(connection, name, stored)
        numbering = Numbering(Holders(Span(connection)), None, options)
        with closing(given.steps(options, codebook, ingesting.traits_of(stored), for_queries=True)) as steps:
            for step in steps:
                if isinstance(step, CodedRows):
                    batches.append(step.batch(numbering.next_keys))
                elif isinstance(step, InvalidRows) and given.tried is None:
                    logging.getLogger(__name__).warning(_left_out(step))
        items = _named_in(batches, stored, codebook)
    named = codebook.attributes() if codebook.concepts else codebook.in_input.values()  # The first has ancestors too.
    new_items = {item.position: item.name for item in named if item.position >= codebook.first_new}
    return Queries(batches, new_items, stored, items)


def _named_in(
    batches: list[Batch], stored: StoredCollection, codebook: Codebook
) -> dict[int, catalog.Attribute] | None:
    """An open collection may grow before it is asked, and for a long tail the names are far shorter than the bits."""
    symmetric = codebook.symmetric_positions()
    if not stored.is_open and (symmetric or not all(isinstance(batch.possible, SparseBits) for batch in batches)):
        return None
    used = (np.flatnonzero(column_sums(batch.possible, np.arange(len(batch)))).tolist() for batch in batches)
    if codebook.in_input.keys() >= set(symmetric).union(*used):
        return {at: item for at, item in codebook.in_input.items() if at < codebook.first_new}
    return {item.position: item for item in codebook.attributes() if item.position < codebook.first_new}


def _left_out(rows: InvalidRows) -> str:
    return f"Left out {counted(rows.count, 'invalid structure')}, first at {rows.first_fault}"


def _open(span: Span, name: str, options: IngestOptions) -> tuple[StoredCollection | None, bool]:
    """The collection as the input finds it, and whether it is new. A dry run may have none to find."""
    connection = span.connection
    if options.measure:  # A wrong name should not come to light only after a long load.
        ingesting.check_measure(connection, options.measure)
    if options.dry_run:
        found = catalog.find(connection, name)
        return None if options.replace_all else found, found is None
    # Other writers could not see what goes straight to the shards, so they must wait.
    stored, created = catalog.open_for_ingest(connection, name, alone=options.replace_all or bool(span.shards))
    return ingesting.empty(connection, stored) if options.replace_all else stored, created
