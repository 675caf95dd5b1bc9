"""The reading of a table in which a column holds each object's structure."""

from dataclasses import replace

from binsim_db.bits.fingerprints import TYPE_PREFIX, Recipe, require_rdkit
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import option, quoted
from binsim_db.formats.table import BitTable
from binsim_db.ingest.inference.bits import infer_bit_table
from binsim_db.ingest.inference.fields import fields_of, with_fields
from binsim_db.ingest.inference.keys import key_column, with_key
from binsim_db.ingest.inference.known import Known
from binsim_db.ingest.reading import BitLayout, Reading, StructureLayout
from binsim_db.ingest.sheets.sheet import Sheet


def infer_structure_column(sheet: Sheet, options: IngestOptions, known: Known) -> Reading:
    """The fingerprints meet the collection as those of an FPS file would."""
    require_rdkit()
    column, recipe = sheet.require(options.smiles or "", "smiles"), _recipe(options, known)
    kind = TYPE_PREFIX + str(recipe)
    made = BitTable(sheet.source, iter(()), recipe.width, is_fingerprint=True, fingerprint_type=kind)
    reading = infer_bit_table(made, options, known)
    assert isinstance(reading.layout, BitLayout)
    structures = StructureLayout(column, recipe, reading.layout, options.skip_invalid)
    reading = replace(reading, layout=structures, notes=(f"The fingerprint is {recipe}.",))
    key = key_column(sheet.without([column]), options, known)
    others = [other for other in sheet.without([key]).columns if other == column or not sheet.is_empty(other)]
    return with_fields(with_key(reading, sheet, key), sheet, fields_of(sheet, others, known))


def _recipe(options: IngestOptions, known: Known) -> Recipe:
    if options.fingerprint is not None:
        return Recipe.parse(options.fingerprint)
    if known.width and not known.remembered.fingerprint_type:
        raise InputError(
            f"{quoted(known.name)} was not loaded from structures. If it holds fingerprints that RDKit made, "
            f"say how, as in {option('fingerprint', str(Recipe()))}."
        )
    return Recipe.of_type(known.remembered.fingerprint_type) or Recipe()
