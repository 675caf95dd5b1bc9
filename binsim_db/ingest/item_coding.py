"""Objects that are given as the names of what they have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import encoded, first_rows, packed, row_slices, trimmed
from binsim_db.bits.batch import Batch, Indices, bytes_for
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.words import YES_LABEL
from binsim_db.ingest.labels import code_of_label
from binsim_db.ingest.parcel import Parcel, Places
from binsim_db.ingest.target import Target
from binsim_db.store.catalog import Attribute

NO_ITEM = -1


@dataclass(frozen=True)
class Mentions:
    """Object `rows[i]` names `names[codes[i]]`."""

    rows: Indices
    codes: Indices
    names: pa.Array

    @classmethod
    def of_lists(cls, lists: pa.Array) -> "Mentions":
        lengths = lists.value_lengths().fill_null(0).to_numpy()
        return cls(np.repeat(np.arange(len(lists), dtype=np.int32), lengths), *encoded(lists.flatten()))


class ItemCoder:
    """An item that is not named is absent. A symmetric attribute is named `gender=F`, or else is unknown."""

    def __init__(self, target: Target, *, closed_and_lacking: Sequence[int] | None = None) -> None:
        """The export of a closed collection states absence, and lacks the attributes that are given here."""
        self.target = target
        self._is_closed = closed_and_lacking is not None
        if not self._is_closed and target.width == 0 and not target.for_queries:
            target.is_open = True
        symmetric = [attribute.position for attribute in target.symmetric_attributes()]
        self._unknown_unless_named = np.array([*symmetric, *(closed_and_lacking or ())], np.int64)
        # Twice an attribute's position, plus 1 where the name says that it is present.
        self._states: dict[str | None, int] = {None: NO_ITEM, "": NO_ITEM}

    def states(self, mentions: Mentions, places: Places) -> Indices:
        """What each mention says."""
        names = trimmed(mentions.names).to_pylist()
        new = [code for code, name in enumerate(names) if name not in self._states]
        if new:
            first = first_rows(mentions.codes, len(names))
            new = [code for code in new if first[code] < len(mentions.codes)]
            for code, attribute in zip(new, self.target.find([names[code] for code in new]), strict=True):
                place = places.of(mentions.rows[first[code]])
                self._states[names[code]] = self._state(names[code], attribute, place)
        return np.array([self._states.get(name, NO_ITEM) for name in names], np.int32)[mentions.codes]

    def _state(self, name: str, attribute: Attribute | None, place: str) -> int:
        label = YES_LABEL if attribute and attribute.kind == "symmetric" else None
        for cut in (i for i, character in enumerate(name) if character == "=" and attribute is None):
            (stem,) = self.target.find([name[:cut]])
            if stem and (stem.kind == "symmetric" or stem.present_label or stem.absent_label):
                attribute, label = stem, name[cut + 1 :].strip()
        attribute = attribute or self.target.add(name, "asymmetric", place, unknown_before=False)
        self.target.used([attribute])
        return 2 * attribute.position + (1 if label is None else code_of_label(self.target, attribute, label, place))

    def positions(self, mentions: Mentions, places: Places) -> tuple[Indices, Indices]:
        """The rows and positions of bare names, as a list of unknowns has them."""
        names = trimmed(mentions.names).to_pylist()
        found = self.target.find([name or "" for name in names])
        first = first_rows(mentions.codes, len(names))
        table = np.full(len(names), NO_ITEM)
        for code, (name, attribute) in enumerate(zip(names, found, strict=True)):
            if name:
                place = places.of(mentions.rows[first[code]])
                attribute = attribute or self.target.add(name, "asymmetric", place, unknown_before=False)
                self.target.used([attribute])
                table[code] = attribute.position
        positions = table[mentions.codes]
        return mentions.rows[positions != NO_ITEM], positions[positions != NO_ITEM]

    def parcels(
        self,
        keys: pa.Array,
        places: Places,
        rows: Indices,
        states: Indices,
        metadata: pa.Array | None = None,
        unknowns: tuple[Indices, Indices] | None = None,
    ) -> Iterator[Parcel]:
        """`rows` must be in ascending order."""
        width, unsaid = self.target.width, self._unknown_unless_named
        for part in row_slices(len(keys), bytes_for(width)):
            count = part.stop - part.start
            at, said = _within(part, rows, states)
            ones, zeros = (said & 1 == 1) & (said != NO_ITEM), said & 1 == 0
            present = packed(at[ones], said[ones] >> 1, count, width)
            unknown = None
            if len(unsaid) or zeros.any() or (unknowns and len(unknowns[0])):
                absent = packed(at[zeros], said[zeros] >> 1, count, width)
                unknown = packed(np.zeros_like(unsaid), unsaid, 1, width) & ~(present | absent)
                doubted = packed(*_within(part, *unknowns), count, width) if unknowns else 0
                self._check_agreement(present & absent | (present | absent) & doubted, places.take(part))
                unknown |= doubted
            notes = None if metadata is None else metadata[part]
            yield Parcel(Batch(keys[part], width, present, unknown, notes), places.take(part), self._is_closed)

    def _check_agreement(self, contradicted: np.ndarray, places: Places) -> None:
        for row in np.flatnonzero(contradicted.any(axis=1))[:1]:
            name = self.target.name_at(int(np.unpackbits(contradicted[row]).argmax()))
            raise InputError(f"{places.of(row)}: {quoted(name)} is given two different values.")


def _within(part: slice, rows: Indices, values: Indices) -> tuple[Indices, Indices]:
    start, stop = np.searchsorted(rows, np.array([part.start, part.stop], rows.dtype))
    return rows[start:stop] - part.start, values[start:stop]
