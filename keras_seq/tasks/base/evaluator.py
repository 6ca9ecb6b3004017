"""Scores a run's held-out data, and reports on it in the terminal and in TensorBoard."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from keras_seq._formatting import format_number, format_table
from keras_seq.errors import InputError
from keras_seq.tasks.base.splits import PART_NAMES, Splits

if TYPE_CHECKING:
    from keras_seq.runs.folder import RunFolder
    from keras_seq.training.job import Job
    from keras_seq.training.summary_writer import SummaryWriter


class Report:
    """How a model did on some data. A subclass can compute the metrics itself, and add a text."""

    def __init__(self, metrics: Mapping[str, float]) -> None:
        self._metrics = dict(metrics)

    def metrics(self) -> dict[str, float]:
        return self._metrics

    def text(self, examples: bool = True) -> str:
        """More than the metrics say. Without `examples`, it must not quote the data."""
        return ""

    def pictures(self) -> Mapping[str, Any]:
        """Images for TensorBoard, by name. They must not show the data."""
        return {}


def format_metrics(metrics: Mapping[str, float]) -> str:
    return format_table([[name, format_number(value)] for name, value in metrics.items()])


ReportT = TypeVar("ReportT", bound=Report)


class Evaluator(Generic[ReportT]):
    """A task subclasses it to validate in its own way, to calibrate, or to draw pictures."""

    unit = "data"  # completes "On the validation ..."

    def __init__(
        self, predictor: Any, data: Splits[Any], refit: Callable[[int], "Job"] | None = None
    ) -> None:
        """`refit` makes the job of `make_refit_job`."""
        self.predictor = predictor
        self.data = data
        self.reports: dict[str, ReportT] = {}  # by part, once it is scored
        self._refit = refit
        self._before_refit: dict[str, ReportT] = {}

    @property
    def parts(self) -> list[str]:
        """The parts to score, which give the metrics their prefixes."""
        return list(self.data.held_out)

    def finish(self, folder: "RunFolder") -> None:
        """Fit and store what the trained model needs besides its weights."""

    def make_refit_job(self, steps: int) -> "Job | None":
        """A job to train on the validation data too. The best weights took `steps`."""
        return self._refit(steps) if self._refit and steps else None

    def score_before_refit(self, steps: int) -> None:
        """Keep the report on the validation data, if a refit is about to learn from it."""
        if self._refit and steps:
            self._before_refit["val"] = self.make_report("val")

    def make_report(self, part: str) -> ReportT:
        return self.predictor.make_report(self.data.parts[part])

    def plot(self, writer: "SummaryWriter", step: int) -> None:
        """Add pictures of `reports` to TensorBoard. Show data only if `writer.examples` is set."""
        for part, report in self.reports.items():
            for name, picture in report.pictures().items():
                writer.image(step, f"{name}/{part}", picture)

    def score(self, part: str) -> dict[str, float]:
        report = self.reports[part] = self._before_refit.get(part) or self.make_report(part)
        if not isinstance(report, Report):
            raise InputError("make_report must return a Report, such as Report({'mae': 0.3}).")
        return report.metrics()

    def log(self, writer: "SummaryWriter", step: int) -> str:
        """Write each part's report to TensorBoard, and return the last for the terminal."""
        shown = ""
        for part, report in self.reports.items():
            if text := report.text():
                logged = text if writer.examples else report.text(False)
                writer.text(step, f"report/{part}", logged, wrapped=False)
                shown = f"On the {PART_NAMES[part]} {self.unit}:\n{text}"
        self.plot(writer, step)
        return shown
