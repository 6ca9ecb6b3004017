"""Keeps many trials from filling the memory.

XLA never frees what it has compiled, which is tens of megabytes a run. So only the first few
trials run in this process. The rest run in a worker process, which is replaced after as many.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent import futures
from contextlib import suppress
from functools import cache
from typing import Any

import loky

from keras_seq._startup import load_keras
from keras_seq.model_selection.experiment import Experiment
from keras_seq.model_selection.trial import OnStep, OutOfTime, Trial
from keras_seq.model_selection.trial_result import TrialResult

TRIALS_PER_PROCESS = 8  # a new process takes seconds to load TensorFlow
_PROGRESS_SECONDS = 0.1


class WorkerPool:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._executor: Any = None
        self._count = 0
        self._local_only = False  # the trials need something that only this process has

    def run(self, trial: Trial, on_step: OnStep) -> TrialResult:
        if self._count % TRIALS_PER_PROCESS == 0:
            self.close()
        self._count += 1
        wants_worker = self._count > TRIALS_PER_PROCESS and not self._local_only
        if wants_worker and _can_use_worker() and (pickles := _pickle(self._experiment, trial)):
            if result := self._run_remotely(pickles, on_step):
                return result
            self._local_only = True
            self.close()
        return trial.run(self._experiment, on_step)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def _run_remotely(self, pickles: list[bytes], on_step: OnStep) -> TrialResult | None:
        if not self._executor:
            self._pipe, workers_end = multiprocessing.Pipe()
            env = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}  # or loky replaces it too, with a warning
            self._executor = loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(workers_end,), env=env
            )
        future, training = self._executor.submit(_run_in_worker, *pickles), False
        try:
            while not future.done() or self._pipe.poll():
                if self._pipe.poll(_PROGRESS_SECONDS):
                    training = True
                    on_step(self._pipe.recv())
            return future.result()
        except OutOfTime:
            self.close()
            return TrialResult("out of time")
        except futures.BrokenExecutor:
            self.close()
            return TrialResult("failed", "Its process died, perhaps for lack of memory.")
        except KeyboardInterrupt:
            if training:
                self._pipe.send("interrupt")
                futures.wait([future])  # while it saves a checkpoint
            raise


def _can_use_worker() -> bool:
    """False if this process has a set-up that a new one would lack, or cannot start one."""
    load_keras()
    import keras
    import tensorflow as tf

    return not (
        tf.distribute.has_strategy()
        or tf.config.get_visible_devices("GPU")
        or tf.config.threading.get_intra_op_parallelism_threads()
        or tf.config.threading.get_inter_op_parallelism_threads()
        or keras.config.dtype_policy().name != "float32"
        or multiprocessing.current_process().daemon
        or not sys.executable
    )


def _pickle(*values: Any) -> list[bytes] | None:
    """Not with loky's pickler, whose copy of a script's cell Keras would not have registered."""
    try:
        return list(map(pickle.dumps, values))
    except (AttributeError, TypeError, pickle.PicklingError):  # such as a lambda
        return None


# The rest runs in the worker.

_parent: Any = None  # the pipe that progress goes up, and Ctrl-C comes down
_load_experiment = cache(pickle.loads)  # the same object each time, which keeps its data


def _start_worker(pipe: Any) -> None:
    global _parent
    _parent = pipe
    warnings.simplefilter("ignore")  # the first trials have given them
    # Ctrl-C may come from both the terminal and the parent. Training acts on the first alone.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_watch_parent, daemon=True).start()


def _watch_parent() -> None:
    with suppress(EOFError, OSError):
        while _parent.recv():
            signal.raise_signal(signal.SIGINT)
    os._exit(1)  # the parent was killed, and resuming needs the lock on the run's folder


def _run_in_worker(pickled_experiment: bytes, pickled_trial: bytes) -> TrialResult | None:
    """None if this process cannot import a part of the trial, such as a notebook's cell."""
    next_report = 0.0

    def report_progress(spent: float) -> None:
        nonlocal next_report
        if time.monotonic() >= next_report:
            next_report = time.monotonic() + _PROGRESS_SECONDS
            _parent.send(spent)

    load_keras()
    try:
        experiment, trial = _load_experiment(pickled_experiment), pickle.loads(pickled_trial)
    except Exception:  # importing a user's module may raise anything
        return None
    return trial.run(experiment, report_progress)
