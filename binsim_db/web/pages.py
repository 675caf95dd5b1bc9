"""Serves the page's files to a browser that has followed the link. `access.py` says how it is signed in."""

import hmac
import secrets
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles

from binsim_db.web.access import Tokens
from binsim_db.web.errors import Refusal

FOLDER = Path(__file__).with_name("page")
COOKIE_SECONDS = 30 * 24 * 3600

# The form has no action, so that the browser keeps the part of the address that names a result.
_SIGN_IN = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in to binsim</title><link rel="icon" href="data:,">
<style>
:root {{ color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }}
main {{ max-width: 28rem; margin: 15vh auto; padding: 0 1rem }}
input, button {{ font: inherit; padding: .5rem .9rem; margin: .3rem 0 }}
input {{ box-sizing: border-box; width: 100% }}
</style>
<main><h1>Sign in to binsim</h1>
<p role="{role}">{reason} Open the link that <code>binsim serve</code> printed, or ask the person who runs it for one.
<form><label>Or paste the token <input name="token" type="password" required autofocus></label>
<button>Sign in</button></form></main></html>"""
_SIGN_IN_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'"
)


class Pages:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._files = StaticFiles(directory=FOLDER, check_dir=False)
        self._paths = {file.relative_to(FOLDER).as_posix() for file in FOLDER.rglob("*")}
        # It says nothing about any token.
        self._pass = secrets.token_urlsafe(16)

    async def response(self, request: Request) -> Response:
        cookie = f"binsim_page_{request.scope['server'][1]}"  # Two services on one host must not clash.
        in_link = request.query_params.get("token")
        has_link = in_link is not None and self._tokens.right_of(in_link.strip()) is not None
        has_pass = hmac.compare_digest(request.cookies.get(cookie, "").encode(), self._pass.encode())
        if not (has_link or (has_pass and in_link is None) or self._tokens.right_in_header(request)):
            return _sign_in(request, was_wrong=in_link is not None)
        path = request.scope["path"].lstrip("/") or "index.html"
        if path not in self._paths:  # So nothing that a caller wrote reaches the file system.
            raise Refusal("not_found", "There is no such page.")
        response = await self._files.get_response(path, request.scope)
        if has_link:
            response.set_cookie(cookie, self._pass, COOKIE_SECONDS, httponly=True, samesite="lax")
        return response


def _sign_in(request: Request, *, was_wrong: bool) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        raise Refusal("unauthorized", "This needs a token. Open the link that `binsim serve` printed.")
    reason = "That token is wrong or out of date." if was_wrong else "This page needs a token."
    text = _SIGN_IN.format(reason=reason, role="alert" if was_wrong else "status")
    return HTMLResponse(text, 401, {"WWW-Authenticate": "Bearer", "Content-Security-Policy": _SIGN_IN_POLICY})
