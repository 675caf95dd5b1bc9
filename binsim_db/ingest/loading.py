"""Gathers parcels into chunks, settles keys that are seen again, and writes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.errors import UniqueViolation

from binsim_db import index
from binsim_db.bits.arrays import encoded, first_rows, packed, row_slices
from binsim_db.bits.batch import Batch, Indices, PackedBits, bytes_for, concatenate
from binsim_db.core.errors import ConflictError
from binsim_db.core.messages import quoted
from binsim_db.ingest import conflicts
from binsim_db.ingest.parcel import Parcel, Places
from binsim_db.ingest.rehearsal import Rehearsal
from binsim_db.ingest.target import Target
from binsim_db.store import storage
from binsim_db.store.catalog import StoredCollection

METADATA_BYTES_PER_CHUNK = 200_000_000


class Loader:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.report = target.report
        self.policy = target.settings.on_conflict
        self._writes_to = None if target.settings.dry_run else target.stored
        self.objects_seen = 0
        self._has_written = False
        self._rehearsal = Rehearsal()
        self._batches: list[Batch] = []
        self._places: list[Places] = []
        self._rows = self._text_bytes = 0
        self._states_absence = True

    def add(self, parcel: Parcel) -> None:
        batch = parcel.batch
        if self._batches and (
            self._rows + len(batch) > index.rows_per_chunk(batch.width)
            or self._text_bytes > METADATA_BYTES_PER_CHUNK
            or parcel.states_absence != self._states_absence
            or self.target.unknown_for_earlier(self._batches[-1].width)
            or max(self.target.unknown_like, default=-1) >= self._batches[-1].width
        ):
            self._flush(is_last=False)
        self._batches.append(batch)
        self._places.append(parcel.places)
        self._rows += len(batch)
        self.objects_seen += len(batch)
        self._text_bytes += batch.keys.nbytes + (0 if batch.metadata is None else batch.metadata.nbytes)
        self._states_absence = parcel.states_absence
        if batch.unknown is not None:
            self.report.unknown_cells += int(np.bitwise_count(batch.unknown).sum())

    def finish(self) -> None:
        if self._batches:
            self._flush(is_last=True)
        if self._writes_to:
            self.target.finish(self._writes_to)
            index.settle(self.target.connection, self._writes_to)

    def close(self) -> None:
        self._rehearsal.close()

    def _flush(self, *, is_last: bool) -> None:
        target = self.target
        chunk = concatenate(self._batches)
        self._batches.clear()
        if self._writes_to:
            target.save(self._writes_to.id, chunk.width)
            self._inherit_unknowns(replace(self._writes_to, width=chunk.width))
        rows: Indices = np.arange(len(chunk))
        if self.report.key is not None:  # numbers are new by construction
            chunk, rows = self._without_repeats(chunk)
            if target.had_objects or self._has_written:
                chunk, rows = self._without_stored(chunk, rows)
        if not self._writes_to and not is_last:
            self._rehearsal.write(chunk)
            self._has_written = True
        while self._writes_to and len(chunk):
            try:
                with target.connection.transaction():
                    index.add_objects(target.connection, self._writes_to.id, chunk)
                self._has_written = True
                break
            except UniqueViolation:  # a writer in SQL has taken one of the keys since we looked
                count = len(chunk)
                if self.report.key is not None:
                    chunk, rows = self._without_stored(chunk, rows)
                if len(chunk) == count:
                    raise ConflictError(
                        "Another transaction wrote one of these keys meanwhile. Nothing was changed: try again."
                    ) from None
        self.report.added += len(chunk)
        self._places.clear()
        self._rows = self._text_bytes = 0

    def _inherit_unknowns(self, collection: StoredCollection) -> None:
        target = self.target
        due = {new: target.unknown_like.pop(new) for new in list(target.unknown_like) if new < collection.width}
        changed = []
        for batch in storage.read_objects(target.connection, collection) if due else ():
            gained = _inherited(batch, due)
            unknown = batch.unknown_or_zeros() | gained
            changed.append(replace(batch, unknown=unknown).take(np.flatnonzero(gained.any(axis=1))))
        for batch in filter(len, changed):
            storage.replace_objects(target.connection, collection.id, batch)

    def _place(self, row: int) -> str:
        for places in self._places:
            if row < len(places):
                break
            row -= len(places)
        return places.of(row)

    def _without_repeats(self, chunk: Batch) -> tuple[Batch, Indices]:
        """One object for each key, and the row at which each first stood."""
        groups, keys = encoded(chunk.keys)
        if len(keys) == len(chunk):
            return chunk, np.arange(len(chunk))
        first = first_rows(groups, len(keys))
        repeats = np.flatnonzero(first[groups] != np.arange(len(chunk)))
        different = conflicts.differ(chunk.take(first[groups[repeats]]), chunk.take(repeats))
        for row in repeats[different][:1] if self.policy == "error" else ():
            earlier = first[groups[[row]]]
            raise self._conflict(chunk.take(earlier), chunk.take(np.array([row])), row, self._place(earlier[0]))
        self._count(different)
        if self.policy == "replace":
            last = first.copy()
            np.maximum.at(last, groups[repeats], repeats)
            return chunk.take(last), first
        objects = chunk.take(first)
        if self.policy == "merge":
            repeats = repeats[np.isin(groups[repeats], groups[repeats[different]])]
            only_listed = self._only_listed(chunk.width)
            while len(repeats):  # each round takes every key's next row
                owners, turn = np.unique(groups[repeats], return_index=True)
                values = conflicts.merged(objects.take(owners), chunk.take(repeats[turn]), only_listed)
                objects = conflicts.with_rows(objects, owners, values)
                repeats = np.delete(repeats, turn)
        return objects, first

    def _without_stored(self, chunk: Batch, rows: Indices) -> tuple[Batch, Indices]:
        """Settles the keys that the collection has, and gives the rest."""
        is_new = np.ones(len(chunk), np.bool_)
        for part in row_slices(len(chunk), max(chunk.present.shape[1], 300)):
            keys = chunk.keys[part]
            if not (found := self._earlier_versions(keys, chunk.width)):
                continue
            old = concatenate(found)
            at = pc.index_in(old.keys, keys).to_numpy() + part.start
            is_new[at] = False
            new = chunk.take(at)
            if self.policy == "merge":
                new = conflicts.merged(old, new, self._only_listed(chunk.width))
            different = conflicts.differ(old, new)
            changed = np.flatnonzero(different)
            if len(changed) and self.policy == "error":
                one = changed[[at[changed].argmin()]]
                raise self._conflict(old.take(one), new.take(one), rows[at[one[0]]], None)
            self._count(different)
            if len(changed) and self.policy != "skip":
                if self._writes_to:
                    storage.replace_objects(self.target.connection, self._writes_to.id, new.take(changed))
                else:
                    self._rehearsal.write(new.take(changed))
        return chunk if is_new.all() else chunk.take(np.flatnonzero(is_new)), rows[is_new]

    def _earlier_versions(self, keys: pa.Array, width: int) -> list[Batch]:
        target = self.target
        found = [self._as_if_saved(batch, batch.width, width) for batch in self._rehearsal.read(keys)]
        for batch in found:
            keys = keys.filter(pc.invert(pc.is_in(keys, batch.keys)))
        if target.stored:
            lock = self.policy == "merge" and bool(self._writes_to)  # or it would undo a write in between
            collection = replace(target.stored, width=width)
            for batch in storage.read_objects(target.connection, collection, keys=keys.to_pylist(), lock=lock):
                found.append(batch if self._writes_to else self._as_if_saved(batch, target.stored.width, width))
        return found

    def _as_if_saved(self, batch: Batch, first_new: int, width: int) -> Batch:
        """A dry run has not told earlier objects of the attributes that came after them."""
        margin = ((0, 0), (0, bytes_for(width) - batch.present.shape[1]))
        unknown = np.pad(batch.unknown_or_zeros(), margin)
        unknown |= _mask([new for new in self.target.unknown_for_earlier(first_new) if new < width], width)
        batch = Batch(batch.keys, width, np.pad(batch.present, margin), unknown, batch.metadata)
        due = {new: old for new, old in self.target.unknown_like.items() if first_new <= new < width}
        return replace(batch, unknown=unknown | _inherited(batch, due))

    def _only_listed(self, width: int) -> PackedBits:
        if self._states_absence:
            return _mask([], width)
        return ~_mask([a.position for a in self.target.symmetric_attributes() if a.position < width], width)

    def _count(self, different: np.ndarray) -> None:
        changed = int(different.sum())
        self.report.unchanged += len(different) - changed
        self.report.replaced += changed * (self.policy == "replace")
        self.report.merged += changed * (self.policy == "merge")
        self.report.skipped += changed * (self.policy == "skip")

    def _conflict(self, old: Batch, new: Batch, row: int, earlier: str | None) -> ConflictError:
        difference = conflicts.first_difference(old, new)
        name = difference if isinstance(difference, str) else self.target.name_at(difference)
        other_key = " If it is not the key, give --id or --no-id." if earlier else ""
        return ConflictError(
            f"{self._place(row)}: the key {quoted(new.keys[0].as_py())} has another value of "
            f"{quoted(name)} in {earlier or quoted(self.report.collection)}. "
            f"Give --on-conflict replace, merge or skip.{other_key}"
        )


def _inherited(batch: Batch, unknown_like: dict[int, int]) -> PackedBits:
    """An object whose category is unknown may have had the category's new value."""
    unknown = batch.unknown_or_zeros()
    gained = np.zeros_like(unknown)
    for new, old in unknown_like.items():
        gained[(unknown & _mask([old], batch.width)).any(axis=1)] |= _mask([new], batch.width)
    return gained


def _mask(positions: list[int], width: int) -> PackedBits:
    return packed(np.zeros(len(positions), np.int64), np.array(positions, np.int64), 1, width)
