"""A column for each attribute."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from binsim_db.bits.arrays import row_slices
from binsim_db.bits.batch import Batch
from binsim_db.core.errors import InputError
from binsim_db.core.messages import listed, quoted
from binsim_db.core.words import NO_LABEL, TICKS, YES_LABEL, fold
from binsim_db.ingest.labels import code_of_label, learn, takes_yes_or_no
from binsim_db.ingest.layouts.advice import no_attributes_error
from binsim_db.ingest.layouts.fields import metadata_of, name_fields
from binsim_db.ingest.layouts.inference import Column, infer_columns
from binsim_db.ingest.layouts.keys import keys_of, take_key_column
from binsim_db.ingest.parcel import Parcel
from binsim_db.ingest.tables import vocabulary as words
from binsim_db.ingest.tables.sheet import Page, Sheet
from binsim_db.ingest.target import Kind, Target
from binsim_db.store.catalog import Attribute

ABSENT, PRESENT, UNKNOWN, STRAY = range(4)
States = NDArray[np.uint8]


def read_wide(sheet: Sheet, target: Target) -> Iterator[Parcel]:
    key = take_key_column(sheet, target)
    columns = infer_columns(sheet, target)
    has_attributes = any(column.role not in ("metadata", "empty") for column in columns)
    may_be_only_metadata = target.width and target.settings.on_conflict == "merge"
    if sheet.rows and not has_attributes and not may_be_only_metadata:
        raise no_attributes_error(sheet, key)
    coder = _Coder(sheet, target, columns)
    fields = name_fields(sheet, [column.number for column in columns if column.role == "metadata"], target)
    for whole in sheet:
        for rows in row_slices(len(whole.block), target.width):
            page = Page(whole.block.take(rows), whole.meanings)
            states = coder.states(page)
            present = np.packbits(states == PRESENT, axis=1)
            unknown = np.packbits(states == UNKNOWN, axis=1) if states.max(initial=0) == UNKNOWN else None
            keys = keys_of(page.block, key, target)
            batch = Batch(keys, target.width, present, unknown, metadata_of(sheet, page, fields))
            yield Parcel(batch, page.block.places)


class _Coder:
    def __init__(self, sheet: Sheet, target: Target, columns: Sequence[Column]) -> None:
        self.sheet, self.target = sheet, target
        self.plain: dict[int, Attribute] = {}
        self.labelled: dict[int, Attribute] = {}
        self.one_hot: dict[int, dict[str, int]] = {}  # for each such column, its values' positions
        plain = [column.number for column in columns if column.role == "yes_no"]
        self.meanings = int(np.bitwise_or.reduce(sheet.meanings[plain], initial=0))
        # Counts that --presence converts spell out "no" with 0, just as yes/no columns do.
        says_no = self.meanings & words.NO or not plain
        # A few queries may hold no "no" by chance, so their blanks follow the collection's, unless beside ticks.
        if target.for_queries and not target.reading.get("blank_is_absent") and not sheet.yes_or_no_words <= TICKS:
            says_no = True
        self.blank = target.settings.blank or ("unknown" if says_no else "absent")
        if self.blank == "absent" and self.meanings & words.BLANK:
            target.reading["blank_is_absent"] = True
        empty = []
        for column in columns:
            if column.role == "one_hot":
                self._add_one_hot(column.number)
            elif column.role == "empty" and self.blank == "unknown" and sheet.rows:
                empty.append(sheet.names[column.number])
            elif column.role != "metadata" and sheet.rows:
                self._add(column)
        if empty:
            target.report.note(f"Left out because they are empty: {listed(empty)}.")
        self._remark()

    def _add(self, column: Column) -> None:
        name, place = self.sheet.names[column.number], self.sheet.source
        kind: Kind = "symmetric" if column.symmetric else "asymmetric"
        attribute = column.stored or self.target.add(name, kind, place, unknown_before=True)
        if column.role == "labelled":
            self.labelled[column.number] = attribute = learn(self.target, attribute, column.labels, place)
        else:
            if not takes_yes_or_no(attribute) and not self.sheet.states_nothing(column.number):
                attribute = self.target.relabel(attribute, YES_LABEL, NO_LABEL)
            self.plain[column.number] = attribute
        self.target.used([attribute])

    def _add_one_hot(self, column: int) -> None:
        target, name = self.target, self.sheet.names[column]
        earlier = target.reading.get("one_hot", [])
        is_new = fold(name) not in map(fold, earlier)
        target.reading["one_hot"] = [*earlier, name] if is_new else earlier
        values: dict[str, str] = {}
        for page in self.sheet:
            codes, _ = page.block.distinct(column)
            for value in page.block.texts.take(codes[page.meanings[codes] & words.UNSTATED == 0]).to_pylist():
                values.setdefault(fold(value), value.strip())
        prefix = fold(name) + "="
        attributes = [attribute for attribute in target.attributes() if fold(attribute.name).startswith(prefix)]
        sibling, width = attributes[0] if attributes else None, target.width
        for _, value in sorted(values.items()):
            attributes.append(target.add(f"{name}={value}", "asymmetric", self.sheet.source, unknown_before=is_new))
        target.used(attributes)
        if sibling and not is_new:
            target.unknown_like |= dict.fromkeys(range(width, target.width), sibling.position)
        self.one_hot[column] = {fold(a.name).removeprefix(prefix): a.position for a in attributes}

    def _remark(self) -> None:
        report, sheet = self.target.report, self.sheet
        if self.meanings & words.BLANK:
            other = "absent" if self.blank == "unknown" else "unknown"
            report.note(f"Blank cells are read as {self.blank}; --blank {other} changes that.")
        if self.meanings & words.NULL and not self.meanings & words.NO and not self.target.settings.blank:
            report.note("Nulls are read as unknown, and no cell says no; --blank absent changes that.")
        if converted := [sheet.names[c] for c in self.plain if sheet.meanings[c] & words.POSITIVE]:
            report.note(f"--presence read numbers above 0 as present in: {', '.join(converted)}.")

    def states(self, page: Page) -> States:
        """A row for each object. Attributes that the table lacks are unknown."""
        block = page.block
        states = np.full((self.target.width, len(block)), UNKNOWN, np.uint8)
        cells = self._states_of_meanings()[page.meanings].take(block.codes[list(self.plain)])
        if cells.max(initial=0) == STRAY:
            row, column = np.argwhere(cells.T == STRAY)[0]
            raise self._stray_error(page, list(self.plain)[column], row)
        states[[attribute.position for attribute in self.plain.values()]] = cells
        for number, attribute in self.labelled.items():
            states[attribute.position] = self._states_of_labels(page, number, attribute)
        for number, positions in self.one_hot.items():
            codes, places = block.distinct(number)
            values = block.texts.take(codes).to_pylist()
            stated = page.meanings[codes] & words.UNSTATED == 0
            hot = np.array([positions[fold(v)] if known else 0 for v, known in zip(values, stated, strict=True)])
            rows = np.flatnonzero(stated[places])
            states[list(positions.values())] = np.where(stated[places], ABSENT, UNKNOWN)
            states[hot[places[rows]], rows] = PRESENT
        return np.ascontiguousarray(states.T)

    def _states_of_meanings(self) -> States:
        settings = self.target.settings
        states = np.full(256, STRAY, np.uint8)
        states[[words.YES, words.NO, words.MISSING]] = PRESENT, ABSENT, UNKNOWN
        states[words.BLANK] = ABSENT if self.blank == "absent" else UNKNOWN
        states[words.NULL] = ABSENT if settings.blank == "absent" else UNKNOWN
        states[words.POSITIVE] = PRESENT if settings.presence else STRAY
        return states

    def _states_of_labels(self, page: Page, column: int, attribute: Attribute) -> States:
        codes, places = page.block.distinct(column)
        states = np.full(len(codes), UNKNOWN, np.uint8)
        for number in np.flatnonzero(page.meanings[codes] & words.UNSTATED == 0):
            place = self.sheet.cell_place(page.block, column, int(np.argmax(places == number)))
            label = page.block.texts[codes[number]].as_py()
            states[number] = code_of_label(self.target, attribute, label, place)
        return states[places]

    def _stray_error(self, page: Page, column: int, row: int) -> InputError:
        name = quoted(self.sheet.names[column])
        if page.meanings[page.block.codes[column, row]] == words.POSITIVE:
            way_out = "give --presence to read every number above 0 as present"
        else:
            way_out = "give it to --true, --false or --missing"
        if page.block.places.unit == "column":
            otherwise = "If that column is no object, give it to --ignore."
        else:
            otherwise = f"If the column is no attribute, give --metadata {name}."
        return InputError(
            f"{self.sheet.cell_place(page.block, column, row)}: {quoted(page.block.cell(column, row))} "
            f"is not a yes/no value. Mend it, or {way_out}. {otherwise}"
        )
