"""Stand-ins for predictors, and a real server on a loopback port."""

import http.client
import json
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from keras_seq import InputError, tasks
from keras_seq.data.text.pairs import PairReading
from keras_seq.embeddings import WordVectors
from keras_seq.runs.folder import Record
from keras_seq.serving.app import create_app
from keras_seq.serving.listening import get_listener_url, listen
from keras_seq.serving.server import Server

MARKUP = "<img src=x onerror=alert(1)>"
JSON = {"Content-Type": "application/json"}


class Reading(NamedTuple):
    text: str
    probability: float


class Recogniser:
    """Reads an ink as the number of its strokes, and keeps the inks that it was given."""

    def __init__(self, mode="symbol"):
        self.mode, self.labels, self.inks = mode, [*"0123456789", MARKUP], []
        self.free = threading.Event()  # clear it to hold up the model
        self.free.set()

    def readings(self, inks, n=5):
        (ink,) = inks
        if sum(map(len, ink)) > 100_000:
            raise InputError("The ink has over 100,000 points.")
        self.inks.append(ink)
        self.free.wait(10)
        return [[Reading(str(len(ink)), np.float32(0.75)), Reading(MARKUP, 0.25)][:n]]


class Listener:
    """Reads a clip as its rate, and keeps the clips that it was given."""

    mode, labels, sample_rate = "symbol", ("yes", MARKUP), 16_000

    def __init__(self):
        self.clips = []

    def readings(self, clips, n=5):
        self.clips += clips
        return [[Reading(str(clip.rate), 0.75), Reading(MARKUP, 0.25)][:n] for clip in clips]


class Translator:
    """Turns the words round, and keeps the settings of its latest search."""

    default_search = SimpleNamespace(beam=5, length_penalty=1.0)

    def predict_file(self, *arguments, **flags):
        from keras_seq.tasks.translate import predictor

        return predictor.Translator.predict_file.__wrapped__(self, *arguments, **flags)

    def reading_options(self):
        return PairReading()

    def predict(self, texts, beam=None, length_penalty=None):
        self.search = {"beam": beam, "length_penalty": length_penalty}
        return [" ".join(text.split()[::-1]) for text in texts]

    def attention(self, text, beam=None):
        source = [f"▁{word}" for word in text.split()]
        weights = np.eye(len(source), dtype=np.float32)[::-1]
        found = {"source": source, "target": source[::-1], "weights": weights}
        return SimpleNamespace(translation=" ".join(text.split()[::-1]), **found)


class Writer:
    characters = "".join(sorted(set(MARKUP + "🦊\n")))

    def __init__(self):
        self.lengths = []

    def generate(self, prime, length, **_):
        self.lengths.append(length)
        return ((MARKUP + "🦊\n") * length)[:length]


class Classifier:
    labels = ("short", 7, MARKUP)

    def predict_proba(self, texts):
        return np.array([[0.6, 0.1, 0.3] if len(text) < 9 else [0.1, 0.2, 0.7] for text in texts])

    def choose_labels(self, probabilities):
        return [self.labels[column] for column in probabilities.argmax(axis=1)]


def vectors():
    return WordVectors(["frog", "toad", MARKUP, "ёж"], [[1, 0], [1, 0.1], [1, 1], [-1, 0]])


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self, url, predictor=None):
        self.url, self.predictor = url, predictor
        self.port = int(url.rstrip("/").rpartition(":")[2])

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=20))

    def send(self, method, path, body=None, headers=JSON):
        """An iterator as the body is sent in chunks."""
        with self.connect() as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path):
        return self.send("GET", path, headers={})

    def post(self, route, **fields):
        return self.send("POST", f"/api/{route}", json.dumps(fields))


def serving(task, predictor, name="a run"):
    return serving_view(task, tasks.get(task).view(predictor), name)


@contextmanager
def serving_view(task, view, name):
    record = Record(task, {}, {}, metrics={"val_loss": 0.123456, "test_loss": float("nan")})
    app = create_app(name, record, view, ("my-laptop",))
    server = Server(app, on_ready=lambda: None)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        client = Client(get_listener_url(listener), view.predictor)
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join(10)


def wait_for(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
