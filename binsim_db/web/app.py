"""The application. Every request passes its gate, which checks the token and gives each answer its headers."""

import pkgutil
import time
from importlib import import_module
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from binsim_db import BinsimError
from binsim_db.web import routes
from binsim_db.web.errors import Refusal, error_response
from binsim_db.web.metrics import Metrics
from binsim_db.web.pages import Pages
from binsim_db.web.rendering import json_response
from binsim_db.web.routing import ROUTES, add_route
from binsim_db.web.service import Service

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    b"content-security-policy": POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",
    b"cache-control": b"no-store",
    b"cross-origin-resource-policy": b"same-origin",
}
_NEEDS_TOKEN = "This needs the header `Authorization: Bearer TOKEN`, with a token that `binsim serve` has now."


class App:
    def __init__(self, service: Service) -> None:
        self._service, self._pages, self._metrics = service, Pages(service.tokens), Metrics(service)
        self._api = _api(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, own = message["status"], message["headers"]
                message["headers"] = [*own, *(_HEADERS.items() - {(name, _HEADERS.get(name)) for name, _ in own})]
            await send(message)

        try:
            await self._dispatch(scope, receive, send_with_headers)
        except Exception as error:
            response = error_response(error)
            if not status:
                await response(scope, receive, send_with_headers)
        self._metrics.record(scope.get("operation", "other"), status, time.perf_counter() - start)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        if path == "/health":
            scope["operation"], response = "health", await self._health(receive)
        elif path != "/metrics" and not path.startswith("/api/"):
            scope["operation"], response = "page", await self._pages.response(request)
        elif (right := self._service.tokens.right_in_header(request)) is None:
            raise Refusal("unauthorized", _NEEDS_TOKEN)
        elif path == "/metrics":
            scope["operation"], response = "metrics", self._metrics.response()
        else:
            scope["right"], scope["path"] = right, scope["raw_path"].decode("latin-1")
            return await self._api(scope, receive, send)
        await response(scope, receive, send)

    async def _health(self, receive: Receive) -> Response:
        """Anyone may ask, so the answer names no cause: that could show the database's address."""
        lane = self._service.lanes["health"]

        def probe() -> Response:
            if self._service.db.status().state in ("older", "newer"):
                return error_response(Refusal("schema", "The database's schema does not fit this version of binsim."))
            return json_response({"status": "ok"})

        if lane.is_full:
            raise Refusal("busy", "Too many are asking at once. Try again in a moment.")
        try:
            with lane.place():
                return await lane.run(probe, receive)
        except BinsimError, Refusal:
            raise Refusal("unavailable", "The database does not answer.") from None


class _Api(FastAPI):
    def build_middleware_stack(self) -> Any:
        """The gate handles every error, so FastAPI's own handlers are switched off."""
        return AsyncExitStackMiddleware(self.router)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        return document


def _api(service: Service) -> FastAPI:
    api = _Api(
        title="binsim",
        version=version("binsim_db"),
        summary="Exact similarity search over yes/no attributes.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # These two pages would load scripts from the internet.
        redoc_url=None,
        redirect_slashes=False,
    )
    for module in pkgutil.iter_modules(routes.__path__):
        import_module(f"{routes.__name__}.{module.name}")
    # Routes are tried in turn, and searching is the one that must be quickest.
    for declared in sorted(ROUTES, key=lambda declared: declared.function.__name__ != "search"):
        add_route(api, service, declared)
    return api
