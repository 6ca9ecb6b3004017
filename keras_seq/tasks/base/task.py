"""The `Task` class: all that the command line, the server, `compare` and `tune` know of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from keras_seq.errors import InputError
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.inspection import FIRST_ROWS, Inspection
from keras_seq.tasks.base.options import RunOptions
from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.run import Run as Run
from keras_seq.tasks.base.run import Setup as Setup

if TYPE_CHECKING:
    import keras

    from keras_seq.export.exporter import Exporter
    from keras_seq.runs.folder import Record, RunFolder
    from keras_seq.tasks.base.evaluator import Evaluator
    from keras_seq.tasks.base.predictions import Predictions, PredictionSource
    from keras_seq.tasks.base.search_space import Range
    from keras_seq.tasks.base.splits import Splits
    from keras_seq.tasks.base.view import View
    from keras_seq.training.job import Job

OptionsT = TypeVar("OptionsT", bound=RunOptions)
SplitsT = TypeVar("SplitsT", bound="Splits[Any]")


class Metric(NamedTuple):
    name: str  # a key of the predictor's `evaluate`
    higher_is_better: bool = False
    always_compared: bool = False  # `compare` has a column for it, whichever metric ranks


@dataclass(frozen=True)
class Plan:
    """A run that is ready to train."""

    options: RunOptions  # with every default filled in
    job: "Job"  # the model, the batches and the loss
    evaluator: "Evaluator[Any]"  # holds the predictor
    notes: Sequence[str] = ()  # lines about the data and the model, shown before training


@dataclass(frozen=True)
class Baseline:
    """A simple model that `compare` ranks beside the cells."""

    metrics: dict[str, float] = field(default_factory=dict)  # as `val_*` and `test_*`
    parameters: int | None = None
    seconds: float | None = None  # of fitting

    def __post_init__(self) -> None:
        for key in self.metrics:
            if not key.startswith(("val_", "test_")):
                raise InputError(f"A baseline's metric {key!r} must say its part, as in val_{key}.")

    @classmethod
    def from_metrics(cls, metrics: Mapping[str, float], name: str) -> "Baseline":
        """The baseline that a run has scored itself, under keys such as `val_NAME_mse`."""
        infix = f"_{name}_"
        return cls({key.replace(infix, "_"): x for key, x in metrics.items() if infix in key})


class LatencyProbe(NamedTuple):
    """The prediction that `compare` times."""

    description: str  # completes "Latency is for ..."
    predict: Callable[[Any], object]  # takes a predictor, and must pickle


class Task(ABC, Generic[OptionsT, SplitsT]):
    """A way from a user's data to a trained model. Only `read`, `plan` and `predictor` are needed.

    The command line loads every task for its help, so a task's module should import Keras only
    inside its methods.
    """

    name: ClassVar[str]
    options: type[OptionsT]
    metrics: ClassVar[Sequence[Metric]]  # the main ones; the first ranks

    @abstractmethod
    def read(self, source: Any, options: OptionsT) -> SplitsT:
        """Read the user's data, and hold out the validation and the test data."""

    @abstractmethod
    def plan(self, data: SplitsT, options: OptionsT, setup: Setup) -> Plan:
        """Fill in the defaults, and build the model and its batches. Keras is loaded and seeded."""

    @abstractmethod
    def predictor(self, model: "keras.Model", options: Mapping[str, Any]) -> Any:
        """What users get for a trained model. `options` are those that the run stored."""

    def run(self, data: Any = None, **options: Any) -> Result:
        """Go through every stage: read, plan, train, export and evaluate."""
        with self.start(**options) as run:
            return run.execute(data)

    def start(self, **options: Any) -> Run:
        """A run whose stages can be called one by one, inside a `with` block."""
        return Run(self, options)

    def load(self, folder: "RunFolder", record: "Record") -> Any:
        """The predictor of a stored run."""
        from keras_seq.runs.model_file import load_model
        from keras_seq.training.devices import float32_policy

        with float32_policy():
            return self.predictor(load_model(folder.model), record.options)

    def implements(self, method: str) -> bool:
        """Whether the task has its own "exporter", "view" or "predictions"."""
        return getattr(type(self), method) is not getattr(Task, method)

    def save_outputs(self, predictor: Any, options: OptionsT) -> None:
        """Write the files that `options.OUTPUTS` name, after a run has succeeded."""
        return

    # Exporting and serving

    export_formats: ClassVar[Sequence[str]] = ("savedmodel",)
    export_advice: ClassVar[str] = ""  # for a user who asks for another format

    def exporter(self, predictor: Any) -> "Exporter[Any]":
        """The signatures of the exports. Without it, a run writes no SavedModel."""
        raise NotImplementedError

    def view(self, predictor: Any) -> "View[Any]":
        """The routes and the page of `keras-seq serve`."""
        raise NotImplementedError

    # The command line

    data_flag: ClassVar[Flag] = Flag(str, "DATA", "The data to train on.")
    has_default_data: ClassVar[bool] = False  # `read` takes None
    # The flags that these two commands pass on: each is an option or a key of `options.FLAGS`.
    evaluate_flags: ClassVar[Sequence[str]] = ()
    predict_flags: ClassVar[Sequence[str]] = ()
    # Further commands by name. Each takes the predictor, and then arguments that become flags.
    commands: ClassVar[Mapping[str, Callable[..., None]]] = {}

    def inspect(self, source: Any, options: OptionsT) -> Inspection:
        """What `keras-seq inspect` prints. It reads with the code of `read`, and loads no Keras."""
        data = self.read(source, options)
        sizes = data.describe() if isinstance(data.train, Sized) else ", ".join(data.parts)
        first = data.train[:FIRST_ROWS] if isinstance(data.train, list) else []
        return Inspection({"Examples": sizes}, ["training example"], [[x] for x in first])

    def predictions(
        self, predictor: Any, source: "PredictionSource", **flags: Any
    ) -> "Predictions":
        """The rows that `keras-seq predict` prints. `flags` has `encoding` and those typed."""
        raise NotImplementedError

    # `compare` and `tune`

    tuning_metric: ClassVar[str | None] = None  # what `tune` improves, if not the first metric
    baseline_cell: ClassVar[Any] = None  # a value of `cell`, trained as the baseline "window"
    fixed_cell: ClassVar[str | None] = None  # the name of the cell, if there is no option `cell`
    validation_advice: ClassVar[str] = "Set validation to a fraction above 0 or to more data."

    def can_validate(self, options: OptionsT) -> bool:
        """False if the options alone show that there is no validation data, before a slow read."""
        return True

    def metrics_for(self, data: SplitsT, options: OptionsT) -> Sequence[Metric]:
        """Those of `metrics` that suit this data, with the one that should rank first."""
        return self.metrics

    def baselines(
        self, data: SplitsT, options: OptionsT, metrics: Mapping[str, float]
    ) -> dict[str, Baseline]:
        """The baselines that need no run of their own. `metrics` are of any finished run."""
        return {}

    def search_fingerprints(self, data: SplitsT) -> dict[str, str]:
        """A search resumes only on data that gives the same."""
        return data.fingerprints

    def latency_probe(self, data: SplitsT) -> LatencyProbe | None:
        return None

    def search_space(self, source: Any, options: OptionsT) -> Mapping[str, "Range"]:
        """What `tune` varies, besides the size, the learning rate and the regularisation."""
        return {}
