"""Turns requests away before they reach the service: the unauthorised, oversized and surplus."""

import hmac
import ipaddress
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OPEN_PATHS = ("/health", "/docs", "/openapi.json")
_RETRY_SECONDS = "1"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


@dataclass
class Gate:
    app: ASGIApp
    token: str | None
    most_waiting: int
    most_bytes: int
    on_refusal: Callable[[int], object]
    on_load: Callable[[int], object]  # is told how many requests are being graded
    waiting: int = 0

    def _too_large(self) -> HTTPException:
        detail = f"a request may have at most {self.most_bytes} bytes"
        return HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)

    def _refusal(self, scope: Scope) -> HTTPException | None:
        headers = Headers(scope=scope)
        if self.token is None:
            # A page in a browser can reach loopback too.
            named = f"//{headers.get('host', '')}", headers.get("origin", "//localhost")
            if not all(map(_names_loopback, named)):
                return HTTPException(
                    HTTPStatus.FORBIDDEN, "without a token, only loopback is served"
                )
        elif scope["path"] not in _OPEN_PATHS:
            given = headers.get("authorization", "").encode()
            if not hmac.compare_digest(given, f"Bearer {self.token}".encode()):
                challenge = {"WWW-Authenticate": "Bearer"}
                return HTTPException(HTTPStatus.UNAUTHORIZED, "give the token", challenge)
        if int(headers.get("content-length", 0)) > self.most_bytes:
            return self._too_large()
        if scope["method"] == "POST" and self.waiting >= self.most_waiting:
            later = {"Retry-After": _RETRY_SECONDS}
            return HTTPException(HTTPStatus.TOO_MANY_REQUESTS, "the queue is full", later)
        return None

    def _count(self, change: int) -> None:
        self.waiting += change
        self.on_load(self.waiting)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if refusal := self._refusal(scope):
            self.on_refusal(refusal.status_code)
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await reply(scope, receive, send)
        received = 0

        async def limited() -> Message:
            """A body that comes in chunks has no length to check beforehand."""
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.most_bytes:
                raise self._too_large()
            return message

        is_graded = scope["method"] == "POST"
        self._count(is_graded)
        try:
            await self.app(scope, limited, send)
        finally:
            self._count(-is_graded)
