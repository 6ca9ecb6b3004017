"""Turns every error into the same response: a 4xx status and `{"detail": reason}`."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from keras_seq.errors import InputError

_MAX_ERRORS = 3


class ErrorResponse(BaseModel):
    detail: str = Field(description="What is wrong with the request.")


def error_response(status: int, reason: str) -> JSONResponse:
    return JSONResponse({"detail": reason}, status)


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    async def on_input_error(_: Request, error: InputError) -> JSONResponse:
        return error_response(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def on_validation_error(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer quotes the input, which may be huge, or a number that JSON lacks.
        errors = error.errors()[:_MAX_ERRORS]
        return error_response(
            422, " ".join(f"{_format_location(x['loc'])}: {x['msg']}." for x in errors)
        )

    @app.exception_handler(404)
    async def on_not_found(_: Request, __: HTTPException) -> JSONResponse:
        return error_response(404, "There is no such route. /docs lists those of this run.")

    @app.exception_handler(405)
    async def on_wrong_method(request: Request, error: HTTPException) -> JSONResponse:
        allowed = (error.headers or {})["Allow"]
        response = error_response(405, f"This route takes {allowed}, and not {request.method}.")
        response.headers["Allow"] = allowed
        return response


def _format_location(location: tuple[str | int, ...]) -> str:
    """("body", "strokes", 0, 2) as strokes[0][2]."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part:.40}" for part in location[1:])
    return "".join(parts).removeprefix(".") or "The body"
