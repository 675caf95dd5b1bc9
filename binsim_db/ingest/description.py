"""What a Parquet export says about its collection, so that ingest can make the same one again."""

import json
from collections.abc import Sequence

from binsim_db.core.errors import InputError
from binsim_db.ingest.positions import check_fingerprint_type, claim_width
from binsim_db.ingest.target import Target
from binsim_db.store.catalog import Attribute, StoredCollection

DESCRIPTION_KEY = b"binsim"


def describe(collection: StoredCollection, attributes: Sequence[Attribute]) -> bytes:
    description = {
        "measure": collection.measure,
        "is_open": collection.is_open,
        "fingerprint_order": collection.fingerprint_order,
        "reading": collection.reading,
        "attributes": [[a.name, a.kind, a.present_label, a.absent_label] for a in attributes],
    }
    return json.dumps(description).encode()


def restore(text: bytes, source: str, target: Target) -> list[int] | None:
    """Adds the described attributes, and gives the positions of any others, unless the file's were open."""
    try:
        description = json.loads(text)
        described = [Attribute(0, *facts) for facts in description["attributes"]]
        is_open, reading = bool(description["is_open"]), dict(description["reading"])
        measure, fingerprint_order = description["measure"], bool(description["fingerprint_order"])
        found = target.find([attribute.name for attribute in described])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"{source}: its description of the collection is damaged.") from error
    check_fingerprint_type(reading.get("fingerprint_type"), source, target)
    is_new = target.width == 0 and not target.for_queries
    if reading.get("positional") and not is_new:
        claim_width(target, len(described), source)
    positions = set()
    for wanted, attribute in zip(described, found, strict=True):
        labels = (wanted.present_label, wanted.absent_label)
        if attribute is None:
            attribute = target.relabel(
                target.add(wanted.name, wanted.kind, source, unknown_before=not is_open), *labels
            )
        target.used([attribute])
        positions.add(attribute.position)
    if is_new:
        target.is_described = True
        target.is_open, target.fingerprint_order = is_open, fingerprint_order
        target.measure = target.measure or measure
        target.reading |= reading
    return None if is_open else [position for position in range(target.width) if position not in positions]
