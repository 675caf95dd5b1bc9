"""Lists that were saved as text: `['a', 'b']` by pandas, `["a"]` as JSON, `{a,b}` by PostgreSQL."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from binsim_db.formats.common.values import items_text

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_MEMBER = re.compile(rf"{_QUOTED}|[^,\s][^,]*", re.DOTALL)
_BRACKETED = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)


def are_written_lists(cells: Sequence[str]) -> bool:
    """Brackets alone do not show it: `[Na+]` is one item."""
    return all(map(_BRACKETED.fullmatch, cells)) and any("," in cell or cell[1] in "'\"]}" for cell in cells)


def items_of_written_list(cell: str | None) -> str | None:
    if cell is None or not _BRACKETED.fullmatch(cell):
        return cell
    return items_text([_unquoted(member) for member in _MEMBER.findall(cell[1:-1])])


def _unquoted(member: str) -> str:
    if not re.fullmatch(_QUOTED, member):
        return member
    with suppress(ValueError):
        return str(json.loads(member))
    return re.sub(r"\\(.)", r"\1", member[1:-1])
