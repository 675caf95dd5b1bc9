"""The reading of strings of bits, whose attributes are mostly known only by their positions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from binsim_db.bits.arrays import lengths_of
from binsim_db.core.column_words import columns_named
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.core.remembered import Description, Remembered, Traits
from binsim_db.core.words import fold, suggestion
from binsim_db.formats.common.bit_strings import HEX, check_pattern
from binsim_db.formats.table import BitTable
from binsim_db.ingest.coding.bits import bit_texts
from binsim_db.ingest.coding.codebook import check_width
from binsim_db.ingest.inference.bit_order import with_export, with_fingerprints, with_hex_column
from binsim_db.ingest.inference.fields import fields_of, with_fields
from binsim_db.ingest.inference.keys import key_column, with_key
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import BitLayout, Reading
from binsim_db.ingest.sheets.sheet import Sheet

HASH_BITS = 64


def infer_bit_table(table: BitTable, options: IngestOptions, known: Known) -> Reading:
    traits = with_fingerprint_type(known, table.fingerprint_type, table.source)
    if table.names is not None:
        layout = BitLayout(table.width, tuple(table.names), _symmetric(options, table.names))
        return Reading(layout, traits, table.key_origin)
    if table.width is None:
        return Reading(BitLayout(None), traits, table.key_origin)
    width = _unrounded(table.width, known) if table.is_rounded_up else table.width
    if table.description:
        traits = with_description(
            replace(known, traits=traits), Description.parse(table.description, table.source).traits, table.source
        )
    elif table.is_fingerprint:
        traits = with_fingerprints(replace(known, traits=traits), table.source)
    shaped = with_width(replace(known, traits=traits), width, table.source)
    traits = traits if table.description else shaped
    return Reading(_positional(width, options, known), traits, table.key_origin)


def infer_bit_column(sheet: Sheet, layout: str, options: IngestOptions, known: Known) -> Reading:
    notation: Any = layout
    column = sheet.require(getattr(options, layout), notation)
    key = key_column(sheet.without([column]), options, known)
    others = [other for other in sheet.without([column, key]).columns if not sheet.is_empty(other)]
    if notation == "hex":
        known = replace(known, traits=with_hex_column(known, options, sheet.source))
    traits, bits = known.traits, BitLayout(None)
    if page := next(iter(sheet.pages), None):
        first, locations = bit_texts(sheet, page.block.take(slice(1)), column, notation)
        width = HASH_BITS if notation == "int64" else int(lengths_of(first)[0])
        if notation == "hex":
            check_pattern(first, HEX, "hex", locations)
            width = _hex_width(4 * width, options, known)
        traits, bits = with_width(known, width, locations.of(0)), _positional(width, options, known)
    if notation != "bits" and known.width == 0 and not traits.fingerprint_order:
        traits = replace(traits, measure=traits.measure or "hamming")
    reading = Reading(replace(bits, column=column, notation=notation), traits)
    return with_fields(with_key(reading, sheet, key), sheet, fields_of(sheet, others, known))


def with_width(known: Known, width: int, location: str) -> Traits:
    """A new collection is closed at this width. Any other must have it already."""
    if width == 0:
        raise InputError(f"{location}: there are no bits.")
    check_width(width, location)
    if known.is_unshaped:
        return replace(known.traits, is_open=False).remembering(positional=True)
    if width != known.width:
        raise InputError(
            f"{location}: the input has {width:,} bits, and {quoted(known.name)} has {known.width:,}. "
            "Nothing is padded or cut."
        )
    return known.traits


def with_fingerprint_type(known: Known, kind: str | None, source: str) -> Traits:
    stored = known.remembered.fingerprint_type
    if kind and stored and kind != stored:
        raise InputError(
            f'{source} holds fingerprints of type "{kind}", and {quoted(known.name)} of type "{stored}". '
            "They cannot be compared."
        )
    return known.traits.remembering(fingerprint_type=stored or kind or None)


def with_description(known: Known, theirs: Traits, source: str) -> Traits:
    """A new collection becomes like the one that was exported. Any other must have bits of the same meaning."""
    known = replace(known, traits=with_fingerprint_type(known, theirs.remembered.fingerprint_type, source))
    if not known.is_unshaped:
        return with_export(known, theirs, source)
    remembered = Remembered.from_json(known.remembered.to_json() | theirs.remembered.to_json())
    return replace(theirs, measure=known.traits.measure or theirs.measure, remembered=remembered)


def _hex_width(written: int, options: IngestOptions, known: Known) -> int:
    """The last digit or byte of hex may have spare bits."""
    spare = 8 if known.remembered.hex_order == "fps" else 4
    if options.width is not None and not 0 <= written - options.width < spare:
        raise InputError(f"{option('width')} is {options.width:,}, and the hex has {written:,} bits.")
    is_stored_width = known.remembered.hex_order != "assumed" and 0 <= written - known.width < spare
    return options.width or (known.width if known.width and is_stored_width else written)


def _unrounded(width: int, known: Known) -> int:
    """A fingerprint's hex is whole bytes, whatever its width."""
    return known.width if known.traits.fingerprint_order and 0 <= width - known.width < 8 else width


def _positional(width: int, options: IngestOptions, known: Known) -> BitLayout:
    """The attributes of a new collection are called 0, 1, ..."""
    if not known.is_unshaped:
        return BitLayout(width)
    names = tuple(map(str, range(width)))
    return BitLayout(width, names, _symmetric(options, names))


def _symmetric(options: IngestOptions, names: Sequence[str]) -> frozenset[str]:
    wanted = [name for name in options.symmetric if name != "*"]
    chosen = set(options.symmetric) & {"*"}
    for name, found in columns_named(wanted, {fold(name): n for n, name in enumerate(names)} if wanted else {}):
        if not found:
            raise InputError(f"{option('symmetric')}: there is no attribute {quoted(name)}.{suggestion(name, names)}")
        chosen.update(fold(names[number]) for number in found)
    return frozenset(chosen)
