"""Saves and restores the complete state of training, so that a run resumes exactly."""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from keras_seq.data.io.storage import atomic_write, check_zip
from keras_seq.errors import InputError
from keras_seq.training import loss_scale
from keras_seq.training.job import Learner
from keras_seq.training.weight_averaging import TailAverage


@dataclass
class Position:
    """A run's progress. The field names are stored in checkpoints."""

    step: int = 0
    seconds: float = 0.0
    start_up: float = 0.0  # the seconds until the first step ended
    uncounted: float = 0.0  # the seconds not charged to the budget, including `start_up`
    stepping: float = 0.0  # the seconds after `start_up` spent in training steps
    checked_step: int = 0  # the step of the last validation
    checked_share: float = 0.0  # the fraction of the budget used by then
    best_step: int = 0
    best_loss: float = math.inf
    stale_checks: int = 0  # validations since the best one
    learning_rate: float | None = None  # set by a callback, in place of the schedule's


def save(
    path: Path,
    learner: Learner,
    average: TailAverage,
    position: Position,
    best_weights: list[np.ndarray],
) -> None:
    groups = {"variable": learner.variables, "state": learner.states, "best": best_weights}
    groups |= {"mean": average.means, "averaged": [average.count]}
    arrays = {
        f"{group}_{index}": np.asarray(values)
        for group, members in groups.items()
        for index, values in enumerate(members)
    }
    with atomic_write(path) as temporary:
        np.savez(temporary, position=json.dumps(asdict(position)), allow_pickle=False, **arrays)


def restore(
    path: Path, learner: Learner, average: TailAverage
) -> tuple[Position, list[np.ndarray]]:
    """Restore the learner and the average in place. Return the position and the best weights."""
    with _open_checkpoint(path) as stored:
        for index, variable in enumerate(learner.variables):
            # A run that was stored without a loss scale resumes with the initial one.
            if variable.name != loss_scale.VARIABLE_NAME or f"variable_{index}" in stored:
                variable.assign(stored[f"variable_{index}"])
        learner.states = [stored[f"state_{i}"] for i in range(len(learner.states))]
        average.means = [stored[f"mean_{index}"] for index in range(len(average.means))]
        average.count = int(stored["averaged_0"])
        best_weights = [stored[f"best_{index}"] for index in range(len(learner.model.weights))]
        return Position(**json.loads(stored["position"].item())), best_weights


@contextmanager
def _open_checkpoint(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        check_zip(path)
        with np.load(path, allow_pickle=False) as stored:
            yield stored
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is damaged, or belongs to another model, so the run cannot be resumed. Its "
            "best weights still open with keras_seq.load. Resume with the same model, or train "
            "into another out."
        ) from error
