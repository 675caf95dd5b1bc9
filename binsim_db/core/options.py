"""How a set of options is defined. Each set is one dataclass, from which every interface takes its own."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal, Self, TypeAliasType, cast, get_args, get_origin

from binsim_db.core.errors import InputError
from binsim_db.core.messages import option, quoted
from binsim_db.core.words import suggestion

# An option of this type takes several names. The command line separates them by commas.
type Names = Iterable[Any]


@dataclass(frozen=True)
class About:
    """What an interface needs in order to offer an option."""

    help: str
    group: str | None  # the heading under which it is listed
    value_name: str | None  # what stands for its value in the help
    aliases: tuple[str, ...]


def described(
    help: str, group: str | None, value_name: str | None = None, *, default: Any = None, aliases: tuple[str, ...] = ()
) -> Any:
    """A field that the command line offers too. Any other field is for Python alone."""
    return field(default=default, metadata={"about": About(help, group, value_name, aliases)})


def choices_of(annotation: Any) -> tuple[str, ...]:
    """The words that an option of this type may be, if it is limited to some."""
    if isinstance(annotation, TypeAliasType):
        return choices_of(annotation.__value__)
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for part in get_args(annotation) for choice in choices_of(part))


@cache
def _choices_by_name(options: Any) -> dict[str, tuple[str, ...]]:
    return {entry.name: choices_of(entry.type) for entry in fields(options)}


@dataclass(frozen=True)
class Options:
    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """The options from a caller's keywords, in which None stands for the default."""
        known = _choices_by_name(cast(Any, cls))
        for name, value in given.items():
            if name not in known:
                raise InputError(f"There is no option {quoted(name)}.{suggestion(name, known)}")
            if isinstance(value, str) and (choices := known[name]) and value not in choices:
                raise InputError(f"{option(name)} is one of {', '.join(choices)}, not {quoted(value)}.")
        return cls(**{name: value for name, value in given.items() if value is not None})

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((entry, getattr(self, entry.name)) for entry in fields(self))
        return {
            entry.name: value
            for entry, value in values
            if not (type(value) is type(entry.default) and value == entry.default)
        }

    def allow_only(self, allowed: Collection[str], what: str) -> None:
        """An option that would be ignored is a mistake that the user should hear of."""
        for name in self.given():
            if name not in allowed:
                raise InputError(f"{option(name)} does not apply to {what}.")
