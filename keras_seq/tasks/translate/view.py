"""A translator's routes under `keras-seq serve`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.errors import InputError
from keras_seq.tasks.translate.options import MOST_CHARACTERS, MOST_LENGTH_PENALTY

if TYPE_CHECKING:
    from keras_seq.tasks.translate.predictor import Translator

MOST_TEXTS, MOST_IN_ALL = 256, 20_000  # a request holds the model until it is answered
MOST_BEAM = 16

Sentence = Annotated[str, Field(max_length=MOST_CHARACTERS)]
Beam = Annotated[
    int | None,
    Field(ge=1, le=MOST_BEAM, description="How many hypotheses to keep. By default the run's."),
]


class Texts(BaseModel, strict=True, extra="forbid"):
    texts: list[Sentence] = Field(
        max_length=MOST_TEXTS,
        fail_fast=True,
        description=f"Sentences of up to {MOST_CHARACTERS:,} characters, {MOST_IN_ALL:,} in all.",
    )
    beam: Beam = None
    length_penalty: float | None = Field(
        default=None,
        ge=0,
        le=MOST_LENGTH_PENALTY,
        description="Higher favours longer translations. By default the run's.",
    )


class Translations(BaseModel):
    translations: list[str] = Field(description="One for each text. That of an empty one is empty.")


class Text(BaseModel, strict=True, extra="forbid"):
    text: Sentence = Field(description="One sentence.")
    beam: Beam = None


class Attention(BaseModel):
    translation: str
    source: list[str] = Field(description="The sentence's pieces. ▁ opens a word.")
    target: list[str] = Field(description="The translation's pieces.")
    weights: list[list[float]] = Field(
        description="For each piece of the target, its attention to each piece of the source."
    )


class View:
    def __init__(self, predictor: "Translator") -> None:
        self._predictor = predictor
        self.facts = {
            "beam": predictor._search[0],
            "most_beam": MOST_BEAM,
            "most_characters": MOST_CHARACTERS,
        }

    def routes(self) -> dict[Callable[[Any], Any], BaseModel]:
        return {self.translate: Texts(texts=["Hello."]), self.attention: Text(text="Hello.")}

    def translate(self, request: Texts) -> Translations:
        """The translation of each sentence."""
        if (size := sum(map(len, request.texts))) > MOST_IN_ALL:
            raise InputError(
                f"The texts have {size:,} characters, and the limit is {MOST_IN_ALL:,}. Send them "
                "in parts."
            )
        found = self._predictor.predict(
            request.texts, beam=request.beam, length_penalty=request.length_penalty
        )
        return Translations(translations=found)

    def attention(self, request: Text) -> Attention:
        """One sentence's translation, and where the decoder looked for each piece of it."""
        found = self._predictor.attention(request.text, beam=request.beam)
        return Attention(
            translation=found.translation,
            source=list(found.source),
            target=list(found.target),
            weights=np.asarray(found.weights, np.float64).round(4).tolist(),
        )
