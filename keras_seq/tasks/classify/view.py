"""A classifier's routes under `keras-seq serve`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.data.labelled import Label

if TYPE_CHECKING:
    from keras_seq.tasks.classify.predictor import Predictor

MOST_CHARACTERS = 100_000


class Text(BaseModel, strict=True, extra="forbid"):
    text: str = Field(max_length=MOST_CHARACTERS, description="The text to classify.")
    n: int = Field(10, ge=1, le=5000, description="The most classes to give.")


class Class(BaseModel):
    label: Label
    probability: float


class Classification(BaseModel):
    labels: list[Label] = Field(
        description="The model's choice: one label, unless training had texts with several or none."
    )
    classes: list[Class] = Field(description="The likeliest first.")


class View:
    def __init__(self, predictor: "Predictor") -> None:
        self._predictor = predictor
        self.facts = {"labels": predictor.labels}

    def routes(self) -> dict[Callable[[Any], Any], BaseModel]:
        return {self.classify: Text(text="What a fine day it is!", n=3)}

    def classify(self, request: Text) -> Classification:
        """A text's labels, and the probabilities of its likeliest classes."""
        found = self._predictor.predict_proba([request.text])
        (chosen,), labels = self._predictor._labels_of(found), self._predictor.labels
        likeliest = np.argsort(-found[0], kind="stable")[: request.n]
        return Classification(
            labels=chosen if isinstance(chosen, list) else [chosen],
            classes=[Class(label=labels[x], probability=float(found[0, x])) for x in likeliest],
        )
