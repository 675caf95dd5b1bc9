"""The one place where psycopg's errors become ours."""

import re

import psycopg

from binsim_db.core.errors import BY_SQLSTATE, BinsimError, InputError, LimitError, SchemaError, ServerError
from binsim_db.core.messages import option

_UNDEFINED = ("3F000", "42P01")  # No such schema, and no such table.
_LOST = "The connection to PostgreSQL was lost; work that was not committed is undone. Try again."
_GRANTS = (
    "The owner of the schema gives access with SELECT binsim.grant_read('role') or binsim.grant_write('role'). "
    "Only that owner can upgrade."
)
_RETRY = "It clashed with another transaction and changed nothing. Try again."


def _timed_out(setting: str, first: str = "") -> tuple[type[BinsimError], str]:
    return ServerError, (
        f"Nothing was changed. {first}To allow more time, raise {setting}: "
        f"run ALTER ROLE ... SET {setting} = 0, or add options=-c{setting}%3D0 to the address."
    )


# For a SQLSTATE or its first two characters: our error, and advice to give in place of PostgreSQL's hint.
_KINDS: dict[str, tuple[type[BinsimError], str | None]] = {
    "08": (ServerError, _LOST),
    "22": (InputError, None),
    "25006": (
        ServerError,
        "The connection is read-only. Write on the primary, in a read-write transaction, "
        "as a role whose default_transaction_read_only is off.",
    ),
    "25P02": (ServerError, "An earlier statement of your transaction failed: roll it back first."),
    "25P03": _timed_out("idle_in_transaction_session_timeout"),
    "25P04": _timed_out("transaction_timeout"),
    "2201B": (InputError, "Check the regular expression."),
    "40001": (ServerError, _RETRY),
    "40P01": (ServerError, _RETRY),
    "42501": (ServerError, _GRANTS),
    "42601": (InputError, None),  # Our own SQL parses, so the fault is in the user's jsonpath or query.
    "53100": (ServerError, "The server's disk is full. Free some space, then try again."),
    "53200": (ServerError, "The server is out of memory."),
    "54": (LimitError, None),
    "55P03": _timed_out("lock_timeout", "Try again when the other transaction has ended. "),
    "57014": _timed_out("statement_timeout"),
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
    if state is None:  # The client raised it.
        if cause.startswith("out of memory"):
            raise MemoryError from error
        if isinstance(error, psycopg.OperationalError):
            return ServerError(f"{cause}\n{_LOST}")
        return InputError(cause)
    if state in _UNDEFINED and re.search(r'"binsim[."]', cause):  # It vanished after the session checked it.
        return SchemaError(f"{one_line(cause)}\nIf the binsim schema was removed, run `binsim db upgrade`.")
    if state == "42501" and cause.startswith("permission denied for database"):
        return ServerError(
            f"{one_line(cause)}\nTo install the schema, the role needs CREATE on the database, "
            "or an empty schema made for it: CREATE SCHEMA binsim AUTHORIZATION role."
        )
    if state == "57014" and cause.endswith("user request"):  # Someone cancelled it, so no timeout is at fault.
        return ServerError(cause)
    if state == "42501" and "GRANT SELECT" in (error.diag.message_hint or ""):
        return ServerError(f"{cause}\n{error.diag.message_hint}")
    if state in BY_SQLSTATE:
        kind, way_out = BY_SQLSTATE[state], None
        cause = _with_options(cause, (error.diag.column_name or "").split())
    else:
        kind, way_out = _KINDS.get(state) or _KINDS.get(state[:2]) or (ServerError, None)
    way_out = way_out or error.diag.message_hint or error.diag.message_detail
    cause = cause.replace("\n", "\\n")
    return kind(f"{cause}\n{one_line(way_out)}" if way_out else cause)


def _with_options(cause: str, names: list[str]) -> str:
    """Our SQL lists the parameters that a message names as its column. Text in quotes is the user's, and stays."""
    return re.sub(r'"[^"]*"|\w+', lambda word: option(word[0]) if word[0] in names else word[0], cause)


def why_no_connection(error: psycopg.Error) -> str:
    return one_line(str(error).partition("\n")[0]).removeprefix("connection failed: ")


def connection_failure(error: psycopg.Error, way_out: str | None = None) -> ServerError:
    usual = f"Check that the server runs, and the address given by {option('database')} or BINSIM_DATABASE_URL."
    return ServerError(f"Cannot connect to PostgreSQL: {why_no_connection(error)}\n{way_out or usual}")
