"""Gathers coded rows into chunks, settles keys that are seen again, and writes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.errors import UniqueViolation

from binsim_db import index
from binsim_db.bits.arrays import encoded, first_rows, sized_slices
from binsim_db.bits.batch import Batch, Indices, PackedBits, concatenate
from binsim_db.bits.matrix import ones_per_row
from binsim_db.bits.packed import packed_row
from binsim_db.bits.sparse import BitRows, SparseBits, most_bytes, ones_in_all, repeated, zeros_like
from binsim_db.core.advice import Guess
from binsim_db.core.errors import ConflictError, InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import IngestReport
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import Traits
from binsim_db.formats.table import Locations
from binsim_db.ingest.coding.ancestors import Ancestors
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.rows import CodedRows
from binsim_db.ingest.loading import conflicts
from binsim_db.ingest.loading.dry_run import DryRunStore
from binsim_db.ingest.loading.numbering import Numbering
from binsim_db.ingest.reading import ItemListLayout, Reading
from binsim_db.store import catalog, ingesting
from binsim_db.store.catalog import StoredCollection

TEXT_BYTES_PER_CHUNK = 200_000_000  # of keys and metadata
LEAST_STORED_BYTES = 300  # what an object that is read back is reckoned to take, however few its bits


class Loader:
    """It also fills in the report. In a dry run it does everything but write."""

    def __init__(
        self,
        holders: index.Holders,
        stored: StoredCollection | None,
        codebook: Codebook,
        ancestors: Ancestors | None,
        options: IngestOptions,
        report: IngestReport,
    ) -> None:
        self._holders, self._connection, self._stored, self._codebook = holders, holders.connection, stored, codebook
        self._options, self._policy, self._report = options, options.on_conflict, report
        self._ancestors = ancestors
        self._writes_to = None if options.dry_run else stored
        self._saved_traits = ingesting.traits_of(stored) if stored else Traits()
        self.traits = replace(self._saved_traits, measure=options.measure or self._saved_traits.measure)
        self._has_objects = bool(stored and not holders.is_empty(stored.id))
        self._numbering = Numbering(holders, stored if self._has_objects else None, options)
        self._dry_run_store = DryRunStore()
        self._fields: dict[str, None] = {}
        self._input_has_objects = self._input_is_described = self._has_key_column = False
        # The rest is the chunk that is being gathered.
        self._batches: list[Batch] = []
        self._locations: list[Locations] = []
        self._rows = self._ones = self._text_bytes = 0
        self._states_absence = True

    def begin(self, reading: Reading) -> None:
        """Call it before the rows of each table."""
        self.traits = reading.traits
        self._input_is_described |= isinstance(reading.layout, ItemListLayout) and reading.layout.described is not None
        self._has_key_column = reading.key_column is not None
        self._report.key = self._report.key or reading.key_origin
        self._use_fields(field.name for field in reading.fields)
        for note in reading.notes:
            self._report.note(note)

    def add(self, rows: CodedRows) -> None:
        batch = rows.batch(self._numbering.next_keys)
        count = self._rows + len(batch)
        if self._batches and (
            count > self._holders.chunks_at_once * index.rows_per_chunk(batch.width, (self._ones + batch.ones) / count)
            or self._text_bytes > TEXT_BYTES_PER_CHUNK
            or rows.states_absence != self._states_absence
            # Widening a chunk makes new attributes absent, so it must end before one that may be unknown.
            or self._codebook.unknown_for_earlier(self._batches[-1].width)
            or max(self._codebook.unknown_with, default=-1) >= self._batches[-1].width
        ):
            self._flush(is_last=False)
        self._batches.append(batch)
        self._locations.append(rows.block.locations)
        self._rows += len(batch)
        self._ones += batch.ones
        self._text_bytes += batch.keys.nbytes + (0 if batch.metadata is None else batch.metadata.nbytes)
        self._states_absence, self._input_has_objects = rows.states_absence, True
        self._use_fields(rows.block.fields)
        if batch.unknown is not None:
            self._report.unknown_cells += ones_in_all(batch.unknown)
        if self._options.progress:
            self._options.progress(len(batch))

    def finish(self) -> None:
        codebook, report = self._codebook, self._report
        makes_nothing = report.created and codebook.width == 0 and not self._input_is_described
        if not self._input_has_objects and (self._options.replace_all or makes_nothing):
            passing = f" that pass {option('where')}" if self._options.where else ""
            raise InputError(f"The input holds no objects{passing}, so nothing was changed.")
        if self._batches:
            self._flush(is_last=True)
        if self._numbering.last is not None:
            self.traits = self.traits.remembering(last_number=self._numbering.last)
        if self._writes_to:
            self._save_attributes(self._writes_to.id, codebook.width)
            catalog.add_fields(self._connection, self._writes_to.id, list(self._fields))
            self._save_traits(self._writes_to.id, self.traits)  # A measure is checked against the attributes.
            self._holders.share_catalog(self._writes_to.name)
            self._holders.settle(self._writes_to)
        report.metadata, report.new_attributes = list(self._fields), codebook.width - codebook.first_new
        for attribute in codebook.in_input.values():
            (report.symmetric if attribute.kind == "symmetric" else report.asymmetric).append(attribute.name)

    def close(self) -> None:
        self._dry_run_store.close()

    def _use_fields(self, names: Iterable[str]) -> None:
        self._fields.update(dict.fromkeys(names))

    def _save_traits(self, collection_id: int, traits: Traits) -> None:
        ingesting.save_traits(self._connection, collection_id, self._saved_traits, traits)
        self._saved_traits = traits

    def _save_attributes(self, collection_id: int, width: int) -> None:
        """How objects are stored depends on whether the collection is open, so that is saved too."""
        self._save_traits(collection_id, replace(self._saved_traits, is_open=self.traits.is_open))
        self._codebook.save(collection_id, width)

    def _flush(self, *, is_last: bool) -> None:
        chunk = concatenate(self._batches)
        self._batches.clear()
        if self._writes_to:
            self._save_attributes(self._writes_to.id, chunk.width)
            catalog.add_fields(self._connection, self._writes_to.id, list(self._fields))
            self._holders.share_catalog(self._writes_to.name)
            self._inherit_unknowns(replace(self._writes_to, width=chunk.width))
        rows: Indices = np.arange(len(chunk))
        if self._report.key is not None:  # Objects that we numbered cannot clash.
            chunk, rows = self._without_repeats(chunk)
            if self._has_objects:
                chunk, rows = self._without_stored(chunk, rows)
        if not self._writes_to and not is_last:
            self._dry_run_store.write(chunk)
            self._has_objects = True
        while self._writes_to and len(chunk):
            try:
                with self._connection.transaction():
                    self._holders.add(self._writes_to.id, chunk)
                self._has_objects = True
                break
            except UniqueViolation:  # A writer in SQL has taken one of the keys since we looked.
                count = len(chunk)
                if self._report.key is not None:
                    chunk, rows = self._without_stored(chunk, rows)
                if len(chunk) == count:
                    raise ConflictError(
                        "Another transaction wrote one of these keys meanwhile. Nothing was changed: try again."
                    ) from None
        self._report.added += len(chunk)
        self._locations.clear()
        self._rows = self._ones = self._text_bytes = 0

    def _inherit_unknowns(self, collection: StoredCollection) -> None:
        due = {
            new: self._codebook.unknown_with.pop(new)
            for new in list(self._codebook.unknown_with)
            if new < collection.width
        }
        changed = []
        for batch in self._holders.read_all(collection) if due else ():
            gained = _inherited(batch, due)
            unknown = batch.unknown_or_zeros() | gained
            changed.append(replace(batch, unknown=unknown).take(np.flatnonzero(gained.any(axis=1))))
        for batch in filter(len, changed):
            self._holders.replace(collection.id, batch)

    def _location(self, row: int) -> str:
        for locations in self._locations:
            if row < len(locations):
                break
            row -= len(locations)
        return locations.of(row)

    def _without_repeats(self, chunk: Batch) -> tuple[Batch, Indices]:
        """One object for each key, and the row at which each first stood."""
        groups, keys = encoded(chunk.keys)
        if len(keys) == len(chunk):
            return chunk, np.arange(len(chunk))
        first = first_rows(groups, len(keys))
        repeats = np.flatnonzero(first[groups] != np.arange(len(chunk)))
        different = conflicts.differ(chunk.take(first[groups[repeats]]), chunk.take(repeats))
        if self._policy == "error" and different.any():
            row = repeats[different][0]
            earlier = first[groups[[row]]]
            raise self._conflict(chunk.take(earlier), chunk.take(np.array([row])), row, self._location(earlier[0]))
        self._count(different)
        if self._policy == "replace":
            last = first.copy()
            np.maximum.at(last, groups[repeats], repeats)
            return chunk.take(last), first
        objects = chunk.take(first)
        if self._policy == "merge":
            repeats = repeats[np.isin(groups[repeats], groups[repeats[different]])]
            objects = self._with_repeats_merged(objects, chunk, groups, repeats)
        return objects, first

    def _with_repeats_merged(self, objects: Batch, chunk: Batch, groups: Indices, repeats: Indices) -> Batch:
        """Each round merges the next row of every key, and sets aside the objects that have no more."""
        owners: Indices = np.arange(len(objects))
        done: list[tuple[Indices, Batch]] = []
        while len(repeats):
            going_on, turn = np.unique(groups[repeats], return_index=True)
            has_more = np.isin(owners, going_on)
            if not has_more.all():
                done.append((owners[~has_more], objects.take(np.flatnonzero(~has_more))))
            owners, objects = going_on, self._merged(objects.take(np.flatnonzero(has_more)), chunk.take(repeats[turn]))
            repeats = np.delete(repeats, turn)
        numbers, batches = zip(*done, (owners, objects), strict=True)
        return concatenate(batches).take(np.argsort(np.concatenate(numbers)))

    def _without_stored(self, chunk: Batch, rows: Indices) -> tuple[Batch, Indices]:
        """Settles the keys that the collection has, and gives the rest."""
        is_new = np.ones(len(chunk), np.bool_)
        for part in sized_slices(most_bytes(ones_per_row(chunk.possible), chunk.width).clip(LEAST_STORED_BYTES)):
            keys = chunk.keys[part]
            if not (found := self._earlier_versions(keys, chunk.width)):
                continue
            old = concatenate(found)
            if self._ancestors and not self._writes_to:  # A real run would have given them a new hierarchy by now.
                old = self._ancestors.closed(old)
            at = pc.index_in(old.keys, keys).to_numpy() + part.start
            is_new[at] = False
            new = chunk.take(at)
            if self._policy == "merge":
                new = self._merged(old, new)
            different = conflicts.differ(old, new)
            changed = np.flatnonzero(different)
            if len(changed) and self._policy == "error":
                one = changed[[at[changed].argmin()]]
                raise self._conflict(old.take(one), new.take(one), rows[at[one[0]]], None)
            self._count(different)
            if len(changed) and self._policy != "skip":
                if self._writes_to:
                    self._holders.replace(self._writes_to.id, new.take(changed))
                else:
                    self._dry_run_store.write(new.take(changed))
        return chunk if is_new.all() else chunk.take(np.flatnonzero(is_new)), rows[is_new]

    def _earlier_versions(self, keys: pa.Array, width: int) -> list[Batch]:
        found = [self._as_if_saved(batch, batch.width, width) for batch in self._dry_run_store.read(keys)]
        for batch in found:
            keys = keys.filter(pc.invert(pc.is_in(keys, batch.keys)))
        if self._stored:
            # Without the lock, a merge could undo a write in between.
            lock = self._policy == "merge" and bool(self._writes_to)
            collection = replace(self._stored, width=width)
            for batch in self._holders.read(collection, keys, lock=lock):
                found.append(batch if self._writes_to else self._as_if_saved(batch, self._stored.width, width))
        return found

    def _as_if_saved(self, batch: Batch, first_new: int, width: int) -> Batch:
        """An earlier object as it would be had a dry run saved the attributes from `first_new` on."""
        batch = batch.widened(width)
        unsaid = np.array([new for new in self._codebook.unknown_for_earlier(first_new) if new < width], np.int32)
        unknown = batch.unknown_or_zeros() | repeated(unsaid, len(batch), width)
        batch = replace(batch, unknown=unknown)
        due = {new: old for new, old in self._codebook.unknown_with.items() if first_new <= new < width}
        return replace(batch, unknown=unknown | _inherited(batch, due))

    def _merged(self, old: Batch, new: Batch) -> Batch:
        merged = conflicts.merged(old, new, self._only_listed(new.width))
        return self._ancestors.closed(merged) if self._ancestors else merged

    def _only_listed(self, width: int) -> PackedBits:
        if self._states_absence:
            return packed_row([at for at in self._ancestors.implied() if at < width] if self._ancestors else [], width)
        return ~packed_row([position for position in self._codebook.symmetric_positions() if position < width], width)

    def _count(self, different: np.ndarray) -> None:
        changed = int(different.sum())
        self._report.unchanged += len(different) - changed
        self._report.replaced += changed * (self._policy == "replace")
        self._report.merged += changed * (self._policy == "merge")
        self._report.skipped += changed * (self._policy == "skip")

    def _conflict(self, old: Batch, new: Batch, row: int, earlier: str | None) -> ConflictError:
        difference = conflicts.first_difference(old, new)
        name = difference if isinstance(difference, str) else self._codebook.name_at(difference)
        is_bit = isinstance(difference, int) and self.traits.remembered.positional
        what = "other bits, or another structure," if is_bit else f"another value of {quoted(name)}"
        other_key = f" If it is not the key, give {option('id')}." if earlier and self._has_key_column else ""
        return ConflictError(
            f"{self._location(row)}: the key {quoted(new.keys[0].as_py())} has {what} "
            f"in {earlier or quoted(self._report.collection)}. "
            f"Give {option('on_conflict', 'replace')}, merge or skip.{other_key}",
            [Guess("each row is an object of its own", {"no_id": True})] if earlier else [],
        )


def _inherited(batch: Batch, unknown_with: dict[int, int]) -> BitRows:
    """An object whose category is unknown may have had the category's new value."""
    unknown = batch.unknown_or_zeros()
    gained = zeros_like(unknown)
    for new, old in unknown_with.items():
        rows = np.flatnonzero((unknown & packed_row([old], batch.width)).any(axis=1))
        gained = gained | SparseBits.of_cells(rows, np.full(len(rows), new), len(batch))
    return gained
