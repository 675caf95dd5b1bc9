"""Hierarchies and titles, from a mapping, an OBO file, or any table that an ingest reads."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from binsim_db.core.column_words import MISSING_WORDS, is_blank_header
from binsim_db.core.concepts import Hierarchy, Term, Titles, hierarchy_of, titles_of
from binsim_db.core.errors import InputError
from binsim_db.core.ingest_options import IngestOptions
from binsim_db.core.messages import listed, quoted
from binsim_db.core.words import OUTER_SPACE, fold
from binsim_db.formats import sources_of
from binsim_db.formats.files import File
from binsim_db.formats.table import LIST_SEPARATOR, Expected, TextTable

# The words that mark each column's header, the likeliest first.
_PARENT_WORDS = ("parents?", "is a", "broader", "category", "group")
_TITLE_WORDS = ("title", "label", "description", "name")
_TERM_WORDS = ("child", "term", "attribute", "item", "id", "code")


def read_hierarchy(source: Any) -> Hierarchy:
    """A table has a row for each child and parent, and may have a column of titles."""
    if isinstance(source, Mapping):
        return hierarchy_of(source)
    if (terms := _obo_terms(source)) is not None:
        return terms
    parents: dict[str, dict[str, None]] = defaultdict(dict)
    titles: dict[str, str] = {}
    with _table(source) as table:
        columns = _named_columns(table)
        like_parents = _headed(table, columns, _PARENT_WORDS[:3]) or _headed(table, columns, _PARENT_WORDS)[:1]
        others = [column for column in columns if column not in like_parents]
        if not like_parents or not others:
            raise _headers_error(table, "child", "parent")
        child, title = _term_and_title(table, others)
        # Beside parent_id there may be a parent_name, which is the parent's title.
        named_parents = _headed(table, like_parents, _TITLE_WORDS) if title is not None else []
        chosen = [column for column in like_parents if column not in named_parents] or like_parents
        for location, (name, text, *cells) in _rows(table, [child, title, *chosen]):
            names = [each.strip(OUTER_SPACE) for cell in cells for each in cell.split(LIST_SEPARATOR)]
            parents[name].update((parent, None) for parent in names if parent and fold(parent) not in MISSING_WORDS)
            _note_title(titles, name, text, location)
    return {name: Term(tuple(own), titles.get(fold(name))) for name, own in _filled(parents, table.source).items()}


def read_titles(source: Any) -> Titles:
    """A table has a column of names and one of titles."""
    if isinstance(source, Mapping):
        return titles_of(source)
    if (terms := _obo_terms(source)) is not None:
        return {name: term.title for name, term in terms.items() if term.title}
    titles: dict[str, str] = {}
    names = {}
    with _table(source) as table:
        term, title = _term_and_title(table, _named_columns(table))
        if title is None:
            raise _headers_error(table, "attribute", "title")
        for location, (name, text) in _rows(table, [term, title]):
            names[fold(name)] = name
            _note_title(titles, name, text, location)
    return {names[folded]: text for folded, text in _filled(titles, table.source).items()}


def _obo_terms(source: Any) -> Hierarchy | None:
    if not isinstance(source, str | os.PathLike) or (file := File(os.fsdecode(source))).extension != ".obo":
        return None
    from binsim_db.formats.obo import read_terms

    return _filled(read_terms(file), file.name)


@contextmanager
def _table(source: Any) -> Iterator[TextTable]:
    with sources_of(source)[0](IngestOptions(), Expected(("parent", "parents"))) as table:
        if not isinstance(table, TextTable):
            raise InputError(f"{table.source} is neither an OBO file nor a table with a header.")
        yield table


def _named_columns(table: TextTable) -> list[int]:
    """Without the row numbers and empty columns that other programs add."""
    return [column for column, name in enumerate(table.names) if not is_blank_header(name)]


def _headed(table: TextTable, columns: Sequence[int], words: Sequence[str]) -> list[int]:
    """The columns whose headers hold one of the words, in the order of the words."""
    headers = {c: fold(re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z0-9])", " ", table.names[c])) for c in columns}
    return list(dict.fromkeys(c for word in words for c in columns if re.search(rf"\b{word}\b", headers[c])))


def _term_and_title(table: TextTable, columns: Sequence[int]) -> tuple[int, int | None]:
    title = next(iter(_headed(table, columns, _TITLE_WORDS)), None) if len(columns) > 1 else None
    others = [column for column in columns if column != title]
    return (_headed(table, others, _TERM_WORDS) or others or [0])[0], title


def _headers_error(table: TextTable, first: str, second: str) -> InputError:
    return InputError(
        f"{table.source} needs a header that names two columns, {first} and {second}. It has {listed(table.names)}."
    )


def _rows(table: TextTable, columns: Sequence[int | None]) -> Iterator[tuple[str, list[str]]]:
    """The location and the cells of each row that has any. The first column must be filled."""
    header = [table.names[column].strip(OUTER_SPACE) if column is not None else "" for column in columns]
    for block in table.blocks:
        texts = [[None] * len(block) if column is None else block.column(column).to_pylist() for column in columns]
        for row, cells in enumerate(zip(*texts, strict=True)):
            trimmed = [(cell or "").strip(OUTER_SPACE) for cell in cells]
            if any(trimmed) and not trimmed[0]:
                raise InputError(f"{block.locations.of(row)}: column {quoted(header[0])} is blank.")
            if any(trimmed) and trimmed != header:
                yield block.locations.of(row), trimmed


def _note_title(titles: dict[str, str], name: str, title: str, location: str) -> None:
    if title and titles.setdefault(fold(name), title) != title:
        raise InputError(f"{location}: {quoted(name)} already has the title {quoted(titles[fold(name)])}.")


def _filled(found: Mapping[str, Any], source: str) -> Mapping[str, Any]:
    if not found:
        raise InputError(f"{source} holds no terms.")
    return found
