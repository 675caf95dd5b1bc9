"""Who may ask: the tokens, and how a link signs a browser in.

The API takes a token only in the header `Authorization: Bearer`, which no other site can make a browser send.

The printed link is `/?token=...`. The page moves the token into `localStorage`, which belongs to one host and one
port. A cookie could not hold it, since browsers send a host's cookies to all its ports, and so to other users' servers.
The link does set a cookie, but that opens only the page's own files, which are the same for everyone.
"""

import hmac
import secrets
from typing import Literal

from starlette.requests import Request

from binsim_db.web.options import ServeOptions

type Right = Literal["write", "read"]


class Tokens:
    def __init__(self, options: ServeOptions) -> None:
        self.by_right: dict[Right, str] = {"write": options.token or secrets.token_urlsafe(32)}
        if options.read_token or options.share:
            self.by_right["read"] = options.read_token or secrets.token_urlsafe(32)

    def right_of(self, token: str) -> Right | None:
        given = token.encode(errors="replace")
        return next((right for right, own in self.by_right.items() if hmac.compare_digest(given, own.encode())), None)

    def right_in_header(self, request: Request) -> Right | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return self.right_of(token.strip()) if scheme.lower() == "bearer" else None
