"""ONNX Runtime against the SavedModel: start-up, one request's latency, and the installed size.

    python benchmarks/onnx_serving.py [FOLDER]

Each model has its recipe's size, but is trained for a few steps only. FOLDER keeps the runs.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from runs import CHECKOUT, RECIPES
from timing import machine, print_table

ROUNDS = 5
REVIEW = " ".join((CHECKOUT / "docs/choosing.md").read_text(encoding="utf-8").split()[:250])
# The recipe, the SavedModel's signature, and the request.
CASES = {
    "`charlm`, one character": ("charlm_shakespeare", "step", "a"),
    "`charlm`, 200 characters": ("charlm_shakespeare", "step", REVIEW[:200]),
    "`classify`, a question": ("classify_trec_default", "classify", "Who first flew to Paris?"),
    "`classify`, 250 words": ("classify_imdb_default", "classify", REVIEW),
    "`tag`, a sentence": ("tag_atis", "tag_text", "show me flights from boston to denver today"),
    "`handwriting`, 40 points": ("handwriting_pendigits", "recognise", 40),
    "`signals`, 20 steps": ("signals_japanese_vowels", "predict", 20),
    "`forecast`, 365 days": ("forecast_temperatures", "forecast_dated", 365),
}
# Runs in the run's folder. It prints a line after its first answer, and then the median seconds.
CLIENT = """
import json, statistics, sys, time
import numpy as np

runtime, signature, request = json.loads(sys.argv[1])
info = json.load(open("onnx/model.json"))
if isinstance(request, int):
    name, wanted = next(iter(info["inputs"].items()))
    values = np.sin(np.arange(request * wanted["shape"][2], dtype=wanted["type"]))
    values = values.reshape(1, request, -1)
    inputs = {name: values * np.float32([50, 50, 0]) if name == "points" else values}
    if "times" in info["inputs"]:
        inputs["times"] = 86_400.0 * np.arange(request + info["horizon"])[None]

if runtime == "onnx":
    import onnxruntime

    session = onnxruntime.InferenceSession("onnx/model.onnx")
    if isinstance(request, str):
        sys.path.insert(0, "onnx")
        from preprocessing import encode

        answer = lambda: session.run(None, encode([request]))
    else:
        if state := info["inputs"].get("state"):
            inputs["state"] = np.zeros((1, state["shape"][1]), state["type"])
        answer = lambda: session.run(None, inputs)
else:
    # A server would not have these, which TensorFlow and Keras import if they can.
    optional = "jax", "matplotlib", "pandas", "pyarrow", "scipy", "sklearn", "tensorboard", "torch"
    sys.modules.update(dict.fromkeys(optional))
    import tensorflow as tf

    model = tf.saved_model.load("export/1")
    function = model.signatures[signature]
    inputs = {"texts": [request]} if isinstance(request, str) else inputs
    if signature == "step":
        inputs["state"] = model.initial_state(1)["state"]
    answer = lambda: function(**{name: tf.constant(x) for name, x in inputs.items()})

answer()
print(flush=True)
seconds, end = [], time.perf_counter() + 1
while (start := time.perf_counter()) < end:
    answer()
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds))
"""


def prepare(folder: Path, recipe: str) -> Path:
    def command(*arguments: object) -> None:
        subprocess.run([sys.executable, "-m", "keras_seq", *map(str, arguments)], check=True)

    run = folder / recipe
    if not (run / "export").exists():
        shutil.rmtree(run, ignore_errors=True)
        command("recipe", RECIPES / f"{recipe}.toml", "--steps", 20, "--out", run, "--no-verbose")
    if not (run / "onnx").exists():
        command("export", run, "--format", "onnx")
    return run


def time_client(run: Path, *arguments: object) -> tuple[float, float]:
    """The seconds from starting Python to the first answer, and those of a later answer."""
    command = [sys.executable, "-c", CLIENT, json.dumps(arguments)]
    variables = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=run, env=variables, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        return time.perf_counter() - began, float(client.stdout.readline())


def measure_installed(library: str) -> float:
    """The megabytes of a library and of all that it requires, without bytecode."""
    files, waiting = set(), [library]
    while waiting:
        found = metadata.distribution(waiting.pop())
        files |= {x.locate() for x in found.files if x.suffix != ".pyc"}
        required = map(Requirement, found.requires or ())
        waiting += [x.name for x in required if not x.marker or x.marker.evaluate({"extra": ""})]
    return sum(x.stat().st_size for x in files) / 1e6


def main(folder: Path) -> None:
    runs = {recipe: prepare(folder, recipe) for recipe, *_ in CASES.values()}
    print(f"{machine()}, onnxruntime {metadata.version('onnxruntime')}")
    rows = []
    for name, (recipe, *request) in CASES.items():
        turns = [
            [
                *time_client(runs[recipe], "tf", *request),
                *time_client(runs[recipe], "onnx", *request),
            ]
            for _ in range(ROUNDS)
        ]
        start, latency, own_start, own_latency = map(statistics.median, zip(*turns, strict=True))
        figures = start, own_start, 1000 * latency, 1000 * own_latency
        rows.append([name, *(f"{x:.2f}" for x in figures)])
    print_table(["", "Start-up, s: SavedModel", "ONNX", "Request, ms: SavedModel", "ONNX"], rows)
    sizes = [[x, f"{measure_installed(x):,.0f}"] for x in ("tensorflow", "onnxruntime")]
    print_table(["With all that it requires", "MB"], sizes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
