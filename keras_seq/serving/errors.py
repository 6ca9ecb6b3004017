"""Turns every error into the same response: a 4xx status and `{"detail": reason}`."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from keras_seq.errors import InputError

_MAX_ERRORS = 3
# By pydantic's type of error. Its other messages are plain enough.
_REASONS = {
    "value_error": "{error}",
    "missing": "This is required",
    "extra_forbidden": "There is no such field. /docs lists them",
    "greater_than": "Give a number above {gt:,.16g}",
    "greater_than_equal": "Give a number of at least {ge:,.16g}",
    "less_than": "Give a number below {lt:,.16g}",
    "less_than_equal": "Give a number of at most {le:,.16g}",
    "too_short": "Give a list of {min_length:,} or more",
    "too_long": "Give a list of at most {max_length:,}",
    "string_too_long": "Give at most {max_length:,} characters",
    "int_type": "Give a whole number",
    "float_type": "Give a number",
    "string_type": "Give a text",
    "bool_type": "Give true or false",
    "list_type": "Give a list",
}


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
        reasons: dict[str, str] = {}
        for fault in error.errors()[:_MAX_ERRORS]:  # a field of several types has one for each
            reasons.setdefault(_format_location(fault, error.body), _describe(fault))
        return error_response(422, " ".join(f"{x}: {y}." for x, y in reasons.items()))

    @app.exception_handler(404)
    async def on_not_found(_: Request, __: HTTPException) -> JSONResponse:
        return error_response(404, "There is no such route. /docs lists those of this run.")

    @app.exception_handler(405)
    async def on_wrong_method(request: Request, error: HTTPException) -> JSONResponse:
        allowed = (error.headers or {})["Allow"]
        response = error_response(405, f"This route takes {allowed}, and not {request.method}.")
        response.headers["Allow"] = allowed
        return response


def _describe(fault: Mapping[str, Any]) -> str:
    reason = _REASONS.get(fault["type"])
    return reason.format_map(fault.get("ctx", {})) if reason else fault["msg"]


def _format_location(fault: Mapping[str, Any], body: Any) -> str:
    """("body", "strokes", 0, 2) as strokes[0][2], without the names of types that pydantic adds."""
    location = ""
    for part in fault["loc"][1:]:
        if isinstance(body, list) and isinstance(part, int):
            location, body = f"{location}[{part}]", body[part]
        elif isinstance(body, dict) and (part in body or fault["type"] == "missing"):
            location, body = f"{location}.{part:.40}", body.get(part)
    return location.removeprefix(".") or "The body"
