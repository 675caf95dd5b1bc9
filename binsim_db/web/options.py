"""What the service can be told. Importing this imports nothing heavy."""

import re
from dataclasses import dataclass

from binsim_db.core.errors import InputError
from binsim_db.core.messages import option
from binsim_db.core.options import Options, described

TOKEN_VARIABLE, READ_TOKEN_VARIABLE = "BINSIM_TOKEN", "BINSIM_READ_TOKEN"
ACCESS, LIMITS = "Who can reach it", "Limits"

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765
DEFAULT_TIMEOUT, DEFAULT_LONG_TIMEOUT = 30, 900


@dataclass(frozen=True, repr=False)
class ServeOptions(Options):
    host: str = described(f"Else {DEFAULT_HOST}: only this machine.", ACCESS, "ADDRESS", default=DEFAULT_HOST)
    port: int | None = described(f"Else {DEFAULT_PORT}. 0 is any free one.", ACCESS, "N", default=DEFAULT_PORT)
    share: bool = described("Also print a link that can only read.", ACCESS, default=False)
    memory: int | None = described("For preloaded collections; else a quarter of all. 0 loads none.", LIMITS, "MB")
    timeout: float | None = described(
        f"For a request; else {DEFAULT_TIMEOUT}.", LIMITS, "SECONDS", default=DEFAULT_TIMEOUT
    )
    long_timeout: float | None = described(
        f"For an ingest, or work on a whole collection; else {DEFAULT_LONG_TIMEOUT}.",
        LIMITS,
        "SECONDS",
        default=DEFAULT_LONG_TIMEOUT,
    )
    token: str | None = None
    read_token: str | None = None

    def __post_init__(self) -> None:
        if not self.host:  # To a socket that would mean every address.
            raise InputError(f"{option('host')} cannot be empty.")
        if not 0 <= (self.port or 0) <= 65535:
            raise InputError(f"{option('port')} is a number from 0 to 65535.")
        if (self.memory or 0) < 0:
            raise InputError(f"{option('memory')} cannot be negative.")
        for name in ("timeout", "long_timeout"):
            if not 0 < getattr(self, name) <= 1_000_000:
                raise InputError(f"{option(name)} must be more than 0, and at most 1,000,000.")
        for variable, token in ((TOKEN_VARIABLE, self.token), (READ_TOKEN_VARIABLE, self.read_token)):
            if token and not re.fullmatch("[!-~]+", token):
                raise InputError(f"{variable} travels in a header, so it can hold only ASCII, and no spaces.")
        if self.token and self.token == self.read_token:
            raise InputError(f"{READ_TOKEN_VARIABLE} must differ from {TOKEN_VARIABLE}, or its holders could write.")
