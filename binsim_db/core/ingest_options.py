"""What `ingest` can be told, under the words of the command line."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeAlias, TypedDict

# A list of names, or one text that separates them with commas.
Names: TypeAlias = str | Sequence[str]
InputFormat: TypeAlias = Literal["csv", "xlsx", "parquet", "jsonl", "baskets", "fps", "npy"]
ExportFormat: TypeAlias = Literal["csv", "jsonl", "parquet", "fps"]
OnConflict: TypeAlias = Literal["error", "replace", "merge", "skip"]
DateOrder: TypeAlias = Literal["dmy", "mdy"]
Blank: TypeAlias = Literal["absent", "unknown"]


class IngestOptions(TypedDict, total=False):
    """None means the default. docs/input.md explains each option."""

    # Where the rows come from
    format: InputFormat | None
    query: str | None
    where: str | Sequence[str] | None
    delimiter: str | None
    encoding: str | None
    no_header: bool
    sheet: str | None
    # The layout
    transpose: bool | None
    items: str | None
    item_separator: str | None
    hex: str | None
    bits: str | None
    int64: str | None
    one_hot: Names | None
    packed: bool
    width: int | None
    keys: Iterable[object] | None
    attributes: Iterable[object] | None
    # What the columns and cells mean
    id: str | None
    no_id: bool
    symmetric: Names | None
    asymmetric: Names | None
    metadata: Names | None
    ignore: Names | None
    true: Names | None
    false: Names | None
    missing: Names | None
    blank: Blank | None
    date_order: DateOrder | None
    presence: bool
    # What happens to the collection
    on_conflict: OnConflict | None
    append: bool
    replace_all: bool
    measure: str | None
    dry_run: bool
    progress: Callable[[int], None] | None
