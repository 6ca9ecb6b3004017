"""Estimates the gain from eight workers, from the time of a step and the size of its gradient."""

import math
from functools import partial

from steps import RATE, RandomText, make_charlm_step
from timing import interleaved, machine, print_table

WORKERS, STEPS = 8, 64
SIZES = ((384, 32), (384, 256), (1024, 32), (1024, 256))  # an LSTM's units, and the whole batch
LINKS = (1e9, 10e9)  # bits a second
LATENCY = 1e-4  # seconds for one message


def exchange_seconds(size: float, link: float) -> float:
    """A ring sums `size` bytes in 2(n - 1) rounds, each of which passes on 1/n of them."""
    return 2 * (WORKERS - 1) * (LATENCY + 8 * size / WORKERS / link)


def main(rounds: int = 3) -> None:
    rows = []
    for units, batch in SIZES:
        contenders = {}
        for name, own_rows in ("whole", batch), ("share", batch // WORKERS):
            text = RandomText(own_rows, STEPS)
            train_step = make_charlm_step(text, "lstm", units, "float32")
            contenders[name] = partial(train_step.train, *text.batch(0), RATE)
        whole, share = interleaved(contenders, rounds).values()
        size = sum(4 * math.prod(weight.shape) for weight in train_step.model.trainable_weights)
        gains = [whole / (share + exchange_seconds(size, link)) for link in LINKS]
        spare = whole - share - exchange_seconds(0, 1)
        even = 2 * (WORKERS - 1) * 8 * size / WORKERS / spare if spare > 0 else math.inf
        measured = f"{size / 1e6:.1f}", f"{1000 * whole:.0f}", f"{1000 * share:.0f}"
        rows.append([units, batch, *measured, *(f"{x:.1f}" for x in gains), f"{even / 1e9:.2f}"])
    header = ["Units", "Batch", "Gradient, MB", "Step, ms", "With an eighth of the rows"]
    links = [f"Gain at {link / 1e9:.0f} Gbit/s" for link in LINKS]
    print_table([*header, *links, "No gain below, Gbit/s"], rows)


if __name__ == "__main__":
    print(machine())
    main()
