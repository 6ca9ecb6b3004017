"""Checks and times the steps that `step_export.py` wrote, on JAX's device, with no TensorFlow.

Where PyTorch is installed, its own step for a model of the same size is timed beside each.
"""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs room too

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options
from timing import interleaved, print_table

Step = Callable[[], list[jax.Array]]
HEADER = (
    *("Step", "Error of the loss", "Of the gradients' norms", "Largest"),
    *("Largest with exact products", "keras_seq, ms", "PyTorch, ms"),
)
# Of each result's norm, with exact products: by default a GPU rounds float32 operands to ten bits.
TOLERANCE = {"float32": 0.01, "bfloat16": 0.1}
# How the program says which output is the new value of which variable.
_ALIAS = re.compile(r"parameter_number = (\d+) : i64}, output_index = array<i64: (\d+)>")


def arrays(path: Path) -> list[np.ndarray]:
    with np.load(path) as archive:
        return [archive[f"arr_{index}"] for index in range(len(archive.files))]


def replayed(about: Path, exact: bool) -> Step:
    """With `exact`, products keep all of float32's mantissa, as they do on a CPU."""
    program, device = about.with_suffix(".mlir").read_text(encoding="utf-8"), jax.devices()[0]
    if exact:
        program = re.sub(r"\bDEFAULT\b", "HIGHEST", program)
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


def errors(found: list[jax.Array], expected: list[np.ndarray]) -> list[float]:
    """Of the loss, the gradients' norms, the carried states and each weight's change."""
    pairs = zip(map(np.asarray, found), expected, strict=False)  # the rest are the new variables
    return [float(np.linalg.norm(x - y) / np.linalg.norm(y)) for x, y in pairs]


def measured(path: Path, step: Step, exact: Step | None, rounds: int) -> tuple[list[str], bool]:
    """The step's cells in the table, and whether its numbers are TensorFlow's."""
    about = json.loads(path.read_text(encoding="utf-8"))
    expected = arrays(path.with_suffix(".expected.npz"))
    usual = errors(step(), expected)
    largest = np.max(errors(exact(), expected) if exact else usual)
    contenders = {"ours": step}
    if about.pop("task") == "charlm" and find_spec("torch"):
        import torch_charlm

        if about["cell"] in torch_charlm.LAYERS:
            contenders["torch"] = torch_charlm.one_step(**about, gpu=exact is not None)
    times = [f"{1000 * value:.2f}" for value in interleaved(contenders, rounds).values()]
    found = [f"{error:.0e}" for error in (*usual[:2], np.max(usual), largest)]
    return [*found, *[*times, ""][:2]], bool(largest <= TOLERANCE[about["precision"]])


def main(paths: list[Path], rounds: int) -> list[str]:
    """Print the table, and return the names of the steps that are wrong."""
    gpu = get_backend().platform != "cpu"
    with ThreadPoolExecutor() as pool:  # all are compiled before any is timed
        usual = [pool.submit(replayed, path, False) for path in paths]
        exact = [pool.submit(replayed, path, True) if gpu else None for path in paths]
    rows, wrong = [], []
    for path, step, other in zip(paths, usual, exact, strict=True):
        try:
            cells, close = measured(path, step.result(), other and other.result(), rounds)
        except jax.errors.JaxRuntimeError as error:  # the other steps are still worth having
            print(f"{path.stem} does not run: {error}", file=sys.stderr)
            cells, close = ["failed"] * (len(HEADER) - 1), False
        rows.append([path.stem, *cells])
        wrong += [path.stem] * (not close)
    print_table(HEADER, rows)
    return wrong


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*", help="a pattern of names, such as 'charlm-*'")
    parser.add_argument("--rounds", type=int, default=5)
    chosen = parser.parse_args()
    if not (exported := sorted(chosen.folder.glob(f"{chosen.only}.json"))):
        parser.error(f"{chosen.folder} holds no such steps. Write them with step_export.py.")
    print(jax.devices()[0].device_kind, "; jax ", jax.__version__, sep="")
    if wrong := main(exported, chosen.rounds):
        sys.exit(f"These failed, or are past the tolerance {TOLERANCE}: {', '.join(wrong)}.")
