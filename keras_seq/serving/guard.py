"""What every request and response passes through: size, patience, host name and headers."""

import asyncio
import re
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keras_seq.serving.refusals import refusal

MOST_BYTES = 5_000_000  # room for 100,000 points with every digit of a double
MOST_SECONDS = 30  # for a body to arrive
_DRAINING_SECONDS = 2
_LOOPBACK = re.compile(r"(([\w-]+\.)*localhost\.?|127(\.\d+){3}|\[::1\])(:\d*)?", re.IGNORECASE)
_HEADERS = {
    # The browser then refuses anything from elsewhere, and any string that is given as markup.
    "Content-Security-Policy": "default-src 'self'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # the next run on this port has another view at the same address
}


class Guard:
    """ASGI middleware. With `only_names`, a request must call the server by one of those names or
    by a loopback one, so that a web site cannot reach it by pointing its own name at 127.0.0.1."""

    def __init__(self, app: ASGIApp, only_names: tuple[str, ...] | None) -> None:
        self._app, self._names = app, only_names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            unread = [{"type": "http.request", "body": await _body(Request(scope, receive))}]
            self._check_host(Headers(scope=scope).get("host", "localhost"))
        except HTTPException as error:
            return await refusal(error.status_code, error.detail)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send_with_headers)

    def _check_host(self, host: str) -> None:
        if self._names is None or _LOOPBACK.fullmatch(host):
            return
        if host.lower().partition(":")[0] not in self._names:
            raise HTTPException(
                421,
                f"This server is for its own machine, and does not answer as {host!r:.80}. Call it "
                "localhost, or start it with --host set to an address that others can reach.",
            )


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is over the limit of {MOST_BYTES:,} bytes.")
    announced = int(request.headers.get("content-length", 0))
    if announced > MOST_BYTES and "expect" in request.headers:
        raise too_large  # the client is waiting for leave to send it
    body, pieces = bytearray(), request.stream()
    try:
        async with asyncio.timeout(MOST_SECONDS):
            while max(announced, len(body)) <= MOST_BYTES:
                if (piece := await anext(pieces, None)) is None:
                    return bytes(body)
                body += piece
    except TimeoutError:
        raise HTTPException(408, f"The body took over {MOST_SECONDS} seconds to arrive.") from None
    # A client that is still sending would meet a closed connection, and never read the reason.
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAINING_SECONDS):
            async for _ in pieces:
                pass
    raise too_large
