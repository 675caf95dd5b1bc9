"""The options of one ingest, checked and with their defaults."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, get_args

from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import Blank, DateOrder, IngestOptions, InputFormat, OnConflict
from binsim_db.core.words import fold, suggestion

NAME_LISTS = ("one_hot", "symmetric", "asymmetric", "metadata", "ignore", "true", "false", "missing")
CHOICES = {
    "format": get_args(InputFormat),
    "on_conflict": get_args(OnConflict),
    "blank": get_args(Blank),
    "date_order": get_args(DateOrder),
}
COLUMN_LAYOUTS = ("items", "hex", "bits", "int64")
EXCLUSIVE = (("id", "no_id"), ("append", "replace_all"), (*COLUMN_LAYOUTS, "one_hot"))
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
FOR_EVERY_INPUT = {"format", "on_conflict", "append", "replace_all", "measure", "dry_run", "progress"}


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclass(frozen=True)
class Settings:
    format: str | None = None
    query: str | None = None
    where: Sequence[str] = ()
    delimiter: str | None = None
    encoding: str | None = None
    no_header: bool = False
    sheet: str | None = None
    transpose: bool | None = None
    items: str | None = None
    item_separator: str | None = None
    hex: str | None = None
    bits: str | None = None
    int64: str | None = None
    one_hot: Sequence[str] = ()
    packed: bool = False
    width: int | None = None
    keys: Iterable[object] | None = None
    attributes: Iterable[object] | None = None
    id: str | None = None
    no_id: bool = False
    symmetric: Sequence[str] = ()
    asymmetric: Sequence[str] = ()
    metadata: Sequence[str] = ()
    ignore: Sequence[str] = ()
    true: Sequence[str] = ()
    false: Sequence[str] = ()
    missing: Sequence[str] = ()
    blank: str | None = None
    date_order: DateOrder | None = None
    presence: bool = False
    on_conflict: str = "error"
    append: bool = False
    replace_all: bool = False
    measure: str | None = None
    dry_run: bool = False
    progress: Callable[[int], None] | None = None

    def given(self) -> list[str]:
        values = ((option.name, getattr(self, option.name)) for option in fields(self))
        return [
            name
            for name, value in values
            if value is not None and value is not False and not (isinstance(value, tuple) and not value)
        ]

    def allow_only(self, allowed: Iterable[str], what: str) -> None:
        """An option that would be ignored is a mistake that the user should hear of."""
        for option in self.given():
            if option not in FOR_EVERY_INPUT and option not in allowed:
                raise InputError(f"{flag(option)} does not apply to {what}.")


def settings_from(options: IngestOptions) -> Settings:
    known = [option.name for option in fields(Settings)]
    values: dict[str, Any] = {}
    for name, value in options.items():
        if name not in known:
            raise InputError(f'There is no option "{name}".{suggestion(name, known)}')
        if value is not None:
            values[name] = _checked(name, value)
    settings = Settings(**values)
    given = settings.given()
    for group in EXCLUSIVE:
        if len(clash := [flag(name) for name in group if name in given]) > 1:
            raise InputError(f"{' and '.join(clash)} cannot be used together.")
    if both := {fold(word) for word in settings.true} & {fold(word) for word in settings.false}:
        raise InputError(f'"{min(both)}" is given to both --true and --false.')
    return settings


def _checked(name: str, value: Any) -> Any:
    if name in NAME_LISTS:
        words = value.split(",") if isinstance(value, str) else value
        return tuple(str(word) for word in (words if isinstance(words, Iterable) else [words]))
    if name == "where":
        return (value,) if isinstance(value, str) else tuple(value)
    if name in CHOICES and value not in CHOICES[name]:
        raise InputError(f'{flag(name)} is one of {", ".join(CHOICES[name])}, not "{value}".')
    if name in ("delimiter", "item_separator"):
        value = DELIMITER_NAMES.get(value, value)
        if not value:
            raise InputError(f"{flag(name)} cannot be empty.")
        if name == "delimiter" and (len(value) > 1 or not value.isascii() or value in '"\r\n\0'):
            raise InputError(f'--delimiter takes one ASCII character, or "tab", not "{value}".')
    return str(value) if name in ("id", "sheet", *COLUMN_LAYOUTS) else value
