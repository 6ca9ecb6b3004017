"""How long `keras-seq serve` takes to read one ink, as a client on the same machine sees it.

python benchmarks/serve_latency.py RUN INK [--files 'data/6/*'] [--level WORD] [--inks 300]
"""

import http.client
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import tyro
from timing import print_table

from keras_seq.data import read_ink


@contextmanager
def connected(run: Path) -> Iterator[http.client.HTTPConnection]:
    """One connection, kept open as a browser would, to a server in a process of its own."""
    command = [sys.executable, "-m", "keras_seq", "serve", str(run), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            ready = re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())
            if not ready:
                sys.exit("The server did not start.")
            with closing(http.client.HTTPConnection(ready[0])) as connection:
                yield connection
        finally:
            server.terminate()


def milliseconds(connection: http.client.HTTPConnection, strokes: list[np.ndarray]) -> float:
    body = json.dumps({"strokes": [stroke.tolist() for stroke in strokes]}).encode()
    began = time.perf_counter()
    connection.request("POST", "/api/read", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        sys.exit(f"The server answered {response.status}: {answer.decode()}")
    return 1000 * (time.perf_counter() - began)


def main(
    run: Path, ink: Path, /, files: str | None = None, level: str | None = None, inks: int = 300
) -> None:
    """Time the first `inks` of INK, one at a time. `files` and `level` are as for `read_ink`."""
    chosen = [record.strokes for record in islice(read_ink(ink, files=files, level=level), inks)]
    points = np.median([sum(map(len, strokes)) for strokes in chosen])
    began = time.perf_counter()
    with connected(run) as connection:
        start_up = time.perf_counter() - began
        times = [milliseconds(connection, strokes) for strokes in chosen]
    header = ["Run", "Inks", "Median points", "Start-up, s", "First request, ms"]
    figures = start_up, times[0], *np.percentile(times, [50, 95])
    row = [run.name, f"{len(chosen):,}", f"{points:,.0f}", *(f"{x:.1f}" for x in figures)]
    print_table([*header, "Median, ms", "95th percentile, ms"], [row])


if __name__ == "__main__":
    tyro.cli(main)
