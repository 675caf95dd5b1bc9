"""Limits on connections, which hold before any token has been checked. uvicorn has none of its own on headers."""

import asyncio
import time
from collections.abc import Iterable
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from binsim_db.core import limits
from binsim_db.web.errors import Refusal, error_response

IDLE_SECONDS = 75  # A proxy usually gives a connection up after 60, and should be the first to do so.


class LimitedProtocol(HttpToolsProtocol):
    idle_since: float | None = None  # It is None while a request is being answered.
    _head_bytes: int | None = 0  # It is None while a body is arriving.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.idle_since = time.monotonic()
        if len(self.connections) > limits.MAX_SERVED_CONNECTIONS:
            # Dropping the newcomer would let anyone lock others out, just by holding connections open.
            min(_idle(self.connections), key=lambda each: each.idle_since or 0).drop()

    def data_received(self, data: bytes | memoryview) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)  # type: ignore[arg-type, unused-ignore]
        if (self._head_bytes or 0) > limits.MAX_HEADER_BYTES:
            self._refuse()

    def on_headers_complete(self) -> None:
        size = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
        if size > limits.MAX_HEADER_BYTES:
            self._refuse()
            raise ValueError  # This stops the parser.
        self._head_bytes = self.idle_since = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self.idle_since = time.monotonic()
        super().on_response_complete()  # type: ignore[no-untyped-call, unused-ignore]

    def send_400_response(self, msg: str) -> None:
        self._answer("400 Bad Request", Refusal("bad_request", "This is not HTTP/1.1."))

    def drop(self) -> None:
        self.idle_since = None
        self.transport.abort()

    def _refuse(self) -> None:
        text = f"An address and its headers may have {limits.MAX_HEADER_BYTES:,} bytes at most."
        self._answer("413 Content Too Large", Refusal("too_large", text))

    def _answer(self, status: str, refusal: Refusal) -> None:
        if not self.transport.is_closing():
            body = error_response(refusal).body
            headers = f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close"
            self.transport.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body)
            self.transport.close()


def drop_idle(connections: Iterable[object]) -> None:
    """uvicorn's own timer does not run before the first request, and any byte that arrives stops it."""
    for connection in _idle(connections):
        if time.monotonic() - (connection.idle_since or 0) > IDLE_SECONDS:
            connection.drop()


def _idle(connections: Iterable[object]) -> list[LimitedProtocol]:
    return [each for each in cast(Iterable[LimitedProtocol], connections) if each.idle_since is not None]
