"""What each column of a wide table is: an attribute of either kind, or metadata."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from binsim_db.core.errors import InputError
from binsim_db.core.messages import option as flag
from binsim_db.core.messages import quoted
from binsim_db.core.words import fold
from binsim_db.ingest.labels import takes_yes_or_no
from binsim_db.ingest.tables.header import SEX_HEADERS
from binsim_db.ingest.tables.sheet import Sheet
from binsim_db.ingest.tables.vocabulary import (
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
from binsim_db.ingest.target import Target
from binsim_db.store.catalog import Attribute

# `yes_no` and `labelled` columns are attributes. The encoder refuses any cell that does not fit.
Role: TypeAlias = Literal["yes_no", "labelled", "one_hot", "metadata", "empty"]

ANSWER_HEADERS = frozenset({"class", "label", "target", "outcome", "diagnosis"})
ALSO_LABELS = frozenset({"f", "n", "p", "t", "normal"})  # north, placebo, treatment, ...
# Two words for the same answer in one column are labels: a chromosome, say, or treatment and placebo.
SAME_ANSWER = ({"x", "y"}, {"t", "p"}, {"n", "f"})
NEARLY_ALL = 0.8
LONGEST_LABEL = 40
# Dates, numbers, JSON and hashes, of which a short file may happen to hold just two.
_NO_LABEL = re.compile(r"\d+[-/.:]\d|\d.*\d{4}|^[-+]?[\d., ]+%?$|^[\[{]|^[0-9a-fA-Fx]{8,}$")


@dataclass
class Profile:
    """Of a column's stated cells."""

    cells: int = 0
    yes_or_no: int = 0
    labels: dict[str, str] = field(default_factory=dict)  # the first three, by their folded form


@dataclass(frozen=True)
class Column:
    number: int
    role: Role
    symmetric: bool = False
    stored: Attribute | None = None
    labels: Sequence[str] = ()


def infer_columns(sheet: Sheet, target: Target) -> list[Column]:
    settings = target.settings
    asked = sheet.marks | _asked(sheet, target)
    names = [sheet.names[column] for column in sheet.columns]
    stored = dict(zip(sheet.columns, target.find(names), strict=True))
    remembered: dict[str, Role] = {fold(name): "metadata" for name in target.reading.get("metadata", ())}
    remembered |= {fold(name): "one_hot" for name in target.reading.get("one_hot", ())}
    profiles = _profiles(sheet, [c for c in sheet.columns if _needs_profile(sheet, c, stored[c])])
    columns = []
    for number, name in zip(sheet.columns, names, strict=True):
        attribute, wish, profile = stored[number], asked.get(number), profiles.get(number, Profile())
        labels = list(profile.labels.values())
        role: Role
        if wish in ("metadata", "one_hot"):
            role = "metadata" if wish == "metadata" else "one_hot"
        elif attribute:
            _check_kind(attribute, wish, target)
            is_unlabelled = attribute.present_label is None and attribute.absent_label is None
            plain = takes_yes_or_no(attribute) or (is_unlabelled and _says_yes_or_no(sheet, number, profile))
            role = "yes_no" if plain else "labelled"
        elif wish:
            is_counts = settings.presence and not sheet.meanings[number] & (TEXT | NEGATIVE)
            labelled = not is_counts and not _says_yes_or_no(sheet, number, profile)
            is_stray = len(labels) > 2 and 2 * profile.yes_or_no > profile.cells and fold(name) not in SEX_HEADERS
            role = "labelled" if wish == "symmetric" and labelled and not is_stray else "yes_no"
        elif fold(name) in remembered:
            role = remembered[fold(name)]
        elif fold(name) in ANSWER_HEADERS:
            role = "metadata"
        else:
            role = _inferred_role(sheet, number, profile, settings.presence)
        symmetric = role == "labelled" or wish == "symmetric" or "*" in settings.symmetric
        columns.append(Column(number, role, symmetric and wish != "asymmetric", attribute, labels))
    return columns


def _asked(sheet: Sheet, target: Target) -> dict[int, str]:
    asked: dict[int, str] = {}
    for wish in ("symmetric", "asymmetric", "metadata", "one_hot"):
        option = flag(wish)
        for name in getattr(target.settings, wish):
            if (name, wish) != ("*", "symmetric") and asked.setdefault(sheet.require(name, option), wish) != wish:
                raise InputError(f"{option}: {quoted(name)} is also named by another option.")
    return asked


def _check_kind(attribute: Attribute, wish: str | None, target: Target) -> None:
    wish = wish or ("symmetric" if "*" in target.settings.symmetric else None)
    if wish and wish != attribute.kind:
        raise InputError(
            f"{quoted(attribute.name)} is {attribute.kind} in {quoted(target.report.collection)}. "
            f"Change that with `binsim alter --{wish}`."
        )


def _needs_profile(sheet: Sheet, column: int, stored: Attribute | None) -> bool:
    if stored:
        return not takes_yes_or_no(stored)
    meanings = int(sheet.meanings[column])
    if meanings & ~UNSTATED in (YES, NO) and any(pair <= sheet.yes_or_no_words for pair in SAME_ANSWER):
        return True
    return bool(meanings & OTHER) or fold(sheet.names[column]) in SEX_HEADERS


def _profiles(sheet: Sheet, columns: Sequence[int]) -> dict[int, Profile]:
    profiles = {column: Profile() for column in columns}
    for page in sheet if columns else ():
        meanings = page.meanings.take(page.block.codes[columns])
        stated = (meanings & UNSTATED == 0).sum(axis=1).tolist()
        plain = (meanings & YES_OR_NO != 0).sum(axis=1).tolist()
        for (column, profile), cells, yes_or_no in zip(profiles.items(), stated, plain, strict=True):
            profile.cells += cells
            profile.yes_or_no += yes_or_no
            if len(profile.labels) < 3:
                codes, _ = page.block.distinct(column)
                for code in codes[page.meanings[codes] & UNSTATED == 0]:
                    label = page.block.texts[code].as_py().strip()
                    profile.labels.setdefault(fold(label), label)
                    if len(profile.labels) == 3:
                        break
    return profiles


def _says_yes_or_no(sheet: Sheet, column: int, profile: Profile) -> bool:
    only_women = set(profile.labels) == {"f"} and fold(sheet.names[column]) in SEX_HEADERS
    return not (sheet.meanings[column] & OTHER or only_women or set(profile.labels) in SAME_ANSWER)


def _inferred_role(sheet: Sheet, column: int, profile: Profile, presence: bool) -> Role:
    meanings, labels = int(sheet.meanings[column]), set(profile.labels)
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
    is_sparse_text = profile.cells == 2 < sheet.rows - 1
    is_label = all(len(label) <= LONGEST_LABEL and not _NO_LABEL.search(label) for label in labels)
    return "labelled" if is_label and not is_sparse_text else "metadata"


def _could_be_binary(meanings: int) -> bool:
    """Of a column with one yes/no word and one other value: 0 and 3, or `no` and `si`, but not 1 and 40."""
    return bool(meanings & (NO | TEXT | NEGATIVE))
