"""Other ways to read an input. An error brings guesses, and those that work on a sample become its advice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from binsim_db.core.messages import option


@dataclass(frozen=True)
class Guess:
    condition: str  # It completes "If ...", as "the file has no header" does. It may be empty.
    options: Mapping[str, Any]  # to be added to those that were given
    is_layout: bool = False  # A wrong layout often loads without an error, so what it gives must also make sense.


@dataclass(frozen=True)
class Advice:
    """A reading that was tried, and that gave a sensible collection."""

    condition: str
    added: Mapping[str, Any]
    options: Mapping[str, Any]  # those that were given, with the added ones
    outcome: str  # such as "162 objects, 64 bits each"


def added_options(advice: Advice) -> str:
    return "add " + " and ".join(option(name, value) for name, value in advice.added.items())


def advice_lines(advice: Sequence[Advice], spell: Callable[[Advice], str]) -> list[str]:
    """What each reading gives, and then what to type."""
    lines = []
    for number, each in enumerate(advice):
        sentence = f"{'or, ' if number else ''}{f'if {each.condition}, ' if each.condition else ''}this gives"
        lines += [f"{sentence[0].upper()}{sentence[1:]} {each.outcome}.", f"Try: {spell(each)}"]
    return lines
