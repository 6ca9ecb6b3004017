"""The routes of `tag`, and its page in Chromium."""

import re
from typing import NamedTuple

import pytest

from keras_seq.tasks.tag.view import MAX_TOTAL, TaggerView
from tests.serving import test_page
from tests.serving.support import MARKUP, serving_view
from tests.serving.test_page import PHONE, expect, opened

browser = test_page.browser


class Span(NamedTuple):
    label: str
    start: int
    end: int
    text: str
    probability: float


class Tagger:
    """Takes each capitalised word for a span."""

    labels, scheme = ("PER", MARKUP), "bio"

    def predict(self, sentences):
        return [
            [Span(MARKUP, *word.span(), word[0], 0.5) for word in re.finditer(r"[A-Z]\w+", x)]
            if isinstance(x, str)
            else ["B-PER" if token.istitle() else "O" for token in x]
            for x in sentences
        ]


@pytest.fixture(scope="module")
def client():
    with serving_view("tag", TaggerView(Tagger()), "a run") as served:
        yield served


def test_the_routes_take_raw_text_and_tokens(client):
    span = {"label": MARKUP, "start": 2, "end": 5, "text": "Ann", "probability": 0.5}
    assert client.post("spans", texts=["🦊 Ann", ""]).json() == {"spans": [[span], []]}
    answer = client.post("tag", sentences=[["to", "Ann"], []])
    assert answer.json() == {"tags": [["O", "B-PER"], []]}
    for sentences in ["to Ann"], [[""]], [["a" * MAX_TOTAL], ["a"]]:
        assert client.post("tag", sentences=sentences).status == 422
    assert "in parts" in client.post("spans", texts=["a" * MAX_TOTAL, "a"]).json()["detail"]


@test_page.pytestmark
def test_the_page_highlights_spans_as_you_type(browser, client):
    with opened(browser, client, **PHONE) as page:
        page.locator("textarea").fill(f"🦊🦊 Ann {MARKUP} Oslo!\n\nשלום Bo")
        marks, lines = page.locator(".results mark"), page.locator(".results p")
        expect(marks).to_have_text([f"{word} {MARKUP}" for word in ("Ann", "Oslo", "Bo")])
        expect(lines.first).to_have_text(f"🦊🦊 Ann {MARKUP} {MARKUP} Oslo {MARKUP}!")
        assert lines.last.evaluate("node => getComputedStyle(node).direction") == "rtl"
        page.locator("textarea").fill("nothing")
        expect(lines).to_have_text(["nothing", "The model finds no spans."])
