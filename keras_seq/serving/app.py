"""Builds the FastAPI application for one run."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from fastapi import FastAPI
from pydantic import BaseModel, Field

from keras_seq import __version__
from keras_seq.runs.folder import Record
from keras_seq.serving.endpoints import add_endpoints
from keras_seq.serving.errors import add_error_handlers
from keras_seq.serving.middleware import MAX_BYTES, MAX_SECONDS, RequestLimitsMiddleware
from keras_seq.serving.pages import add_pages
from keras_seq.tasks.base.view import View

_DESCRIPTION = (
    f"Send JSON with Content-Type: application/json, in at most {MAX_BYTES:,} bytes and "
    f'{MAX_SECONDS} seconds. A request that cannot be used gets a 4xx and {{"detail": reason}}.'
)


class Health(BaseModel):
    status: Literal["ok"]


class Run(BaseModel):
    name: str = Field(description="The name of the run's folder.")
    task: str = Field(description="The task, which decides the other routes.")
    metrics: Mapping[str, float] = Field(description="The run's scores on held-out data.")
    facts: Mapping[str, Any] = Field(description="What the task tells of the model.")


def create_app(
    name: str,
    record: Record,
    view: View[Any],
    allowed_hosts: tuple[str, ...] | None = None,
) -> FastAPI:
    """Build the app and warm up its model. See the middleware for `allowed_hosts`."""
    name = name.encode(errors="replace").decode()  # a folder's name need not be UTF-8
    metrics = {x: y for x, y in record.metrics.items() if y is not None and math.isfinite(y)}
    run_info = Run(name=name, task=record.task, metrics=metrics, facts=view.facts())
    # FastAPI's own pages of documentation load their scripts from other hosts.
    app = FastAPI(
        title=f"keras-seq {record.task}",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
    )
    add_endpoints(app, view)

    @app.get("/api/run", operation_id="run")
    async def run() -> Run:
        """The run that is being served."""
        return run_info

    @app.get("/health", operation_id="health")
    async def health() -> Health:
        """Answers once the model is loaded and warm, and also while it is busy."""
        return Health(status="ok")

    add_pages(app, view.script)
    add_error_handlers(app)
    app.add_middleware(RequestLimitsMiddleware, allowed_hosts=allowed_hosts)
    return app
