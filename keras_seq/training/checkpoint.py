"""All that a resumed run needs to go on as if it had never stopped, in one file."""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from keras_seq.data.storage import check_whole, replacing
from keras_seq.errors import InputError
from keras_seq.training.average import TailAverage
from keras_seq.training.job import Learner


@dataclass
class Position:
    """Where a run stands. The step also fixes the position in the data."""

    step: int = 0
    seconds: float = 0.0
    start_up: float = 0.0
    uncounted: float = 0.0  # the seconds that the budget leaves out, `start_up` among them
    stepping: float = 0.0  # the seconds after `start_up` that went into the compiled step
    checked_step: int = 0  # the last validation
    checked_share: float = 0.0
    best_step: int = 0
    best_loss: float = math.inf
    stale_checks: int = 0


def save(
    path: Path, learner: Learner, average: TailAverage, position: Position, best: list[np.ndarray]
) -> None:
    groups = {"variable": learner.variables, "state": learner.states, "best": best}
    groups |= {"mean": average.means, "averaged": [average.count]}
    arrays = {
        f"{group}_{index}": np.asarray(values)
        for group, members in groups.items()
        for index, values in enumerate(members)
    }
    with replacing(path) as partial:
        np.savez(partial, position=json.dumps(asdict(position)), allow_pickle=False, **arrays)


def restore(
    path: Path, learner: Learner, average: TailAverage
) -> tuple[Position, list[np.ndarray]]:
    """Set the learner and the average, and return the position and the best weights."""
    with _opened(path) as stored:
        for index, variable in enumerate(learner.variables):
            variable.assign(stored[f"variable_{index}"])
        learner.states = [stored[f"state_{i}"] for i in range(len(learner.states))]
        average.means = [stored[f"mean_{index}"] for index in range(len(average.means))]
        average.count = int(stored["averaged_0"])
        best = [stored[f"best_{index}"] for index in range(len(learner.model.weights))]
        return Position(**json.loads(stored["position"].item())), best


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        check_whole(path)
        with np.load(path, allow_pickle=False) as stored:
            yield stored
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is damaged, or belongs to another model, so the run cannot be resumed. Its "
            "best weights still open with keras_seq.load. Resume with the same model, or train "
            "into another out."
        ) from error
