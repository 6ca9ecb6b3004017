"""A recogniser's routes under `keras-seq serve`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field

from keras_seq.tasks.recognition.routes import MostReadings, Readings

if TYPE_CHECKING:
    from keras_seq.tasks.handwriting.predictor import Recogniser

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
    n: MostReadings = 5


class View:
    def __init__(self, predictor: "Recogniser") -> None:
        self._predictor = predictor
        self.facts = {"mode": predictor.mode, "labels": list(predictor.labels)}

    def routes(self) -> dict[Callable[[Any], Any], BaseModel]:
        return {self.read: Ink.model_validate({"strokes": _SEVEN, "n": 3})}

    def read(self, ink: Ink) -> Readings:
        """The best readings of one ink."""
        return Readings.of(self._predictor.readings([ink.strokes], n=ink.n)[0])
