"""The base of a task's routes and page under `keras-seq serve`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from pydantic import BaseModel, Field

PredictorT = TypeVar("PredictorT")
Routes: TypeAlias = Mapping[Callable[[Any], Any], BaseModel]


class Response(BaseModel):
    """The server fills in `warnings` for a route that returns one of these."""

    warnings: list[str] = Field(default=[], description="What may be wrong with the input.")


class View(ABC, Generic[PredictorT]):
    script: ClassVar[Path | None] = None  # the page's JavaScript; by default a form for each route

    def __init__(self, predictor: PredictorT) -> None:
        self.predictor = predictor

    @abstractmethod
    def routes(self) -> Routes:
        """Each method that is a route, with a request that warms it up and is its example.

        A method takes one pydantic model, and returns one or yields several.
        """

    def facts(self) -> Mapping[str, Any]:
        """What the page needs to know of the model, as JSON."""
        return {}
