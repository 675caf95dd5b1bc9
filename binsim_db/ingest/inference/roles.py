"""What each column of a wide table is: an attribute of either kind, or metadata."""

import re
from dataclasses import dataclass
from typing import Literal

from binsim_db.core.column_words import ANSWER_HEADERS, SEX_HEADERS, TOTAL_WORDS
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import Kind
from binsim_db.core.words import NEVER_LABELS, NO_WORDS, TICKS, YES_WORDS, fold
from binsim_db.ingest.coding.labels import takes_yes_or_no
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.sheets.profiles import Profile, profiles_of
from binsim_db.ingest.sheets.sheet import Sheet
from binsim_db.ingest.sheets.vocabulary import (
    BLANK,
    NEGATIVE,
    NO,
    NULL,
    OTHER,
    POSITIVE,
    TEXT,
    UNSTATED,
    YES,
)
from binsim_db.store.catalog import Attribute

# `yes_no` and `labelled` columns are attributes. A cell that does not fit is an error.
type Role = Literal["yes_no", "labelled", "one_hot", "metadata", "empty"]

# These yes/no words may also be labels, as of north, placebo or treatment.
ALSO_LABELS = frozenset({"f", "n", "p", "t", "normal"})
# Two words for the same answer in one column are labels: a chromosome, say, or treatment and placebo.
SAME_ANSWER = ({"x", "y"}, {"t", "p"}, {"n", "f"})
NEARLY_ALL = 0.8
LONGEST_LABEL = 40
QUALTRICS_COLUMNS = 17
# Dates, numbers, JSON and hashes are not labels, even if a short file happens to hold just two of them.
_NO_LABEL = re.compile(r"\d+[-/.:]\d|\d.*\d{4}|^[-+]?[\d., ]+%?$|^[\[{]|^[0-9a-fA-Fx]{8,}$")


@dataclass(frozen=True)
class Column:
    number: int
    role: Role
    kind: Kind
    labels: tuple[str, ...]


def infer_roles(sheet: Sheet, options: IngestOptions, known: Known) -> list[Column]:
    """What the user asks for goes first, then what the collection has, and then what the cells look like."""
    asked = {**sheet.marks, **_asked(sheet, options)}
    names = [sheet.names[column] for column in sheet.columns]
    stored = dict(zip(sheet.columns, known.find(names), strict=True))
    remembered: dict[str, Role] = {fold(name): "metadata" for name in known.remembered.metadata}
    remembered |= {fold(name): "one_hot" for name in known.remembered.one_hot}
    remembered |= dict.fromkeys(_about_responses(names), "metadata")
    all_symmetric = "*" in options.symmetric
    # Under `*`, a file that says no anywhere shows that its 1 is a yes.
    may_be_labelled = all_symmetric and not any(sheet.meanings_of(column) & (NO | BLANK) for column in sheet.columns)
    symmetric = {c for c in sheet.columns if asked.get(c, "symmetric" if may_be_labelled else None) == "symmetric"}
    profiles = profiles_of(sheet, [c for c in sheet.columns if c in symmetric or _needs_profile(sheet, c, stored[c])])
    filled = {sheet.find(name) for name in options.filled}
    columns = []
    for number, name in zip(sheet.columns, names, strict=True):
        attribute, wish, profile = stored[number], asked.get(number), profiles.get(number, Profile())
        labels = tuple(profile.labels.values())
        has_lone_label = _has_lone_label(sheet, number, profile)
        role: Role
        if wish in ("metadata", "one_hot"):
            role = "metadata" if wish == "metadata" else "one_hot"
        elif attribute:
            _check_kind(attribute, wish or ("symmetric" if all_symmetric else None), known)
            is_plain = _says_yes_or_no(sheet, number, profile) and not has_lone_label
            is_plain_now = is_plain and (attribute.is_unlabelled or _was_yes_or_no(attribute, profile))
            role = "yes_no" if takes_yes_or_no(attribute) or is_plain_now else "labelled"
        elif wish:
            is_counts = options.presence and not sheet.meanings_of(number) & (TEXT | NEGATIVE)
            labelled = not is_counts and (has_lone_label or not _says_yes_or_no(sheet, number, profile))
            is_stray = len(labels) > 2 and 2 * profile.yes_or_no > profile.cells and fold(name) not in SEX_HEADERS
            role = "labelled" if wish == "symmetric" and labelled and not is_stray else "yes_no"
        elif number in filled:
            role = "yes_no"
        elif fold(name) in remembered:
            role = remembered[fold(name)]
        elif fold(name) in ANSWER_HEADERS or (fold(name) in TOTAL_WORDS and sheet.meanings_of(number) & POSITIVE):
            role = "metadata"
        else:
            role = _inferred_role(sheet, number, profile, options.presence)
            role = "labelled" if role == "yes_no" and number in symmetric and has_lone_label else role
        is_symmetric = wish != "asymmetric" and (role == "labelled" or wish or known.remembered.all_symmetric)
        kind: Kind = "symmetric" if is_symmetric else "asymmetric"
        columns.append(Column(number, role, attribute.kind if attribute else kind, labels))
    return columns


def _about_responses(names: list[str]) -> list[str]:
    """Before the questions, Qualtrics has columns such as Status and Finished, which look like answers."""
    starts = [fold(name).partition(" - ")[0] for name in names[:QUALTRICS_COLUMNS]]
    if starts[:2] != ["startdate", "enddate"] or "userlanguage" not in starts:
        return []
    return [fold(name) for name in names[: starts.index("userlanguage") + 1]]


def _asked(sheet: Sheet, options: IngestOptions) -> dict[int, str]:
    """The option that names each column, for those that one does."""
    asked: dict[int, str] = {}
    for wish in ("symmetric", "asymmetric", "metadata", "one_hot"):
        for name in getattr(options, wish):
            if (name, wish) != ("*", "symmetric") and asked.setdefault(sheet.require(name, wish), wish) != wish:
                raise InputError(f"{option(wish)}: {quoted(name)} is also named by another option.")
    return asked


def _check_kind(attribute: Attribute, wish: str | None, known: Known) -> None:
    if wish and wish != attribute.kind:
        raise InputError(
            f"{quoted(attribute.name)} is {attribute.kind} in {quoted(known.name)}. "
            f"To change that, give {option(wish, [attribute.name])} to `alter`."
        )


def _needs_profile(sheet: Sheet, column: int, stored: Attribute | None) -> bool:
    if stored:
        return not takes_yes_or_no(stored)
    meanings = sheet.meanings_of(column)
    if meanings & ~UNSTATED in (YES, NO) and any(pair <= sheet.pages.yes_or_no_words for pair in SAME_ANSWER):
        return True
    return bool(meanings & OTHER) or fold(sheet.names[column]) in SEX_HEADERS


def _has_lone_label(sheet: Sheet, column: int, profile: Profile) -> bool:
    """A symmetric column that holds only 1 may be of 1 and 0, or of 1 and 2. Later input will show which."""
    is_lone = len(profile.labels) == 1 and not sheet.meanings_of(column) & BLANK and column not in sheet.checkboxes
    return is_lone and profile.labels.keys() <= (YES_WORDS | NO_WORDS) - NEVER_LABELS - TICKS


def _was_yes_or_no(attribute: Attribute, profile: Profile) -> bool:
    """Whether an attribute's lone label, such as 1, turns out to have been a yes or a no."""
    label, words = (
        (attribute.present_label, YES_WORDS) if attribute.present_label else (attribute.absent_label, NO_WORDS)
    )
    is_lone = None in (attribute.present_label, attribute.absent_label)
    return is_lone and fold(label or "") in words and not NEVER_LABELS.isdisjoint(profile.labels)


def _says_yes_or_no(sheet: Sheet, column: int, profile: Profile) -> bool:
    only_women = set(profile.labels) == {"f"} and fold(sheet.names[column]) in SEX_HEADERS
    return not (sheet.meanings_of(column) & OTHER or only_women or set(profile.labels) in SAME_ANSWER)


def _inferred_role(sheet: Sheet, column: int, profile: Profile, presence: bool) -> Role:
    meanings, labels = sheet.meanings_of(column), set(profile.labels)
    if meanings == BLANK or (not meanings & ~(BLANK | NULL) and sheet.type_of(column) == "text"):
        return "empty"
    if _says_yes_or_no(sheet, column, profile):
        return "yes_no"
    if fold(sheet.names[column]) in SEX_HEADERS:
        return "labelled" if len(labels) <= 2 else "metadata"
    is_mostly_counts = (
        meanings & NO and not meanings & NEGATIVE and profile.counts + profile.yes_or_no > profile.cells / 2
    )
    if presence and (meanings & OTHER == POSITIVE or is_mostly_counts):
        return "yes_no"
    share = profile.yes_or_no / profile.cells
    if labels in ({"f", "m"}, *SAME_ANSWER) or (labels == {"1", "2"} and share < NEARLY_ALL):
        return "labelled"
    if share >= NEARLY_ALL or (share > 0.5 and profile.cells - profile.yes_or_no == 1 and len(labels) > 2):
        return "yes_no"
    if share >= 0.5 and meanings & TEXT and meanings & YES and meanings & NO:
        return "yes_no"
    if len(labels) != 2:
        return "metadata"
    if share:
        return "labelled" if labels & ALSO_LABELS else "yes_no" if _could_be_binary(meanings) else "metadata"
    is_sparse_text = profile.cells == 2 < sheet.pages.rows - 1
    is_label = all(len(label) <= LONGEST_LABEL and not _NO_LABEL.search(label) for label in labels)
    return "labelled" if is_label and not is_sparse_text else "metadata"


def _could_be_binary(meanings: int) -> bool:
    """For a column with one yes/no word and one other value. 0 and 3 could be, or `no` and `si`, but not 1 and 40."""
    return bool(meanings & (NO | TEXT | NEGATIVE))
