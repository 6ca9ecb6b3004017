"""What the routes of the recognisers of ink and of speech give."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field

MostReadings = Annotated[int, Field(ge=1, le=100, description="The most readings to give.")]


class Reading(BaseModel):
    text: str
    probability: float


class Readings(BaseModel):
    readings: list[Reading] = Field(description="The best first.")

    @classmethod
    def of(cls, found: Iterable[Any]) -> Self:
        return cls(readings=[Reading(text=x.text, probability=x.probability) for x in found])
