"""What the routes of `handwriting` and `speech` share under `keras-seq serve`."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from keras_seq.tasks.base.view import View

MaxReadings = Annotated[int, Field(ge=1, le=100, description="The most readings to give.")]


class Reading(BaseModel):
    text: str
    probability: float


class Readings(BaseModel):
    readings: list[Reading] = Field(description="The best first.")


class RecognitionView(View[Any]):
    def facts(self) -> dict[str, Any]:
        return {"mode": self.predictor.mode, "labels": list(self.predictor.labels)}

    def recognise(self, record: Any, n: int) -> Readings:
        (readings,) = self.predictor.readings([record], n=n)
        return Readings(readings=[Reading(**reading._asdict()) for reading in readings])
