"""A classifier's routes under `keras-seq serve`."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.data.text.labelled import Label
from keras_seq.tasks.base.view import Routes, View
from keras_seq.tasks.classify.predictor import Classifier

MAX_CHARACTERS = 100_000


class Text(BaseModel, strict=True, extra="forbid"):
    text: str = Field(max_length=MAX_CHARACTERS, description="The text to classify.")
    n: int = Field(10, ge=1, le=5000, description="The most classes to give.")


class Class(BaseModel):
    label: Label
    probability: float


class Classification(BaseModel):
    labels: list[Label] = Field(
        description="The model's choice: one label, unless training had texts with several or none."
    )
    classes: list[Class] = Field(description="The likeliest first.")


class ClassifierView(View[Classifier]):
    script = Path(__file__).with_suffix(".js")

    def facts(self) -> dict[str, Any]:
        return {"labels": self.predictor.labels}

    def routes(self) -> Routes:
        return {self.classify: Text(text="What a fine day it is!", n=3)}

    def classify(self, request: Text) -> Classification:
        """A text's labels, and the probabilities of its likeliest classes."""
        probabilities = self.predictor.predict_proba([request.text])
        (chosen,), labels = self.predictor.choose_labels(probabilities), self.predictor.labels
        ranking = np.argsort(-probabilities[0], kind="stable")[: request.n]
        return Classification(
            labels=chosen if isinstance(chosen, list) else [chosen],
            classes=[Class(label=labels[x], probability=probabilities.item(x)) for x in ranking],
        )
