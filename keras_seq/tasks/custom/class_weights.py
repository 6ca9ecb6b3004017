"""Turns `class_weight` into sample weights."""

from collections import Counter
from dataclasses import replace

import numpy as np

from keras_seq.errors import InputError
from keras_seq.tasks.base.sequences import Sequences
from keras_seq.tasks.custom.predictor import ModelPredictor
from keras_seq.tasks.custom.probing import run_on_sample


def apply_class_weight(
    examples: Sequences, class_weight: dict[int, float] | str, predictor: ModelPredictor
) -> Sequences:
    """Multiply the weight of each target by that of its class, which is 1 unless given."""
    rank = int(examples.per_timestep)
    classes = [_to_classes(target, rank) for target in examples.targets or []]
    counts = Counter(np.concatenate(classes, axis=None).tolist())
    if isinstance(class_weight, str):
        if examples.per_timestep:  # only the model knows which timesteps it masks
            counts.clear()
            for batch, _ in predictor.run_batches(examples):
                counts.update(_to_classes(batch.targets[batch.weights > 0], 1).tolist())
        class_weight = {x: counts.total() / (len(counts) * count) for x, count in counts.items()}
    width = run_on_sample(predictor.keras_model, examples, "data").shape[-1]
    if unknown := class_weight.keys() - counts.keys() - set(range(max(width, 2))):
        raise InputError(
            f"class_weight has the class {min(unknown)}, which neither the model nor the targets "
            "have. Number the classes as in the targets."
        )
    look_up = np.vectorize(lambda label: class_weight.get(label, 1.0), [np.float32])
    weights = list(map(look_up, classes))
    if examples.sample_weight:
        weights = [x * y for x, y in zip(weights, examples.sample_weight, strict=True)]
    return replace(examples, sample_weight=weights)


def _to_classes(targets: np.ndarray, rank: int) -> np.ndarray:
    """The class at each position of the first `rank` axes."""
    if targets.shape[rank:] in ((), (1,)):
        if not (targets % 1).any():
            return targets.reshape(targets.shape[:rank]).astype(int)
    # A row of zeros may be padding.
    elif targets.min(initial=0) >= 0 and np.isin(targets.sum(-1).round(2), (0, 1)).all():
        return targets.argmax(-1)
    raise InputError(
        "class_weight needs one class for each target, as a whole number or a one-hot vector. "
        "For other targets, use sample_weight."
    )
