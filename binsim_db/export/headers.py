"""The header of a CSV export. A column that inference would take for something else says what it is."""

from collections.abc import Mapping, Sequence

from binsim_db.core.column_words import ANSWER_HEADERS, SEX_HEADERS, is_blank_header, split_mark
from binsim_db.core.words import NO_LABEL, YES_LABEL, fold
from binsim_db.store.catalog import Attribute


def headers(attributes: Sequence[Attribute], fields: Mapping[str, bool]) -> list[str]:
    """For the key, each attribute and each field. `fields` says which of them look like attributes."""
    names = [_attribute_header(attribute) for attribute in attributes]
    attribute_names = {fold(attribute.name) for attribute in attributes}
    for name, looks_binary in fields.items():
        is_inferred = fold(name) in ANSWER_HEADERS or not (looks_binary or fold(name) in SEX_HEADERS)
        names.append(_header(name, "metadata", is_inferred and fold(name) not in attribute_names))
    key, taken = "key", set(map(fold, names))
    while key in taken:
        key = "object_" + key
    return [key, *names]


def _attribute_header(attribute: Attribute) -> str:
    name, labels = fold(attribute.name), (attribute.present_label, attribute.absent_label)
    if attribute.kind == "symmetric":
        is_inferred = name in SEX_HEADERS and attribute.present_label is not None and labels != (YES_LABEL, NO_LABEL)
    else:
        is_inferred = name not in ANSWER_HEADERS
    return _header(attribute.name, attribute.kind, is_inferred)


def _header(name: str, mark: str, is_inferred: bool) -> str:
    return name if is_inferred and not is_blank_header(name) and not split_mark(name)[0] else f"{mark}:{name}"
