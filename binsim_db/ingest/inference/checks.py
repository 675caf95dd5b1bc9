"""Refuses the reading of a wide table if it makes no sense, or if a cell is in doubt."""

from collections.abc import Iterator, Sequence

import numpy as np

from binsim_db.core.advice import Guess
from binsim_db.core.column_words import COUNT_HEADERS
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.ingest_report import briefly
from binsim_db.core.languages import is_denial
from binsim_db.core.messages import counted, option, quoted
from binsim_db.core.words import fold
from binsim_db.ingest.inference.guesses import Shape, as_names, layout_guesses, shapes_of
from binsim_db.ingest.inference.roles import Column
from binsim_db.ingest.reading import CellRules
from binsim_db.ingest.sheets.sheet import Page, Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, NEGATIVE, NO, POSITIVE, TEXT, YES

MOST_STRAY_WORDS = 4
A_FEW = 8
FAR_MORE = 2  # times as many
_BLANK_GUESSES = (Guess("it means no", {"blank": "absent"}), Guess("it is not known", {"blank": "unknown"}))


def no_attributes_error(sheet: Sheet, key: int | None) -> InputError:
    layouts = ", ".join(map(option, ("items", "presence", "filled", "one_hot", "bins", "hex")))
    return InputError(
        f"{sheet.source} has no yes/no column. Other layouts are read with {layouts} or {option('format')}.",
        layout_guesses(sheet, key) or [Guess("its numbers are to be compared", {"bins": "*"}, is_layout=True)],
    )


def check_sense(sheet: Sheet, key: int | None, columns: Sequence[Column], options: IngestOptions) -> None:
    """A few columns that happen to look like attributes must not stand in for a table of another layout."""
    is_told = options.symmetric or options.asymmetric or options.one_hot or options.filled or options.presence
    compared = [column.number for column in columns if column.role in ("yes_no", "labelled", "one_hot")]
    asked = {fold(name) for name in options.metadata}
    left = {c.number for c in columns if c.role == "metadata" and fold(sheet.names[c.number]) not in asked}
    left -= sheet.marks.keys()
    if is_told or options.bins or sheet.is_export or (len(compared) > 2 and len(left) <= FAR_MORE * len(compared)):
        return
    are_labels = all(column.role != "yes_no" for column in columns)
    for shape in (shapes := shapes_of(sheet, key)):
        passed_over = [c for c in shape.columns if c in left or (c == key and not options.id)]
        if are_labels and "items" in shape.guess.options and set(shape.columns) <= set(compared):
            raise InputError(
                f"{sheet.source}: column {quoted(sheet.names[shape.columns[0]])} has only two values, and looks like "
                f"items. If they are two labels, give it to {option('symmetric')}.",
                [shape.guess, Guess("they are labels", {"symmetric": as_names(sheet, compared)})],
            )
        if passed_over and _outweighs(shape, passed_over, [sheet.names[c] for c in compared], are_labels):
            as_it_is = Guess("they are only metadata", {"metadata": as_names(sheet, sorted({*left, *passed_over}))})
            raise InputError(
                f"{sheet.source}: only {briefly([sheet.names[column] for column in compared], 60)} would be compared, "
                f"and not {briefly([sheet.names[column] for column in passed_over], 60)}. "
                f"If that is meant, give those to {option('metadata')}.",
                [*(other.guess for other in shapes if other.columns == shape.columns), as_it_is],
            )


def _outweighs(shape: Shape, passed_over: Sequence[int], compared: Sequence[str], are_labels: bool) -> bool:
    """Whether the columns of another layout count for more than those that would be compared."""
    options = shape.guess.options
    if len(passed_over) > FAR_MORE * len(compared):
        return "one_hot" not in options or len(compared) <= A_FEW  # A survey has questions of many kinds.
    if "id" in options:  # In a table of pairs, a yes/no column may say whether the row's item is there.
        return len(compared) <= 2 and (are_labels or any(fold(name) in COUNT_HEADERS for name in compared))
    return len(compared) <= 2 and (shape.is_plain or "smiles" in options)


def nulls_error(sheet: Sheet) -> InputError:
    """With nothing but yes and unknown, any two objects would be alike."""
    return InputError(
        f"{sheet.source} has nulls, and no cell that says no. {option('blank')} says what a null means.",
        _BLANK_GUESSES,
    )


def check_blanks(sheet: Sheet, columns: Sequence[int]) -> None:
    """One stray 0 in a sheet of crosses must not turn every blank into an unknown."""
    blanks = noes = 0
    for page in sheet.all_pages:
        meanings = page.meanings.take(page.block.codes[columns])
        blanks, noes = blanks + int((meanings == BLANK).sum()), noes + int((meanings == NO).sum())
    if blanks > FAR_MORE * noes:
        raise InputError(
            f"{sheet.source} has {counted(blanks, 'blank cell')}, and only {noes:,} that spell{'s' * (noes == 1)} out "
            f"no. {option('blank')} says whether a blank is absent or unknown.",
            _BLANK_GUESSES,
        )


def check_cells(sheet: Sheet, key: int | None, columns: Sequence[int], rules: CellRules) -> None:
    """Each cell of a yes/no column must have a state."""
    stray = TEXT | NEGATIVE | (0 if rules.count_is_present else POSITIVE)
    columns = [column for column in columns if sheet.meanings_of(column) & stray]
    for page in sheet.pages if columns else ():
        is_stray = page.meanings.take(page.block.codes[columns]) & stray != 0
        if is_stray.any():
            row = int(is_stray.any(axis=0).argmax())
            column = columns[int(is_stray[:, row].argmax())]
            is_count = page.meanings[page.block.codes[column, row]] == POSITIVE
            words = f"it to {option('true')}, {option('false')} or {option('missing')}"
            way_out = f"{option('presence')} to read every number above 0 as present" if is_count else words
            raise InputError(
                f"{sheet.cell_location(page.block, column, row)}: {quoted(page.block.cell(column, row))} is not a "
                f"yes/no value. Mend it, or give {way_out}.",
                list(_stray_guesses(sheet, key, page, columns, column, stray)),
            )


def _stray_guesses(
    sheet: Sheet, key: int | None, page: Page, columns: Sequence[int], first: int, stray: int
) -> Iterator[Guess]:
    """`columns` have stray cells, and `first` has the one that the error names."""
    shapes = [shape for shape in shapes_of(sheet, key) if first in shape.columns]
    codes = np.unique(page.block.codes[columns])
    words = page.block.texts.take(codes[page.meanings[codes] & stray != 0][: MOST_STRAY_WORDS + 1]).to_pylist()
    meanings, are_few = sheet.meanings_of(first), len(words) <= MOST_STRAY_WORDS
    subject = quoted(sheet.names[first]) + (" is" if len(columns) == 1 else " and the columns like it are")
    as_metadata = Guess(f"{subject} not to be compared", {"metadata": as_names(sheet, columns)})
    if not meanings & (TEXT | NEGATIVE):
        counts = [shape.guess for shape in shapes] or [Guess("every number above 0 means present", {"presence": True})]
        if not shapes or sum(bool(sheet.meanings_of(column) & POSITIVE) for column in shapes[0].columns) == 1:
            counts.insert(0 if len(columns) == 1 else len(counts), as_metadata)
        yield from counts
        return
    are_codes = len(words) > 1 and all(len(word) == 1 for word in words)  # Then x, p and n are codes too.
    if are_codes or not are_few or not meanings & (YES | NO):
        yield from (shape.guess for shape in shapes)
        if shapes and len(columns) > 1:
            return
    if are_few and not are_codes and all(word.isprintable() for word in words):
        said = f"{briefly([quoted(word) for word in words], 60)} mean{'s' * (len(words) == 1)}"
        if all(is_denial(fold(word)) for word in words) or (len(words) == 1 and meanings & (YES | NO) == YES):
            yield Guess(f"{said} no", {"false": words})
        elif len(words) == 1 and meanings & (YES | NO) == NO:
            yield Guess(f"{said} yes", {"true": words})
        yield Guess(f"{said} unknown", {"missing": words})
    yield as_metadata
