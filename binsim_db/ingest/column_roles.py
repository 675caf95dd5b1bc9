"""What a reading makes of each column, for a user to check before the load."""

from binsim_db.core.ingest_report import ColumnRole
from binsim_db.core.messages import CHARACTERS_SHOWN
from binsim_db.core.words import fold
from binsim_db.ingest.reading import (
    AttributeColumn,
    BitLayout,
    ItemColumnsLayout,
    Reading,
    StructureLayout,
    WideLayout,
)
from binsim_db.ingest.sheets.sheet import Sheet

EXAMPLES = 4
ROWS_WITH_EXAMPLES = 200
COLUMNS_WITH_EXAMPLES = 2_000


def column_roles(table: object, reading: Reading) -> list[ColumnRole]:
    """Formats such as baskets and FPS have no columns, and so give none."""
    if not isinstance(table, Sheet):
        return []
    roles = _roles(reading)
    first = next((page.block.take(slice(ROWS_WITH_EXAMPLES)) for page in table.pages), None)

    def examples(column: int) -> list[str]:
        if first is None or column >= COLUMNS_WITH_EXAMPLES:
            return []
        cells = dict.fromkeys(filter(None, first.column(column).to_pylist()))
        return [cell[:CHARACTERS_SHOWN] for cell in list(cells)[:EXAMPLES]]

    shown = sorted({*table.columns, *table.dropped})
    return [ColumnRole(table.names[column], roles.get(column, "ignore"), examples(column)) for column in shown]


def _roles(reading: Reading) -> dict[int | None, str]:
    binned = {fold(each.field) for each in reading.traits.remembered.bins} | {fold(w.field) for w in reading.wishes}
    roles: dict[int | None, str] = {
        field.column: "bins" if fold(field.name) in binned else "metadata" for field in reading.fields
    }
    match layout := reading.layout:
        case WideLayout():
            roles |= {
                each.column: each.kind if isinstance(each, AttributeColumn) else "one_hot" for each in layout.columns
            }
        case ItemColumnsLayout():
            roles |= {each.column: "items" for each in layout.columns}
            roles |= dict.fromkeys(layout.questions, "asymmetric")
            roles[layout.count_column] = "count"
        case BitLayout():
            roles[layout.column] = layout.notation
        case StructureLayout():
            roles[layout.column] = "smiles"
    roles.setdefault(reading.key_column, "id")
    return roles
