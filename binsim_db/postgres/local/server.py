"""The local server's address. Finding a running server must be quick, so the rest is imported on demand."""

import os
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from psycopg import pq

from binsim_db.core.errors import ServerError
from binsim_db.postgres.local import places

PORT = 5432  # only names the socket file
SOCKET_NAME = f".s.PGSQL.{PORT}"
LONGEST_SOCKET_PATH = 103  # on macOS; Linux allows 107


class LocalServer:
    """The server under `home`, which is BINSIM_HOME or the platform's data folder unless given."""

    def __init__(self, home: Path | None = None) -> None:
        if os.name != "posix":
            raise ServerError("The local server needs Linux or macOS. Elsewhere, give --database.")
        self.home = (home or places.home()).expanduser().resolve()
        self.folder = self.home / "server"
        self.data = self.folder / "data"
        self.log = self.home / "server.log"
        self.socket = self.folder / SOCKET_NAME
        path = os.fsencode(self.socket)
        if len(path) > LONGEST_SOCKET_PATH or b"," in path or not path.isascii():  # libpq splits at commas
            self.socket = Path("/tmp", f"binsim-{sha256(path).hexdigest()[:20]}", SOCKET_NAME)

    @property
    def url(self) -> str:
        """An address that psql and every libpq client accept."""
        url = f"postgresql:///postgres?host={quote(str(self.socket.parent))}&port={PORT}&user=postgres"
        if self.socket.parent == self.folder:
            return url
        from binsim_db.postgres.local.account import account

        return f"{url}&requirepeer={quote(account().pw_name)}"  # anyone can make a folder in /tmp

    def answers(self) -> bool:
        return pq.PGconn.ping(f"{self.url}&connect_timeout=10".encode()) == pq.Ping.OK

    def start(self) -> None:
        """Return once the server accepts connections, creating and starting it if need be."""
        from binsim_db.postgres.local import control

        control.start(self)

    def stop(self) -> bool:
        """Shut the server down cleanly. False if it was not running."""
        from binsim_db.postgres.local import control

        return control.stop(self)
