"""Keeps many runs from filling the memory.

XLA never frees what it has compiled, which is tens of megabytes a run. So only the first few runs
are made in this process, and the others in helper processes that are each replaced after as many.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from dataclasses import asdict
from typing import IO, Any, Self

from keras_seq._startup import load_keras
from keras_seq.tasks.choosing.attempt import Attempt, OutOfTime
from keras_seq.tasks.choosing.outcome import Outcome

RUNS_A_PROCESS = 8  # a new one takes seconds to load TensorFlow
_NEWS_SECONDS = 0.25


class Runner:
    def __init__(self) -> None:
        self._helper: subprocess.Popen[bytes] | None = None
        self._runs = 0
        self._stays = False  # the runs need something that only this process has

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss()

    def outcome(self, attempt: Attempt, metric: str) -> Outcome:
        if self._runs % RUNS_A_PROCESS == 0:
            self._dismiss()
        self._runs += 1
        if self._runs > RUNS_A_PROCESS and not self._stays and (order := _order(attempt, metric)):
            if outcome := self._elsewhere(attempt, order):
                return outcome
            self._stays = True
            self._dismiss()
        return attempt.outcome(metric)

    def _elsewhere(self, attempt: Attempt, order: bytes) -> Outcome | None:
        """None if the helper cannot import something in the order."""
        helper = self._helper = self._helper or subprocess.Popen(
            [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!a}; {_SERVE}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **_own_process_group(),
        )
        assert helper.stdin and helper.stdout
        try:
            with suppress(OSError):  # a closed pipe, which on Windows is no BrokenPipeError
                pickle.dump(order, helper.stdin)
                helper.stdin.flush()
            for news in map(json.loads, helper.stdout):
                if news is None:
                    return None
                if isinstance(news, dict):
                    attempt.used, attempt.fingerprints = news["used"], news["fingerprints"]
                    return Outcome(**news["outcome"])
                attempt.on_step(news)
        except OutOfTime:
            self._dismiss()
            return Outcome("out of time")
        except KeyboardInterrupt:
            with suppress(OSError):  # Windows cannot send it without a console
                _interrupt(helper)
                helper.communicate()  # while it saves a checkpoint
            raise
        ending = f"Its process ended with the status {helper.wait()}, perhaps for lack of memory."
        self._dismiss()
        return Outcome("failed", ending)

    def _dismiss(self) -> None:
        if helper := self._helper:
            self._helper = None
            with suppress(OSError), helper:
                helper.kill()


def _own_process_group() -> dict[str, Any]:
    """So that a helper hears of a Ctrl-C once, from `_interrupt`."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def _interrupt(helper: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":  # where Ctrl-Break is the only one that a single group can be sent
        helper.send_signal(signal.CTRL_BREAK_EVENT)
    else:
        helper.send_signal(signal.SIGINT)


def _listen_for_interrupt() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform == "win32":  # as a SIGINT, which training puts off until its step has ended
        signal.signal(signal.SIGBREAK, lambda *_: signal.raise_signal(signal.SIGINT))


def _order(attempt: Attempt, metric: str) -> bytes | None:
    """None where another process could not do the same. This pickle is never stored."""
    load_keras()
    import keras
    import tensorflow as tf

    if tf.distribute.has_strategy() or tf.config.get_visible_devices("GPU") or not sys.executable:
        return None
    threading = tf.config.threading
    set_up = (
        threading.get_intra_op_parallelism_threads(),
        threading.get_inter_op_parallelism_threads(),
    )
    if any(set_up) or keras.config.dtype_policy().name != "float32":
        return None
    try:
        return pickle.dumps((attempt.task, attempt.data, attempt.options, attempt.predict, metric))
    except (AttributeError, TypeError, pickle.PicklingError):  # such as a lambda
        return None


_SERVE = f"from {__name__} import serve; serve()"


def serve() -> None:
    """A helper's whole life: orders on its standard input, and news on its standard output."""
    _listen_for_interrupt()
    warnings.simplefilter("ignore")  # the first runs have given them
    news = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            _carry_out(pickle.load(sys.stdin.buffer), news)


def _carry_out(order: bytes, news: IO[str]) -> None:
    told = 0.0

    def tell(message: Any) -> None:
        try:
            print(json.dumps(message), file=news, flush=True)
        except OSError:  # the caller was killed, and a resume needs the run's folder
            os._exit(1)

    def on_step(spent: float) -> None:
        nonlocal told
        if time.monotonic() > told + _NEWS_SECONDS:
            told = time.monotonic()
            tell(spent)

    load_keras()
    try:
        task, data, options, predict, metric = pickle.loads(order)
    except Exception:  # such as a cell from a script or a notebook
        return tell(None)
    attempt = Attempt(task, data, options, on_step, predict)
    outcome = asdict(attempt.outcome(metric))
    tell({"outcome": outcome, "used": attempt.used, "fingerprints": attempt.fingerprints})
