"""A translator's routes under `keras-seq serve`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.errors import InputError
from keras_seq.tasks.base.view import Routes, View
from keras_seq.tasks.translate.options import MAX_CHARACTERS, MAX_LENGTH_PENALTY
from keras_seq.tasks.translate.predictor import Translator

# Other requests wait while one is answered, so each is limited.
MAX_TEXTS = 256
MAX_TOTAL = 20_000  # characters
MAX_BEAM = 16

Sentence = Annotated[str, Field(max_length=MAX_CHARACTERS)]
Beam = Annotated[
    int | None,
    Field(ge=1, le=MAX_BEAM, description="How many hypotheses to keep. By default the run's."),
]


class Texts(BaseModel, strict=True, extra="forbid"):
    texts: list[Sentence] = Field(
        max_length=MAX_TEXTS,
        fail_fast=True,
        description=f"Sentences of up to {MAX_CHARACTERS:,} characters, {MAX_TOTAL:,} in all.",
    )
    beam: Beam = None
    length_penalty: float | None = Field(
        default=None,
        ge=0,
        le=MAX_LENGTH_PENALTY,
        description="Higher favours longer translations. By default the run's.",
    )


class Translations(BaseModel):
    translations: list[str] = Field(description="One for each text. That of an empty one is empty.")


class Text(BaseModel, strict=True, extra="forbid"):
    text: Sentence = Field(description="One sentence.")
    beam: Beam = None


class Attention(BaseModel):
    translation: str
    source: list[str] = Field(description="The sentence's pieces. ▁ starts a word.")
    target: list[str] = Field(description="The translation's pieces.")
    weights: list[list[float]] = Field(
        description="For each piece of the target, its attention to each piece of the source."
    )


class TranslatorView(View[Translator]):
    script = Path(__file__).with_suffix(".js")

    def facts(self) -> dict[str, Any]:
        return {
            "beam": self.predictor.default_search.beam,
            "most_beam": MAX_BEAM,
            "most_characters": MAX_CHARACTERS,
        }

    def routes(self) -> Routes:
        return {self.translate: Texts(texts=["Hello."]), self.attention: Text(text="Hello.")}

    def translate(self, request: Texts) -> Translations:
        """The translation of each sentence."""
        if (size := sum(map(len, request.texts))) > MAX_TOTAL:
            raise InputError(
                f"The texts have {size:,} characters, and the limit is {MAX_TOTAL:,}. Send them "
                "in parts."
            )
        translations = self.predictor.predict(request.texts, request.beam, request.length_penalty)
        return Translations(translations=translations)

    def attention(self, request: Text) -> Attention:
        """One sentence's translation, and where the decoder looked for each piece of it."""
        alignment = self.predictor.attention(request.text, beam=request.beam)
        return Attention(
            translation=alignment.translation,
            source=list(alignment.source),
            target=list(alignment.target),
            weights=np.asarray(alignment.weights, np.float64).round(4).tolist(),
        )
