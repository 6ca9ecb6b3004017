"""Every cell on Tiny Shakespeare from its recipe, beside a PyTorch LSTM on the same budget."""

import math
import sys
import textwrap

import torch_charlm
from runs import RECIPES, SHAKESPEARE, run
from timing import machine, print_table

from keras_seq.data.text.reading import read_text

HEADER = ["Cell", "Units", "Learned weights", "Steps", "Nats a character", "Bits", "Outside steps"]


def losses(nats: float) -> list[str]:
    return [f"{nats:.3f}", f"{nats / math.log(2):.3f}"]


def main() -> None:
    rows, samples = [], {}
    for recipe in sorted(RECIPES.glob("charlm_shakespeare*.toml")):
        done = run("recipe", recipe)
        cell, loss = done.record["options"]["cell"], done.record["metrics"]["val_loss"]
        rows.append([cell, *done.size, *losses(loss), f"{done.overhead:.1%}"])
        samples[cell] = "ROMEO:\n" + done.model.generate("ROMEO:\n", 160, temperature=0.7, seed=0)
        print(rows[-1], repr(samples[cell]), file=sys.stderr)
    loss, weights, steps = torch_charlm.train("".join(read_text(SHAKESPEARE)), seconds=240)
    peer = ["PyTorch LSTM", torch_charlm.UNITS, f"{weights:,}", f"{steps:,}", *losses(loss), ""]
    print_table(HEADER, [*rows, peer])
    for cell, sample in samples.items():
        print(f"{cell}:\n\n{textwrap.indent(sample, '    ')}\n")


if __name__ == "__main__":
    print(machine())
    main()
