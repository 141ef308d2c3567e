"""What every request must pass: its host, its origin, its token and its size.

The API takes the token as a bearer header only, which no other site can make a browser send. The
page and its scripts, which a browser asks for without headers, open to a cookie. Cookies are shared
by all ports of a host, so that one is a digest of the token and opens nothing that holds data.
"""

import hmac
import re
import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from betahat.messages import Text
from betahat.web.answers import error_response, language_of
from betahat.web.page import locked_page
from betahat.web.refusals import Refusal

MEGABYTE = 1_000_000
MOST_JSON_BYTES = 2 * MEGABYTE

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_UPLOADS = re.compile(r"/api/datasets(/[^/]+/predictions)?")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
        "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


@dataclass
class Keys:
    token: str
    _invitations: set[str] = field(default_factory=set)

    @property
    def cookie(self) -> tuple[str, str]:
        """Name and value. The name differs by token, so that two servers do not share it."""
        digest = hmac.new(self.token.encode(), b"page", "sha256").hexdigest()
        return f"betahat-{digest[:8]}", digest[8:]

    def invitation(self) -> str:
        """Stands for the token once: a browser's command line can be read by other users."""
        self._invitations.add(code := secrets.token_urlsafe(32))
        return code

    def admits(self, code: str) -> bool:
        invited = code in self._invitations
        self._invitations.discard(code)
        return invited or _same(code.encode(), self.token)


def _same(given: bytes, secret: str) -> bool:
    return hmac.compare_digest(given, secret.encode())


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys, upload_limit: int) -> None:
        self.app = app
        self.keys = keys
        self.upload_limit = upload_limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("cache-control", "no-store")
            await send(message)

        request = Request(scope)
        answer: ASGIApp = self.app
        try:
            self._check_sender(request)
            self._check_token(request)
            receive = self._limited(request, receive)
        except Refusal as refusal:
            if refusal.status == 401 and scope["path"] == "/":
                answer = locked_page(language_of(request))
            else:
                answer = error_response(request, refusal)
        return await answer(scope, receive, send_guarded)

    def _check_sender(self, request: Request) -> None:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            raise Refusal(400, Text("web.foreign_host"))
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            raise Refusal(403, Text("web.foreign_origin"))

    def _check_token(self, request: Request) -> None:
        path = request.scope["path"]
        if path == "/" and self.keys.admits(request.query_params.get("token", "")):
            request.state.admitted = True
            return
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(bearer.strip().encode("latin-1"), self.keys.token):
            return
        name, value = self.keys.cookie
        of_page = path == "/" or path.startswith("/static/")
        if not (of_page and _same(request.cookies.get(name, "").encode(), value)):
            raise Refusal(401, Text("web.no_token"))

    def _limited(self, request: Request, receive: Receive) -> Receive:
        limit = self.upload_limit if _UPLOADS.fullmatch(request.scope["path"]) else MOST_JSON_BYTES
        too_large = Text("web.too_large", megabytes=limit // MEGABYTE)
        if int(request.headers.get("content-length", 0)) > limit:
            raise Refusal(413, too_large)
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                # The one kind of exception that FastAPI lets through while it parses a body.
                raise HTTPException(413, too_large.render(language_of(request)))
            return message

        return counting
