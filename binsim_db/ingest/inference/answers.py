"""Columns that say yes and no in other ways than the usual words: in another language, or as checkboxes."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby, pairwise

from binsim_db.bits.arrays import texts_of
from binsim_db.core.column_words import ANSWER_HEADERS, SEX_HEADERS, columns_named, common_start
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.languages import PAIRS, TICKED, UNTICKED
from binsim_db.core.words import NO_WORDS, TICKS, YES_WORDS, fold
from binsim_db.ingest.coding.labels import takes_yes_or_no
from binsim_db.ingest.inference.keys import key_column
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.sheets.profiles import Profile, profiles_of
from binsim_db.ingest.sheets.rereading import Rereading, reread
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import BLANK, NO, NULL, OTHER, TEXT, UNSTATED, spelling

SHORTEST_RUN = 3
# Under `filled`, a cell with one of these is not filled.
NOTHING = UNTICKED | {".", "none", "not present", "not found"}
_UNTICKED = f"(?i)^({'|'.join(sorted(UNTICKED))})$"
# Beside its checkboxes, a form has a column for what people write in.
_WRITE_IN = re.compile(r"specify|[ _]text$|comment|remark|\bnotes?$")

Words = Mapping[int, frozenset[str]]  # the first few of each column


def with_answers_read(sheet: Sheet, options: IngestOptions, known: Known) -> tuple[Sheet, Known]:
    """What the user or the collection has settled about a column is left as it is."""
    remembered = {column for _, columns in columns_named(known.remembered.filled, sheet.numbers) for column in columns}
    boxes = {column for name in known.remembered.checkboxes if (column := sheet.find(name)) is not None}
    filled = {sheet.require(name, "filled") for name in options.filled}
    mixes_ticks = bool(sheet.pages.yes_or_no_words & TICKS and sheet.pages.yes_or_no_words & (YES_WORDS - TICKS))
    wanted = OTHER | BLANK | NULL if mixes_ticks or remembered or boxes else TEXT
    candidates = [column for column in sheet.columns if sheet.meanings_of(column) & wanted and column not in filled]
    free, stored = _unsettled(sheet, candidates, options, known)
    filled |= remembered.intersection(free)
    profiles = profiles_of(sheet, [column for column in free if column not in filled])
    words = {column: frozenset(map(_word, profile.labels)) for column, profile in profiles.items()}
    rereadings = _languages(words, stored, sheet.pages.yes_or_no_words)
    others = {column: own for column, own in words.items() if column not in rereadings}
    checkboxes = set() if sheet.is_export else _checkboxes(sheet, others, profiles)
    checkboxes |= {c for c in boxes.intersection(others) if len(others[c] - UNTICKED - NO_WORDS) <= 1}
    names = dict.fromkeys([*known.remembered.checkboxes, *(sheet.names[column] for column in sorted(checkboxes))])
    if mixes_ticks:  # Beside columns that spell out yes, a column of ticks has no other way to say no.
        checkboxes |= {column for column, own in others.items() if own and own <= TICKS}
    for column in filled | checkboxes:
        says_no = sheet.meanings_of(column) & NO or column in sheet.pages.columns_matching(_UNTICKED)
        no = UNTICKED if column in checkboxes else NOTHING
        rereadings[column] = Rereading(no=no, rest_is_yes=True, blank_is_no=not says_no and options.blank != "unknown")
    return reread(sheet, rereadings), known.remembering(checkboxes=tuple(names))


def _unsettled(sheet: Sheet, columns: list[int], options: IngestOptions, known: Known) -> tuple[list[int], set[int]]:
    """The columns that may be yes/no attributes, and those of them that the collection has."""
    named = (*options.metadata, *options.one_hot, *known.remembered.metadata, *known.remembered.one_hot)
    settled = ({fold(name) for name in named} | ANSWER_HEADERS | SEX_HEADERS) - set(map(fold, options.asymmetric))
    settled |= set(map(fold, options.symmetric))
    key = key_column(sheet, options, known) if columns else None
    columns = [column for column in columns if column != key and sheet.marks.get(column) in (None, "asymmetric")]
    found = dict(zip(columns, known.find([sheet.names[column] for column in columns]), strict=True))
    stored = {column for column, attribute in found.items() if attribute and takes_yes_or_no(attribute)}
    new = {column for column in columns if not found[column] and fold(sheet.names[column]) not in settled}
    return sorted(stored | new), stored


@lru_cache(1000)
def _word(label: str) -> str:
    return str(spelling(texts_of([label[:100]]))[0])


def _languages(words: Words, stored: set[int], usual: set[str]) -> dict[int, Rereading]:
    """`usual` has the sheet's usual words, of which `no` is also half of a pair."""
    rereadings = {}
    for pair in PAIRS:
        pure = {column: own for column, own in words.items() if own and own <= pair.yes | pair.no}
        in_use = frozenset[str]().union(*pure.values())
        is_shown = pair.is_shown_by(in_use | usual)
        if all(re.fullmatch("[a-z]{2}", word) for word in in_use):  # One such column may be of languages or countries.
            is_shown = len(pure) > 1 and any(map(pair.is_shown_by, pure.values()))
        for column, own in words.items():
            is_known = column in stored and not own.isdisjoint(pair.yes | pair.no) and column not in rereadings
            if (is_shown and (column in pure or pair.is_shown_by(own))) or (is_known and column in pure):
                rereadings[column] = Rereading(pair.yes, pair.no)
    return rereadings


def _checkboxes(sheet: Sheet, words: Words, profiles: Mapping[int, Profile]) -> set[int]:
    """A checkbox holds its option's label, or else a blank or a word such as "Unchecked".

    So does a note that only one object has. A header that names the label tells them apart, or the columns around.
    """
    single = {c for c, own in words.items() if len(own - UNTICKED) <= 1 and sheet.meanings_of(c) & TEXT}
    single -= {c for c in single if sheet.meanings_of(c) & ~(TEXT | UNSTATED) and not words[c] & UNTICKED}
    empty = {column for column in sheet.columns if sheet.is_empty(column)}
    with_blanks = {column for column in single if sheet.meanings_of(column) & (BLANK | NULL)}
    found = {column for column in single if words[column] & UNTICKED} | {c for c in with_blanks if words[c] & TICKED}
    found |= {column for column in with_blanks if _names_label(sheet.names[column], min(words[column]))}
    candidates = {column for column in single | empty if not _WRITE_IN.search(fold(sheet.names[column]))}
    for is_candidate, group in groupby(sheet.columns, candidates.__contains__):
        run = list(group) if is_candidate else []
        sparse = [column for column in run if column in with_blanks]
        if len(sparse) >= SHORTEST_RUN and 2 * sum(profiles[column].cells > 1 for column in sparse) > len(sparse):
            found.update(sparse)
        # An option that everybody or nobody ticked has a header like that of the next.
        for columns in (run, run[::-1]):
            for before, column in pairwise(columns):
                if before in found and _are_alike(sheet.names[before], sheet.names[column]):
                    found.add(column)
    return found


def _names_label(header: str, label: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", _word(header[-100:])))


def _are_alike(one: str, other: str) -> bool:
    return 2 * len(common_start([one, other])) >= max(min(len(one), len(other)), 3)
