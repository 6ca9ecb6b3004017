"""The default model with more time: Tiny Shakespeare for 10 minutes, the Penn Treebank for 30."""

import math

from runs import DATA, RECIPES, run
from timing import machine, print_table

SIZE = ["Units", "Learned weights", "Steps"]


def shakespeare() -> None:
    done = run("recipe", RECIPES / "charlm_long_shakespeare.toml")
    loss = done.record["metrics"]["val_loss"]
    print_table([*SIZE, "Nats", "Bits"], [[*done.size, f"{loss:.3f}", f"{loss / math.log(2):.3f}"]])


def treebank() -> None:
    done = run("recipe", RECIPES / "charlm_ptb.toml")
    found = done.model.evaluate(DATA / "charlm/ptb/ptb.test.txt", strip_lines=True, dynamic=True)
    bits = done.record["metrics"]["val_bpc"], found["bpc"], found["dynamic_bpc"]
    header = [*SIZE, "Validation, bits", "Test", "Test, dynamic"]
    print_table(header, [[*done.size, *(f"{value:.3f}" for value in bits)]])


if __name__ == "__main__":
    print(machine())
    shakespeare()
    treebank()
