"""Tells a missing value from a name that is spelt like one: Na is sodium, and NA is Namibia."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress

import pyarrow.compute as pc

from binsim_db.bits.arrays import mask_of, texts_of, trimmed
from binsim_db.core.advice import Guess
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.ingest.coding.labels import takes_yes_or_no
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.inference.samples import stated_cells
from binsim_db.ingest.sheets.rereading import Rereading
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import MISSING, TEXT, YES_OR_NO


def names_like_missing(
    sheet: Sheet, items: Sequence[int], options: IngestOptions, known: Known
) -> dict[int, Rereading]:
    """The columns in which such a text is plainly a name. `items` are the columns of items."""
    rereadings: dict[int, Rereading] = {}
    columns = [column for column in sheet.columns if sheet.meanings_of(column) & MISSING]
    for column, attribute in zip(columns, known.find([sheet.names[column] for column in columns]), strict=True):
        is_yes_or_no = takes_yes_or_no(attribute) if attribute else sheet.meanings_of(column) & YES_OR_NO == YES_OR_NO
        if (column in items or not is_yes_or_no) and (words := _words_like_missing(sheet, column)):
            names = frozenset(word for word in words if _is_name(word, sheet, column, column in items, options, known))
            rereadings |= {column: Rereading(names=names)} if names else {}
    return rereadings


def check_missing_is_clear(sheet: Sheet, column: int, neighbours: Iterable[str] | None = None) -> None:
    """Any item may be called NA. A label or a category only may if its `neighbours` are such codes, or as Na."""
    if not sheet.meanings_of(column) & MISSING:
        return
    words = _words_like_missing(sheet, column)
    if neighbours is not None:
        are_codes = [bool(re.fullmatch("[A-Z]{2}", neighbour)) for neighbour in neighbours]
        words = [word for word in words if word.istitle() or (word == "NA" and are_codes and all(are_codes))]
    if words:
        word = words[0]
        cell = sheet.first_cell(column, lambda texts: mask_of(pc.equal(trimmed(texts), word)))
        assert cell
        raise InputError(
            f"{cell[0]}: {quoted(word)} could be a name or a missing value. "
            f"Give it to {option('literal')} or to {option('missing')}.",
            [Guess("it is a missing value", {"missing": word}), Guess("it is a name", {"literal": word})],
        )


def _words_like_missing(sheet: Sheet, column: int) -> list[str]:
    """Nobody takes a sign such as `?` or `N/A` for a name."""
    words = sheet.pages.missing_words.get(column, [])
    return list(compress(words, ~sheet.vocabulary.is_surely_missing(texts_of(words))))


def _is_name(word: str, sheet: Sheet, column: int, holds_items: bool, options: IngestOptions, known: Known) -> bool:
    name, is_literal = sheet.names[column], word in known.remembered.literal
    if holds_items:
        return is_literal or word.istitle() or sheet.type_of(column) == "text" or known.find([word]) != [None]
    attribute, value = known.find([name, f"{name}={word}"])
    if attribute and word in (attribute.present_label, attribute.absent_label):
        return True
    if name in options.one_hot or name in known.remembered.one_hot:
        return is_literal or word.istitle() or bool(value and value.name.endswith(word))
    if not sheet.meanings_of(column) & TEXT and not attribute:
        return False
    return is_literal or (word == "Na" and all(len(cell) <= 2 for cell in stated_cells(sheet, column)))
