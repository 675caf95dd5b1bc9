"""Weights of attributes, from a mapping or any table that an ingest reads."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.quantities import readings
from binsim_db.core.words import OUTER_SPACE, fold
from binsim_db.formats.side_tables import filled_rows, headed, headers_error, named_columns, table_of

_WEIGHT_WORDS = ("weights?", "importance", "w", "value", "score")
_NAME_WORDS = ("attributes?", "name", "term", "item", "variable", "column", "feature", "id")


def read_weights(source: Any) -> dict[str, float]:
    """A table has a column of names and one of weights, or else a column for each name and a single row."""
    if hasattr(source, "items") and not hasattr(source, "columns"):  # a mapping, or a pandas Series
        return _checked(("The weights", str(name), weight) for name, weight in source.items())
    with table_of(source) as table:
        columns = named_columns(table)
        names = [table.names[column].strip(OUTER_SPACE) for column in columns]
        weight = (headed(table, columns, _WEIGHT_WORDS) or columns[-1:] or [0])[0]
        rows = list(filled_rows(table, columns))
        if (
            len(rows) == 1
            and all(_numbers(cell) for cell in rows[0][1])
            and not headed(table, columns, _WEIGHT_WORDS[:1])
        ):
            return _checked((rows[0][0], *pair) for pair in zip(names, rows[0][1], strict=True))
        others = [column for column in columns if column != weight]
        if not others or (len(others) > 1 and not headed(table, [weight], _WEIGHT_WORDS)):
            raise headers_error(table, "attribute", "weight")
        at = [columns.index(column) for column in ((headed(table, others, _NAME_WORDS) or others)[0], weight)]
        if _numbers(names[at[1]]):  # There is no header.
            rows.insert(0, (table.source, names))
        if not rows:
            raise InputError(f"{table.source} holds no weights.")
        return _checked((location, cells[at[0]], cells[at[1]]) for location, cells in rows)


def _numbers(text: str) -> list[float]:
    return [float(quantity.low) for quantity in readings(fold(text)) if quantity.kind == "number"]


def _checked(entries: Iterable[tuple[str, str, Any]]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for location, name, given in entries:
        numbers = [float(given)] if isinstance(given, Real) else _numbers(str(given))
        if len(numbers) > 1:
            raise InputError(
                f"{location}: the weight {quoted(given)} may be {numbers[0]:g} or {numbers[1]:g}. Write it so."
            )
        if not (numbers and 0 <= numbers[0] < float("inf")):
            raise InputError(
                f"{location}: the weight of {quoted(name)} is {quoted(given)}, and no number of 0 or more."
            )
        if weights.setdefault(name, numbers[0]) != numbers[0]:
            raise InputError(f"{location}: {quoted(name)} already has the weight {weights[name]:g}.")
    return weights
