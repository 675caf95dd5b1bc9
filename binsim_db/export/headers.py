"""The header of a CSV export. A column that inference would take for something else says what it is."""

import re
from collections.abc import Sequence

from binsim_db.core.column_words import ANSWER_HEADERS, MISSING_WORDS, SEX_HEADERS, is_blank_header, split_mark
from binsim_db.core.languages import is_denial
from binsim_db.core.remembered import DescribedAttribute, Description
from binsim_db.core.words import NO_LABEL, NO_WORDS, YES_LABEL, YES_WORDS, fold
from binsim_db.formats.common.exported_csv import PREFIX
from binsim_db.store.ingesting import FieldInUse, Survey

_YES_OR_NO = YES_WORDS | NO_WORDS
_PLAIN_NAME = re.compile(r"[^\W\d]([^\r\n]*\S)?")
_PLAIN_LABEL = re.compile(r"\w([\w -]*\w)?")


def inference_restores(description: Description, survey: Survey) -> bool:
    """Whether a bare table is sure to ingest as this collection. In any doubt it is given a description."""
    traits, attributes = description.traits, description.attributes
    names = [*(attribute.name for attribute in attributes), *(field.name for field in survey.fields)]
    return (
        not (traits.measure or traits.is_open or traits.remembered.positional or traits.remembered.fingerprint_type)
        and not traits.extras
        and survey.has_plain_keys
        and 0 < len(attributes) >= len(survey.fields)
        and len(set(map(fold, names))) == len(names)
        and all(_PLAIN_NAME.fullmatch(name) and fold(name) not in _YES_OR_NO for name in names)
        and all(map(_shows_its_labels, attributes, survey.shares, strict=True))
        and all(field.is_plain for field in survey.fields)
    )


def _shows_its_labels(attribute: DescribedAttribute, share: float | None) -> bool:
    """Inference makes a column of two labels symmetric, and codes the later in the alphabet 1."""
    present, absent = attribute.present_label or "", attribute.absent_label or ""
    if attribute.is_plain or (attribute.kind, present, absent) == ("symmetric", YES_LABEL, NO_LABEL):
        return share is not None
    words = {fold(present), fold(absent)}
    return (
        attribute.kind == "symmetric"
        and share not in (None, 0, 1)
        and fold(absent) < fold(present)
        and not is_denial(fold(present), words)
        and all(map(_PLAIN_LABEL.fullmatch, words))
        and (words in ({"f", "m"}, {"1", "2"}) or not words & (_YES_OR_NO | MISSING_WORDS))
    )


def headers(attributes: Sequence[DescribedAttribute], fields: Sequence[FieldInUse]) -> list[str]:
    """For the key, each attribute and each field."""
    names = [_attribute_header(attribute) for attribute in attributes]
    attribute_names = {fold(attribute.name) for attribute in attributes}
    for name, looks_binary, *_ in fields:
        is_inferred = fold(name) in ANSWER_HEADERS or not (looks_binary or fold(name) in SEX_HEADERS)
        names.append(_header(name, "metadata", is_inferred and fold(name) not in attribute_names))
    key, taken = "key", set(map(fold, names))
    while key in taken:
        key = "object_" + key
    return [key, *names]


def _attribute_header(attribute: DescribedAttribute) -> str:
    name, labels = fold(attribute.name), (attribute.present_label, attribute.absent_label)
    if attribute.kind == "symmetric":
        is_inferred = name in SEX_HEADERS and attribute.present_label is not None and labels != (YES_LABEL, NO_LABEL)
    else:
        is_inferred = name not in ANSWER_HEADERS and attribute.is_plain
    return _header(attribute.name, attribute.kind, is_inferred)


def _header(name: str, mark: str, is_inferred: bool) -> str:
    is_inferred &= not name.startswith(PREFIX)
    return name if is_inferred and not is_blank_header(name) and not split_mark(name)[0] else f"{mark}:{name}"
