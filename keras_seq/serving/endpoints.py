"""Makes a warmed route of each method of a view."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, get_args, get_type_hints

from fastapi import Body, FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel

from keras_seq.serving.refusals import Refusal
from keras_seq.serving.strict_json import StrictRoute
from keras_seq.serving.views import View

_REFUSED = {
    "description": "The request is refused, with the reason.",
    "content": {"application/json": {"schema": Refusal.model_json_schema()}},
}


class _JSONLines(StreamingResponse, JSONResponse):
    """FastAPI publishes the schema of a `JSONResponse` only."""

    media_type = "application/x-ndjson"


def add_endpoints(app: FastAPI, view: View) -> None:
    # One thread makes every call, so a predictor need not be thread-safe, and the event loop stays
    # free to answer /health. A stream takes a turn for each piece, and others go in between.
    model_thread = ThreadPoolExecutor(1, "model")
    for method, example in view.routes().items():
        _add_endpoint(app, method, example, model_thread)


def _add_endpoint(
    app: FastAPI, method: Callable[[Any], Any], example: BaseModel, thread: ThreadPoolExecutor
) -> None:
    streams, answer = inspect.isgeneratorfunction(method), get_type_hints(method)["return"]
    # The first call traces and compiles, which takes seconds.
    thread.submit(lambda: list(method(example)) if streams else method(example)).result()

    async def in_turn(function: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.wrap_future(thread.submit(function, *arguments))

    async def lines(piece: BaseModel | None, rest: Iterator[BaseModel]) -> AsyncIterator[str]:
        while piece is not None:
            yield piece.model_dump_json() + "\n"
            piece = await in_turn(next, rest, None)

    async def answered(request: Any) -> Any:
        if not streams:
            return await in_turn(method, request)
        # The status goes out after the first piece, so that a refusal can still be a 4xx.
        pieces = method(request)
        return _JSONLines(lines(await in_turn(next, pieces, None), pieces))

    async def endpoint(request: Any, client: Request) -> Any:
        return await _while_wanted(answered(request), client)

    shown = {"example": {"value": example.model_dump(mode="json", exclude_unset=True)}}
    body = Body(openapi_examples=shown)  # type: ignore[arg-type]
    endpoint.__annotations__["request"] = Annotated[type(example), body]
    app.router.add_api_route(
        f"/api/{method.__name__}",
        endpoint,
        methods=["POST"],
        name=method.__name__,
        operation_id=method.__name__,
        description=inspect.getdoc(method),
        status_code=200,
        response_model=get_args(answer)[0] if streams else answer,
        response_class=_JSONLines if streams else JSONResponse,
        responses={"4XX": _REFUSED},
        route_class_override=StrictRoute,
    )


async def _while_wanted(work: Coroutine[Any, Any, Any], client: Request) -> Any:
    """A client that hangs up loses its turn. Clients that give up and try again would otherwise
    make the queue grow without end, and the page does so at each key."""
    # The body has been read, so the only message still to come is that the client has gone.
    answer, gone = asyncio.ensure_future(work), asyncio.ensure_future(client.receive())
    try:
        done, _ = await asyncio.wait([answer, gone], return_when=asyncio.FIRST_COMPLETED)
    finally:
        answer.cancel()
        gone.cancel()
    return answer.result() if answer in done else Response(status_code=499)  # which nobody reads
