"""Serves a run until it is stopped."""

import os
import socket
import warnings
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from keras_seq.runs.folder import RunFolder
from keras_seq.serving.app import create_app
from keras_seq.serving.listening import is_loopback, listen, url_of
from keras_seq.serving.views import find_view
from keras_seq.tasks.loading import Device, load


def serve(run: Path, host: str, port: int, device: Device) -> None:
    # oneDNN keeps hundreds of megabytes for the shapes that it has met, and speeds no one request.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # A wrong folder, task or port is reported before the seconds that TensorFlow takes to load.
    folder = RunFolder(run)
    record = folder.read()
    files = find_view(record.task)
    with listen(host, port) as listener:
        only_names = (host.lower(),) if is_loopback(listener) else None
        if only_names is None:
            warnings.warn(
                f"Anyone who can reach this machine at {host} can use the model, with no password.",
                stacklevel=2,
            )
        predictor = load(run, device=device)
        app = create_app(folder.path.resolve().name, record, files, predictor, only_names)
        ready = f"Serving the {record.task} run at {url_of(listener)} (Ctrl-C stops it)"
        # By default Python remembers each warning for ever, and these quote the requests.
        with warnings.catch_warnings(action="always", category=UserWarning):
            Server(app, lambda: print(ready, flush=True)).run([listener])


class Server(uvicorn.Server):
    """Silent but for warnings. It calls `on_ready` when it begins to take requests."""

    def __init__(self, app: FastAPI, on_ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=3
        )
        super().__init__(config)
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()
