"""What each column of a wide table is: an attribute of either kind, or metadata."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from binsim_db.core.column_words import ANSWER_HEADERS, SEX_HEADERS
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import Kind
from binsim_db.core.words import fold
from binsim_db.ingest.coding.labels import is_unlabelled, takes_yes_or_no
from binsim_db.ingest.inference.known import Known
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
    YES_OR_NO,
)
from binsim_db.store.catalog import Attribute

# `yes_no` and `labelled` columns are attributes. Coding refuses any cell that does not fit.
Role: TypeAlias = Literal["yes_no", "labelled", "one_hot", "metadata", "empty"]

# These yes/no words may also be labels, as of north, placebo or treatment.
ALSO_LABELS = frozenset({"f", "n", "p", "t", "normal"})
# Two words for the same answer in one column are labels: a chromosome, say, or treatment and placebo.
SAME_ANSWER = ({"x", "y"}, {"t", "p"}, {"n", "f"})
NEARLY_ALL = 0.8
LONGEST_LABEL = 40
# Dates, numbers, JSON and hashes are not labels, even if a short file happens to hold just two of them.
_NO_LABEL = re.compile(r"\d+[-/.:]\d|\d.*\d{4}|^[-+]?[\d., ]+%?$|^[\[{]|^[0-9a-fA-Fx]{8,}$")


@dataclass
class Profile:
    """A tally of the cells of a column that state something."""

    cells: int = 0
    yes_or_no: int = 0
    labels: dict[str, str] = field(default_factory=dict)  # the first three, by their folded form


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
    profiles = _profiles(sheet, [c for c in sheet.columns if _needs_profile(sheet, c, stored[c])])
    all_symmetric = "*" in options.symmetric
    columns = []
    for number, name in zip(sheet.columns, names, strict=True):
        attribute, wish, profile = stored[number], asked.get(number), profiles.get(number, Profile())
        labels = tuple(profile.labels.values())
        role: Role
        if wish in ("metadata", "one_hot"):
            role = "metadata" if wish == "metadata" else "one_hot"
        elif attribute:
            _check_kind(attribute, wish or ("symmetric" if all_symmetric else None), known)
            is_first_filled_now = is_unlabelled(attribute) and _says_yes_or_no(sheet, number, profile)
            role = "yes_no" if takes_yes_or_no(attribute) or is_first_filled_now else "labelled"
        elif wish:
            is_counts = options.presence and not sheet.meanings_of(number) & (TEXT | NEGATIVE)
            labelled = not is_counts and not _says_yes_or_no(sheet, number, profile)
            is_stray = len(labels) > 2 and 2 * profile.yes_or_no > profile.cells and fold(name) not in SEX_HEADERS
            role = "labelled" if wish == "symmetric" and labelled and not is_stray else "yes_no"
        elif fold(name) in remembered:
            role = remembered[fold(name)]
        elif fold(name) in ANSWER_HEADERS:
            role = "metadata"
        else:
            role = _inferred_role(sheet, number, profile, options.presence)
        is_symmetric = (role == "labelled" or wish == "symmetric" or all_symmetric) and wish != "asymmetric"
        kind: Kind = "symmetric" if is_symmetric else "asymmetric"
        columns.append(Column(number, role, attribute.kind if attribute else kind, labels))
    return columns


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


def _profiles(sheet: Sheet, columns: Sequence[int]) -> dict[int, Profile]:
    profiles = {column: Profile() for column in columns}
    for page in sheet.pages if columns else ():
        meanings = page.meanings.take(page.block.codes[columns])
        stated = (meanings & UNSTATED == 0).sum(axis=1).tolist()
        plain = (meanings & YES_OR_NO != 0).sum(axis=1).tolist()
        for (column, profile), cells, yes_or_no in zip(profiles.items(), stated, plain, strict=True):
            profile.cells += cells
            profile.yes_or_no += yes_or_no
            for text in page.stated_texts(column) if len(profile.labels) < 3 else ():
                profile.labels.setdefault(fold(text.as_py()), text.as_py().strip())
                if len(profile.labels) == 3:
                    break
    return profiles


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
    if presence and meanings & OTHER == POSITIVE:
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
