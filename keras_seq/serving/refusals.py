"""The one form in which the server says no: a 4xx status and `{"detail": reason}`."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from keras_seq.errors import InputError

_MOST_FAULTS = 3


class Refusal(BaseModel):
    detail: str = Field(description="What is wrong with the request.")


def refusal(status: int, reason: str) -> JSONResponse:
    return JSONResponse({"detail": reason}, status)


def explain_refusals(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    async def unusable(_: Request, error: InputError) -> JSONResponse:
        return refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer quotes the input, which may be huge, or a number that JSON lacks.
        faults = error.errors()[:_MOST_FAULTS]
        return refusal(422, " ".join(f"{_place(x['loc'])}: {x['msg']}." for x in faults))

    @app.exception_handler(404)
    async def absent(_: Request, __: HTTPException) -> JSONResponse:
        return refusal(404, "There is no such route. /docs lists those of this run.")

    @app.exception_handler(405)
    async def wrong_method(request: Request, error: HTTPException) -> JSONResponse:
        allowed = (error.headers or {})["Allow"]
        response = refusal(405, f"This route takes {allowed}, and not {request.method}.")
        response.headers["Allow"] = allowed
        return response


def _place(location: tuple[str | int, ...]) -> str:
    """("body", "strokes", 0, 2) as strokes[0][2]."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step:.40}" for step in location[1:])
    return "".join(steps).removeprefix(".") or "The body"
