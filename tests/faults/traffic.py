"""Requests for the server of a task's stored run: no two alike, and a third of them spoilt."""

import base64
import json
import random
from typing import NamedTuple

import numpy as np

from keras_seq.serving.middleware import MAX_BYTES
from tests.data.audio_support import encoded
from tests.support import clustered, journeys, prose, reversed_pairs, scribbles, topics

JSON = {"Content-Type": "application/json"}
ODD_VALUES = [None, True, -1, 0, 1e308, 1e-320, 2**70, "", " ", "\0", "🦊", [], [[]], {}, [None]]
ODD_CELLS = ["", "x", "1e308", "-1e308", "1e39", "inf", "nan", '"', "1,2", "9999-12-31", "\0", "\n"]


class Request(NamedTuple):
    path: str
    body: bytes
    expected: range  # of the status
    headers: dict = JSON
    hangs_up: bool = False  # without waiting for the answer


def _charlm(pick, seed):
    prime, length = prose(9, seed)[: pick.randrange(200)], pick.randrange(300)
    fields = {"prime": prime, "length": length, "seed": seed, "temperature": pick.uniform(0, 2)}
    return pick.choice(["generate", "stream"]), fields


def _glove(pick, seed):
    return "neighbours", {"word": clustered(1, seed)[0].split()[0], "n": pick.randint(1, 20)}


def _classify(pick, seed):
    return "classify", {"text": " ".join(x for x, _ in topics(pick.randint(1, 30), seed)), "n": 3}


def _handwriting(pick, seed):
    strokes = [x.tolist() for ink, *_ in scribbles(pick.randint(1, 9), seed) for x in ink]
    return "read", {"strokes": strokes, "n": pick.randint(1, 3)}


def _forecast(pick, seed):
    days = np.datetime64("2024-01-01") + np.arange(pick.randint(3, 200))
    rows = (f"{day},{pick.randint(0, 1)},{pick.gauss(20, 3):.2f}\n" for day in days)
    fields = {"horizon": pick.randint(1, 9), "history": pick.randrange(9)}
    return "forecast", {"table": "date,offer,café\n" + "".join(rows), **fields}


def _irregular(pick, seed):
    rows = (
        f"{x % 3},{x + pick.random():.3f},{pick.gauss(70, 5):.1f},{pick.gauss(5, 1):.2f}\n"
        for x in range(pick.randint(1, 60))
    )
    table = "id,day,pulse,glycémie\n" + "".join(rows)
    times = [pick.uniform(0, 70) for _ in range(pick.randint(1, 9))]
    return pick.choice(
        [("predict", {"table": table, "times": times}), ("draw", {"table": table, "until": 70})]
    )


def _translate(pick, seed):
    texts, beam = [x for x, _ in reversed_pairs(pick.randint(1, 6), seed)], pick.randint(1, 5)
    return pick.choice(
        [("translate", {"texts": texts, "beam": beam}), ("attention", {"text": texts[0]})]
    )


def _tag(pick, seed):
    sentences = [tokens for tokens, _ in journeys(pick.randint(1, 9), seed)]
    texts = list(map(" ".join, sentences))
    return pick.choice([("tag", {"sentences": sentences}), ("spans", {"texts": texts})])


def _signals(pick, seed):
    signal = [[pick.gauss(1e6, 1), pick.gauss(0, 0.1)] for _ in range(pick.randint(1, 90))]
    table = "pressure,débit\n" + "".join(f"{x:.3f},{y:.3f}\n" for x, y in signal)
    return pick.choice([("predict", {"signal": signal}), ("predict_table", {"table": table})])


def _speech(pick, seed):
    rate = pick.choice([8000, 16_000, 44_100, pick.randint(8000, 48_000)])
    sound = 0.3 * np.sin(np.linspace(0.1, pick.random(), pick.randint(400, rate)).cumsum())
    file = encoded(sound, rate, pick.choice(["WAV", "FLAC"]))
    return "read", {"audio": base64.b64encode(file).decode(), "n": 3}


_MAKERS = _charlm, _glove, _classify, _handwriting, _forecast, _irregular, _translate, _speech
_MAKERS += _tag, _signals
_MAKERS = {maker.__name__[1:]: maker for maker in _MAKERS}


def _spoilt(pick, name, value):
    """With one part wrong: a cell of a table, a byte of a file, an item of a list, or all of it."""
    if pick.random() < 0.25 or not isinstance(value, str | list) or not value:
        return pick.choice(ODD_VALUES)
    if name == "table":
        rows = [line.split(",") for line in value.splitlines()]
        (row := pick.choice(rows))[pick.randrange(len(row))] = pick.choice(ODD_CELLS)
        return "\n".join(map(",".join, rows))
    if name == "audio":
        file = bytearray(base64.b64decode(value))
        file[pick.randrange(48)] = pick.randrange(256)
        return base64.b64encode(file[: pick.choice([None, 60])]).decode()
    place = pick.randrange(len(value))
    if isinstance(value, str):
        return value[:place] + pick.choice(ODD_CELLS)
    return [*value[:place], _spoilt(pick, name, value[place]), *value[place + 1 :]]


def request(task, seed):
    pick = random.Random(seed)
    route, fields = _MAKERS[task](pick, seed)
    path, body, luck = f"/api/{route}", json.dumps(fields).encode(), pick.random()
    if luck < 0.66:
        return Request(path, body, range(200, 201))
    if luck < 0.88:  # the model may be able to use it all the same
        name = pick.choice([x for x in fields if x != "seed"])  # without one, answers differ
        spoilt = fields | {name: _spoilt(pick, name, fields[name])}
        return Request(path, json.dumps(spoilt).encode(), range(200, 500))
    refused = range(400, 500)
    if luck > 0.998:
        return Request(path, body.ljust(MAX_BYTES + 1), refused)
    return pick.choice(
        [
            Request(path, body[: pick.randrange(len(body))], refused),
            Request(path, pick.randbytes(200), refused),
            Request(path, b"[" * 5000, refused),
            Request(path, body, refused, {"Content-Type": "text/plain"}),
            Request("/api/absent", body, refused),
            Request(path, body, refused, hangs_up=True),
            Request(path, body, refused, JSON | {"Content-Length": len(body) + 9}, hangs_up=True),
        ]
    )
