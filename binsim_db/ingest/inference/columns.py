"""Turns the patterns in the options into the names of a sheet's columns, and drops the columns that are ignored."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from binsim_db.core.column_words import ANSWER_HEADERS, columns_named, is_pattern
from binsim_db.core.ingest_options import COLUMN_LAYOUTS, IngestOptions
from binsim_db.core.ingest_report import briefly
from binsim_db.core.words import fold
from binsim_db.ingest.inference.keys import key_column
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.sheets.sheet import Sheet

EVERY_COLUMN = "*"
_LISTS = ("items", "symmetric", "asymmetric", "one_hot", "filled", "metadata", "ignore")
_SINGLES = ("id", "count", *COLUMN_LAYOUTS[1:])
_COMPATIBLE = ({"filled", "symmetric"}, {"filled", "asymmetric"})


def with_patterns_expanded(sheet: Sheet, options: IngestOptions, known: Known) -> IngestOptions:
    """A column goes to the option that names it most closely: outright, or else by the longest pattern.

    A bare `*` takes what is left, but not the key. Under `symmetric` it stays, and means every attribute.
    """
    names_bits = any(getattr(options, kind) for kind in COLUMN_LAYOUTS[1:])  # Then `symmetric` names no columns.
    counted = set(sheet.columns)
    claims: dict[int, dict[str, float]] = {}
    chosen: dict[str, dict[int, None]] = {}
    for name in (*_SINGLES, *_LISTS):
        given = getattr(options, name) or ()
        wanted = [given] if isinstance(given, str) else given
        if name == "symmetric":
            wanted = [] if names_bits else [each for each in wanted if each != EVERY_COLUMN]
        for pattern, columns in sheet.select(wanted, name):
            is_outright = name in _SINGLES or not is_pattern(pattern) or sheet.find(pattern) is not None
            columns = columns if is_outright else [column for column in columns if column in counted]
            for column in columns:
                own = claims.setdefault(column, {})
                own[name] = max(own.get(name, 0), inf if is_outright else len(pattern.replace("*", "")))
            chosen.setdefault(name, {}).update(dict.fromkeys(columns))

    def expanded(spared: set[int] | None) -> IngestOptions:
        def wins(column: int, name: str) -> bool:
            closeness = claims[column][name]
            if any(claim > closeness for rival, claim in claims[column].items() if {name, rival} not in _COMPATIBLE):
                return False
            is_answer = fold(sheet.names[column]) in ANSWER_HEADERS and name not in ("metadata", "ignore")
            return closeness > 0 or not (spared is None or column in spared or is_answer or column in sheet.marks)

        changes = {name: [sheet.names[c] for c in chosen[name] if wins(c, name)] for name in _LISTS if name in chosen}
        if EVERY_COLUMN in options.symmetric and "symmetric" in changes:
            changes["symmetric"].append(EVERY_COLUMN)
        return replace(options, **changes)  # type: ignore[arg-type]

    named = expanded(None)
    if not any(0 in own.values() for own in claims.values()):
        return named
    rest = sheet.without(column for column, own in claims.items() if max(own.values()) > 0)
    key = key_column(rest, named, known, keys_repeat=len(list(named.items or ())) == 1)
    return expanded(set() if key is None else {key})


def without_ignored(sheet: Sheet, patterns: Sequence[str], options: IngestOptions, known: Known) -> tuple[Sheet, Known]:
    """`options` has the names that `patterns` stand for. An earlier input's stay out until an option names them."""
    sheet = sheet.without(map(sheet.find, options.ignore))
    named = {fold(name) for each in ("id", *_LISTS) for name in getattr(options, each) or ()}
    named |= {fold(getattr(options, each) or "") for each in _SINGLES[1:]}
    earlier = ignored_earlier(sheet, known, named)
    kept = [name for name in known.remembered.ignored if fold(name) not in named]
    ignored = {fold(name) for name in options.ignore}
    known = known.remembering(
        ignored=tuple(sorted({*kept, *(options.ignore if EVERY_COLUMN in patterns else patterns)})),
        metadata=tuple(name for name in known.remembered.metadata if fold(name) not in ignored),
    )
    return without_noting(sheet, earlier, "Ignored, as in earlier input"), known


def ignored_earlier(sheet: Sheet, known: Known, named: set[str]) -> list[int]:
    """What the collection has taken in since is not among them."""
    remembered = known.remembered
    taken = named | {fold(name) for name in (*remembered.metadata, *remembered.one_hot, remembered.key or "")}
    found = {column for _, columns in columns_named(remembered.ignored, sheet.numbers) for column in columns}
    columns = [column for column in sheet.columns if column in found and fold(sheet.names[column]) not in taken]
    attributes = known.find([sheet.names[column] for column in columns])
    return [
        column for column, attribute in zip(columns, attributes, strict=True) if not attribute or known.traits.is_open
    ]


def without_noting(sheet: Sheet, columns: Sequence[int], reason: str) -> Sheet:
    if not columns:
        return sheet
    note = f"{reason}: {briefly([sheet.names[column] for column in columns])}."
    return replace(sheet.without(columns), notes=(*sheet.notes, note))
