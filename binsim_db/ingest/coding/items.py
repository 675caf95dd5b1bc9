"""Codes objects that are given as the names of what they have."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from binsim_db.bits.arrays import (
    encoded,
    first_rows,
    first_true,
    joined,
    matching,
    sized_slices,
    texts_of,
    trimmed,
)
from binsim_db.bits.batch import Indices
from binsim_db.bits.sparse import BitRows, as_sparse, most_bytes, repeated, with_ones_at, without, zeros_like
from binsim_db.core.advice import Guess
from binsim_db.core.errors import InputError
from binsim_db.core.limits import MAX_WIDTH
from binsim_db.core.messages import quoted
from binsim_db.core.words import NEVER_LABELS, NO_WORDS, YES_WORDS, fold
from binsim_db.formats.common.json_columns import json_objects
from binsim_db.formats.common.spool import Spool
from binsim_db.formats.table import LIST_SEPARATOR, BitBlock, ItemBlock, ItemTable, Locations
from binsim_db.ingest.coding.codebook import Codebook, check_width
from binsim_db.ingest.coding.labels import state_of_label
from binsim_db.ingest.coding.rows import CodedRows
from binsim_db.ingest.reading import ItemColumn, ItemColumnsLayout, ItemListLayout, Reading
from binsim_db.ingest.sheets.lists import items_of_written_list
from binsim_db.ingest.sheets.metadata import group_by_key
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, NO, POSITIVE, UNSTATED, YES

NO_ITEM, UNSEEN = -1, -2
MANY_NAMES = 20_000
_LIKE_A_STATE = rf"(?i)=\s*({'|'.join(sorted(NEVER_LABELS))})\s*$"


@dataclass(frozen=True)
class Mentions:
    """Row `rows[i]` makes the statement `statements[i]`. The rows ascend.

    A statement is twice an attribute's position, plus 1 if it says that the attribute is present. Or it is NO_ITEM.
    """

    rows: Indices
    statements: Indices

    def apart_from(self, others: Mentions) -> Mentions:
        """Without those that name the same attribute in the same row as one of the others."""
        if not len(self.rows):
            return self
        own, theirs = (each.rows.astype(np.int64) << 32 | each.statements >> 1 for each in (self, others))
        kept = ~np.isin(own, theirs)
        return Mentions(self.rows[kept], self.statements[kept])

    def bits(self, part: slice, state: int, width: int) -> BitRows:
        """For some of the rows, the attributes that they give this state."""
        start, stop = np.searchsorted(self.rows, np.array([part.start, part.stop], self.rows.dtype))
        rows, statements = self.rows[start:stop], self.statements[start:stop]
        chosen = (statements & 1 == state) & (statements != NO_ITEM)
        return with_ones_at(rows[chosen] - part.start, statements[chosen] >> 1, part.stop - part.start, width)


def code_item_table(
    table: ItemTable, reading: Reading, layout: ItemListLayout, codebook: Codebook
) -> Iterator[CodedRows]:
    described, positions = layout.described or (), set()
    for wanted, found in zip(described, codebook.find([attribute.name for attribute in described]), strict=True):
        attribute = codebook.use(wanted.name, wanted.kind, table.source, unknown_before=layout.states_absence)
        if found is None and not wanted.is_unlabelled:
            codebook.relabel(attribute, wanted.present_label, wanted.absent_label)
        positions.add(attribute.position)
    lacking = [p for p in range(codebook.width) if p not in positions] if layout.states_absence else None
    coder = _ItemCoder(codebook, reading.traits.is_open, lacking)
    coder.terms = {
        a.term(state): (a.name, a.label(state)) for a in described if a.kind == "symmetric" for state in (0, 1)
    }
    for block, (numbers,) in coder.looking_ahead(table.blocks, lambda block: [block.present], table.source):
        is_first = codebook.width == 0
        named = coder.mentions(block.present, block.locations, numbers, with_states=True)
        if is_first and table.separator:
            _check_are_no_cells(named, codebook, table.source)
        doubted = None if block.unknown is None else coder.mentions(block.unknown, block.locations, with_states=False)
        yield from coder.rows(block, named, doubted)


def code_item_columns(
    sheet: Sheet, reading: Reading, layout: ItemColumnsLayout, codebook: Codebook
) -> Iterator[CodedRows]:
    if not sheet.pages.rows:
        return
    coder = _ItemCoder(codebook, reading.traits.is_open, unasked=layout.unasked)
    groups = group_by_key(sheet, reading.key_column, reading.fields)
    pages = ((page, [_lists(page, column, layout.separator) for column in layout.columns]) for page in sheet.pages)
    parts, done = [], 0
    for (page, columns), numbers in coder.looking_ahead(pages, lambda entry: entry[1], sheet.source):
        counts = np.full(len(page.block), YES, np.uint8)
        if layout.count_column is not None:
            counts = page.meanings[page.block.codes[layout.count_column]]
        for lists, own in zip(columns, numbers, strict=True):
            mentions = coder.mentions(lists, page.block.locations, own, with_states=True)
            parts.append((groups.owners[done + mentions.rows], mentions.statements, counts[mentions.rows]))
        for column in layout.questions:
            position = codebook.use(sheet.names[column], "asymmetric", sheet.source, unknown_before=True).position
            answers = page.meanings[page.block.codes[column]]
            if not sheet.meanings_of(column) & NO:
                answers = np.where(answers == BLANK, np.uint8(NO), answers)
            parts.append((groups.owners[done : done + len(answers)], np.full(len(answers), 2 * position + 1), answers))
        done += len(page.block)
    rows, statements, counts = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows, kind="stable")
    there, unsure = (order[counts[order] & meanings != 0] for meanings in (YES | POSITIVE, UNSTATED))
    metadata = json_objects([(field.name, values) for field, values in groups.values.items()])
    objects = ItemBlock(groups.locations, groups.keys, None, metadata=metadata)
    named, doubted = Mentions(rows[there], statements[there]), Mentions(rows[unsure], statements[unsure] | 1)
    yield from coder.rows(objects, named, doubted.apart_from(named))


def _lists(page: Page, column: ItemColumn, separator: str | None) -> pa.Array:
    unstated = page.meanings[page.block.codes[column.column]] & UNSTATED != 0
    cells = pc.if_else(pa.array(unstated), None, page.block.column(column.column))
    if column.has_written_lists:
        cells = texts_of([items_of_written_list(cell) for cell in cells.to_pylist()])
    elif separator is not None:
        cells = pc.replace_substring(cells, separator, LIST_SEPARATOR)
    lists = pc.split_pattern(cells, LIST_SEPARATOR)
    if not column.prefix:
        return lists
    names = trimmed(lists.values)
    return type(lists).from_arrays(lists.offsets, pc.if_else(pc.equal(names, ""), "", joined(column.prefix, names)))


def _check_are_no_cells(mentions: Mentions, codebook: Codebook, source: str) -> None:
    """Lines that mostly say 0 and 1 again and again are the rows of a table."""
    words = [attribute for attribute in codebook.find(sorted(YES_WORDS | NO_WORDS)) if attribute]
    chosen = np.isin(mentions.statements, [2 * attribute.position + 1 for attribute in words])
    if len(words) > 1 and 2 * chosen.sum() > np.count_nonzero(mentions.statements != NO_ITEM):
        in_rows = mentions.rows[chosen].astype(np.int64) << 32 | mentions.statements[chosen]
        if 4 * len(np.unique(in_rows)) <= 3 * len(in_rows):
            raise InputError(
                f"{source}: most of its items would be yes/no words such as {quoted(words[0].name)}, "
                "so it is a table, and no list of baskets.",
                [Guess("it is a table", {"format": "csv"}, is_layout=True)],
            )


class _ItemCoder:
    """An item that is not named is absent. A symmetric attribute is named as in `gender=F`, or else is unknown."""

    def __init__(
        self, codebook: Codebook, is_open: bool, lacking: Sequence[int] | None = None, unasked: Sequence[int] = ()
    ) -> None:
        """`lacking` is given if the rows state absence, and has the attributes that they know nothing about."""
        self._codebook, self._is_open, self._states_absence = codebook, is_open, lacking is not None
        self.terms: dict[str, tuple[str, str]] = {}  # the name and label in each term that an export has described
        self._unknown_unless_named = np.unique(np.array([*codebook.symmetric_positions(), *(lacking or unasked)], int))
        self._ahead = texts_of([])  # the names that were seen ahead
        self._by_number = np.zeros(0, np.int32)  # the statement that each of those makes
        self._coming: dict[str, str] | None = None
        self._first_new = codebook.width
        self._statements: dict[bool, dict[str | None, int]] = {
            key: {None: NO_ITEM, "": NO_ITEM} for key in (True, False)
        }

    def looking_ahead[Part](
        self, parts: Iterator[Part], lists_of: Callable[[Part], list[pa.Array]], source: str
    ) -> Iterator[tuple[Part, Sequence[Indices | None]]]:
        """Gives the parts again. It first notes the names in all the rest, once a part shows that they matter.

        They decide whether `milk=no` is a state of milk. And if they are too many, nothing need be coded in vain.
        It also numbers them, and gives the numbers of the distinct texts in each of a part's lists, for `mentions`.
        """

        def names_in(part: Part) -> list[pa.Array]:
            return [trimmed(encoded(each.flatten())[1]) for each in lists_of(part)]

        for part in parts:
            names = pa.chunked_array(columns := names_in(part))
            if self._codebook.width + len(names) < MANY_NAMES and not matching(names, _LIKE_A_STATE).any():
                yield part, [None] * len(columns)
                continue
            with closing(Spool[Part]()) as rest:
                seen: list[pa.Array] = []
                numbers: deque[Indices] = deque()
                for later in chain([part], parts):
                    rest.append(later)
                    seen += names_in(later)
                    if sum(map(len, seen)) > 2 * MAX_WIDTH:
                        numbers += self._numbered(seen, source)
                numbers += self._numbered(seen, source)
                self._by_number = np.full(len(self._ahead), UNSEEN, np.int32)
                for later in rest:
                    yield later, [numbers.popleft() for _ in columns]

    def _numbered(self, seen: list[pa.Array], source: str) -> list[Indices]:
        """Moves the names from the list to those ahead, and checks that there is room for them all."""
        ends = np.cumsum([len(self._ahead), *map(len, seen)])
        numbers, self._ahead = encoded(pa.chunked_array([self._ahead, *seen]))
        seen.clear()
        self._coming = None
        if self._codebook.width + len(self._ahead) > MAX_WIDTH:
            names = [name for name in self._by_folded_name().values() if self._name_and_label(name)[1] is None]
            check_width(self._codebook.width + self._codebook.find(names).count(None), source)
        return np.split(numbers, ends)[1:-1]

    def _by_folded_name(self) -> dict[str, str]:
        """The names ahead, each in its first spelling. Few inputs need them so."""
        if self._coming is None:
            self._coming = {}
            for name in filter(None, self._ahead.to_pylist()):
                self._coming.setdefault(fold(name), name)
        return self._coming

    def mentions(
        self, lists: pa.Array, locations: Locations, numbers: Indices | None = None, *, with_states: bool
    ) -> Mentions:
        """Without states, as in a list of what is unknown, each text is just an attribute's name.

        With `numbers`, Python meets each name once in the whole input, and not once in every part.
        """
        rows = np.repeat(np.arange(len(lists), dtype=np.int32), lists.value_lengths().fill_null(0).to_numpy())
        codes, texts = encoded(lists.flatten())
        statements = np.full(len(texts), UNSEEN, np.int32) if numbers is None else self._by_number[numbers]
        first, known = first_rows(codes, len(texts)), self._statements[with_states]
        asked = np.flatnonzero((statements == UNSEEN) & (first < len(codes)))
        names = trimmed(texts.take(asked)).to_pylist()
        if new := [index for index, name in enumerate(names) if name not in known]:
            self._codebook.fetch([names[index] for index in new])
            for index, location in zip(new, locations.of_each(rows[first[asked[new]]]), strict=True):
                known[names[index]] = self._statement(names[index], location, with_states)
        statements[asked] = [known[name] for name in names]
        if numbers is not None:
            self._by_number[numbers[asked]] = statements[asked]
        return Mentions(rows, statements[codes])

    def rows(self, block: ItemBlock, named: Mentions, doubted: Mentions | None) -> Iterator[CodedRows]:
        """The block gives all but the items."""
        width, unsaid = self._codebook.width, self._unknown_unless_named
        is_plain = not len(unsaid) and (named.statements & 1).all() and not (doubted and len(doubted.rows))
        ones = len(unsaid) + sum(np.bincount(m.rows, minlength=len(block.locations)) for m in (named, doubted) if m)
        for part in sized_slices(most_bytes(np.asarray(ones), width)):
            locations, present, unknown = block.locations.take(part), named.bits(part, 1, width), None
            if not is_plain:
                absent = named.bits(part, 0, width)
                listed = doubted.bits(part, 1, width) if doubted else zeros_like(present)
                self._check_agreement(present & absent | (present | absent) & listed, locations)
                unknown = without(repeated(unsaid, len(present), width), present | absent) | listed
            keys, metadata = (None if column is None else column[part] for column in (block.keys, block.metadata))
            coded = BitBlock(locations, keys, present, unknown, metadata, block.fields)
            yield CodedRows(coded, width, self._states_absence)

    def _statement(self, text: str, location: str, with_states: bool) -> int:
        has_sign = with_states and "=" in text
        name, label = (self.terms.get(text) or self._name_and_label(text)) if has_sign else (text, None)
        attribute = self._codebook.use(name, "asymmetric", location, unknown_before=False)
        state = state_of_label(self._codebook, attribute, label, location) if with_states else 1
        return 2 * attribute.position + state

    def _name_and_label(self, text: str) -> tuple[str, str | None]:
        """In an open collection `milk=no` is a state of milk, but `milk=1` is an item, unless milk has labels."""
        if "=" not in text or self._codebook.find([text]) != [None]:
            return text, None
        for cut in (index for index, character in enumerate(text) if character == "="):
            (stem,), label = self._codebook.find([text[:cut]]), text[cut + 1 :].strip()
            if stem and stem.position >= self._first_new and stem.name not in self._statements[True]:
                stem = None  # So far the input has only called it unknown, which does not make it an item.
            if name := stem.name if stem else self._by_folded_name().get(fold(text[:cut])):
                has_labels = stem and (stem.kind == "symmetric" or not stem.is_unlabelled)
                if has_labels or fold(label) in (NEVER_LABELS if self._is_open else YES_WORDS | NO_WORDS):
                    return name, label
                break
        return text, None

    def _check_agreement(self, contradicted: BitRows, locations: Locations) -> None:
        if (row := first_true(contradicted.any(axis=1))) is not None:
            name = self._codebook.name_at(int(as_sparse(contradicted[row : row + 1]).positions[0]))
            raise InputError(f"{locations.of(row)}: {quoted(name)} is given two different values.")
