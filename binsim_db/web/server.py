"""Starts the service, says where it is, and stops it without dropping a request."""

import asyncio
import gc
import ipaddress
import logging
import signal
import socket
from collections.abc import Callable
from importlib import import_module
from urllib.parse import quote

import uvicorn

from binsim_db import Database, InputError
from binsim_db.core.messages import option
from binsim_db.web.app import App
from binsim_db.web.options import READ_TOKEN_VARIABLE, TOKEN_VARIABLE, ServeOptions
from binsim_db.web.protocol import IDLE_SECONDS, LimitedProtocol, drop_idle
from binsim_db.web.service import Service

BACKLOG = 2048
TICKS_PER_SWEEP = 50  # uvicorn ticks ten times a second.
ALLOCATIONS_PER_GC = 2_000  # The command line collects garbage seldom, which suits only a short life.


def serve(db: Database, options: ServeOptions, announce: Callable[[str], None]) -> None:
    """Returns after SIGTERM or Ctrl-C, once the requests under way have been answered."""
    listener = _listen(options.host, options.port or 0)
    db.collections()  # A wrong address or schema is reported now, and the local server is started.
    service = Service(db, options)
    config = uvicorn.Config(
        App(service),
        http=LimitedProtocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        backlog=BACKLOG,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=int(2 * max(lane.seconds for lane in service.lanes.values())) + IDLE_SECONDS,
        proxy_headers=False,
        server_header=False,
        access_log=False,  # An address can hold a token or a key.
        log_config=None,
        log_level="error",
    )

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            announce(_invitation(listener, service, options))

        async def on_tick(self, counter: int) -> bool:
            if counter % TICKS_PER_SWEEP == 0:
                drop_idle(self.server_state.connections)
            return await super().on_tick(counter)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await super().shutdown(sockets)
            await asyncio.gather(*(lane.drained() for lane in service.lanes.values()))

    server = Server(config)
    _prepare_process()
    for number in (signal.SIGTERM, signal.SIGINT):
        # uvicorn raises the signal again when it has finished, which would otherwise end the process as a failure.
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    service.preloader.start()
    try:
        server.run([listener])
    finally:
        service.preloader.stop()


def _prepare_process() -> None:
    # Threads that import one package at once can fail each other.
    for job in ("ingest", "export", "client.whole", "client.preloading"):
        import_module(f"binsim_db.{job}")
    logging.getLogger("binsim_db").setLevel(logging.ERROR)  # The library's remarks are for a terminal, and name data.
    gc.freeze()  # Otherwise a collection of garbage would go through all that was imported, and stall requests.
    gc.set_threshold(ALLOCATIONS_PER_GC)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Give another {option('port')} or {option('host')}."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _invitation(listener: socket.socket, service: Service, options: ServeOptions) -> str:
    """A token from the environment is not shown, because a service's output usually ends up in a log."""
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    if address.is_unspecified:
        host = "::1" if address.version == 6 else "127.0.0.1"
    home = f"http://[{host}]:{port}/" if address.version == 6 else f"http://{host}:{port}/"
    rights = {
        "write": ("Open", options.token, TOKEN_VARIABLE),
        "read": ("To let someone read only, share", options.read_token, READ_TOKEN_VARIABLE),
    }
    lines = []
    for right, token in service.tokens.by_right.items():
        verb, given, variable = rights[right]
        lines.append(f"{verb} {home} with the token in {variable}" if given else f"{verb} {home}?token={quote(token)}")
    if not address.is_loopback:
        lines.append(
            "Other machines can reach it, and plain HTTP does not hide tokens or data. Put TLS in front of it."
        )
    return "\n".join([*lines, "Ctrl-C stops it."])
