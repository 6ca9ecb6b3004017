"""The routes of word vectors under `keras-seq serve`."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field
from rapidfuzz import fuzz, process

from keras_seq.embeddings.vectors import WordVectors
from keras_seq.errors import InputError

MOST_CHARACTERS = 1000
_SUGGESTIONS = 5


class Word(BaseModel, strict=True, extra="forbid"):
    word: str = Field(
        min_length=1,
        max_length=MOST_CHARACTERS,
        description="Looked up as it is written, and failing that in any letter case.",
    )
    n: int = Field(10, ge=1, le=1000, description="The most neighbours to give.")


class Neighbour(BaseModel):
    word: str
    cosine: float


class Neighbours(BaseModel):
    neighbours: list[Neighbour] = Field(description="The nearest first.")


class View:
    def __init__(self, predictor: WordVectors) -> None:
        self._vectors = predictor
        # The commonest words come first, and are the dullest.
        common = [word for word in predictor.words[:2000] if len(word) <= MOST_CHARACTERS]
        step = max(1, len(common) // _SUGGESTIONS)
        self._suggestions = common[step - 1 :: step][:_SUGGESTIONS]
        self.facts = {"words": len(predictor), "suggestions": self._suggestions}
        _ = "" in predictor  # a miss builds the index of lower-case words, so no request has to

    def routes(self) -> dict[Callable[[Any], Any], BaseModel]:
        return {self.neighbours: Word(word=self._suggestions[0], n=3)}

    def neighbours(self, request: Word) -> Neighbours:
        """The words whose vectors are nearest to a word's."""
        if request.word not in self._vectors:
            raise InputError(f"{request.word!r} has no vector. {self._advice(request.word)}")
        nearest = self._vectors.most_similar(request.word, request.n)
        return Neighbours(neighbours=[Neighbour(word=x, cosine=y) for x, y in nearest])

    def _advice(self, word: str) -> str:
        alike = process.extractOne(
            word.lower(), self._vectors.words, scorer=fuzz.ratio, score_cutoff=70
        )
        return f"The closest spelling that has one is {alike[0]!r}." if alike else "Try another."
