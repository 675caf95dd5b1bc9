"""The right answers: each object's value of a metadata field, or its state of an attribute."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from binsim_db.bits.batch import Batch
from binsim_db.bits.packed import packed_row
from binsim_db.bits.sparse import repeated, without
from binsim_db.core.words import fold
from binsim_db.store.catalog import Attribute

type Labels = list[str | None]

# Numbers stay as they are written, because a key such as 250.10 is not 250.1.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)


def field_values(batch: Batch, field: str) -> Labels:
    """As text. A value that is missing, null or blank is None."""
    wanted = fold(field)

    def value_in(metadata: str | None) -> str | None:
        value = next((v for name, v in _DECODER.decode(metadata or "{}").items() if fold(name) == wanted), None)
        text = value if isinstance(value, str | None) else json.dumps(value, sort_keys=True, ensure_ascii=False)
        return text if text and fold(text) else None

    return list(map(value_in, batch.metadata_or_nulls().to_pylist()))


def attribute_values(batch: Batch, attribute: Attribute) -> Labels:
    mask = packed_row([attribute.position], batch.width)
    states = np.where((batch.unknown_or_zeros() & mask).any(axis=1), 2, (batch.present & mask).any(axis=1))
    spelt = [attribute.label(0), attribute.label(1), None]
    return [spelt[state] for state in states.tolist()]


def giving_away(label: str, attributes: Sequence[Attribute]) -> list[Attribute]:
    """The attribute of that name, and those that were made from such a column, as `stage=2` and `age>=40` are."""
    name = fold(label)
    return [each for each in attributes if f"{fold(each.name)}=".startswith((f"{name}=", f"{name}>="))]


def not_knowing(batch: Batch, attributes: Sequence[Attribute]) -> Batch:
    if not attributes:
        return batch
    mask = repeated(np.array([each.position for each in attributes]), len(batch), batch.width)
    return replace(batch, present=without(batch.present, mask), unknown=batch.unknown_or_zeros() | mask)
