"""The layouts that a table may have, judged by the shape of its columns. Each is only a guess until it is tried."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from binsim_db.core.advice import Guess
from binsim_db.core.column_words import (
    ANSWER_HEADERS,
    COUNT_HEADERS,
    TOTAL_WORDS,
    columns_named,
    common_start,
    is_key_header,
)
from binsim_db.core.messages import quoted
from binsim_db.core.safe_text import for_terminal
from binsim_db.core.words import fold
from binsim_db.formats.common.header import SAMPLE_ROWS, as_baskets
from binsim_db.formats.table import LIST_SEPARATOR
from binsim_db.ingest.inference.samples import PLACEHOLDER, Sample, likely_separator, recurring_share, samples_of
from binsim_db.ingest.sheets.lists import are_written_lists
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import POSITIVE, TEXT

BIT_STRINGS = (("bits", r"[01?]{4,}"), ("int64", r"-?\d{12,20}"), ("hex", r"(0x)?[0-9a-f]{8,}"))
MOST_CATEGORIES = 30
LONGEST_PATTERN = 40
LEAST_GAPS = 0.15  # A table of what is present and absent has at least this share of empty cells.
_ITEM_HEADER = re.compile(r"item|product|species|taxon|tag|symptom|term|gene|ingredient|skill|movie|element")
_FEATURE_HEADER = re.compile(r"(otu|asv|gene|feature|taxon|taxa|orthogroup|ko)([ _.]?id)?")
_BOOKKEEPING = re.compile(
    r"(^|[ _.])(num|number|n|count|found|year|age|lat|latitude|lon|long|longitude|size|length|depth)($|[ _.])"
)


@dataclass(frozen=True)
class Shape:
    guess: Guess
    columns: Sequence[int]  # those that the guess would compare
    is_plain: bool = False  # The columns could hardly be anything else.


def layout_guesses(sheet: Sheet, key: int | None, *, only_items: bool = False) -> list[Guess]:
    """The likeliest comes first."""
    return [shape.guess for shape in shapes_of(sheet, key) if not only_items or "items" in shape.guess.options]


def shapes_of(sheet: Sheet, key: int | None) -> list[Shape]:
    everything = samples_of(sheet)
    samples = [sample for sample in everything if sample.column != key and fold(sample.name) not in ANSWER_HEADERS]
    filled = [sample for sample in samples if sample.cells]
    if not everything:
        return []
    if baskets := list(_baskets(sheet, everything)):
        return list(_bit_strings(everything)) or baskets
    lists, slots = list(_lists(sheet, filled)), list(_slots(sheet, samples))
    taken = {column for shape in (*lists, *slots) for column in shape.columns}
    rest = [sample for sample in samples if sample.column not in taken]
    categories = list(_categories(sheet, samples, rest))
    blocks = [*slots, *lists, *_counts(sheet, samples), *categories]
    blocks = blocks or list(_filled(sheet, samples))
    blocks.sort(key=lambda shape: -len(shape.columns) * (1 if shape in categories else 3))
    pairs = [] if slots else list(_pairs(sheet, everything, key, is_doubtful=bool(blocks)))
    blocks = [shape for shape in blocks if not (pairs and len(everything) == 2 and shape in categories)]
    keys = [sample for sample in everything if sample.column == key and not is_key_header(sample.name)]
    return [*_bit_strings([*filled, *keys]), *pairs, *blocks, *([] if pairs else _words(sheet, filled))]


def as_names(sheet: Sheet, columns: Sequence[int]) -> str | list[str]:
    """The value of an option that names these columns. It is a pattern if one fits just them, and can be typed."""
    names = [" ".join(sheet.names[column].split()) for column in columns]
    names = ["".join(each if for_terminal(each) == each else "*" for each in name) for name in names]
    if len(names) > 2:
        names = _with_patterns(sheet, dict(zip(columns, names, strict=True)))
    return names[0] if len(names) == 1 and not re.search('[,"]', names[0]) else names


def _with_patterns(sheet: Sheet, names: dict[int, str]) -> list[str]:
    """Names that start alike become one pattern, if it fits no other column."""

    def shortened(group: list[str]) -> list[str] | None:
        pattern = common_start(group)[:LONGEST_PATTERN].rstrip("0123456789") + "*"
        is_worth_it = len(pattern) > 1 and (len(group) > 2 or len(pattern) > LONGEST_PATTERN)
        return (
            [pattern] if is_worth_it and names.keys() >= set(next(columns_named([pattern], sheet.numbers))[1]) else None
        )

    groups = [list(group) for _, group in groupby(names.values(), lambda name: name[:LONGEST_PATTERN])]
    return shortened(list(names.values())) or [name for group in groups for name in shortened(group) or group]


def _shape(condition: str, group: Sequence[Sample], **options: Any) -> Shape:
    return Shape(Guess(condition, options, is_layout=True), [sample.column for sample in group])


def _naming(sheet: Sheet, name: str, group: Sequence[Sample], samples: Sequence[Sample]) -> dict[str, Any]:
    """The options that give a group of columns to the option `name`. If the others are fewer, they are named."""
    inside = {sample.column for sample in group}
    names, others = as_names(sheet, sorted(inside)), [sample for sample in samples if sample.column not in inside]
    if (isinstance(names, str) and others) or len(others) >= len(inside) - 1 > 0:
        return {name: names}
    attributes = [sample.column for sample in others if sample.is_yes_or_no and sample.cells and name == "one_hot"]
    fields = [sample.column for sample in others if sample.column not in attributes]
    rest = {"asymmetric": attributes, "metadata": fields}
    return {name: "*"} | {other: as_names(sheet, columns) for other, columns in rest.items() if columns}


def _bit_strings(samples: Sequence[Sample]) -> Iterator[Shape]:
    for sample in samples:
        if "smiles" in fold(sample.name):
            yield _shape(f"column {quoted(sample.name)} holds molecules", [sample], smiles=sample.name)
        for notation, pattern in BIT_STRINGS:
            is_even = notation == "int64" or len(set(map(len, sample.values))) == 1
            is_number = notation == "hex" and all(map(str.isdigit, sample.values))
            if sample.values and is_even and all(re.fullmatch(pattern, value) for value in sample.values):
                if not is_number and not (is_key_header(sample.name) and notation != "bits"):
                    condition = f"column {quoted(sample.name)} holds {'bits' if notation == 'bits' else 'hashes'}"
                    yield _shape(condition, [sample], **{notation: sample.name})
                break


def _baskets(sheet: Sheet, samples: Sequence[Sample]) -> Iterator[Shape]:
    """The header is then a basket like the others."""
    values = set[str]().union(*(sample.values for sample in samples))
    named = [
        fold(sample.name) for sample in samples if sample.column not in sheet.unnamed and not sample.name.isdigit()
    ]
    if sheet.table.types is None and (len(sheet.names) == 1 or 2 * sum(name in values for name in named) > len(named)):
        lines = zip(*(sample.rows[:SAMPLE_ROWS] for sample in samples), strict=True)
        rows = [
            cells[0].split() if len(samples) == 1 else cells for line in lines if (cells := list(filter(None, line)))
        ]
        yield Shape(as_baskets(list(filter(None, rows))), [sample.column for sample in samples])


def _lists(sheet: Sheet, samples: Sequence[Sample]) -> Iterator[Shape]:
    groups: dict[str | None, list[Sample]] = defaultdict(list)
    for sample in samples:
        if LIST_SEPARATOR in sample.cells[0] or are_written_lists(sample.cells):
            groups[None].append(sample)
        elif sample.texts and not sample.is_dated and not (sample.is_numeric and sample.gaps):
            # Free text has commas too, but what stands between them seldom comes again.
            mark = likely_separator(sample.cells)
            if mark and recurring_share(sample.values, mark) >= 0.4:
                groups[mark].append(sample)
    for separator, group in groups.items():
        options: dict[str, Any] = {
            "items": as_names(sheet, [sample.column for sample in group]),
            "item_separator": separator,
        }
        questions = [sample.column for sample in samples if sample.is_yes_or_no]
        options["asymmetric"] = questions and as_names(sheet, questions)
        subject = f"column {quoted(group[0].name)} holds" if len(group) == 1 else f"{len(group)} columns hold"
        shape = _shape(f"{subject} lists of items", group, **{name: value for name, value in options.items() if value})
        # Names and addresses have commas too, but about as many in each cell.
        lengths = {value.count(separator) for sample in group for value in sample.values if separator}
        yield replace(shape, is_plain=len(lengths) > (2 if separator == "," else 1))


def _words(sheet: Sheet, samples: Sequence[Sample]) -> Iterator[Shape]:
    for sample in samples:
        lengths = {len(value.split()) for value in sample.values}
        if len(lengths) > 1 and max(lengths) < 50 and recurring_share(sample.values, " ") >= 0.8:
            options = {"items": as_names(sheet, [sample.column]), "item_separator": "space"}
            yield _shape(f"each word in column {quoted(sample.name)} is an item", [sample], **options)


def _slots(sheet: Sheet, samples: Sequence[Sample]) -> Iterator[Shape]:
    """Numbered columns that share their values. Unlike the answers to numbered questions, a row's values differ."""
    groups = defaultdict(list)
    for sample in samples:
        if (
            re.search(r"\d", sample.name) and 2 * sample.texts >= len(sample.cells) and not sample.is_numeric
        ) or not sample.cells:
            groups[re.sub(r"\d+", "", sample.name)].append(sample)
    for group in groups.values():
        rows = [list(filter(None, row)) for row in zip(*(sample.rows for sample in group), strict=True)]
        shared = sum(len(sample.values) for sample in group) - len(set[str]().union(*(s.values for s in group)))
        if shared and 10 * sum(len(set(row)) < len(row) for row in rows) <= sum(len(row) > 1 for row in rows):
            condition = f"{quoted(group[0].name)} and the columns like it each name an item"
            yield _shape(condition, group, **_naming(sheet, "items", group, samples))


def _block(candidates: Sequence[Sample]) -> list[Sample]:
    """The columns from the first with gaps to the last, if they have enough. One at either end may have none."""
    candidates = [s for s in candidates if fold(s.name) not in TOTAL_WORDS and not _BOOKKEEPING.search(fold(s.name))]
    with_gaps = [sample.column for sample in candidates if sample.gaps]
    if not with_gaps:
        return []
    first, last, columns = with_gaps[0], with_gaps[-1], {s.column for s in candidates if not is_key_header(s.name)}
    while len(with_gaps) > 2 and first - 1 in columns:
        first -= 1
    while len(with_gaps) > 2 and last + 1 in columns:
        last += 1
    group = [sample for sample in candidates if first <= sample.column <= last]
    return group if sum(sample.gaps for sample in group) >= LEAST_GAPS * len(group) * len(group[0].rows) else []


def _counts(sheet: Sheet, samples: Sequence[Sample]) -> Iterator[Shape]:
    numeric = [sample for sample in samples if sample.is_numeric]
    group = _block(numeric)
    if len(group) < 2 or len(group[0].rows) < 2 or all(sample.is_yes_or_no for sample in group):
        return
    condition = "every number above 0 means present"
    if any(sample.meanings & TEXT for sample in group):
        words = {"false": PLACEHOLDER} if any(PLACEHOLDER in sample.values for sample in group) else {}
        yield _shape("every filled cell means present", group, **_naming(sheet, "filled", group, samples), **words)
        return
    inside = {sample.column for sample in group}
    outside = [sample.column for sample in numeric if sample.column not in inside and sample.meanings & POSITIVE]
    shape = _shape(condition, group, presence=True, **({"metadata": as_names(sheet, outside)} if outside else {}))
    if _FEATURE_HEADER.fullmatch(fold(sheet.names[sheet.columns[0]])) and sheet.table.key_column is None:
        others = [sample.column for sample in samples if sample.column not in (*inside, sheet.columns[0])]
        options = {"transpose": True, "presence": True} | ({"ignore": as_names(sheet, others)} if others else {})
        yield replace(shape, guess=Guess(f"the objects are the columns, and {condition}", options, is_layout=True))
    yield shape


def _filled(sheet: Sheet, samples: Sequence[Sample]) -> Iterator[Shape]:
    group = _block([sample for sample in samples if 2 * len(sample.values) > len(sample.cells) or not sample.cells])
    if sum(bool(sample.gaps and sample.cells) for sample in group) > 2:
        yield _shape("every filled cell means present", group, **_naming(sheet, "filled", group, samples))


def _categories(sheet: Sheet, samples: Sequence[Sample], free: Sequence[Sample]) -> Iterator[Shape]:
    def is_category(sample: Sample) -> bool:
        is_coded = sample.values <= set("123456789") or (sample.meanings & TEXT and not sample.is_numeric)
        is_few = len(sample.values) <= min(MOST_CATEGORIES, 0.7 * len(sample.cells))
        return bool(sample.cells and is_coded and is_few and not sample.is_dated and not sample.is_yes_or_no)

    group = list(filter(is_category, free))
    if len(group) > 1:
        yield _shape("each value of a category is an attribute", group, **_naming(sheet, "one_hot", group, samples))


def _pairs(sheet: Sheet, samples: Sequence[Sample], key: int | None, *, is_doubtful: bool) -> Iterator[Shape]:
    """A row for each object and item. If another layout fits too, the headers or the order must speak for this one."""
    owner = next((sample for sample in samples if sample.column == key), samples[0])

    def pairs(*others: Sample) -> int:
        return len(set(zip(owner.rows, *(other.rows for other in others), strict=True)))

    varying = [sample for sample in samples if sample is not owner and pairs(sample) > pairs()]
    items = [s for s in varying if not s.is_dated and not s.is_yes_or_no and fold(s.name) not in COUNT_HEADERS]
    items = [s for s in items if len(s.values) < len(s.cells) and (s.texts or all(map(str.isdigit, s.values)))]
    if not items or owner.is_yes_or_no:
        return
    item = max(items, key=lambda s: (bool(_ITEM_HEADER.search(fold(s.name))), bool(s.texts), len(s.values)))
    is_headed = is_key_header(owner.name) or _ITEM_HEADER.search(fold(item.name))
    is_grouped = len(list(groupby(owner.rows))) == pairs() and len(samples) <= 3
    if 2 * pairs(item) < len(item.rows) or (is_doubtful and not is_headed and not is_grouped):
        return
    keys = [[owner], *([owner, day] for day in varying if day.is_dated and pairs(day) < len(day.rows))][:2]
    for parts in reversed(keys):
        condition = f"each row names one item of a {' and '.join(quoted(part.name) for part in parts)}"
        names = [as_names(sheet, [part.column for part in group]) for group in ([item], parts)]
        yield _shape(condition, [item], items=names[0], id=names[1])
