"""Every error that the package raises, and the SQLSTATEs that stand for them."""

from binsim_db.core.messages import Message


class BinsimError(Exception):
    """The root of all errors. Its text names the cause and the way out."""

    def __init__(self, text: str) -> None:
        self.message = Message(text)
        super().__init__(self.message)


class NotFoundError(BinsimError):
    """No such collection, key, attribute, metadata field or measure."""


class InputError(BinsimError):
    """A file, value or argument that cannot be used as it is."""


class LimitError(InputError):
    """Input past a documented limit."""


class ConflictError(BinsimError):
    """A key or name that is already taken."""


class SchemaError(BinsimError):
    """The `binsim` schema is missing, or is older or newer than this client."""


class ServerError(BinsimError):
    """PostgreSQL could not be reached or started, or refused the work."""


BY_SQLSTATE: dict[str, type[BinsimError]] = {
    "BS001": NotFoundError,
    "BS002": InputError,
    "BS003": ConflictError,
    "BS004": LimitError,
}
