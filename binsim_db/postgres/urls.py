"""Reads the address of a database. No message quotes any part of it that could be a password."""

import os
import re
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from binsim_db.core.errors import InputError
from binsim_db.core.messages import option

URL_VARIABLE = "BINSIM_DATABASE_URL"

# An unescaped @ or / in a password ends the user's part early, and leaves an @ in the host or database name.
_SPILLED_PASSWORD = re.compile(r"postgres(?:ql)?://(?:[^@/]*@)?+[^?]*@")


def configured_url(given: str | None) -> str | None:
    """The address that the user chose, in libpq's form. None stands for the local server."""
    if given is not None and not given.strip():  # An unset shell variable must not lead to another database.
        raise InputError(f"The address given as {option('database')} is empty. Give one, or leave the option out.")
    url = (given or os.environ.get(URL_VARIABLE, "")).strip()
    return re.sub(r"^postgres(ql)?\+\w+://", "postgresql://", url) or None


def parse_url(url: str) -> dict[str, Any]:
    """libpq's parameters. Its own complaints may quote the password, so none of them is passed on."""
    with suppress(psycopg.Error, UnicodeError):
        parameters = conninfo_to_dict(url)
        if not _SPILLED_PASSWORD.match(url) and re.fullmatch(r"[\d,]*", str(parameters.get("port", ""))):
            return parameters
    raise InputError(
        _unknown_parameter(url)
        or "The database address is malformed. Write it as postgresql://user:password@host:5432/database,\n"
        "with special characters percent-encoded (@ is %40, / is %2F, % is %25)."
    )


def _unknown_parameter(url: str) -> str | None:
    """The message for an address that has a parameter which libpq does not know."""
    known = {parameter.keyword.decode() for parameter in psycopg.pq.Conninfo.get_defaults()}
    for found in re.finditer(r"[?&]([\w.-]{1,60})=" if "://" in url else r"(?:^|\s)([\w.-]{1,60})\s*=", url):
        before, after = url[: found.start()], url[found.end() :]
        if found[1] in known or "@" in after:  # Text before an @ may belong to the password.
            continue
        if re.search(r"password\s*=", before):
            return (
                "What follows the password in the database address is not a parameter that PostgreSQL knows.\n"
                "Remove it. If it is part of the password, percent-encode it in a URL, or else put the whole in quotes."
            )
        return f'The database address has the parameter "{found[1]}", which PostgreSQL does not know. Remove it.'
    return None
