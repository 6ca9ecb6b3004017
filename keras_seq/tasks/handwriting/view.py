"""A handwriting recogniser's routes under `keras-seq serve`."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from keras_seq.tasks.base.view import Routes
from keras_seq.tasks.recognition.view import MaxReadings, Readings, RecognitionView

Coordinate = Annotated[float, Field(ge=-1e15, le=1e15, allow_inf_nan=False)]
Point = Annotated[list[Coordinate], Field(min_length=2, max_length=4, fail_fast=True)]
Stroke = Annotated[list[Point], Field(min_length=1, fail_fast=True)]

_SEVEN = [[[10, 12], [34, 10], [60, 10], [44, 48], [28, 90]], [[26, 52], [58, 50]]]


class Ink(BaseModel, strict=True, extra="forbid"):
    strokes: list[Stroke] = Field(
        min_length=1,
        fail_fast=True,
        description="The strokes in the order written, each a list of [x, y] with y growing "
        "downward. A third and fourth value are ignored. Any position and scale within ±1e15, "
        "and at most 100,000 points in all.",
    )
    n: MaxReadings = 5


class InkView(RecognitionView):
    script = Path(__file__).with_suffix(".js")

    def routes(self) -> Routes:
        return {self.read: Ink.model_validate({"strokes": _SEVEN, "n": 3})}

    def read(self, ink: Ink) -> Readings:
        """The best readings of one ink."""
        return self.recognise(ink.strokes, ink.n)
