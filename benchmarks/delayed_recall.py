"""Who can name a marked symbol after a delay, and what gradient reaches it. Draws memory.png."""

import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from timing import machine, print_table

import keras_seq
from keras_seq._startup import load_keras
from keras_seq.tasks.custom.task import Custom

SYMBOLS, DELAYS, SEEDS = 4, (10, 20, 40), (0, 1, 2)
UNITS, ROWS, BATCHES, SPAN = 32, 32, 500, 16
OPTIONS = {"epochs": 1, "batch_size": ROWS, "optimizer": "adamw", "learning_rate": 0.005}
PICTURE = Path(__file__).parents[1] / "docs/images/memory.png"


class Contender(NamedTuple):
    cell: str
    colour: str
    arguments: dict | None = None
    truncation: int | None = None


CONTENDERS = {
    "Elman": Contender("ElmanCell", "#c2410c"),
    "LSTM, forget bias 1": Contender("LSTMCell", "#0f9488"),
    "LSTM, forget bias 3": Contender("LSTMCell", "#3454d1", {"forget_bias": 3}),
    f"The same, truncated at {SPAN}": Contender("LSTMCell", "#9db4f0", {"forget_bias": 3}, SPAN),
    f"Window of {SPAN}": Contender("WindowCell", "#6b7280", {"window": SPAN, "features": 8}),
}
CURVES = list(CONTENDERS)[:3]


def sequences(count: int, delay: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Random symbols, of which that `delay` steps before the last is marked and is the answer."""
    length = SPAN * max(2, delay // SPAN + 1)  # so that truncation leaves a whole last piece
    symbols = np.random.default_rng([seed, delay]).integers(SYMBOLS, size=(count, length))
    inputs = np.eye(SYMBOLS + 1, dtype=np.float32)[symbols]
    inputs[:, -1 - delay, -1] = 1
    targets = np.zeros((count, length, SYMBOLS), np.float32)  # a target of zeros has no loss
    targets[:, -1] = inputs[:, -1 - delay, :-1]
    return inputs, targets


def loss(targets: Any, logits: Any) -> Any:
    """TensorFlow's own cross-entropy has a gradient even where the target is all zeros."""
    from keras import ops

    return -ops.sum(targets * ops.log_softmax(logits), axis=-1)


def trained(contender: Contender, delay: int, seed: int) -> tuple[float, list[dict[int, float]]]:
    """The accuracy on new sequences, and the gradient by lag before and after training."""
    import keras

    from keras_seq.tasks.base.sequences import Sequences, ShuffledBatches
    from keras_seq.training.effective_memory import measure_gradient_decay

    keras.utils.set_random_seed(seed)
    cell = getattr(keras_seq.cells, contender.cell)(UNITS, **contender.arguments or {})
    layers = keras_seq.layers.Recurrent(cell, return_sequences=True), keras.layers.Dense(SYMBOLS)
    model = keras.Sequential([keras.Input((None, SYMBOLS + 1)), *layers])
    inputs, targets = sequences(1000, delay, seed + 1000)
    few = Sequences.from_data((inputs[:ROWS], targets[:ROWS]), per_timestep=True)

    def curve() -> dict[int, float]:
        return (
            measure_gradient_decay(model, loss, ShuffledBatches(few, ROWS, 0))
            if delay == DELAYS[-1]
            else {}
        )

    before, fresh = curve(), sequences(BATCHES * ROWS, delay, seed)  # none comes twice
    own = {"truncation": contender.truncation, "seed": seed, "validation": 0, "verbose": False}
    with (
        tempfile.TemporaryDirectory() as out,
        Custom().start(loss=loss, out=out, **OPTIONS, **own) as run,
    ):
        run.train(run.plan(run.read((model, fresh))), previews=False)
    with keras_seq.layers.plain_loop():
        answers = np.argmax(model(inputs)[:, -1], axis=1)
    return float(np.mean(answers == targets[:, -1].argmax(axis=1))), [before, curve()]


def draw(accuracy: dict, curves: dict) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), dpi=100, layout="constrained")
    left, right = figure.subplots(1, 2)
    for number, (name, contender) in enumerate(CONTENDERS.items()):
        scores = 100 * np.array([accuracy[name, delay] for delay in DELAYS])
        places = np.arange(len(DELAYS)) + 0.17 * (number - 2)
        left.bar(places, scores.mean(axis=1), 0.15, color=contender.colour, label=name)
        left.plot(places, scores, "o", color="#1a1d29", markersize=2.5)
    left.axhline(100 / SYMBOLS, color="#1a1d29", linewidth=0.8, linestyle=":")
    left.set_xticks(range(len(DELAYS)), map(str, DELAYS))
    left.set(xlabel="Delay, in steps", ylabel="Symbols recalled, %", ylim=(0, 104))
    left.set_title("Recall by each seed; chance is dotted", loc="left", fontsize=11)
    for name in CURVES:
        for when, style in enumerate(("--", "-")):
            norms = np.array([list(x[when].values()) for x in curves[name, DELAYS[-1]]])
            lags, middle = 1 + np.arange(norms.shape[1]), np.median(norms, axis=0)
            right.semilogy(lags, middle, style, color=CONTENDERS[name].colour)
    right.set(xlabel="Lag, in steps", ylabel="Norm, against that at lag 0")
    right.set_title(f"The gradient that gets back, at delay {DELAYS[-1]}", loc="left", fontsize=11)
    for label, style in (("Untrained", "--"), ("Trained", "-")):
        right.plot([], [], style, color="#1a1d29", label=label)
    right.legend(frameon=False, fontsize=9, loc="lower left")
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *left.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=5,
        frameon=False,
        fontsize=9,
        handlelength=1,
    )
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)


def main() -> None:
    load_keras()
    accuracy, curves, rows = {}, {}, []
    for name, contender in CONTENDERS.items():
        for delay in DELAYS:
            found = []
            for seed in SEEDS:
                found.append(trained(contender, delay, seed))
            accuracy[name, delay], curves[name, delay] = zip(*found, strict=True)
        scores = (", ".join(f"{100 * x:.0f}" for x in accuracy[name, delay]) for delay in DELAYS)
        left = np.median([[x[DELAYS[-1]] for x in both] for both in curves[name, DELAYS[-1]]], 0)
        rows.append([name, *scores, *(f"{x:.1g}" for x in left)])
    gradients = (f"Gradient at lag {DELAYS[-1]}, {when}" for when in ("untrained", "trained"))
    print_table(["Model", *(f"Delay {x}" for x in DELAYS), *gradients], rows)
    draw(accuracy, curves)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    print(machine())
    main()
