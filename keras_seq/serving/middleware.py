"""Middleware that limits a body's size and time, checks the host, and adds security headers."""

import asyncio
import re
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keras_seq.serving.errors import error_response

MAX_BYTES = 5_000_000  # room for 100,000 points with every digit of a double
MAX_SECONDS = 30  # for a body to arrive
_DRAINING_SECONDS = 2
_LOOPBACK = re.compile(r"(([\w-]+\.)*localhost\.?|127(\.\d+){3}|\[::1\])(:\d*)?", re.IGNORECASE)
_HEADERS = {
    # The browser then refuses anything from elsewhere, and any string that is given as markup.
    "Content-Security-Policy": "default-src 'self'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # the next run on this port has another view at the same address
}


class RequestLimitsMiddleware:
    """With `allowed_hosts`, the Host header must be one of those or a loopback name.

    This prevents DNS rebinding, in which a web site points its own name at 127.0.0.1.
    """

    def __init__(self, app: ASGIApp, allowed_hosts: tuple[str, ...] | None) -> None:
        self._app, self._allowed_hosts = app, allowed_hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            unread = [{"type": "http.request", "body": await _read_body(Request(scope, receive))}]
            self._check_host(Headers(scope=scope).get("host", "localhost"))
        except HTTPException as error:
            return await error_response(error.status_code, error.detail)(
                scope, receive, send_with_headers
            )
        except ClientDisconnect:
            return

        async def replay_body() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay_body, send_with_headers)

    def _check_host(self, host: str) -> None:
        if self._allowed_hosts is None or _LOOPBACK.fullmatch(host):
            return
        if host.lower().partition(":")[0] not in self._allowed_hosts:
            raise HTTPException(
                421,
                f"This server is for its own machine, and does not answer as {host!r:.80}. Call it "
                "localhost, or start it with --host set to an address that others can reach.",
            )


async def _read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is over the limit of {MAX_BYTES:,} bytes.")
    declared_size = int(request.headers.get("content-length", 0))
    if declared_size > MAX_BYTES and "expect" in request.headers:
        raise too_large  # the client is waiting for "100 Continue"
    body, chunks = bytearray(), request.stream()
    try:
        async with asyncio.timeout(MAX_SECONDS):
            while max(declared_size, len(body)) <= MAX_BYTES:
                if (chunk := await anext(chunks, None)) is None:
                    return bytes(body)
                body += chunk
    except TimeoutError:
        raise HTTPException(408, f"The body took over {MAX_SECONDS} seconds to arrive.") from None
    # A client that is still sending would find a closed connection, and never read the reason.
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAINING_SECONDS):
            async for _ in chunks:
                pass
    raise too_large
