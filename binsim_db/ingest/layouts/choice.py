"""From a table to its objects, by the layout that the options name."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import COLUMN_LAYOUTS
from binsim_db.core.messages import option as flag
from binsim_db.ingest.layouts.bit_strings import read_bit_strings
from binsim_db.ingest.layouts.items import read_items
from binsim_db.ingest.layouts.wide import read_wide
from binsim_db.ingest.parcel import Parcel
from binsim_db.ingest.tables.sheet import Sheet
from binsim_db.ingest.tables.table import Table
from binsim_db.ingest.tables.transposition import transposed
from binsim_db.ingest.tables.vocabulary import Vocabulary
from binsim_db.ingest.target import Target

TABLE_OPTIONS = frozenset(
    {
        *COLUMN_LAYOUTS,
        *("one_hot", "symmetric", "asymmetric", "metadata", "ignore", "true", "false", "missing"),
        "where",
        "transpose",
        "item_separator",
        "id",
        "no_id",
        "blank",
        "presence",
        "date_order",
    }
)


def items_column(target: Target) -> str | None:
    """Readers of typed values need it first, because a list is items there and JSON elsewhere."""
    layout = target.reading.get("layout", {})
    return target.settings.items or (layout["column"] if layout.get("kind") == "items" else None)


def read_table(table: Table, target: Target, *, transpose: bool = False) -> Iterator[Parcel]:
    settings, vocabulary = target.settings, _vocabulary(target)
    if settings.date_order:
        target.reading["date_order"] = settings.date_order
    order = target.reading.get("date_order")
    with ExitStack() as stack:
        sheet = stack.enter_context(closing(Sheet(table, vocabulary, settings.where, target.report, order)))
        ignored = list(settings.ignore)
        if transpose if settings.transpose is None else settings.transpose:
            sheet.drop(column for name in ignored if (column := sheet.find(name)) is not None)
            ignored = [name for name in ignored if sheet.find(name) is None]
            if not sheet.columns:
                raise InputError(f"{sheet.source} has no columns left.")
            names = sheet.columns[0] if settings.id is None else sheet.require(settings.id, "--id")
            if not settings.no_id:
                target.use_keys("the header")
            sheet = stack.enter_context(closing(Sheet(transposed(sheet, names), vocabulary, (), target.report, order)))
            if settings.no_id:
                sheet.drop([0])
        sheet.drop([sheet.require(name, "--ignore") for name in ignored])
        _ignore_as_before(sheet, target, ignored)
        yield from _by_layout(sheet, target)


def _vocabulary(target: Target) -> Vocabulary:
    """The user's words are kept for later files, unless they would turn a plain file's 1 or 0 around."""
    settings = target.settings
    given = {kind: list(words) for kind in ("true", "false", "missing") if (words := getattr(settings, kind))}
    if not given:
        return Vocabulary(**target.reading.get("words", {}))
    vocabulary = Vocabulary(**given)
    if not vocabulary.overrides_usual_words():
        target.reading["words"] = given
    return vocabulary


def _ignore_as_before(sheet: Sheet, target: Target, ignored: list[str]) -> None:
    """A file of queries may be a copy of what was ingested, with the columns that were dropped then."""
    earlier = target.reading.get("ignored", [])
    if target.for_queries:
        sheet.drop(column for name in earlier if (column := sheet.find(name)) is not None)
    elif ignored:
        target.reading["ignored"] = sorted({*earlier, *ignored})


def _by_layout(sheet: Sheet, target: Target) -> Iterator[Parcel]:
    settings = target.settings
    layout = target.reading.get("layout")
    if layout and (settings.one_hot or sheet.find(layout["column"]) is None):
        layout = None
    for kind in COLUMN_LAYOUTS:
        if (name := getattr(settings, kind)) is not None:
            layout = {"kind": kind, "column": name, "separator": settings.item_separator}
            target.reading["layout"] = layout
    if settings.item_separator and not (layout and layout["kind"] == "items"):
        raise InputError("--item-separator needs --items.")
    if layout is None:
        return read_wide(sheet, target)
    kind = layout["kind"]
    for option in ("asymmetric", "blank", "presence", *(["symmetric"] if kind == "items" else [])):
        if getattr(settings, option):
            raise InputError(f"{flag(option)} does not apply to a table that is read by {flag(kind)}.")
    for name in settings.metadata:
        sheet.require(name, "--metadata")
    column = sheet.require(layout["column"], flag(kind))
    if kind == "items":
        return read_items(sheet, target, column, settings.item_separator or layout["separator"])
    return read_bit_strings(sheet, target, column, kind)
