"""Gives coded objects the attributes that the numbers and ranks in their metadata call for."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from binsim_db.bits.arrays import TEXT, encoded, first_rows, texts_of
from binsim_db.bits.batch import Indices
from binsim_db.bits.packed import packed
from binsim_db.bits.sparse import BitRows, SparseBits, stacked, without, zeros_like
from binsim_db.core.bins import Bin, bin_of_term
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_text, json_value
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import NO_LABEL, YES_LABEL, fold
from binsim_db.formats.table import BitBlock, ItemBlock, ItemTable, Locations
from binsim_db.ingest.coding.codebook import Codebook
from binsim_db.ingest.coding.rows import CodedRows, InvalidRows

# Besides how many cuts it reaches, a row's level may be one of these.
NOT_GIVEN, MISSING = -2, -1


def binned(
    parts: Iterable[CodedRows | InvalidRows], bins: Sequence[Bin], codebook: Codebook, source: str
) -> Iterator[CodedRows | InvalidRows]:
    """New bins get their attributes after those that the first rows bring."""
    by_field, checked = {fold(each.field): each for each in bins}, codebook.width
    added: set[Bin] = set()  # The coder that is at work knows nothing of their attributes.
    for rows in parts:
        if isinstance(rows, CodedRows):
            if codebook.width > checked:
                _check_no_items(codebook, checked, by_field, source)
            added |= {each for each in bins if codebook.find(each.attributes[:1]) == [None]}
            positions = [_positions(each, codebook, source) for each in bins]
            checked = width = codebook.width
            records = _records(rows.block)
            levels = [_levels(each, records, rows.block.locations) for each in bins]
            for each, own in zip(bins, levels, strict=True):
                own[(own == NOT_GIVEN) & (each in added)] = MISSING
            rows = replace(rows, block=_with_levels(rows.block, width, positions, levels), width=width)
        yield rows
    for each in bins:  # The input may have had no rows.
        _positions(each, codebook, source)


def _positions(own: Bin, codebook: Codebook, source: str) -> Indices:
    positions = []
    for name, found in zip(own.attributes, codebook.find(own.attributes), strict=True):
        attribute = codebook.use(name, "symmetric", source, unknown_before=True)
        if found is None:
            codebook.relabel(attribute, YES_LABEL, NO_LABEL)
        positions.append(attribute.position)
    return np.array(positions)


def _check_no_items(codebook: Codebook, first: int, by_field: Mapping[str, Bin], source: str) -> None:
    for attribute in codebook.in_input.values():
        if attribute.position >= first and (found := bin_of_term(by_field, attribute.name)):
            raise InputError(
                f"{source}: {quoted(attribute.name)} would be an attribute, but {quoted(found[0].field)} is cut into "
                "bins. Give its values in a column of their own."
            )


def _records(block: BitBlock) -> list[dict[str, Any]]:
    """Each row's metadata, with numbers as they are written."""
    if block.metadata is None:
        return [{}] * len(block.locations)
    return list(json.loads(f"[{','.join(block.metadata.fill_null('{}').to_pylist())}]", parse_int=str, parse_float=str))


def _levels(own: Bin, records: Sequence[Mapping[str, Any]], locations: Locations) -> Indices:
    values = [record.get(own.field) for record in records]
    if None in values:
        for spelling in set().union(*records) - {own.field}:
            if fold(spelling) == fold(own.field):
                values = [record.get(spelling) if v is None else v for v, record in zip(values, records, strict=True)]
    codes, texts = encoded(texts_of([v if v is None or isinstance(v, str) else json.dumps(v) for v in values]))
    levels = np.full(len(texts), NOT_GIVEN)
    for code, text in enumerate(texts.to_pylist()):
        try:
            if text is not None:
                levels[code] = MISSING if (level := own.level(text)) is None else level
        except ValueError as error:
            raise value_error(locations.of(first_rows(codes, len(texts))[code]), error) from None
    return levels[codes]


def value_error(location: str, cause: ValueError) -> InputError:
    return InputError(f"{location}: {cause}. Mend it, or give it to {option('missing')}.")


def _with_levels(block: BitBlock, width: int, positions: Sequence[Indices], levels: Sequence[Indices]) -> BitBlock:
    present = stacked([block.present], width)
    unknown = zeros_like(present) if block.unknown is None else stacked([block.unknown], width)
    columns, sizes = np.concatenate(positions), list(map(len, positions))
    level = np.repeat(np.array(levels, np.int16).T, sizes, axis=1)  # of each row, for each attribute

    def bits(cells: np.ndarray) -> BitRows:
        rows, chosen = np.nonzero(cells)
        if isinstance(present, SparseBits):
            return SparseBits.of_cells(rows, columns[chosen], len(cells))
        return packed(rows, columns[chosen], len(cells), width)

    given, reached = bits(level != NOT_GIVEN), bits(level > np.concatenate([np.arange(size) for size in sizes]))
    unknown = without(unknown, given) | bits(level == MISSING)
    return replace(block, present=without(present, given) | reached, unknown=unknown)


def with_values_as_metadata(table: ItemTable, bins: Sequence[Bin]) -> ItemTable:
    """A list of items may say `age=47`, or call `age` unknown."""
    by_field = {fold(each.field): each for each in bins}

    def moved(block: ItemBlock) -> ItemBlock:
        present, said = _without_binned(block.present, by_field)
        unknown = None if block.unknown is None else _without_binned(block.unknown, by_field)[0]
        if not said:
            return replace(block, unknown=unknown)
        texts = [None] * len(block.locations) if block.metadata is None else block.metadata.to_pylist()
        for row, own, value in said:
            try:
                texts[row] = _with_value(texts[row], own, value)
            except ValueError as error:
                raise InputError(f"{block.locations.of(row)}: {error}.") from None
        fields = list(dict.fromkeys([*block.fields, *(own.field for _, own, _ in said)]))
        return replace(block, present=present, unknown=unknown, metadata=texts_of(texts), fields=fields)

    return replace(table, blocks=map(moved, table.blocks))


def _without_binned(lists: pa.Array, by_field: Mapping[str, Bin]) -> tuple[pa.Array, list[tuple[int, Bin, str | None]]]:
    """Also gives the row, the bin and the value of each term that it took out."""
    codes, texts = encoded(lists.flatten())
    found = [bin_of_term(by_field, text or "") for text in texts.to_pylist()]
    is_binned = np.array([each is not None for each in found], np.bool_)[codes]
    if not is_binned.any():
        return lists, []
    rows = np.repeat(np.arange(len(lists)), lists.value_lengths().fill_null(0).to_numpy())
    offsets = np.searchsorted(rows[~is_binned], np.arange(len(lists) + 1))
    said = [(row, *found[code]) for row, code in zip(rows[is_binned].tolist(), codes[is_binned].tolist(), strict=True)]
    return pa.LargeListArray.from_arrays(offsets, texts.cast(TEXT).take(codes[~is_binned])), said


def _with_value(metadata: str | None, own: Bin, value: str | None) -> str | None:
    if value is None:
        raise ValueError(f"{quoted(own.field)} needs a value, as in {quoted(own.field + '=VALUE')}")
    number, fields = own.number(value), dict(json_value(metadata or "{}"))
    for name in [name for name in fields if fold(name) == fold(own.field)]:
        if (earlier := fields.pop(name)) is not None and own.number(str(earlier)) not in (None, number):
            raise ValueError(f"the field {quoted(own.field)} is given two different values")
    if number is not None:
        fields[own.field] = own.ranks[int(number)] if own.ranks else number
    return json_text(fields) if fields else None
