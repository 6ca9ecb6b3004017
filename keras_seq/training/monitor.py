"""Decides what a run shows as it goes, on the progress bar and in TensorBoard."""

import time
from collections import Counter
from collections.abc import Callable

import numpy as np

from keras_seq.training.board import Board
from keras_seq.training.job import Job, Taken

_REPORT_SECONDS = 1.0
_CLOSER_LOOKS = 4  # samples and lag curves in a run; each costs as much as several steps
_CLOSER_LOOK_SECONDS = 10.0  # and a short run takes fewer
_FIRST_LAG_SECONDS = 60.0  # the first curve takes seconds of compiling, too many for a short run


class Monitor:
    def __init__(self, job: Job, board: Board, show: Callable[[float, str], None]) -> None:
        self._job = job
        self._board = board
        self._show = show
        seen: Counter[str] = Counter()
        owners = {id(x): f"{layer.name}/" for layer in job.model.layers for x in layer.weights}
        self._weights = {}
        for weight in job.model.trainable_variables:
            name = owners.get(id(weight), "") + weight.name
            self._weights[f"{name}_{seen[name]}" if seen[name] else name] = weight
            seen[name] += 1
        self._losses: list[float] = []
        self._items = 0.0
        self._began = self._reported = self._looked = time.perf_counter()
        self._looks = 0
        self._validation = ""

    def step(self, step: int, share: float, rate: float, taken: Taken) -> None:
        if taken.loss is not None:
            self._losses.append(taken.loss)
        self._items += taken.items
        seconds = time.perf_counter() - self._reported
        if seconds < _REPORT_SECONDS and share < 1:
            return
        speed, shown = self._items / seconds, ""
        # TensorBoard sorts its charts by name, and these names put the loss first.
        values = {"train/throughput": speed}
        if self._losses:
            values |= {"loss": float(np.mean(self._losses)), "train/learning_rate": rate}
            shown = f"  loss {values['loss']:.3f}"
        if len(taken.norms):
            values["train/gradient_norm"] = float(np.linalg.norm(taken.norms))
            names = (f"weight_gradient_norm/{name}" for name in self._weights)
            values |= dict(zip(names, taken.norms, strict=True))
        self._board.scalars(step, values)
        unit = self._job.unit
        self._show(share, f"step {step:,}{shown}{self._validation}  {speed:,.0f} {unit}/s")
        self._losses, self._items, self._reported = [], 0.0, time.perf_counter()

    def check(self, step: int, loss: float | None) -> None:
        if loss is not None:
            self._validation = f"  validation {loss:.3f}"
            self._board.scalars(step, {"loss": loss, **self._job.scores()}, run="validation")
        self._board.histograms(step, self._weights)

    def look_if_due(self, step: int, share: float) -> None:
        rested = time.perf_counter() - self._looked > _CLOSER_LOOK_SECONDS
        if self._looks < int(share * _CLOSER_LOOKS) < _CLOSER_LOOKS and rested:
            self._looks = int(share * _CLOSER_LOOKS)
            self.look_closer(step, lags=time.perf_counter() - self._began > _FIRST_LAG_SECONDS)

    def look_closer(self, step: int, lags: bool = True) -> None:
        job = self._job
        if lags and (norms := job.lags()):
            self._board.lags(step, norms)
        for name, text in job.samples().items():
            self._board.text(step, name, text)
        for name, pixels in job.pictures().items():
            self._board.image(step, name, pixels)
        self._looked = time.perf_counter()
