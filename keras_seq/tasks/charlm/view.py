"""A character model's routes under `keras-seq serve`."""

import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from keras_seq.tasks.base.view import Routes, View
from keras_seq.tasks.charlm.predictor import LanguageModel

MAX_CHARACTERS = 10_000
_FIRST_PIECE = 64


class Prompt(BaseModel, strict=True, extra="forbid", allow_inf_nan=False):
    prime: str = Field("", max_length=MAX_CHARACTERS, description="The text to continue.")
    length: int = Field(200, ge=0, le=MAX_CHARACTERS, description="How many characters to write.")
    temperature: float = Field(
        0.8, ge=0, le=100, description="Below 1 is safer and above 1 wilder. 0 takes the likeliest."
    )
    top_k: int | None = Field(
        None, ge=0, le=1_000_000, description="Draw only from this many of the likeliest."
    )
    top_p: float | None = Field(
        None,
        ge=0.001,
        le=1,
        description="Draw only from the likeliest characters that together pass this probability.",
    )
    seed: int | None = Field(None, ge=0, lt=2**53, description="The same seed gives the same text.")


class Continuation(BaseModel):
    text: str = Field(description="What the model wrote, without the prime.")


class LanguageModelView(View[LanguageModel]):
    script = Path(__file__).with_suffix(".js")

    def facts(self) -> dict[str, Any]:
        return {"characters": self.predictor.characters}

    def routes(self) -> Routes:
        example = Prompt.model_validate({"prime": "The ", "length": 200, "temperature": 0.8})
        return {self.generate: example, self.stream: example}

    def generate(self, prompt: Prompt) -> Continuation:
        """The continuation of a prime."""
        return Continuation(text=self.predictor.generate(**prompt.model_dump()))

    def stream(self, prompt: Prompt) -> Iterator[Continuation]:
        """The same continuation in pieces as it is written, one JSON object a line."""
        seed = secrets.randbits(53) if prompt.seed is None else prompt.seed
        written = 0
        while written < prompt.length:
            # With one seed, a longer text starts with the shorter one, so no state is kept. Each
            # call reads twice as far as the last, which keeps the work in proportion to the length.
            length = min(prompt.length, written + max(_FIRST_PIECE, len(prompt.prime) + written))
            longer = self.generate(prompt.model_copy(update={"length": length, "seed": seed}))
            yield Continuation(text=longer.text[written:])
            written = length
