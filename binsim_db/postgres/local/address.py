"""Where the local server's files are, and how a client reaches that server and no other."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote, urlencode

from psycopg import pq

from binsim_db.core.errors import ServerError
from binsim_db.core.messages import option
from binsim_db.postgres.local import places
lazy from binsim_db.postgres.local.account import account

PORT = 5432  # The server has no TCP listener, so this only names the socket file.
SOCKET_NAME = f".s.PGSQL.{PORT}"
LONGEST_SOCKET_PATH = 103  # This is the limit on macOS. Linux allows 107.

# libpq fills whatever an address leaves out from PG* variables and service files. The address always states
# these parameters, because it may be saved and used in another environment. Every supported libpq knows them.
_ALWAYS_STATED = {
    "hostaddr": "",
    "options": "",
    "requirepeer": "",
    "gssencmode": "disable",
    "channel_binding": "disable",
    "target_session_attrs": "any",
}
# These have no built-in default, yet libpq refuses an empty value for them.
_NEVER_EMPTY = {
    "connect_timeout": "15",
    "sslcertmode": "allow",
    "min_protocol_version": "3.0",
    "max_protocol_version": "3.0",
}
_WITHOUT_PARAMETER = ("PGSERVICE", "PGTZ", "PGDATESTYLE", "PGGEQO")
_ENVIRONMENT_LOCK = threading.Lock()


class ServerAddress:
    """The server under `home`, which is BINSIM_HOME or the platform's data folder unless it is given."""

    def __init__(self, home: Path | None = None) -> None:
        if os.name != "posix":
            raise ServerError(f"The local server needs Linux or macOS. Elsewhere, give {option('database', 'URL')}.")
        self.home = (home or places.home()).expanduser().resolve()
        self.folder = self.home / "server"
        self.data = self.folder / "data"
        self.log = self.home / "server.log"
        self.socket = self.folder / SOCKET_NAME
        path = os.fsencode(self.socket)
        if len(path) > LONGEST_SOCKET_PATH or b"," in path or not path.isascii():  # libpq splits hosts at commas.
            self.socket = Path("/tmp", f"binsim-{sha256(path).hexdigest()[:20]}", SOCKET_NAME)

    @property
    def url(self) -> str:
        """An address that psql and every other libpq client accept."""
        parameters = {"host": str(self.socket.parent), "port": str(PORT), "user": "postgres", **_ALWAYS_STATED}
        if self.socket.parent != self.folder:  # Anyone can make a folder in /tmp, so check whose server answers.
            parameters["requirepeer"] = account().pw_name
        for name, default in _changed_by_the_environment():
            parameters.setdefault(name, default)
        return f"postgresql:///postgres?{urlencode(parameters, safe='/', quote_via=quote)}"

    def answers(self) -> bool:
        address = f"{self.url}&connect_timeout=10".encode()
        status = pq.PGconn.ping(address)
        if status == pq.Ping.NO_ATTEMPT:
            with faulty_variables_hidden():
                status = pq.PGconn.ping(address)
        return status == pq.Ping.OK


def _changed_by_the_environment() -> Iterator[tuple[str, str]]:
    """Each parameter that a variable or a service file has set, with the value that it would have without them."""
    for parameter in pq.Conninfo.get_defaults():
        name = parameter.keyword.decode()
        if parameter.val != parameter.compiled and name not in ("service", "dbname"):
            yield name, _NEVER_EMPTY.get(name, (parameter.compiled or b"").decode())


@contextmanager
def faulty_variables_hidden() -> Iterator[None]:
    """Hides the variables that no parameter can override, and that fail any connection if their value is wrong.

    Other threads share the environment, so use this only after an attempt without it has failed.
    """
    with _ENVIRONMENT_LOCK:
        hidden = {name: os.environ.pop(name) for name in _WITHOUT_PARAMETER if name in os.environ}
        try:
            yield
        finally:
            os.environ.update(hidden)
