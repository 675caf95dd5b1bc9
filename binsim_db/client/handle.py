"""What every part of a `Collection` stands on."""

from binsim_db.postgres.session import Session


class Handle:
    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self.name = name

    def __repr__(self) -> str:
        return f"<Collection {self.name!r}>"
