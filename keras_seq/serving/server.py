"""Serves a run until it is stopped."""

import os
import socket
import warnings
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder
from keras_seq.serving.app import create_app
from keras_seq.serving.listening import get_listener_url, is_loopback, listen
from keras_seq.tasks.base.loading import Device, load
from keras_seq.tasks.base.registry import task_of_run


def serve(run: Path, host: str, port: int, device: Device) -> None:
    # oneDNN caches hundreds of megabytes for the shapes it sees, and a request is no faster.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # A wrong folder, task or port is reported before the seconds that TensorFlow takes to load.
    folder = RunFolder(run)
    record = folder.read()
    task = task_of_run(run, record.task)
    if not task.implements("view"):
        raise InputError(
            f"A run of the task {task.name!r} has no view to serve. Use the run from Python with "
            "keras_seq.load, or give its export folder to TensorFlow Serving."
        )
    with listen(host, port) as listener:
        allowed_hosts = (host.lower(),) if is_loopback(listener) else None
        if allowed_hosts is None:
            warnings.warn(
                f"Anyone who can reach this machine at {host} can use the model, with no password.",
                stacklevel=2,
            )
        view = task.view(load(run, device=device))
        app = create_app(folder.path.resolve().name, record, view, allowed_hosts)
        ready = f"Serving the {record.task} run at {get_listener_url(listener)} (Ctrl-C stops it)"
        # By default Python remembers each warning for ever, and these quote the requests.
        with warnings.catch_warnings(action="always", category=UserWarning):
            Server(app, lambda: print(ready, flush=True)).run([listener])


class Server(uvicorn.Server):
    """Logs only warnings, and calls `on_ready` once it accepts requests."""

    def __init__(self, app: FastAPI, on_ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=3
        )
        super().__init__(config)
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()
