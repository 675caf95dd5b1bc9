"""What a collection knows of names: their titles, their alternative ids, and their parents in its hierarchy.

sql/core/concepts.sql does the same for a single object. tests/sql/write/test_hierarchies.py holds the two equal.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

from binsim_db.core.errors import InputError
from binsim_db.core.messages import listed, quoted
from binsim_db.core.words import OUTER_SPACE, fold

NONE = "none"  # Given for a hierarchy, titles or bins, it removes them.
CYCLE_SHOWN = 50


@dataclass(frozen=True)
class Term:
    parents: tuple[str, ...] = ()
    title: str | None = None
    aliases: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, given: Any) -> Self:
        """From a parent, a list of parents, or a mapping of this class's fields."""
        facts = given if isinstance(given, Mapping) else {"parents": given}
        if facts.keys() - {"parents", "title", "aliases"}:
            raise InputError(f"The term {quoted(name)} may have parents, a title and aliases, and nothing else.")
        return cls(_names(facts.get("parents")), _title(facts.get("title")), _names(facts.get("aliases")))

    def to_json(self) -> Any:
        """As binsim.set_hierarchy takes it."""
        if self.title is None and not self.aliases:
            return self.parents
        return {name: value for name, value in vars(self).items() if value}


type Hierarchy = Mapping[str, Term]
type Titles = Mapping[str, str | None]  # None takes a title away.


def hierarchy_of(given: Mapping[Any, Any]) -> Hierarchy:
    return {_name(name): Term.of(name, facts) for name, facts in given.items()}


def titles_of(given: Mapping[Any, Any]) -> Titles:
    return {_name(name): _title(title) for name, title in given.items()}


def _name(given: Any) -> str:
    if isinstance(given, bool) or not isinstance(given, str | int) or not str(given).strip(OUTER_SPACE):
        raise InputError(f"A term is named by a text or a whole number, and not by {quoted(given)}.")
    return str(given).strip(OUTER_SPACE)


def _names(given: Any) -> tuple[str, ...]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(_name(name) for name in several if name is not None)


def _title(given: Any) -> str | None:
    if not isinstance(given, str | int | None):
        raise InputError(f"A title is a text, and not {quoted(given)}.")
    return None if given is None else str(given).strip(OUTER_SPACE) or None


def with_title(name: str, titles: Mapping[str, str]) -> str:
    """How a name is shown to people."""
    return f"{titles[name]} ({name})" if name in titles else name


class Concepts:
    """A hierarchy and titles, checked and ready to be asked. The hierarchy's own titles go before the others."""

    def __init__(self, hierarchy: Hierarchy, titles: Titles, later_titles: Titles | None = None) -> None:
        self._main: dict[str, str] = {}  # the name that each folded name or alias stands for
        for name, term in hierarchy.items():
            for spelling in (name, *term.aliases):
                if fold(self._main.setdefault(fold(spelling), name)) != fold(name):
                    raise InputError(f"{quoted(spelling)} names two terms of the hierarchy.")
        self._parents: dict[str, list[str]] = defaultdict(list)  # by main name
        for name, term in hierarchy.items():
            parents = [self._main.setdefault(fold(parent), parent) for parent in term.parents]
            self._parents[self._main[fold(name)]] += parents
        self._terms = set(self._main.values())
        try:
            TopologicalSorter(self._parents).prepare()
        except CycleError as error:
            cycle = listed(error.args[1][::-1], CYCLE_SHOWN)
            raise InputError(
                f"The hierarchy has a cycle, in which each term is a child of the next: {cycle}."
            ) from None
        own = {name: term.title for name, term in hierarchy.items() if term.title}
        by_name: dict[str, str | None] = {}
        for each in (titles, own, later_titles or {}):
            by_name |= {self._main.setdefault(fold(name), name): title for name, title in each.items()}
        self._titled: dict[str, list[str]] = defaultdict(list)
        for name, title in by_name.items():
            if title:
                self._titled[fold(title)].append(name)

    @property
    def has_hierarchy(self) -> bool:
        return bool(self._terms)

    def is_term(self, name: str) -> bool:
        return self._main.get(fold(name)) in self._terms

    def meant_by(self, spelling: str) -> list[str]:
        """The name that an alias or a title stands for. A title may have several. Anything else stands for itself."""
        folded = fold(spelling)
        return [self._main[folded]] if folded in self._main else self._titled.get(folded, [spelling])

    def main_name(self, spelling: str, location: str) -> str:
        if len(names := self.meant_by(spelling)) > 1:
            raise InputError(
                f"{location}: {quoted(spelling)} is the title of {len(names)} attributes: "
                f"{listed(sorted(names, key=fold))}. Give one of those names."
            )
        return names[0]

    def ancestors(self, name: str) -> list[str]:
        """Each once, the nearest first."""
        reached = [self._main.get(fold(name), name)]
        seen = set(reached)
        for term in reached:
            for parent in self._parents.get(term, ()):
                if parent not in seen:
                    seen.add(parent)
                    reached.append(parent)
        return reached[1:]
