"""Adds a route for each method of a view, and warms it up."""

import asyncio
import inspect
import threading
import warnings
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, get_args, get_type_hints

from fastapi import Body, FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel

from keras_seq.serving.errors import ErrorResponse
from keras_seq.serving.strict_json import StrictRoute
from keras_seq.tasks.base import view as base

_ERROR_RESPONSE = {
    "description": "The request is refused, with the reason.",
    "content": {"application/json": {"schema": ErrorResponse.model_json_schema()}},
}
_WARNINGS_LOCK = threading.Lock()  # Python's handler of warnings is one for the whole process


class _JSONLines(StreamingResponse, JSONResponse):
    """FastAPI publishes the schema of a `JSONResponse` only."""

    media_type = "application/x-ndjson"


def add_endpoints(app: FastAPI, view: base.View[Any]) -> None:
    # One thread makes every call, so a predictor need not be thread-safe, and the event loop stays
    # free to answer /health. A stream queues each chunk, so other requests run in between.
    model_thread = ThreadPoolExecutor(1, "model")
    for method, example in view.routes().items():
        _add_endpoint(app, method, example, model_thread)


def _add_endpoint(
    app: FastAPI, method: Callable[[Any], Any], example: BaseModel, thread: ThreadPoolExecutor
) -> None:
    is_streaming = inspect.isgeneratorfunction(method)
    return_type = get_type_hints(method)["return"]
    has_warnings = inspect.isclass(return_type) and issubclass(return_type, base.Response)
    # The first call traces and compiles, which takes seconds.
    thread.submit(lambda: list(method(example)) if is_streaming else method(example)).result()

    async def run_on_model_thread(function: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.wrap_future(thread.submit(function, *arguments))

    async def stream_lines(
        chunk: BaseModel | None, rest: Iterator[BaseModel]
    ) -> AsyncIterator[str]:
        while chunk is not None:
            yield chunk.model_dump_json() + "\n"
            chunk = await run_on_model_thread(next, rest, None)

    async def respond(request: Any) -> Any:
        if has_warnings:
            return await run_on_model_thread(_call_with_warnings, method, request)
        if not is_streaming:
            return await run_on_model_thread(method, request)
        # The status goes out after the first chunk, so that an error can still be a 4xx.
        chunks = method(request)
        return _JSONLines(stream_lines(await run_on_model_thread(next, chunks, None), chunks))

    async def endpoint(request: Any, client: Request) -> Any:
        return await _cancel_on_disconnect(respond(request), client)

    examples = {"example": {"value": example.model_dump(mode="json", exclude_unset=True)}}
    body = Body(openapi_examples=examples)  # type: ignore[arg-type]
    endpoint.__annotations__["request"] = Annotated[type(example), body]
    app.router.add_api_route(
        f"/api/{method.__name__}",
        endpoint,
        methods=["POST"],
        name=method.__name__,
        operation_id=method.__name__,
        description=inspect.getdoc(method),
        status_code=200,
        response_model=get_args(return_type)[0] if is_streaming else return_type,
        response_class=_JSONLines if is_streaming else JSONResponse,
        responses={"4XX": _ERROR_RESPONSE},
        route_class_override=StrictRoute,
    )


def _call_with_warnings(method: Callable[[Any], base.Response], request: Any) -> base.Response:
    """The response gets the warnings of this thread, which handles one request at a time."""
    messages, thread = [], threading.current_thread()

    def collect(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if threading.current_thread() is thread and category is UserWarning:
            messages.append(str(message))
        show(message, category, *place)

    with _WARNINGS_LOCK, warnings.catch_warnings(action="always", category=UserWarning):
        show, warnings.showwarning = warnings.showwarning, collect  # type: ignore[assignment]
        response = method(request)
    response.warnings = list(dict.fromkeys([*response.warnings, *messages]))
    return response


async def _cancel_on_disconnect(work: Coroutine[Any, Any, Any], client: Request) -> Any:
    """Drop the request from the queue if its client disconnects.

    Otherwise clients that give up and retry would make the queue grow without limit, and the page
    does that at each keystroke.
    """
    # The body has been read, so the only message still to come is that the client has gone.
    response, disconnect = asyncio.ensure_future(work), asyncio.ensure_future(client.receive())
    try:
        done, _ = await asyncio.wait([response, disconnect], return_when=asyncio.FIRST_COMPLETED)
    finally:
        response.cancel()
        disconnect.cancel()
    if response in done:
        return response.result()
    return Response(status_code=499)  # the client has gone, so nobody reads this
