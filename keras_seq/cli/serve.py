"""The command that serves a run."""

from pathlib import Path

from keras_seq.cli.runs import hide_unused_gpus
from keras_seq.tasks.base.loading import Device


def serve(run: Path, /, host: str = "127.0.0.1", port: int = 8000, device: Device = "auto") -> None:
    """Serve a page to try a run's model on, and a JSON API.

    Args:
        run: The run folder.
        host: The address to listen on. 0.0.0.0 lets in other machines, such as a phone.
        port: The port to listen on. 0 finds a free one.
        device: Where the model runs. auto takes a GPU if there is one.
    """
    from keras_seq.serving import server

    hide_unused_gpus(device)
    server.serve(run, host, port, device)
