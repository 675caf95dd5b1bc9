"""The one place where errors become answers: JSON with a code, our message and a status."""

import logging
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from binsim_db.core import errors
from binsim_db.core.advice import Advice
from binsim_db.core.messages import Message, options_in, quoted
from binsim_db.web.bodies import INGEST
from binsim_db.web.rendering import json_response

logger = logging.getLogger("binsim_db.web")

STATUSES = {
    "bad_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_slow": 408,
    "conflict": 409,
    "too_large": 413,
    "invalid_input": 422,
    "limit": 422,
    "busy": 429,
    "cancelled": 499,
    "internal": 500,
    "not_installed": 501,
    "schema": 503,
    "timeout": 503,
    "unavailable": 503,
}
# The first that fits an error is its code. A plain BinsimError says that an optional library is missing.
_CODES = {
    errors.NotFoundError: "not_found",
    errors.LimitError: "limit",
    errors.InputError: "invalid_input",
    errors.ConflictError: "conflict",
    errors.SchemaError: "schema",
    errors.ServerError: "unavailable",
    errors.BinsimError: "not_installed",
}
_DENIED = ("42501", "25006")  # The database's role lacks a right, or the connection is read-only.
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
FAULTS_SHOWN = 3


@dataclass(frozen=True)
class NamedOption:
    name: str
    value: Any


@dataclass(frozen=True)
class Error:
    """`cause` is the message without its advice, and `options` are those that the cause names."""

    code: str
    message: str
    cause: str
    options: list[NamedOption] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)


class Refusal(HTTPException):
    """The service's own reason not to do what was asked."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(STATUSES[code], message)
        self.code = code


def error_response(error: Exception) -> Response:
    described = _described(error)
    status = STATUSES[described.code]
    headers = getattr(error, "headers", None) or _HEADERS.get(status)
    return json_response(described, status, headers)


def named_options(message: Message) -> list[NamedOption]:
    return [NamedOption(name, value) for name, value in options_in(message)]


def log_fault(what: str, error: Exception) -> None:
    """An exception's own text may hold data, so the log gets only its type and where it came from."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s failed with %s.\n%s", what, type(error).__name__, frames)


def _described(error: Exception) -> Error:
    if isinstance(error, errors.BinsimError):
        code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
        if getattr(error.__cause__, "sqlstate", None) in _DENIED:
            code = "forbidden"
        advice = [
            replace(each, options={name: value for name, value in each.options.items() if name in INGEST})
            for each in error.advice
        ]
        return Error(code, _sendable(error.message), _sendable(error.cause), named_options(error.cause), advice)
    code, message = _code_and_message(error)
    return Error(code, _sendable(message), _sendable(message))


def _code_and_message(error: Exception) -> tuple[str, str]:
    match error:
        case Refusal():
            return error.code, error.detail
        case RequestValidationError():
            return _about_the_request(error)
        case HTTPException(status_code=404):
            return "not_found", "There is nothing at this address. /api/openapi.json lists the API."
        case HTTPException(status_code=405):
            return "method_not_allowed", "This address does not take that method."
        case HTTPException():
            return "bad_request", f"The request cannot be read: {error.detail}"
        case MemoryError():
            return "unavailable", "The service has too little memory for that. Work on fewer objects at a time."
        case OSError(strerror=str()):
            return "unavailable", f"The service's machine refused the work: {error.strerror}."
    log_fault("A request", error)
    return "internal", "The service failed. That is a fault in binsim, and its log says where."


def _about_the_request(error: RequestValidationError) -> tuple[str, str]:
    faults = error.errors()
    is_past_a_limit = all(fault["type"] in ("too_long", "less_than_equal") for fault in faults)
    sentences = list(dict.fromkeys(map(_sentence, faults)))
    return "limit" if is_past_a_limit else "invalid_input", " ".join(sentences[:FAULTS_SHOWN])


def _sentence(fault: Mapping[str, Any]) -> str:
    place = ".".join(map(str, fault["loc"][1:])) or "The request's body"
    if fault["type"] == "extra_forbidden":
        return f"There is no option {quoted(place)} here."
    if fault["type"] == "json_invalid":
        return f"This is not JSON: {fault['ctx']['error']}."
    return f"{place[:200]}: {fault['msg']}."


def _sendable(text: str) -> str:
    """A message may quote half of a surrogate pair, which UTF-8 cannot carry."""
    return text.encode(errors="backslashreplace").decode()
