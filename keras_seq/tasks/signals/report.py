"""How a model, its parts and the baseline did on labelled signals."""

from collections.abc import Mapping

import numpy as np

from keras_seq._formatting import format_number, format_table
from keras_seq.data.signals import Signals
from keras_seq.tasks.base.class_report import ClassReport
from keras_seq.tasks.base.evaluator import Report
from keras_seq.tasks.signals.targets import Classes, Labels, count_rows, encode_targets

_OF_PARTS = "accuracy", "macro_f1", "rmse", "mae", "last_rmse"


class SignalReport(Report):
    def __init__(
        self,
        data: Signals,
        classes: Classes | None,
        answers: Mapping[str, np.ndarray],
        baseline_name: str = "",
    ) -> None:
        """`answers` has those of the "model" first, and then of its parts and the "baseline"."""
        targets, self._baseline_name = encode_targets(data, classes), baseline_name
        known = ~np.isnan(targets)
        self.of_classes, self._scores = None, {}
        labels = Labels.of(data) if classes else None
        # The last row of each sequence that has a target.
        is_last = np.diff(np.repeat(np.arange(len(data)), count_rows(data))[known], append=-1) != 0
        for name, values in answers.items():
            if classes and labels:
                report = ClassReport(classes, labels, [(values[known], values[known])])
                self.of_classes, scores = self.of_classes or report, report.metrics()
                del scores["network_accuracy"]
            else:
                errors = (values[:, 0] - targets)[known]
                scores = {"rmse": _rms(errors), "mae": float(np.abs(errors).mean())}
                scores |= {"last_rmse": _rms(errors[is_last])} if data.per_step else {}
            self._scores[name] = scores

    def metrics(self) -> dict[str, float]:
        (_, own), *parts = self._scores.items()
        return own | {f"{part}_{x}": y[x] for part, y in parts for x in _OF_PARTS if x in y}

    def pictures(self) -> Mapping[str, np.ndarray]:
        return self.of_classes.pictures() if self.of_classes else {}

    def text(self, examples: bool = True) -> str:
        shown = [name for name in _OF_PARTS if name in self._scores["model"]]
        names = {"model": "model", "baseline": f"baseline: {self._baseline_name}"}
        rows = [
            [names.get(name, f"its {name} alone"), *(format_number(scores[x]) for x in shown)]
            for name, scores in self._scores.items()
        ]
        table = format_table([["", *shown], *rows])
        return f"{table}\n\n{self.of_classes.text(examples)}" if self.of_classes else table


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
