"""Checks and times the steps that `step_export.py` wrote, on JAX's device, with no TensorFlow.

Where PyTorch is installed, its own step for a model of the same size is timed beside each.
"""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs room too

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options
from timing import interleaved, print_table

# Of each result's norm. A GPU multiplies float32 with ten bits of mantissa.
TOLERANCE = {"float32": 0.01, "bfloat16": 0.1}
# How the program says which output is the new value of which variable.
_ALIAS = re.compile(r"parameter_number = (\d+) : i64}, output_index = array<i64: (\d+)>")


def arrays(path: Path) -> list[np.ndarray]:
    with np.load(path) as archive:
        return [archive[f"arr_{index}"] for index in range(len(archive.files))]


def replayed(about: Path) -> Callable[[], list[jax.Array]]:
    program, device = about.with_suffix(".mlir").read_text(encoding="utf-8"), jax.devices()[0]
    loaded = get_backend().compile_and_load(program, [device], get_compile_options(1, 1))
    with jax.enable_x64():  # the optimiser counts its steps in 64 bits
        inputs = jax.device_put(arrays(about.with_suffix(".inputs.npz")), device)

    in_place = [(int(x), int(y)) for x, y in _ALIAS.findall(program)]

    def step() -> list[jax.Array]:
        outputs = jax.block_until_ready(loaded.execute(inputs))
        for source, result in in_place:
            inputs[source] = outputs[result]
        return outputs

    return step


def largest_error(found: list[jax.Array], expected: list[np.ndarray]) -> float:
    """Over the loss, the gradients' norms, the carried states and each weight's change."""
    pairs = zip(map(np.asarray, found), expected, strict=False)  # the rest are the new variables
    return float(np.max([np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in pairs]))


def main(folder: Path, rounds: int) -> bool:
    rows, right = [], True
    for path in sorted(folder.glob("*.json")):
        about, step = json.loads(path.read_text(encoding="utf-8")), replayed(path)
        error = largest_error(step(), arrays(path.with_suffix(".expected.npz")))
        right &= error <= TOLERANCE[about["precision"]]
        contenders = {"ours": step}
        if about.pop("task") == "charlm" and find_spec("torch"):
            import torch_charlm

            if about["cell"] in torch_charlm.LAYERS:
                gpu = get_backend().platform != "cpu"
                contenders["torch"] = torch_charlm.one_step(**about, gpu=gpu)
        times = [f"{1000 * value:.2f}" for value in interleaved(contenders, rounds).values()]
        rows.append([path.stem, f"{error:.1e}", *[*times, ""][:2]])
    print_table(["Step", "Largest relative error", "keras_seq, ms", "PyTorch, ms"], rows)
    return right


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    chosen = parser.parse_args()
    if not any(chosen.folder.glob("*.json")):
        parser.error(f"{chosen.folder} holds no steps. Write them with step_export.py.")
    print(jax.devices()[0].device_kind, "; jax ", jax.__version__, sep="")
    if not main(chosen.folder, chosen.rounds):
        sys.exit(f"An error is past its tolerance, {TOLERANCE}.")
