"""Calls Keras callbacks from the training loop, as `model.fit` would."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from string import Formatter
from typing import Any

import keras
import numpy as np
from keras import callbacks as builtin

from keras_seq._types import Tensor
from keras_seq.data.splits import array_key
from keras_seq.errors import InputError
from keras_seq.tasks.custom.data import ModelSplits
from keras_seq.tasks.custom.metrics import Metrics, Tally
from keras_seq.tasks.custom.options import Options
from keras_seq.training.batches import Batch
from keras_seq.training.checkpoint import Position
from keras_seq.training.cluster import read_cluster
from keras_seq.training.job import Job
from keras_seq.training.soap import Soap
from keras_seq.training.train_step import TrainStep

# By name, since not every version of Keras has them all.
_UNSUPPORTED = {
    "BackupAndRestore": "Every run keeps a checkpoint: set out and resume=True.",
    "CallbackList": "Pass its callbacks in a plain list.",
    "OrbaxCheckpoint": "Use ModelCheckpoint, or set out and resume=True.",
    "ProgbarLogger": "The run has its own progress bar: set verbose=True.",
    "SwapEMAWeights": "The run averages the weights itself, so leave it out.",
}
_MONITORS = builtin.EarlyStopping, builtin.ModelCheckpoint, builtin.ReduceLROnPlateau
_SCHEDULERS = builtin.LearningRateScheduler, builtin.ReduceLROnPlateau


def has_own_patience(callbacks: Any) -> bool:
    """Whether a callback waits for a plateau, which the run's own `patience` would cut short."""
    waiting = builtin.EarlyStopping, builtin.ReduceLROnPlateau
    return any(isinstance(callback, waiting) for callback in keras.tree.flatten(callbacks))


class KerasCallbacks:
    """The `Callbacks` of a job. Its learner must report each step to `on_batch`."""

    def __init__(
        self,
        options: Options,
        job: Job,
        data: ModelSplits,
        validation: Callable[[], Iterable[Batch]] | None,
    ) -> None:
        self._given = keras.tree.flatten(options.callbacks)
        self._model, self._schedule, self._metrics = job.model, job.schedule, data.metrics
        self._validation = validation
        self._verbose = options.verbose
        self._names = names = data.metric_names
        _check(self._given, data.metrics, [*names, *(f"val_{x}" for x in names if validation)])
        self._epoch: int | None = None  # None between epochs
        self._logs: dict[str, float] = {}  # of the last epoch
        self._steps_by_weights: dict[bytes, int] = {}  # at the end of each epoch
        self.stopped = False

    @contextmanager
    def attach(self, learner: TrainStep, position: Position) -> Iterator[None]:
        model, steps = self._model, self._schedule.steps
        self._learner, self._position = learner, position
        if position.learning_rate is None and any(isinstance(x, _SCHEDULERS) for x in self._given):
            position.learning_rate = self._schedule.learning_rate
        # Not the learner's optimizer, whose variables would be saved as the compiled optimizer's.
        self._optimizer = Soap(self._schedule.learning_rate)
        self._optimizer.iterations.assign(position.step)
        self._show_rate(self._get_rate(self._schedule.learning_rate))
        own_optimizer = getattr(model, "optimizer", None)
        model.optimizer, model.stop_training = self._optimizer, False
        try:
            self._callbacks = builtin.CallbackList(
                self._given,
                add_history=True,
                model=model,
                verbose=int(self._verbose),
                epochs=steps and math.ceil(steps / learner.steps_per_epoch),
                steps=learner.steps_per_epoch,
            )
            self._callbacks.on_train_begin()
            yield
        finally:
            model.optimizer = own_optimizer

    def begin_step(self, learning_rate: float) -> float:
        epoch, self._batch = divmod(self._position.step, self._learner.steps_per_epoch)
        if self._epoch is None:
            self._epoch, self._tally = epoch, Tally(self._metrics)
            self._callbacks.on_epoch_begin(epoch)
            if self._batch and self._position.learning_rate is not None:
                self._show_rate(self._position.learning_rate)  # resumed: this epoch has its rate
        self._callbacks.on_train_batch_begin(self._batch)
        self._notice_new_rate()
        self._show_rate(rate := self._get_rate(learning_rate))
        return rate

    def on_batch(self, batch: Batch, loss: float, outputs: Tensor, weights: Tensor) -> None:
        self._tally.update(batch, loss, outputs, weights)

    def end_step(self, finite: bool) -> None:
        self._optimizer.iterations.assign(self._position.step)
        # The loss of no targets is NaN here and 0 in Keras, and must not look like divergence.
        logs = self._tally.result() if self._tally.count else dict.fromkeys(self._names, 0.0)
        if not finite:  # only a callback that answers this, as TerminateOnNaN does, ends it quietly
            logs["loss"], self._model.stop_training = math.nan, False
        self._callbacks.on_train_batch_end(self._batch, logs)
        is_last_batch = self._batch + 1 == self._learner.steps_per_epoch
        if finite and (is_last_batch or self._model.stop_training):
            self.end_epoch()
        self._notice_new_rate()
        self.stopped = bool(self._model.stop_training)

    def end_epoch(self) -> None:
        if self._epoch is None:
            return
        self._logs = self._tally.result()
        if self._validation:
            self._logs |= {f"val_{x}": y for x, y in self._validate(self._validation()).items()}
        self._steps_by_weights[array_key(*self._model.get_weights())] = self._position.step
        self._callbacks.on_epoch_end(self._epoch, self._logs)
        self._epoch = None

    def end_training(self) -> int | None:
        before = array_key(*self._model.get_weights())
        self._callbacks.on_train_end(self._logs)
        weights = self._model.get_weights()
        if (key := array_key(*weights)) == before or not all(np.isfinite(x).all() for x in weights):
            return None
        return self._steps_by_weights.get(key, self._position.step)

    def _validate(self, batches: Iterable[Batch]) -> dict[str, float]:
        tally, callbacks = Tally(self._metrics), self._callbacks

        def announce() -> Iterator[Batch]:
            for index, batch in enumerate(batches):
                callbacks.on_test_batch_begin(index)
                yield batch
                callbacks.on_test_batch_end(index, tally.result())
                if self._model.stop_evaluating:
                    return

        self._model.stop_evaluating = False
        callbacks.on_test_begin()
        self._learner.evaluate(announce(), tally.update)
        callbacks.on_test_end(logs := tally.result())
        return logs

    def _get_rate(self, scheduled: float) -> float:
        own = self._position.learning_rate
        return scheduled if own is None else own

    def _show_rate(self, rate: float) -> None:
        self._optimizer.learning_rate = self._shown_rate = float(np.float32(rate))

    def _notice_new_rate(self) -> None:
        """A rate that a callback sets replaces the schedule for the rest of the run."""
        if (rate := float(self._optimizer.learning_rate.numpy())) != self._shown_rate:
            self._position.learning_rate = self._shown_rate = rate


def _check(callbacks: list[Any], metrics: Metrics, logged: list[str]) -> None:
    """Raise for a callback that would fail, or do nothing, once training has begun."""
    if read_cluster().workers > 1:
        raise InputError(
            "callbacks cannot run on several machines, which could disagree on when to stop. "
            "Leave them out, or train on one machine."
        )
    known: list[str] | None = [*logged, "learning_rate"]
    for callback in callbacks:
        kind = type(callback)
        if not isinstance(callback, builtin.Callback):
            raise InputError(
                f"callbacks holds {callback!r}, which is not a Keras callback. Give objects such "
                "as keras.callbacks.EarlyStopping(), and wrap a function in a LambdaCallback."
            )
        for name, remedy in _UNSUPPORTED.items():
            if isinstance(callback, getattr(builtin, name, ())):
                raise InputError(f"{name} does not work with keras_seq.train. {remedy}")
        if kind is builtin.LambdaCallback or not kind.__module__.startswith("keras."):
            known = None  # it may add to the logs
        if known:
            _check_logs(callback, known)
        if isinstance(callback, _MONITORS) and callback.mode == "auto":
            # Keras would look the metric up in the compiled model.
            if not (mode := metrics.get_mode(callback.monitor.removeprefix("val_"))):
                raise InputError(
                    f"{kind.__name__} cannot tell whether {callback.monitor!r} should rise or "
                    "fall. Give it mode='max' or mode='min'."
                )
            callback.mode = mode


def _check_logs(callback: Any, known: list[str]) -> None:
    needed = [callback.monitor] if isinstance(callback, _MONITORS) else []
    if isinstance(callback, builtin.ModelCheckpoint):
        fields = [field for _, field, *_ in Formatter().parse(callback.filepath) if field]
        needed = [*needed, *fields] if callback.save_best_only else fields
        known = [*known, "epoch"]
        if callback.save_freq != "epoch":
            known = [*(name for name in known if not name.startswith("val_")), "batch"]
    if missing := [name for name in needed if name not in known]:
        raise InputError(
            f"{type(callback).__name__} needs {missing[0]!r}, but its logs will have only "
            f"{', '.join(known)}. Name one of those, or add to metrics. Names with val_ need "
            "validation data, and come at the end of an epoch."
        )
