"""Offers the library's sets of options on the command line, and spells them as flags."""

import csv
import functools
import inspect
import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import Field, fields
from typing import Annotated, Any

import typer

from binsim_db import connect
from binsim_db.core.concepts import with_title
from binsim_db.core.conditions import Conditions
from binsim_db.core.options import About, Names, Options, choices_of
from binsim_db.core.words import fold

type Command = Callable[..., None]

_NAMING_ATTRIBUTES = ("present", "absent", "unknown", "require", "exclude")
MOST_PIECES = 6  # between the commas of one title
_LIKE_A_TITLE = re.compile(r", | \(")


def flag(name: str) -> str:
    return f"-{name}" if len(name) == 1 else "--" + name.replace("_", "-")


def as_flag(name: str, value: Any) -> str:
    """How the command line spells an option, ready to be pasted into a shell."""
    if value is None or value is True:
        return flag(name)
    if value is False:
        return flag(f"no_{name}")
    if isinstance(value, list | tuple):
        return f"{flag(name)} {shlex.quote(','.join(map(_in_list, value)))}"
    return f"{flag(name)} {shlex.quote(str(value))}"


def _in_list(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if "," in name or name.startswith('"') else name


def split_names(values: list[str] | None) -> list[str] | None:
    """Names from a repeatable option. Commas separate them, except inside double quotes."""
    if not values:
        return None
    rows = csv.reader((value.replace("\n", " ").replace("\r", " ") for value in values), skipinitialspace=True)
    return [name for row in rows for name in row if name.strip()]


def _read_titles_as_shown(arguments: dict[str, Any]) -> None:
    """Lets a list hold `Whole milk (p1)`, as results show it, and a title such as `Anaemia, mild` without quotes.

    The halves of such a title may well be the titles of other terms, so splitting it need not be an error.
    """
    in_doubt = [name for name in _NAMING_ATTRIBUTES if any(map(_LIKE_A_TITLE.search, arguments.get(name) or ()))]
    if not in_doubt:
        return
    lists = [split_names([value]) or [] for name in in_doubt for value in arguments[name]]
    sizes = range(1, MOST_PIECES + 1)
    runs = {", ".join(pieces[at : at + size]) for pieces in lists for at in range(len(pieces)) for size in sizes}
    in_brackets = {run: found[1] for run in runs if (found := re.search(r"\(([^()]+)\) *$", run))}
    with connect(arguments["database"]) as db:
        titles = db.collection(arguments.get("against") or arguments["collection"]).titles(
            [*runs, *in_brackets.values()]
        )
    meant = {run: run for run in runs if run in titles and "=" not in run}
    meant |= {run: name for run, name in in_brackets.items() if fold(run) == fold(with_title(name, titles))}

    def respelt(value: str) -> str:
        pieces, names = split_names([value]) or [], []
        while pieces:
            taken = next((size for size in reversed(sizes) if ", ".join(pieces[:size]) in meant), 1)
            text, pieces = ", ".join(pieces[:taken]), pieces[taken:]
            names.append(meant.get(text, text))
        return ",".join(map(_in_list, names))

    for name in in_doubt:
        arguments[name] = list(map(respelt, arguments[name]))


def takes(
    parameter: str, kind: type[Options], only: Collection[str] | None = None, group: str | None = None
) -> Callable[[Command], Command]:
    """Replaces a command's parameter by a flag for each option. The parameter then gets those that were given."""
    offered = [entry for entry in fields(kind) if "about" in entry.metadata and (only is None or entry.name in only)]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            _read_titles_as_shown(arguments)
            values = {entry.name: _value(entry, arguments.pop(entry.name)) for entry in offered}
            command(**arguments, **{parameter: {name: value for name, value in values.items() if value is not None}})

        parameters = [
            replacement.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for replacement in ([_parameter(entry, group) for entry in offered] if own.name == parameter else [own])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {own.name: own.annotation for own in parameters}
        return run

    return decorate


def _value(entry: Field[Any], value: Any) -> Any:
    if entry.type in (Names, Names | None):
        # An empty shell variable stays a blank name, so that it cannot turn a filter off.
        return split_names(value) or value or None
    if choices_of(entry.type):
        return value and value.lower()
    return None if value == [] or (value is False and entry.type is bool) else value


def _parameter(entry: Field[Any], group: str | None) -> inspect.Parameter:
    about: About = entry.metadata["about"]
    flags = [flag(name) for name in (entry.name, *about.aliases)]
    annotation: Any = str | None
    if entry.type in (Names, Names | None, Conditions, Conditions | None):
        annotation = list[str] | None
    elif entry.type in (bool, bool | None, int | None, float | None):
        annotation = entry.type
    if entry.type == bool | None:
        flags = [f"{flags[0]}/{flag(f'no_{entry.name}')}"]
    offer = typer.Option(
        *flags,
        metavar="" if entry.type in (bool, bool | None) else about.value_name or "|".join(choices_of(entry.type)),
        help=about.help,
        rich_help_panel=group or about.group,
        show_default=False,
    )
    default = False if entry.type is bool else None
    return inspect.Parameter(
        entry.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[annotation, offer]
    )
