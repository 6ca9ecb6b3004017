"""What some runs add to the training loop."""

from pathlib import Path
from typing import Any

from keras_seq.training.loop import Loop, Outcome
from keras_seq.training.monitor import Monitor
from keras_seq.training.summary_writer import SummaryWriter


class ScoringLoop(Loop):
    """Logs a job's scores even if it has no validation loss."""

    def run(self, model: Path, checkpoint: Path, writer: SummaryWriter, *rest: Any) -> Outcome:
        self._writer = writer
        return super().run(model, checkpoint, writer, *rest)

    def _validate_and_save(self, monitor: Monitor, progress: float) -> bool:
        is_finite = super()._validate_and_save(monitor, progress)
        if is_finite and not self._job.validation:
            self._writer.scalars(self.step, self._job.scores(), run="validation")
        return is_finite


class FineTuningLoop(ScoringLoop):
    """Validates the starting weights too, and keeps them unless training finds better ones."""

    def run(self, *args: Any) -> Outcome:
        if not self.step:
            self._keep_if_best(self._compute_validation_loss(), self._get_weights())
        return super().run(*args)
