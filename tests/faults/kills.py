"""Kills a run again and again from outside, and resumes it each time."""

import multiprocessing
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

import keras_seq
from keras_seq.runs.folder import RunFolder
from tests.cases import CASES

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["keras_seq.layers"])  # TensorFlow loads once for all


def _train(task, data, options):
    from keras_seq.training import loop

    loop._CHECKPOINT_SECONDS = 0.4  # so that a run of seconds also saves between validations
    CASES[task].run(data, **options)


def _started(task, data, out, options):
    given = options | {"out": out, "resume": True}
    process = _PROCESSES.Process(target=_train, args=(task, data, given), daemon=True)
    process.start()
    return process


def _finish(process):
    process.join()
    assert process.exitcode == 0


def _wait(process, until):
    while process.is_alive() and not until():
        time.sleep(0.001)


def _half_written(folder, since):
    """The piece that is being written, if any. An earlier kill may have left others."""
    pieces = {"model": folder.model, "checkpoint": folder.checkpoint, "export": folder.export}
    for name, path in pieces.items():
        with suppress(FileNotFoundError):
            if path.with_name(f".partial-{path.name}").stat().st_mtime > since:
                return name
    return None


def _kill(process, folder, moment, draw):
    """Where the kill struck, or None if the run had ended by then."""
    began = time.time()
    for _ in range(draw.integers(1, 4)):  # the record as the run starts, and then checkpoints
        _wait(
            process,
            lambda seen=folder.get_modification_times(): folder.get_modification_times() != seen,  # noqa: B008
        )
    if moment == "any":
        time.sleep(draw.uniform(0, 0.5))
    else:
        _wait(process, lambda: _half_written(folder, began) == moment)
    process.kill()
    process.join()
    assert process.exitcode in (0, -9)
    if not process.exitcode:
        return None
    struck = _half_written(folder, began)
    return f"writing the {struck}" if struck else "between saves"


def _outcome(path):
    return keras_seq.load(path).keras_model.get_weights(), RunFolder(path).read().metrics


def survives(task, scratch, moments, seed=0, **options):
    """Assert that a run killed at each of `moments` ends as an unbroken one, and count the kills.

    A moment is "any", or the piece to strike while it is written: "model", "checkpoint", "export".
    """
    draw, data, struck = np.random.default_rng(seed), CASES[task].write(scratch), Counter()
    _finish(_started(task, data, Path(scratch, "unbroken"), options))
    weights, metrics = _outcome(Path(scratch, "unbroken"))
    left = list(moments)
    while left:
        folder = RunFolder(Path(scratch, f"killed-{struck.total()}-{draw.integers(10**9)}"))
        while left and (
            where := _kill(_started(task, data, folder.path, options), folder, left[0], draw)
        ):
            struck[where] += 1
            del left[0]
            if folder.checkpoint.exists():
                keras_seq.load(folder.path)
        if left:  # the run got to its end first, so the rest strike a new one
            left[0] = "any"
        else:
            _finish(_started(task, data, folder.path, options))
        found = _outcome(folder.path)
        assert found[1] == metrics
        for ours, theirs in zip(found[0], weights, strict=True):
            np.testing.assert_array_equal(ours, theirs)
        assert (folder.export / "saved_model.pb").exists()
        assert not list(folder.path.rglob(".partial-*"))
    return struck
