"""The training loop of a run with `init`."""

from typing import Any

from keras_seq.training.loop import Loop, Outcome


class FineTuningLoop(Loop):
    """Validates the starting weights too, and keeps them unless training finds better ones."""

    def run(self, *args: Any, **kwargs: Any) -> Outcome:
        if not self.step:
            self._keep_if_best(self._compute_validation_loss(), self._get_weights())
        return super().run(*args, **kwargs)
