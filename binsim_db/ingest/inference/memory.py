"""The options that hold for a collection's later input too."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from binsim_db.core.advice import Guess
from binsim_db.core.column_words import columns_named
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import ColumnLayout, OwnWords, Remembered, Traits
from binsim_db.core.words import fold
from binsim_db.ingest.inference.columns import EVERY_COLUMN
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import YES, Vocabulary

_ABOUT_LAYOUT = (
    *("layout", "key", "key_parts", "words", "reversed_words", "one_hot", "ignored", "positional", "header_rows"),
    *("transposed", "filled", "checkboxes", "presence", "literal"),
)


def with_options_remembered(options: IngestOptions, known: Known) -> Known:
    """Those that mean the same whatever columns a table has."""
    remembered = known.remembered
    facts = {name: getattr(options, name) for name in ("date_order", "first_year", "decimal", "blank")}
    facts["header_rows"] = 0 if options.no_header else options.header_rows
    facts["literal"] = tuple(dict.fromkeys([*_without(remembered.literal, options.missing), *options.literal]))
    return known.remembering(**{name: value for name, value in facts.items() if value is not None})


def without_layout(exported: Traits) -> Traits:
    """How an exported collection once read its own files says nothing about the table that it was exported as."""
    return exported.remembering(**{name: getattr(Remembered(), name) for name in _ABOUT_LAYOUT})


def vocabulary(options: IngestOptions, known: Known) -> tuple[Vocabulary, Known]:
    """The user's words join the earlier ones. If they turn a plain file's 1 or 0 around, they are kept apart."""
    given = OwnWords(tuple(options.true), tuple(options.false), tuple(options.missing))
    earlier, taken = known.remembered.words, [*given.true, *given.false, *given.missing, *options.literal]
    united = {name: (*_without(words, taken), *getattr(given, name)) for name, words in asdict(earlier).items()}
    words = Vocabulary(OwnWords(**united))
    return words, known.remembering(**{"reversed_words" if words.overrides_usual_words() else "words": words.own})


def check_reversed_words(sheet: Sheet, options: IngestOptions, known: Known) -> None:
    """After a file in which 1 meant no, a file whose only yes/no word is 1 could be meant in either way."""
    earlier, in_use = known.remembered.reversed_words, sheet.pages.yes_or_no_words
    if options.true or options.false or options.missing or not in_use:
        return
    reversed_meanings, usual = (words.meanings_of_words(in_use) for words in (Vocabulary(earlier), sheet.vocabulary))
    own = {fold(word) for words in asdict(earlier).values() for word in words}
    if in_use <= own and reversed_meanings != usual:
        word = min(word for word in in_use if reversed_meanings[word] != usual[word])
        as_before = {name: list(words) for name, words in asdict(earlier).items() if words}
        as_usual = "true" if usual[word] == YES else "false"
        raise InputError(
            f"{sheet.source}: earlier input gave {quoted(word)} another meaning than the usual one. "
            f"Say which holds here, with {option('true')}, {option('false')} or {option('missing')}.",
            [Guess("it means the same as before", as_before), Guess("it has its usual meaning", {as_usual: [word]})],
        )


def with_earlier_options(sheet: Sheet, options: IngestOptions, known: Known) -> tuple[IngestOptions, Known]:
    """Adds those of earlier input that fit this sheet's columns, and remembers the new ones."""
    remembered, earlier = known.remembered, known.remembered.layout
    if earlier and not options.layout and not options.one_hot and (found := _found(sheet, earlier.columns)):
        options = replace(options, **{earlier.kind: found if earlier.kind == "items" else found[0]})  # type: ignore[arg-type]
    elif layout := options.layout:
        names = (getattr(options, layout),) if layout != "items" else tuple(options.items or ())
        if not earlier or earlier.kind != layout or not set(map(fold, names)) <= set(map(fold, earlier.columns)):
            earlier = ColumnLayout(layout, names[0], more_columns=names[1:])
    if options.layout == "items":
        assert earlier
        count = earlier.count if earlier.count and sheet.find(earlier.count) is not None else None
        options = replace(
            options, item_separator=options.item_separator or earlier.separator, count=options.count or count
        )
        named = {fold(name) for name in (*options.metadata, *options.ignore)}
        questions = tuple(dict.fromkeys([*earlier.questions, *options.asymmetric]))
        again = [name for name in _found(sheet, earlier.questions) if fold(name) not in named]
        options = replace(options, asymmetric=[*again, *options.asymmetric])
        earlier = replace(
            earlier, questions=questions, separator=options.item_separator, count=options.count or earlier.count
        )
    if options.layout:
        return options, known.remembering(layout=earlier)
    is_all_symmetric = remembered.all_symmetric or EVERY_COLUMN in options.symmetric
    facts: dict[str, Any] = {"presence": options.presence or remembered.presence, "blank": remembered.blank}
    patterns = tuple(dict.fromkeys([*remembered.filled, *options.filled]))
    return replace(options, **facts), known.remembering(**facts, all_symmetric=is_all_symmetric, filled=patterns)


def _found(sheet: Sheet, names: Iterable[str]) -> list[str]:
    return [name for name, columns in columns_named(list(names), sheet.numbers) if columns]


def _without(words: Iterable[str], others: Iterable[str]) -> list[str]:
    taken = set(map(fold, others))
    return [word for word in words if fold(word) not in taken]
