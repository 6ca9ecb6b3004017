"""Runs a task in a process of its own, so that every run pays for its own compilation."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import keras_seq

CHECKOUT = Path(__file__).resolve().parents[1]
RECIPES = CHECKOUT / "tasks"
DATA = Path(os.environ.get("KERAS_SEQ_DATA", "../shared/data"))
SHAKESPEARE = DATA / "charlm/tinyshakespeare.txt.gz"


class Finished(NamedTuple):
    record: dict[str, Any]  # run.json
    model: Any
    seconds: float  # of the whole process
    megabytes: float  # at its peak

    @property
    def size(self) -> list[str]:
        """The units, the learned weights and the steps."""
        weights = sum(math.prod(x.shape) for x in self.model.keras_model.trainable_weights)
        numbers = self.record["options"]["units"], weights, self.record["training"]["steps"]
        return [f"{number:,}" for number in numbers]

    @property
    def overhead(self) -> float:
        """The share of the time after the first step that went on anything but steps."""
        spent = self.record["training"]
        return 1 - spent["stepping_seconds"] / (spent["seconds"] - spent["start_up_seconds"])


def baseline() -> Path | None:
    """An earlier checkout to measure beside this one, if KERAS_SEQ_BASELINE names its folder."""
    folder = os.environ.get("KERAS_SEQ_BASELINE")
    if folder and not Path(folder, "keras_seq").is_dir():  # or the installed package would run
        sys.exit(f"KERAS_SEQ_BASELINE is {folder}, which has no keras_seq folder.")
    return Path(folder).resolve() if folder else None


def run(*arguments: object, checkout: Path = CHECKOUT) -> Finished:
    with tempfile.TemporaryDirectory() as out:
        # -P, or Python would prefer a checkout in the working directory.
        command = [sys.executable, "-P", "-m", "keras_seq", *map(str, arguments), "--out", out]
        variables = os.environ | {"PYTHONPATH": str(checkout)}
        began, process = time.perf_counter(), subprocess.Popen(command, env=variables)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        record = json.loads(Path(out, "run.json").read_text())
        return Finished(record, keras_seq.load(out), seconds, usage.ru_maxrss * 1024 / 1e6)
