"""What a run says in the terminal before and after training."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_seq._formatting import format_number, format_table
from keras_seq.data.splits import Overlap
from keras_seq.tasks.base.options import RunOptions
from keras_seq.tasks.base.splits import PART_NAMES

if TYPE_CHECKING:
    from keras_seq.training.loop import Outcome


def count_parameters(model: Any) -> int:
    """Those that training changes."""
    return sum(math.prod(weight.shape) for weight in model.trainable_weights)


def describe_training(outcome: "Outcome") -> str:
    kept = f"The best weights are from step {outcome.best_step:,}."
    return (
        f"{outcome.ending.capitalize()} at step {outcome.steps:,}, after {outcome.seconds:.0f} s. "
        + (kept if outcome.best_step else "No step improved on the starting weights.")
    )


def describe_metrics(metrics: Mapping[str, float], main: Sequence[str]) -> str:
    """A row for each of the `main` metrics, and a column for each part of the data."""
    parts = [part for part in PART_NAMES if any(f"{part}_{name}" in metrics for name in main)]
    rows, shown = [], 0
    for name in main:
        values = [metrics.get(f"{part}_{name}") for part in parts]
        if count := sum(value is not None for value in values):
            rows.append([name, *("" if x is None else format_number(x) for x in values)])
            shown += count
    if not rows:
        return ""
    table = format_table([["", *(PART_NAMES[part] for part in parts)], *rows])
    return table if shown == len(metrics) else f"{table}\nThe other metrics are in run.json."


def describe_overlaps(overlaps: Mapping[str, Overlap]) -> str:
    earlier = {"val": "training", "test": "training or validation"}
    return "\n".join(
        f"{overlap.repeated:,} of the {overlap.total:,} {PART_NAMES[part]} {overlap.unit} are "
        f"also in the {earlier[part]} data, which makes their score optimistic."
        for part, overlap in overlaps.items()
        if overlap.repeated
    )


def explain_divergence(outcome: "Outcome", options: RunOptions, folder: Path | None) -> str:
    remedy = f"Train again with a learning_rate below {options.learning_rate or 0.001:g}"
    if hasattr(options, "clip_norm"):  # it trains a network
        remedy += ", or with a bounded activation such as tanh in the cell"
    kept = f"{folder} holds the last good weights, from step {outcome.best_step:,}. "
    return (
        f"The loss or its gradient was not finite at step {outcome.steps:,}, so training stopped. "
        f"{kept if folder else ''}{remedy}."
    )
