"""The command that serves a run."""

from pathlib import Path


def serve(run: Path, /, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve a page to try a run's model on, and a JSON API.

    Args:
        run: The run folder.
        host: The address to listen on. 0.0.0.0 lets in other machines, such as a phone.
        port: The port to listen on. 0 finds a free one.
    """
    from keras_seq.serving import server

    server.serve(run, host, port)
