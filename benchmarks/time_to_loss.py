"""The least budget that takes Tiny Shakespeare's last tenth to 1.47 nats, beside PyTorch's LSTM.

Both schedules depend on the budget, so each try is a whole run, with a longer budget than the last.
If KERAS_SEQ_BASELINE names the folder of an earlier checkout, that is measured too.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch_charlm
from runs import CHECKOUT, SHAKESPEARE, baseline, run
from timing import machine, print_table

from keras_seq.data.text.reading import read_text

GOAL, GROWTH = 1.47, 1.5
# With the peer's model and optimiser, any gain is the engine's alone.
AS_PYTORCH = (
    *("--optimizer", "adamw", "--units", torch_charlm.UNITS, "--dropout", torch_charlm.DROPOUT),
    *("--learning-rate", torch_charlm.RATE, "--weight-decay", torch_charlm.WEIGHT_DECAY),
)


def ours(checkout: Path, flags: tuple, seconds: float) -> tuple[float, float]:
    """The seconds taken, which include the compilation that a budget leaves out, and the loss."""
    options = "--minutes", seconds / 60, "--validation", 0.1, *flags
    record = run("charlm", SHAKESPEARE, *options, checkout=checkout).record
    return record["training"]["seconds"], record["metrics"]["val_loss"]


def pytorch(seconds: float) -> tuple[float, float]:
    return seconds, torch_charlm.train("".join(read_text(SHAKESPEARE)), seconds)[0]


def least_budget(
    trial: Callable[[float], tuple[float, float]], seconds: float
) -> tuple[float, str]:
    """Interpolated between the two budgets on either side of the goal, and those two runs."""
    tried = [trial(seconds)]
    short = tried[0][1] > GOAL
    while (tried[-1][1] > GOAL) == short:
        seconds *= GROWTH if short else 1 / GROWTH
        tried.append(trial(seconds))
        print(tried, file=sys.stderr)
    budgets, losses = zip(*sorted(tried[-2:], reverse=True), strict=True)
    runs = ", ".join(f"{loss:.3f} in {budget:.0f} s" for budget, loss in sorted(tried[-2:]))
    return math.exp(np.interp(GOAL, losses, np.log(budgets))), runs


def main() -> None:
    float32 = "--precision", "float32"
    trials = {  # each with a first budget
        "keras_seq, with PyTorch's settings": (partial(ours, CHECKOUT, float32 + AS_PYTORCH), 120),
        "keras_seq": (partial(ours, CHECKOUT, float32), 45),
        "PyTorch": (pytorch, 130),
    }
    if "avx512_bf16" in machine():
        trials["keras_seq, bfloat16"] = partial(ours, CHECKOUT, ("--precision", "bfloat16")), 40
    if earlier := baseline():
        trials["Baseline"] = partial(ours, earlier, float32), 60
    found = {name: least_budget(*trial) for name, trial in trials.items()}
    peer = found["PyTorch"][0]
    rows = [[name, runs, f"{x:.0f}", f"{x / peer:.0%}"] for name, (x, runs) in found.items()]
    print_table(["LSTM", "Nearest runs", f"Seconds to {GOAL}", "Of PyTorch's"], rows)


if __name__ == "__main__":
    print(machine())
    main()
