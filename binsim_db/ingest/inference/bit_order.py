"""Hex has two orders: a hash starts with its highest bit, and each byte of an FPS fingerprint with its lowest.

Nothing in a column of hex shows which it has. So one whose order was only assumed never meets fingerprints.
"""

from dataclasses import replace

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import Traits
from binsim_db.ingest.inference.known import Known

_CHOICE = (
    f"{option('hex_order', 'fps')} if the hex is that of an FPS file or of RDKit's BitVectToFPSText, "
    f"or {option('hex_order', 'plain')} if its first bit is the highest."
)


def with_hex_column(known: Known, options: IngestOptions, source: str) -> Traits:
    """The traits then hold the order in which the column is read."""
    order = options.hex_order or known.remembered.hex_order or "assumed"
    traits = known.traits
    if order == "assumed" and holds_fingerprints(traits):
        raise InputError(
            f"{quoted(known.name)} holds fingerprints, and the bit order of the hex in {source} is not known. "
            f"Give {_CHOICE}"
        )
    if order == "fps":
        traits = with_fingerprints(known, source)
    # Naming the order of this column removes no doubt about that of earlier ones.
    return traits if known.width and known.remembered.hex_order == "assumed" else traits.remembering(hex_order=order)


def with_fingerprints(known: Known, source: str) -> Traits:
    if known.width and known.remembered.hex_order == "assumed":
        raise InputError(
            f"{source} holds fingerprints, and {quoted(known.name)} was loaded from hex whose bit order was not named. "
            f"Load that again with {option('replace_all', True)}, and with {_CHOICE}"
        )
    if known.width == 0:
        return replace(known.traits, fingerprint_order=True)
    return known.traits.remembering(has_fingerprints=not known.traits.fingerprint_order)


def with_export(known: Known, theirs: Traits, source: str) -> Traits:
    """The bits of an export keep whatever doubt there was about their order."""
    if theirs.remembered.hex_order != "assumed":
        return with_fingerprints(known, source) if holds_fingerprints(theirs) else known.traits
    if holds_fingerprints(known.traits):
        raise InputError(
            f"{quoted(known.name)} holds fingerprints, and {source} comes from hex whose bit order was not named. "
            f"Load that hex itself, with {_CHOICE}"
        )
    return known.traits.remembering(hex_order=known.remembered.hex_order or "assumed")


def holds_fingerprints(traits: Traits) -> bool:
    return traits.fingerprint_order or traits.remembered.has_fingerprints
