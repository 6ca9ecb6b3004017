"""Many clients at once on a server of this machine, and then the same requests one by one."""

import http.client
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from tests.faults.traffic import request

CLIENTS = 32


class Answer(NamedTuple):
    status: int
    digest: bytes
    expected: bool  # whether the request deserved that status


def _answers(port, task, seeds):
    """One client's, by seed. It keeps its connection open, as a browser does."""
    found = {}
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        for seed in seeds:
            sent = request(task, seed)
            connection.request("POST", sent.path, sent.body, sent.headers)
            if sent.hangs_up:
                connection.close()
                continue
            response = connection.getresponse()
            status, body = response.status, response.read()
            found[seed] = Answer(status, sha256(body).digest(), status in sent.expected)
            if status >= 500:  # the server then closes the connection without saying so
                connection.close()
    return found


def together(port, task, goes_on):
    """The answers to the requests from seed 0 up, for as long as `goes_on(seed)`."""
    shares = (takewhile(goes_on, count(first, CLIENTS)) for first in range(CLIENTS))
    with ThreadPoolExecutor(CLIENTS) as clients:
        found = clients.map(lambda seeds: _answers(port, task, seeds), shares)
        return {seed: answer for own in found for seed, answer in own.items()}


def changed_when_alone(port, task, answers):
    """The seeds whose answers differ when they are asked for one by one."""
    alone = _answers(port, task, sorted(answers))
    return [seed for seed, answer in answers.items() if alone[seed] != answer]


def resident_megabytes(process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6
