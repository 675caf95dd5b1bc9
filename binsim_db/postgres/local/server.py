"""The local server as its users see it. Finding it running must be quick, so `control` is imported on demand."""

from binsim_db.postgres.local.address import ServerAddress
lazy from binsim_db.postgres.local import control


class LocalServer(ServerAddress):
    def start(self) -> None:
        """Return once the server accepts connections, creating and starting it if need be."""
        control.start(self)

    def stop(self) -> bool:
        """Shut the server down cleanly. Returns False if it was not running."""
        return control.stop(self)
