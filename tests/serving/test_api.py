import base64
import json
import re
import runpy
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from keras_seq.cells import ElmanCell
from keras_seq.serving import middleware
from keras_seq.tasks.classify.model import Design, TextClassifier
from keras_seq.tasks.classify.predictor import Classifier
from tests.data.audio_support import SOUND, encoded
from tests.serving.support import JSON, MARKUP, Recogniser, serving, serving_view, wait_for
from tests.support import ROOT

DOT = b'{"strokes": [[[1, 2]]]}'
ROUTES = {
    "handwriting": ["read"],
    "charlm": ["generate", "stream"],
    "classify": ["classify"],
    "glove": ["neighbours"],
    "speech": ["read"],
    "translate": ["translate", "attention"],
}


def pieces(answer):
    return [json.loads(line)["text"] for line in answer.body.splitlines()]


@pytest.mark.parametrize("task", ROUTES)
def test_openapi_lists_each_route_with_an_example_that_works(served, task):
    client = served(task)
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/health", "/api/run", *(f"/api/{route}" for route in ROUTES[task])}
    for route in ROUTES[task]:
        operation = paths[f"/api/{route}"]["post"]
        example = operation["requestBody"]["content"]["application/json"]["examples"]["example"]
        answer = client.post(route, **example["value"])
        assert answer.status == 200 and set(operation["responses"]) == {"200", "4XX"}
        assert (
            "$ref"
            in operation["responses"]["200"]["content"][answer.headers["Content-Type"]]["schema"]
        )
    run = client.get("/api/run").json()
    assert (run["name"], run["task"], run["metrics"]) == (MARKUP, task, {"val_loss": 0.123456})


def test_a_dot_is_read(served):
    assert served("handwriting").post("read", strokes=[[[1, 2.5]]], n=1).json() == {
        "readings": [{"text": "1", "probability": 0.75}]
    }


def test_the_largest_ink_fits_in_a_body(served):
    stroke = [[-123.45678901234567, -0.12345678901234566]] * 100_000
    assert served("handwriting").post("read", strokes=[stroke]).status == 200


def test_a_clip_is_read_as_it_was_sent_or_refused_with_the_cause(served):
    client = served("speech")

    def read(file):
        return client.post("read", audio=base64.encodebytes(file).decode(), n=1)

    answer = read(encoded(np.stack([SOUND, SOUND], axis=1), 44_100, "FLAC"))
    assert answer.json() == {"readings": [{"text": "44100", "probability": 0.75}]}
    np.testing.assert_allclose(client.predictor.clips[-1].samples, SOUND)
    assert read(encoded(np.zeros(100 * 16_000), 16_000)).status == 200
    for refused, words in (
        (read(encoded(np.zeros(101_000), 1000, "FLAC")), "limit of 100"),
        (read(b""), "is empty"),
        (read(b"a.wav"), "cannot be read as audio"),
        (client.post("read", audio="ёж.wav"), "not base64"),
    ):
        assert refused.status == 422 and words in refused.json()["detail"]


def test_translations_stay_aligned_within_their_limits(served):
    client = served("translate")
    answer = client.post("translate", texts=["a b", "", "🦊 c"], beam=2, length_penalty=1)
    assert answer.json() == {"translations": ["b a", "", "c 🦊"]}
    assert client.predictor.search == {"beam": 2, "length_penalty": 1}
    assert client.post("attention", text="a b").json()["weights"] == [[0, 1], [1, 0]]
    for fields in ({"texts": ["a" * 2001]}, {"texts": ["a" * 2000] * 11}, {"texts": [], "beam": 0}):
        assert client.post("translate", **fields).status == 422


def test_neighbours_and_advice_on_an_unknown_word(served):
    client = served("glove")
    found = client.post("neighbours", word="FROG", n=2).json()["neighbours"]
    assert [(x["word"], x["cosine"]) for x in found] == client.predictor.most_similar("frog", 2)
    refused = client.post("neighbours", word="froog")
    assert refused.status == 422 and "'frog'" in refused.json()["detail"]


def test_a_character_model_streams_what_it_generates_whoever_else_is_asking(trained):
    prompts = [
        {
            "prime": prime,
            "length": length,
            "seed": seed,
            "temperature": 1.5,
            "top_p": 0.001 + seed / 9,
        }
        for seed, (prime, length) in enumerate(
            [("", 0), ("a\r", 1), ("🦊 ", 700), ("猫" * 300, 900)] * 2
        )
    ]
    expected = [trained.model.generate(**prompt) for prompt in prompts]
    with serving("charlm", trained.model) as client, ThreadPoolExecutor(8) as pool:
        whole = pool.map(lambda prompt: client.post("generate", **prompt).json()["text"], prompts)
        streamed = list(pool.map(lambda prompt: pieces(client.post("stream", **prompt)), prompts))
        assert list(whole) == list(map("".join, streamed)) == expected
        assert list(map(len, streamed[:4])) == [0, 1, 5, 2]
        unseeded = ["".join(pieces(client.post("stream", temperature=100))) for _ in range(2)]
        assert unseeded[0] != unseeded[1]


def untrained_classifier():
    """Of several labels a text. Even the smallest run would take seconds."""
    design = dict.fromkeys(Design._fields, 0) | {"labels": ["Food", -1, 2.5, True], "several": True}
    design |= {"vocabulary": "bread\0awful", "sentencepiece": "", "pooling": "max"}
    network = TextClassifier(design | {"max_tokens": 9, "dim": 4, "subwords": 1}, [ElmanCell(4)])
    network.build(None)
    random = np.random.default_rng(0)
    network.set_weights(
        [random.normal(size=x.shape).astype(x.dtype) for x in network.get_weights()]
    )
    return Classifier(network, defaultdict(lambda: None))


def test_a_classifier_gives_what_its_predictor_does():
    model = untrained_classifier()
    texts = ["bread and a goal", "", "🦊\0", "awful " * 500]
    with serving("classify", model) as client, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda text: client.post("classify", text=text, n=2).json(), texts))
    assert [answer["labels"] for answer in answers] == model.predict(texts)
    for answer, row in zip(answers, model.predict_proba(texts), strict=True):
        likeliest = sorted(zip(row, model.labels, strict=True), reverse=True)[:2]
        assert answer["classes"] == [
            {"label": label, "probability": pytest.approx(x, abs=1e-5)} for x, label in likeliest
        ]


def test_the_model_is_warmed_and_takes_one_call_at_a_time_while_health_answers():
    model = Recogniser()
    with serving("handwriting", model) as client, ThreadPoolExecutor(4) as pool:
        assert len(model.inks) == 1
        model.free.clear()
        answers = pool.map(lambda n: client.post("read", strokes=[[[0, 0]]] * n), [1, 2, 3, 4])
        wait_for(lambda: len(model.inks) > 1)
        assert client.get("/health").json() == {"status": "ok"}
        assert len(model.inks) == 2
        model.free.set()
        assert [answer.json()["readings"][0]["text"] for answer in answers] == [*"1234"]


def test_a_client_that_hangs_up_loses_its_turn(monkeypatch):
    model, queued, submit = Recogniser(), [], ThreadPoolExecutor.submit
    with serving("handwriting", model) as client:
        monkeypatch.setattr(
            ThreadPoolExecutor, "submit", lambda *x: queued.append(submit(*x)) or queued[-1]
        )
        model.free.clear()
        with client.connect() as patient:
            patient.request("POST", "/api/read", DOT, JSON)
            wait_for(lambda: len(model.inks) == 2 and queued)
            with client.connect() as hasty:
                hasty.request("POST", "/api/read", DOT, JSON)
                wait_for(lambda: len(queued) == 2)
            wait_for(queued[1].cancelled)
            model.free.set()
            assert patient.getresponse().status == 200
        assert client.send("POST", "/api/read", DOT).status == 200 and len(model.inks) == 3


def test_answers_on_an_open_connection_do_not_wait_for_acknowledgements(served):
    with served("handwriting").connect() as connection:
        seconds = []
        for _ in range(12):
            began = time.perf_counter()
            connection.request("POST", "/api/read", DOT, JSON)
            connection.getresponse().read()
            seconds.append(time.perf_counter() - began)
    assert min(seconds[1:]) < 0.035


BAD_INK = {
    "empty": (b"", 422, "The body"),
    "cut short": (DOT[:-2], 400, "JSON"),
    "not UTF-8": (b'{"\xff": 1}', 400, "UTF-8"),
    "UTF-16": (DOT.decode().encode("utf-16"), 400, "UTF-8"),
    "deep": (b"[" * 100_000 + b"]" * 100_000, 400, "deep"),
    "NaN": (DOT.replace(b"1", b"NaN"), 400, "NaN"),
    "Infinity": (DOT.replace(b"1", b"-Infinity"), 400, "Infinity"),
    "lone surrogate": (rb'{"\ud800": 1}', 400, "surrogate"),
    "endless digits": (DOT.replace(b"1", b"9" * 9000), 400, "JSON"),
    "many digits": (DOT.replace(b"1", b"9" * 400), 422, "strokes[0][0][0]"),
    "overflow": (DOT.replace(b"1", b"1e999"), 422, "strokes[0][0][0]"),
    "huge": (DOT.replace(b"1", b"1e300"), 422, "strokes[0][0][0]"),
    "null": (b"null", 422, "The body"),
    "a list": (b"[]", 422, "The body"),
    "no strokes": (b'{"strokes": []}', 422, "strokes"),
    "no points": (b'{"strokes": [[]]}', 422, "strokes[0]"),
    "five numbers": (DOT.replace(b"2", b"2, 3, 4, 5"), 422, "strokes[0][0]"),
    "a string": (DOT.replace(b"2", b'"2"'), 422, "strokes[0][0][1]"),
    "a truth value": (DOT.replace(b"2", b"true"), 422, "strokes[0][0][1]"),
    "a long unknown field": (DOT.replace(b"strokes", b"x" * 9000), 422, "xxx"),
    "many faults": (b'{"strokes": [[' + b"0," * 200_000 + b"0]]}", 422, "strokes[0][0]"),
    "many points": (b'{"strokes": [[' + b"[0,0]," * 100_000 + b"[0,0]]]}", 422, "100,000"),
    "oversized": (DOT.ljust(middleware.MAX_BYTES + 1), 413, "5,000,000"),
}


@pytest.mark.parametrize("chunked", [False, True], ids=["whole", "chunked"])
@pytest.mark.parametrize("case", BAD_INK)
def test_a_bad_body_is_refused_with_a_short_reason(served, case, chunked):
    client, (body, status, words) = served("handwriting"), BAD_INK[case]
    answer = client.send("POST", "/api/read", iter([body[:9], body[9:]]) if chunked else body)
    assert answer.status == status and words in answer.json()["detail"] and len(answer.body) < 400
    assert client.send("POST", "/api/read", DOT).status == 200


@pytest.mark.parametrize(
    ("task", "route", "fields"),
    [
        ("handwriting", "read", {"strokes": [[[0, 0]]], "n": 0}),
        ("charlm", "generate", {"length": 10_001}),
        ("charlm", "generate", {"prime": "a" * 10_001}),
        ("charlm", "generate", {"seed": 2**63}),
        ("charlm", "stream", {"length": 1.5}),
        ("charlm", "stream", {"temperature": 1e300}),
        ("charlm", "stream", {"top_p": 1e-300}),  # zero, in float32
        ("charlm", "stream", {"samples": 2}),
        ("classify", "classify", {"text": 5}),
        ("classify", "classify", {"text": "a" * 100_001}),
        ("glove", "neighbours", {"word": ""}),
        ("glove", "neighbours", {"word": "frog", "n": 1001}),
    ],
)
def test_a_bad_field_is_named(served, task, route, fields):
    answer = served(task).post(route, **fields)
    assert answer.status == 422 and answer.json()["detail"].startswith(f"{[*fields][-1]}: ")


@pytest.mark.parametrize(
    ("method", "path", "headers", "status", "words"),
    [
        ("POST", "/api/read", {}, 415, "application/json"),
        ("POST", "/api/read", {"Content-Type": "text/plain"}, 415, "application/json"),
        ("GET", "/api/read", {}, 405, "POST"),
        ("POST", "/", JSON, 405, "GET"),
        ("POST", "/api/generate", JSON, 404, "/docs"),
        ("GET", "/static/../app.py", {}, 404, "/docs"),
        ("GET", "/health", {"Host": "localhost.example"}, 421, "--host"),
        ("GET", "/health", {"Host": "My-Laptop:80"}, 200, "ok"),
        ("GET", "/health", {"Host": "[::1]:80"}, 200, "ok"),
    ],
)
def test_methods_routes_and_headers(served, method, path, headers, status, words):
    answer = served("handwriting").send(method, path, DOT, headers)
    assert answer.status == status and words.encode() in answer.body
    assert "default-src 'self'" in answer.headers["Content-Security-Policy"]


def test_a_client_that_sends_everything_before_it_reads_still_learns_the_limit(served):
    body, headers = bytes(6 * middleware.MAX_BYTES), JSON | {"Connection": "close"}
    assert served("handwriting").send("POST", "/api/read", body, headers).status == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Length": "99"}, 408),
        ({"Content-Length": str(10**12)}, 413),
        ({"Content-Length": str(10**12), "Expect": "100-continue"}, 413),
        ({"Content-Length": "many"}, 400),
    ],
)
def test_a_body_that_never_comes(served, headers, status, monkeypatch):
    monkeypatch.setattr(middleware, "MAX_SECONDS", 0.05)
    monkeypatch.setattr(middleware, "_DRAINING_SECONDS", 0.05)
    assert served("handwriting").send("POST", "/api/read", b"", JSON | headers).status == status


def test_the_view_of_the_docs_is_served_with_its_script():
    page = (ROOT / "docs/own-task.md").read_text(encoding="utf-8").partition("## Give it a page")[2]
    for language, name in ("python", "view.py"), ("js", "view.js"):
        code = re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[0]
        Path(name).write_text(code, encoding="utf-8")

    class Shouter:
        def predict(self, texts):
            return [text.upper() for text in texts]

    view = runpy.run_path("view.py")["RewriteView"](Shouter())
    with serving_view("shout", view, name="caf\udce9") as client:
        assert client.post("rewrite", text="hello").json() == {"text": "HELLO"}
        assert client.get("/static/view.js").body == Path("view.js").read_bytes()
        assert client.get("/api/run").json()["name"] == "caf?"
