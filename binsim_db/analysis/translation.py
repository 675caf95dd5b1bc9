"""Restates the objects of one collection in the attributes of another, as a search by their names would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from binsim_db.bits.arrays import row_slices
from binsim_db.bits.batch import Batch
from binsim_db.bits.sparse import SparseBits, as_sparse, cheaper, ones_in_all, stacked, without
from binsim_db.core.concepts import Concepts
from binsim_db.core.errors import InputError
from binsim_db.core.messages import listed, option, quoted
from binsim_db.core.remembered import Remembered
from binsim_db.core.words import NO_LABEL, YES_LABEL, fold
from binsim_db.postgres.session import Connection
from binsim_db.store import catalog, meanings
from binsim_db.store.catalog import Attribute, StoredCollection

BYTES_PER_CELL = 64  # of the memory that restating takes


def translated(conn: Connection, batch: Batch, ours: StoredCollection, theirs: StoredCollection) -> Batch:
    """The batch is of `ours`. Items that `theirs` lacks come after its own attributes."""
    translation = Translation(conn, ours, theirs)
    result = translation.of(batch)
    translation.check(result)
    return result


class Translation:
    """A state is numbered as twice its attribute's position, plus 1 if it is presence."""

    def __init__(self, conn: Connection, ours: StoredCollection, theirs: StoredCollection) -> None:
        self._ours, self._theirs = ours, theirs
        self._check_recipes(*(Remembered.from_json(collection.reading) for collection in (ours, theirs)))
        self._concepts = Concepts(*meanings.read_concepts(conn, theirs.id)) if theirs.has_concepts else None
        self._targets = catalog.attributes(conn, theirs.id)[: theirs.width]
        self._by_name = {fold(target.name): target for target in self._targets}
        self._by_term = {
            fold(f"{target.name}={target.label(state)}"): 2 * target.position + state
            for target in self._targets
            if target.kind == "symmetric" or _own_labels(target)
            for state in (0, 1)
        }
        self._new_items: dict[str, int] = {}
        self._lacking: dict[int, str] = {}  # the attribute of ours that each new item comes from
        links = [link for source in catalog.attributes(conn, ours.id)[: ours.width] for link in self._links(source)]
        states, meant = np.array(links, np.int64).reshape(-1, 2).T
        present = [(state, meaning >> 1) for state, meaning in links if meaning & 1]
        if self._concepts is not None:
            names = [target.name for target in self._targets] + list(self._new_items)
            present += [
                (state, self._item(ancestor, ancestor))
                for state, position in present
                for ancestor in self._concepts.ancestors(names[position])
            ]
        # For each of our states, the attributes of theirs that it makes known, and those that it makes present.
        self._settled = SparseBits.of_cells(states, meant >> 1, 2 * ours.width)
        having, had = np.array(present, np.int64).reshape(-1, 2).T
        self._present = SparseBits.of_cells(having, had, 2 * ours.width)
        is_same = ours.width == theirs.width and np.array_equal(states, meant)
        self._changes_nothing = is_same and not theirs.has_hierarchy

    def _check_recipes(self, ours: Remembered, theirs: Remembered) -> None:
        """Attributes that were made in different ways cannot be matched by name."""
        kinds = ours.fingerprint_type, theirs.fingerprint_type
        if all(kinds) and kinds[0] != kinds[1]:
            raise self._refusal(f"their fingerprints are of the types {quoted(kinds[0])} and {quoted(kinds[1])}.")
        cuts = {fold(each.field): each.attributes for each in theirs.bins}
        for each in ours.bins:
            wanted = cuts.get(fold(each.field), each.attributes)
            if list(map(fold, wanted)) != list(map(fold, each.attributes)):
                raise self._refusal(
                    f"the first cuts {quoted(each.field)} into {listed(each.attributes)}, and the second into "
                    f"{listed(wanted)}. Give both the same cuts with {option('bins')}."
                )

    def _links(self, source: Attribute) -> Iterator[tuple[int, int]]:
        """Pairs of a state of ours and the state of theirs that it means. Plain absence needs none."""
        if target := self._by_name.get(fold(self._main_name(source.name))):
            flipped = self._is_flipped(source, target)
            for state in (1, 0) if flipped or target.kind == "symmetric" else (1,):
                yield 2 * source.position + state, 2 * target.position + (state ^ flipped)
            return
        # Among items, a state such as gender=F may be an attribute of its own on either side.
        for state in (1, 0) if source.kind == "symmetric" else (1,):
            term = source.term(state)
            meaning = self._by_term.get(fold(term))
            if fold(term) in self._by_name or meaning is None:
                meaning = 2 * self._item(self._main_name(term), source.name) + 1
            yield 2 * source.position + state, meaning

    def _main_name(self, name: str) -> str:
        """An alternative id or a title stands for its term."""
        return name if self._concepts is None else self._concepts.main_name(name, quoted(self._ours.name))

    def _item(self, name: str, origin: str) -> int:
        if target := self._by_name.get(fold(name)):
            return target.position
        position = self._new_items.setdefault(fold(name), self._theirs.width + len(self._new_items))
        self._lacking.setdefault(position, origin)
        return position

    def _is_flipped(self, source: Attribute, target: Attribute) -> bool:
        """Whether the two collections code the same labels the other way round."""
        ours, theirs = _own_labels(source), _own_labels(target)
        if ours and theirs and len(ours | theirs) <= 2:
            label, state = next(iter(ours.items()))
            if label in theirs:
                return state != theirs[label]
            # A label that they have not met is the opposite of the one that they have.
            return state == next(iter(theirs.values()))
        # Presence means the same with or without a label, but neither state of a symmetric attribute is a yes.
        if not (ours and (theirs or source.kind == "symmetric")) and not (theirs and target.kind == "symmetric"):
            return False
        first, second = (f"{quoted(each.label(1))} or {quoted(each.label(0))}" for each in (source, target))
        raise self._refusal(f"{quoted(source.name)} is {first} in the first, and {second} in the second.")

    def of(self, batch: Batch) -> Batch:
        if self._changes_nothing:
            return batch
        width = self._theirs.width + len(self._new_items)
        telling = np.flatnonzero(self._settled.counts()[::2])  # These attributes' absence means something.
        symmetric = np.array([target.position for target in self._targets if target.kind == "symmetric"], np.int64)
        cells = ones_in_all(batch.possible) // max(1, len(batch)) + len(telling) + len(symmetric)
        present, unknown = [], []
        for rows in row_slices(len(batch), BYTES_PER_CELL * cells):
            count = rows.stop - rows.start
            ones = as_sparse(batch.present[rows])
            doubts = SparseBits.zeros(count) if batch.unknown is None else as_sparse(batch.unknown[rows])
            zeros = as_sparse(without(SparseBits.repeating(telling, count), ones | doubts))
            has = _meant(self._present, ones, zeros)
            # As in a search, a symmetric attribute that the query does not name is unknown.
            open_questions = _meant(self._settled, doubts, doubts) | SparseBits.repeating(symmetric, count)
            left = as_sparse(without(open_questions, has | _meant(self._settled, ones, zeros)))
            present.append(cheaper(has, width))
            unknown.append(left.keeping(left.positions < self._theirs.width))
        nothing = SparseBits.zeros(0)
        return replace(
            batch, width=width, present=stacked([nothing, *present], width), unknown=stacked([nothing, *unknown], width)
        )

    def check(self, result: Batch) -> None:
        """A closed collection takes no new items, and two closed ones must ask the same questions."""
        if self._theirs.is_open:
            return
        lacking = list(self._lacking)
        unasked: Sequence[int] = ()
        if self._ours.is_open:
            lacking = np.intersect1d(lacking, as_sparse(result.present).positions).tolist()
        else:
            answered = np.union1d(self._settled.positions, self._present.positions)
            unasked = np.setdiff1d(np.arange(self._theirs.width), answered).tolist()
        sides = (
            (self._ours, list(dict.fromkeys(self._lacking[position] for position in lacking))),
            (self._theirs, [self._targets[position].name for position in unasked]),
        )
        if only := [f"Only {quoted(collection.name)} has {listed(names)}." for collection, names in sides if names]:
            raise self._refusal(f"their attributes differ. {' '.join(only)} Rename or drop those attributes.")

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{quoted(self._ours.name)} cannot be compared with {quoted(self._theirs.name)}: {reason}")


def _own_labels(attribute: Attribute) -> dict[str, int]:
    """The state of each folded label, unless they are just yes and no."""
    labels = {1: attribute.present_label, 0: attribute.absent_label}
    states = {fold(label): state for state, label in labels.items() if label is not None}
    return {} if states.items() <= {YES_LABEL: 1, NO_LABEL: 0}.items() else states


def _meant(meanings: SparseBits, ones: SparseBits, zeros: SparseBits) -> SparseBits:
    """For each row, all that `meanings` lists for the presence of its `ones` and for the absence of its `zeros`."""
    rows = np.concatenate([ones.cells()[0], zeros.cells()[0]])
    owners, positions = meanings[np.concatenate([2 * ones.positions + 1, 2 * zeros.positions])].cells()
    return SparseBits.of_cells(rows[owners], positions, len(ones))
