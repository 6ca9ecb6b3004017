"""The base of what `keras_seq.load` gives."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, TypeVar

from keras_seq.data.options import make_options
from keras_seq.tasks.base.evaluator import Report, format_metrics

DataT = TypeVar("DataT")


class Predictor(ABC, Generic[DataT]):
    """A trained model. Its public methods run on the device that holds `keras_model`."""

    # The dataclass of the options for reading data, and those of them that default to the run's.
    READING: ClassVar[Any] = None
    REMEMBERED: ClassVar[tuple[str, ...]] = ()

    def __init__(self, keras_model: Any, options: Mapping[str, Any]) -> None:
        """`options` are those that the run stored."""
        self.keras_model = keras_model
        self._remembered = {name: options[name] for name in self.REMEMBERED}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, _on_model_device(member))

    @abstractmethod
    def read(self, data: Any, **reading: Any) -> DataT:
        """Read labelled data, as the task's `read` gives one part. `reading` has any `encoding`."""

    @abstractmethod
    def make_report(self, data: DataT) -> Report:
        """Score data that has been read."""

    def evaluate(self, data: Any, **reading: Any) -> dict[str, float]:
        """The task's metrics on more data.

        `data` is as for `run`, and so are the options for reading it. Those that name columns and
        labels are the run's unless given.
        """
        return self.make_report(self.read(data, **reading)).metrics()

    def report(self, data: Any, **reading: Any) -> str:
        """As `evaluate`, but as a text, with whatever the task says about the mistakes."""
        report = self.make_report(self.read(data, **reading))
        return report.text() or format_metrics(report.metrics())

    def reading_options(self, **given: Any) -> Any:
        """An instance of `READING`, with the run's values for the remembered options not given."""
        return make_options(self.READING, self._remembered | given)


def _on_model_device(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: Predictor[Any], /, *args: Any, **kwargs: Any) -> Any:
        from keras_seq.training.model_device import model_device_scope

        with model_device_scope(self.keras_model):
            return method(self, *args, **kwargs)

    return call
