"""Hierarchies and titles, from a mapping, an OBO file, or any table that an ingest reads."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from binsim_db.core.column_words import MISSING_WORDS
from binsim_db.core.concepts import Hierarchy, Term, Titles, hierarchy_of, titles_of
from binsim_db.core.errors import InputError
from binsim_db.core.messages import quoted
from binsim_db.core.words import OUTER_SPACE, fold
from binsim_db.formats.files import File
from binsim_db.formats.side_tables import filled_rows, headed, headers_error, named_columns, table_of
from binsim_db.formats.table import LIST_SEPARATOR, TextTable
lazy from binsim_db.formats.obo import read_terms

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
    first: dict[str, str] = {}  # A term keeps the spelling in which it was first met.
    with table_of(source) as table:
        columns = named_columns(table)
        like_parents = headed(table, columns, _PARENT_WORDS[:3]) or headed(table, columns, _PARENT_WORDS)[:1]
        others = [column for column in columns if column not in like_parents]
        if not like_parents or not others:
            raise headers_error(table, "child", "parent")
        child, title = _term_and_title(table, others)
        # Beside parent_id there may be a parent_name, which is the parent's title.
        named_parents = headed(table, like_parents, _TITLE_WORDS) if title is not None else []
        chosen = [column for column in like_parents if column not in named_parents] or like_parents
        for location, (name, text, *cells) in filled_rows(table, [child, title, *chosen]):
            names = [each.strip(OUTER_SPACE) for cell in cells for each in cell.split(LIST_SEPARATOR)]
            stated = (parent for parent in names if parent and fold(parent) not in MISSING_WORDS)
            own = parents[first.setdefault(fold(name), name)]
            own.update((first.setdefault(fold(parent), parent), None) for parent in stated)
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
    with table_of(source) as table:
        term, title = _term_and_title(table, named_columns(table))
        if title is None:
            raise headers_error(table, "attribute", "title")
        for location, (name, text) in filled_rows(table, [term, title]):
            names[fold(name)] = name
            _note_title(titles, name, text, location)
    return {names[folded]: text for folded, text in _filled(titles, table.source).items()}


def _obo_terms(source: Any) -> Hierarchy | None:
    if not isinstance(source, str | os.PathLike) or (file := File(os.fsdecode(source))).extension != ".obo":
        return None
    return _filled(read_terms(file), file.name)


def _term_and_title(table: TextTable, columns: Sequence[int]) -> tuple[int, int | None]:
    title = next(iter(headed(table, columns, _TITLE_WORDS)), None) if len(columns) > 1 else None
    others = [column for column in columns if column != title]
    return (headed(table, others, _TERM_WORDS) or others or [0])[0], title


def _note_title(titles: dict[str, str], name: str, title: str, location: str) -> None:
    title = " ".join(title.split())  # Nobody could type a wrapped cell's line break, or a no-break space.
    if title and titles.setdefault(fold(name), title) != title:
        raise InputError(f"{location}: {quoted(name)} already has the title {quoted(titles[fold(name)])}.")


def _filled(found: Mapping[str, Any], source: str) -> Mapping[str, Any]:
    if not found:
        raise InputError(f"{source} holds no terms.")
    return found
