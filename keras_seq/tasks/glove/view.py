"""The routes of word vectors under `keras-seq serve`."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from rapidfuzz import fuzz, process

from keras_seq.embeddings.vectors import WordVectors
from keras_seq.errors import InputError
from keras_seq.tasks.base.view import Routes, View

MAX_CHARACTERS = 1000
_SUGGESTIONS = 5


class Word(BaseModel, strict=True, extra="forbid"):
    word: str = Field(
        min_length=1,
        max_length=MAX_CHARACTERS,
        description="Looked up as it is written, and failing that in any letter case.",
    )
    n: int = Field(10, ge=1, le=1000, description="The most neighbours to give.")


class Neighbour(BaseModel):
    word: str
    cosine: float


class Neighbours(BaseModel):
    neighbours: list[Neighbour] = Field(description="The nearest first.")


class VectorsView(View[WordVectors]):
    script = Path(__file__).with_suffix(".js")

    def __init__(self, predictor: WordVectors) -> None:
        super().__init__(predictor)
        # Spread over the frequent words, since the very first, such as "the", say little.
        frequent = [word for word in predictor.words[:2000] if len(word) <= MAX_CHARACTERS]
        stride = max(1, len(frequent) // _SUGGESTIONS)
        self._suggestions = frequent[stride - 1 :: stride][:_SUGGESTIONS]
        _ = "" in predictor  # a miss builds the index of lower-case words, so no request has to

    def facts(self) -> dict[str, Any]:
        return {"words": len(self.predictor), "suggestions": self._suggestions}

    def routes(self) -> Routes:
        return {self.neighbours: Word(word=self._suggestions[0], n=3)}

    def neighbours(self, request: Word) -> Neighbours:
        """The words whose vectors are nearest to a word's."""
        if request.word not in self.predictor:
            advice = self._suggest_spelling(request.word)
            raise InputError(f"{request.word!r} has no vector. {advice}")
        nearest = self.predictor.most_similar(request.word, request.n)
        return Neighbours(neighbours=[Neighbour(word=x, cosine=y) for x, y in nearest])

    def _suggest_spelling(self, word: str) -> str:
        match = process.extractOne(
            word.lower(), self.predictor.words, scorer=fuzz.ratio, score_cutoff=70
        )
        return f"The closest spelling that has one is {match[0]!r}." if match else "Try another."
