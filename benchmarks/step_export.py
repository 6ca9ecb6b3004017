"""Writes a task's training step, as traced for a GPU, to StableHLO for `step_replay.py`."""

import argparse
import json
from itertools import product
from pathlib import Path

from steps import RATE, TASKS

# isort: split
import numpy as np
import tensorflow as tf

from keras_seq.layers import engine
from keras_seq.tasks.base.cell_options import CELLS

EARLIER_STEPS = 3  # so that the optimiser has a history and a basis of its own


def export(
    folder: Path, task: str, cell: str, units: int, rows: int, steps: int, precision: str
) -> None:
    data, make_step = TASKS[task]
    text = data(rows, steps)
    with engine.override_mode(gpu=True, xla=True):
        train_step = make_step(text, cell, units, precision)
    model = train_step.model
    for step in range(EARLIER_STEPS):
        train_step.train(*text.batch(step), RATE)
    train_step.refresh()

    nest = train_step.arguments(*text.batch(EARLIER_STEPS), RATE)
    fixed = text.shaping(nest[0][0])
    given = [x for x in tf.nest.flatten(nest) if x is not None and x is not fixed]

    def whole_step(*tensors: tf.Tensor) -> list[tf.Tensor]:
        supply = iter(tensors)

        def argument(old: tf.Tensor | None) -> tf.Tensor | None:
            return (
                None if old is None else tf.constant(old.numpy()) if old is fixed else next(supply)
            )

        arguments = tf.nest.map_structure(argument, nest)
        before = [tf.identity(weight) for weight in model.trainable_variables]
        states, loss, _, norms = train_step.graph(*arguments)
        changes = [new - old for new, old in zip(model.trainable_variables, before, strict=True)]
        return [loss, norms, *states[0], *changes]

    compiled = tf.function(whole_step, jit_compile=True, autograph=False)
    program = compiled.experimental_get_compiler_ir(*given)(stage="stablehlo")
    # The program takes the arguments, and then the variables that the step captured.
    values = {id(variable.value.handle): variable.numpy() for variable in train_step.variables}
    captured = compiled.get_concrete_function(*given).captured_inputs
    inputs = [*given, *(values[id(x)] for x in captured if x.dtype == tf.resource)]

    name = f"{task}-{cell}-{units}-{precision}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.mlir").write_text(program, encoding="utf-8")
    np.savez(folder / f"{name}.inputs.npz", *inputs)
    np.savez(folder / f"{name}.expected.npz", *whole_step(*given))  # as a run takes the step
    about = {"cell": cell, "units": units, "rows": rows, "steps": steps, "precision": precision}
    (folder / f"{name}.json").write_text(json.dumps(about | {"task": task}), encoding="utf-8")
    print(folder / f"{name}.mlir")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--cells", nargs="+", choices=CELLS, default=list(CELLS))
    parser.add_argument("--units", type=int, default=256)
    parser.add_argument("--rows", type=int, default=32)
    parser.add_argument("--steps", type=int, default=64)
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    chosen = parser.parse_args()
    for job, kind in product(chosen.tasks, chosen.cells):
        if job == "charlm" or kind != "window":
            export(
                chosen.folder, job, kind, chosen.units, chosen.rows, chosen.steps, chosen.precision
            )
