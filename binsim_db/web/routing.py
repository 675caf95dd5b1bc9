"""How a plain function becomes a route of the API.

Put `@route(...)` on a function in any module of `routes/`. Its first parameter gets the `Call`, and FastAPI fills the
others. It runs in a thread, and returns a `Response`, or a value of the type that it names, which is sent as JSON.
"""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, get_args
from urllib.parse import quote, unquote

from fastapi import FastAPI, Query
from fastapi.routing import APIRoute
from starlette.convertors import Convertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive

from binsim_db.core import limits
from binsim_db.core.errors import InputError
from binsim_db.core.exact_json import json_value
from binsim_db.core.messages import quoted
from binsim_db.web.errors import Error, Refusal, error_response
from binsim_db.web.rendering import MEDIA_TYPES, json_response
from binsim_db.web.service import Call, Progress, Service

type Handler = Callable[[Request], Coroutine[Any, Any, Response]]
type Job = Annotated[
    str | None, Query(max_length=100, description="A name of your choice, by which /api/jobs tells its progress.")
]

COLLECTION = "/collections/{name:name}"
_JSON = (b"content-type", b"application/json")
# Under too much load this is sent thousands of times a second. Raising it each time would be slow, and leave garbage.
_BUSY = error_response(Refusal("busy", "The service is busy with other such requests. Try again in a moment."))


class _Name(Convertor[str]):
    """Routes are matched before escapes are decoded, so a name can hold a slash as %2F."""

    regex = "[^/]+"

    def convert(self, value: str) -> str:
        # Clients remove the segments . and .. from an address, even escaped ones. A semicolon after them prevents that.
        return value[:-1] if value in (".;", "..;") else unquote(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


class _Key(_Name):
    """A key ends the address, so its slashes need no escape."""

    regex = ".+"


register_url_convertor("name", _Name())
register_url_convertor("key", _Key())


@dataclass(frozen=True)
class Declared:
    method: str
    path: str
    function: Callable[..., Any]
    writes: bool
    lane: str
    is_upload: bool
    status: int
    files: tuple[str, ...]


ROUTES: list[Declared] = []


def route[Function: Callable[..., Any]](
    method: str,
    path: str,
    *,
    writes: bool = False,
    lane: Literal["quick", "long"] = "quick",
    is_upload: bool = False,
    status: int = 200,
    files: tuple[str, ...] = (),
) -> Callable[[Function], Function]:
    """`path` follows /api. `files` are the media types, other than those of a table, in which it may answer."""

    def declare(function: Function) -> Function:
        ROUTES.append(Declared(method, path, function, writes, lane, is_upload, status, files))
        return function

    return declare


def add_route(app: FastAPI, service: Service, declared: Declared) -> None:
    signature = inspect.signature(declared.function)
    returned = get_args(signature.return_annotation) or [signature.return_annotation]
    kinds = [kind for kind in returned if kind is not Response]
    files = declared.files or (MEDIA_TYPES.values() if "format" in signature.parameters else ())
    answers: dict[int | str, dict[str, Any]] = {
        declared.status: {"content": {kind: {} for kind in files}},
        "4XX": {"model": Error, "description": "The request is at fault, or past a limit."},
        "5XX": {"model": Error, "description": "The database did not answer, or not in time."},
    }
    app.router.add_api_route(
        "/api" + declared.path,
        _endpoint(service, declared, signature),
        methods=[declared.method],
        name=declared.function.__name__,
        operation_id=declared.function.__name__,
        description=inspect.getdoc(declared.function),
        tags=[declared.function.__module__.rpartition(".")[2]],
        status_code=declared.status,
        response_model=reduce(or_, kinds) if kinds else None,
        responses=answers,
        route_class_override=_route_class(service, declared),
    )


def _endpoint(service: Service, declared: Declared, signature: inspect.Signature) -> Callable[..., Any]:
    lane = service.lanes[declared.lane]

    async def endpoint(request: Request, job: str | None = None, **arguments: Any) -> Response:
        call = Call(service, request.scope["right"], Progress())

        def answer() -> Response:
            try:
                result = declared.function(call, **arguments)
            finally:
                if declared.writes:
                    service.recent.forget()
            return result if isinstance(result, Response) else json_response(result, declared.status)

        if job is None:
            return await lane.run(answer, request.scope["receive"])
        service.jobs[call.right, job] = call.progress
        try:
            return await lane.run(answer, request.scope["receive"])
        finally:
            service.jobs.pop((call.right, job), None)

    by_keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("request", by_keyword, annotation=Request)]
    parameters += [each.replace(kind=by_keyword) for each in list(signature.parameters.values())[1:]]
    if declared.lane == "long":
        parameters.append(inspect.Parameter("job", by_keyword, default=None, annotation=Job))
    endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return endpoint


def _route_class(service: Service, declared: Declared) -> type[APIRoute]:
    """FastAPI reads a body before it calls an endpoint, so what must be refused sooner is refused here."""
    lane = service.lanes[declared.lane]
    most_bytes = limits.MAX_UPLOAD_BYTES if declared.is_upload else limits.MAX_BODY_BYTES

    class Route(APIRoute):
        def get_route_handler(self) -> Handler:
            handle = super().get_route_handler()
            known = {parameter.alias for parameter in self.dependant.query_params}

            async def guarded(request: Request) -> Response:
                scope = request.scope
                scope["operation"], scope["receive"] = self.name, request.receive
                if lane.is_full:
                    return _BUSY
                if declared.writes and scope["right"] != "write":
                    raise Refusal("forbidden", "This token can only read.")
                # An option that is ignored could turn a dry run into a real one, or delete more than was meant.
                if scope["query_string"] and (others := request.query_params.keys() - known):
                    raise InputError(f"This address takes no parameter {quoted(min(others))}.")
                if int(request.headers.get("content-length", 0)) > most_bytes:
                    raise _too_large(most_bytes)
                if not declared.is_upload:  # The body is JSON, whatever `curl -d` calls it.
                    scope["headers"] = [_JSON, *scope["headers"]]
                with lane.place():
                    return await handle(_ExactRequest(scope, _limited(request.receive, most_bytes, lane.seconds)))

            return guarded

    return Route


class _ExactRequest(Request):
    async def json(self) -> Any:
        """Numbers in metadata keep every digit."""
        return json_value(await self.body())


def _limited(receive: Receive, most_bytes: int, seconds: float) -> Receive:
    deadline, size = asyncio.get_running_loop().time() + seconds, 0

    async def limited() -> Message:
        nonlocal size
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise Refusal("too_slow", f"The request did not arrive within {seconds:g} s.") from None
        size += len(message.get("body", b""))
        if size > most_bytes:
            raise _too_large(most_bytes)
        return message

    return limited


def _too_large(most_bytes: int) -> Refusal:
    return Refusal("too_large", f"This request may have at most {most_bytes:,} bytes. Send it in parts.")
