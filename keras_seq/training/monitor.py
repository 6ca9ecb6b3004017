"""Reports training progress on the progress bar and in TensorBoard."""

import time
from collections import Counter
from collections.abc import Callable

import numpy as np

from keras_seq.training.job import Job, StepResult
from keras_seq.training.summary_writer import SummaryWriter

_REPORT_SECONDS = 1.0
_PREVIEWS = 4  # how often a run logs samples and lag curves, which cost several steps each
_PREVIEW_SECONDS = 10.0  # the minimum time between previews
_FIRST_LAG_SECONDS = 60.0  # the first curve takes seconds of compiling, too many for a short run


class Monitor:
    def __init__(
        self, job: Job, writer: SummaryWriter | None, show_progress: Callable[[float, str], None]
    ) -> None:
        self._job = job
        self._writer = writer
        self._show_progress = show_progress
        name_counts: Counter[str] = Counter()
        prefixes = {id(x): f"{layer.name}/" for layer in job.model.layers for x in layer.weights}
        self._weights = {}
        for weight in job.model.trainable_variables:
            name = prefixes.get(id(weight), "") + weight.name
            self._weights[f"{name}_{name_counts[name]}" if name_counts[name] else name] = weight
            name_counts[name] += 1
        self._losses: list[float] = []
        self._items = 0.0
        self._start_time = self._report_time = self._preview_time = time.perf_counter()
        self._preview_count = 0
        self._validation_text = ""

    def log_step(
        self, step: int, progress: float, learning_rate: float, result: StepResult
    ) -> None:
        if result.loss is not None:
            self._losses.append(result.loss)
        self._items += result.items
        seconds = time.perf_counter() - self._report_time
        if seconds < _REPORT_SECONDS and progress < 1:
            return
        throughput, loss_text = self._items / seconds, ""
        # TensorBoard sorts its charts by name, and these names put the loss first.
        values = {"train/throughput": throughput}
        if self._losses:
            values |= {"loss": float(np.mean(self._losses)), "train/learning_rate": learning_rate}
            loss_text = f"  loss {values['loss']:.3f}"
        if len(result.norms):
            values["train/gradient_norm"] = float(np.linalg.norm(result.norms))
            names = (f"weight_gradient_norm/{name}" for name in self._weights)
            values |= dict(zip(names, result.norms, strict=True))
        if self._writer:
            self._writer.scalars(step, values)
        # The last step's validation is still to come, and the summary gives it.
        unit, validation = self._job.unit, self._validation_text if progress < 1 else ""
        self._show_progress(
            progress, f"step {step:,}{loss_text}{validation}  {throughput:,.0f} {unit}/s"
        )
        self._losses, self._items, self._report_time = [], 0.0, time.perf_counter()

    def log_validation(self, step: int, loss: float | None) -> None:
        if loss is not None:
            self._validation_text = f"  validation {loss:.3f}"
        if not self._writer:
            return
        if loss is not None:
            self._writer.scalars(step, {"loss": loss, **self._job.scores()}, run="validation")
        elif not self._job.validation:  # such as GloVe, which has scores but no held-out loss
            self._writer.scalars(step, self._job.scores(), run="validation")
        self._writer.histograms(step, self._weights)

    def log_previews_if_due(self, step: int, progress: float) -> None:
        enough_time_passed = time.perf_counter() - self._preview_time > _PREVIEW_SECONDS
        if self._preview_count < int(progress * _PREVIEWS) < _PREVIEWS and enough_time_passed:
            self._preview_count = int(progress * _PREVIEWS)
            self.log_previews(
                step, lags=time.perf_counter() - self._start_time > _FIRST_LAG_SECONDS
            )

    def log_previews(self, step: int, lags: bool = True) -> None:
        if not self._writer:
            return
        job = self._job
        if lags and (norms := job.lags()):
            self._writer.lags(step, norms)
        for name, text in job.samples().items():
            self._writer.text(step, name, text)
        for name, pixels in job.pictures().items():
            self._writer.image(step, name, pixels)
        self._preview_time = time.perf_counter()
