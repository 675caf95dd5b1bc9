"""Messages that name options, which each interface spells in its own way.

Write `f"Give {option('blank', 'absent')}."`. Python then shows `blank='absent'`, and the command line `--blank absent`.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, Self

# Takes an option's name, and its value or None, and gives the words for it.
type Speller = Callable[[str, Any], str]

NAMES_SHOWN = 8
CHARACTERS_SHOWN = 60

# Unicode keeps these code points for a program's own use, so ordinary text never holds them.
_MARKED_OPTION = re.compile("\ufdd0([a-z0-9_]+)\ufdd1([ -~]+?)\ufdd2")


def option(name: str, value: str | float | Sequence[str] | None = None) -> str:
    """An option's place in a message. Give a switch the value True."""
    return f"\ufdd0{name}\ufdd1{json.dumps(value)}\ufdd2"


def options_in(message: Message) -> list[tuple[str, Any]]:
    """Each option that a message names, with its value or None."""
    named: list[tuple[str, Any]] = []
    message.spelt(lambda name, value: named.append((name, value)) or "")  # type: ignore[func-returns-value]
    return named


def as_keyword(name: str, value: Any) -> str:
    """How Python spells an option."""
    return name if value is None else f"{name}={value!r}"


class Message(str):
    """Text that reads as Python would say it, and that another interface can spell again."""

    marked: str  # Build a longer message from this, so that its options can still be spelt again.

    def __new__(cls, text: str) -> Self:
        marked = text.marked if isinstance(text, Message) else text
        message = super().__new__(cls, _spelt(marked, as_keyword))
        message.marked = marked
        return message

    def spelt(self, speller: Speller) -> str:
        return _spelt(self.marked, speller)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, schema_of: Callable[[type], Any]) -> Any:
        """In the service's OpenAPI description it is plain text."""
        return schema_of(str)


def _spelt(marked: str, speller: Speller) -> str:
    def spell(found: re.Match[str]) -> str:
        try:
            return speller(found[1], json.loads(found[2]))
        except ValueError, TypeError:  # A user's text only looked like one of our marks.
            return found[0]

    return _MARKED_OPTION.sub(spell, marked)


def quoted(value: object) -> str:
    """A user's text in quotes, cut short if it is long."""
    text = str(value)
    return f'"{text}"' if len(text) <= CHARACTERS_SHOWN else f'"{text[:CHARACTERS_SHOWN]}..."'


def listed(names: Sequence[str], most: int = NAMES_SHOWN) -> str:
    """The first few names, each cut short if it is long, and how many more there are."""
    shown = (name if len(name) <= CHARACTERS_SHOWN else f"{name[:CHARACTERS_SHOWN]}..." for name in names[:most])
    rest = len(names) - most
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
