"""A tagger's routes under `keras-seq serve`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from keras_seq.errors import InputError
from keras_seq.tasks.base.view import Routes, View
from keras_seq.tasks.tag.predictor import Tagger

# Other requests wait while one is answered, so each is limited.
MAX_SENTENCES = 1000
MAX_TOTAL = 20_000  # characters

Token = Annotated[str, Field(min_length=1)]
Tokens = Annotated[list[Token], Field(max_length=MAX_TOTAL, fail_fast=True)]


class Texts(BaseModel, strict=True, extra="forbid"):
    texts: list[str] = Field(
        max_length=MAX_SENTENCES,
        fail_fast=True,
        description=f"Sentences as raw text, with up to {MAX_TOTAL:,} characters in all.",
    )


class Span(BaseModel):
    label: str
    start: int = Field(description="In code points from 0, as Python counts.")
    end: int = Field(description="Just after the span.")
    text: str
    probability: float


class Spans(BaseModel):
    spans: list[list[Span]] = Field(
        description="Those of each text. If the tags mark no spans, there is one for each token."
    )


class Sentences(BaseModel, strict=True, extra="forbid"):
    sentences: list[Tokens] = Field(
        max_length=MAX_SENTENCES,
        fail_fast=True,
        description=f"A list of tokens for each, with up to {MAX_TOTAL:,} characters in all.",
    )


class Tags(BaseModel):
    tags: list[list[str]] = Field(description="One for each token, in the training data's scheme.")


class TaggerView(View[Tagger]):
    script = Path(__file__).with_suffix(".js")

    def facts(self) -> dict[str, Any]:
        return {"labels": self.predictor.labels, "scheme": self.predictor.scheme}

    def routes(self) -> Routes:
        return {
            self.spans: Texts(texts=["Ann flies to New York."]),
            self.tag: Sentences(sentences=[["Ann", "flies", "to", "New", "York"]]),
        }

    def spans(self, request: Texts) -> Spans:
        """The labelled spans of raw texts, with their offsets."""
        _check_size(sum(map(len, request.texts)))
        found = self.predictor.predict(request.texts)
        return Spans(spans=[[Span(**span._asdict()) for span in spans] for spans in found])

    def tag(self, request: Sentences) -> Tags:
        """The tags of sentences that are already split into tokens."""
        _check_size(sum(len(token) for tokens in request.sentences for token in tokens))
        return Tags(tags=self.predictor.predict(request.sentences))


def _check_size(size: int) -> None:
    if size > MAX_TOTAL:
        raise InputError(
            f"The sentences have {size:,} characters, and the limit is {MAX_TOTAL:,}. Send them "
            "in parts."
        )
