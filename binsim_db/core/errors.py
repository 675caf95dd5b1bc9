"""Every error that the package raises, and the SQLSTATEs that stand for them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from binsim_db.core.advice import Advice, Guess, added_options, advice_lines
from binsim_db.core.messages import Message


class BinsimError(Exception):
    """The root of all errors. Its text names the cause and the way out."""

    def __init__(self, text: str, guesses: Sequence[Guess] = ()) -> None:
        self.message = self.cause = Message(text)
        self.guesses = guesses
        self.advice: Sequence[Advice] = ()
        super().__init__(self.message)

    @property
    def options(self) -> Mapping[str, Any] | None:
        """All the options of the likeliest reading that worked, if an input could not be read as it was given."""
        return self.advice[0].options if self.advice else None

    def advise(self, advice: Sequence[Advice], spell: Callable[[Advice], str] = added_options) -> None:
        """Ends the message with these readings. `spell` gives what the user is to type."""
        self.advice = advice
        self.message = Message("\n".join([self.cause.marked, *advice_lines(advice, spell)]))
        self.args = (self.message,)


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
