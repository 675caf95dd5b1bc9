"""The one place where psycopg's errors become ours."""

import re

import psycopg

from binsim_db.core.errors import BY_SQLSTATE, BinsimError, InputError, LimitError, SchemaError, ServerError

_UNDEFINED = ("3F000", "42P01")  # a schema, a table
_LOST = "The connection to PostgreSQL was lost; work that was not committed is undone. Try again."
_RETRY = "It clashed with another transaction and changed nothing. Try again."

# By SQLSTATE or by its first two characters: our error, and the way out if PostgreSQL's hint is not it.
_KINDS: dict[str, tuple[type[BinsimError], str | None]] = {
    "08": (ServerError, _LOST),
    "22": (InputError, None),
    "25006": (ServerError, "The connection is read-only. Write on the primary, in a read-write transaction."),
    "25P02": (ServerError, "An earlier statement of your transaction failed: roll it back first."),
    "2201B": (InputError, "Check the regular expression."),
    "40001": (ServerError, _RETRY),
    "40P01": (ServerError, _RETRY),
    "42501": (
        ServerError,
        "The owner gives access with SELECT binsim.grant_read('role') or binsim.grant_write('role').",
    ),
    "42601": (InputError, None),  # our own SQL parses, so this is the user's jsonpath or query
    "53100": (ServerError, "The server's disk is full. Free some space, then try again."),
    "53200": (ServerError, "The server is out of memory."),
    "54": (LimitError, None),
    "57P01": (ServerError, _LOST),
    "57P02": (ServerError, _LOST),
}


def one_line(text: str) -> str:
    return " ".join(text.split())


def translate(error: psycopg.Error | UnicodeEncodeError) -> BinsimError:
    """Our error for a failed statement: the cause on one line, and the way out on a second."""
    if isinstance(error, UnicodeEncodeError):
        return InputError(f"Text must be valid Unicode, and {error.object[:60]!a} is not.")
    cause = error.diag.message_primary or str(error).partition("\n")[0]
    state = error.sqlstate
    if state is None:  # raised by the client
        if isinstance(error, psycopg.OperationalError):
            return ServerError(f"{cause}\n{_LOST}")
        return InputError(cause)
    if state in _UNDEFINED and re.search(r'"binsim[."]', cause):  # it went after the session checked it
        return SchemaError(f"{one_line(cause)}\nIf the binsim schema was removed, run `binsim db upgrade`.")
    if state in BY_SQLSTATE:
        kind, way_out = BY_SQLSTATE[state], None
    else:
        kind, way_out = _KINDS.get(state) or _KINDS.get(state[:2]) or (ServerError, None)
    way_out = way_out or error.diag.message_hint or error.diag.message_detail
    cause = cause.replace("\n", "\\n")
    return kind(f"{cause}\n{one_line(way_out)}" if way_out else cause)


def connection_failure(error: psycopg.Error) -> ServerError:
    cause = one_line(str(error).partition("\n")[0]).removeprefix("connection failed: ")
    return ServerError(
        f"Cannot connect to PostgreSQL: {cause}\n"
        "Check that the server runs, and the address given by --database or BINSIM_DATABASE_URL."
    )
