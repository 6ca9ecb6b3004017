"""Checks a user's data against their model, and holds out validation and test sequences."""

import warnings
from dataclasses import dataclass
from typing import Any

import keras

from keras_seq._compat import all_layers, get_compiled_metrics
from keras_seq.data.splits import count_overlaps
from keras_seq.errors import InputError
from keras_seq.tasks.base.sequences import Sequences
from keras_seq.tasks.base.splits import Splits, split
from keras_seq.tasks.custom import probing
from keras_seq.tasks.custom.metrics import Metrics
from keras_seq.tasks.custom.objective import Objective
from keras_seq.tasks.custom.options import Options


@dataclass(frozen=True, kw_only=True)
class ModelSplits(Splits[Sequences]):
    model: keras.Model
    loss: Any
    metrics: Metrics
    metric_names: list[str]  # "loss" first


def read_splits(model: keras.Model, data: Any, options: Options) -> ModelSplits:
    if not isinstance(model, keras.Model):
        raise InputError(f"train needs a keras.Model first, and got a {type(model).__name__}.")
    if any(getattr(layer, "stateful", False) for layer in all_layers(model)):
        raise InputError("train carries the state itself. Leave stateful off, and set truncation.")
    loss = getattr(model, "loss", None) if options.loss is None else options.loss
    objective = Objective(loss)
    whole = probing.read_examples(model, objective, data, "data", options.sample_weight)
    metrics, metric_names = _make_metrics(model, objective, whole, options)

    def read(source: Any) -> Sequences:
        name = "test" if source is options.test else "validation"
        return probing.read_examples(model, objective, source, name)

    def hold_out(rest: Sequences, fraction: float) -> tuple[Sequences, Sequences]:
        size, grouped = fraction * len(whole), options.group_duplicates
        rest, part = rest.split_off(size, options.seed, grouped, options.release_seen)
        if not len(rest) or not rest.lengths.all():
            raise InputError(
                "validation and test leave nothing to train on. Give more data, or set them to 0."
            )
        return rest, part

    parts = split(whole, data, options, read=read, hold_out=hold_out, default_validation=0)
    fingerprints = {name: part.fingerprint for name, part in parts.items()}
    keys = {name: part.keys for name, part in parts.items()}
    if options.class_weight:  # a run from before this option has no stored value to compare
        fingerprints["class_weight"] = str(options.class_weight)
    return ModelSplits(
        parts=parts,
        fingerprints=fingerprints,
        overlaps=count_overlaps(keys, "sequences"),
        keys=keys,
        model=model,
        loss=loss,
        metrics=metrics,
        metric_names=metric_names,
    )


def _make_metrics(
    model: keras.Model, objective: Objective, examples: Sequences, options: Options
) -> tuple[Metrics, list[str]]:
    """The metrics, and the names of their results."""
    sample = probing.make_sample_batch(model, examples)
    given = options.metrics, options.weighted_metrics
    try:
        metrics = Metrics(objective, *given)
        return metrics, metrics.check(model, sample)
    except InputError as error:
        if given != tuple(get_compiled_metrics(model)):
            raise
        # They were compiled for `model.fit`, so they should not stop this training.
        warnings.warn(f"The compiled metrics are left out. {error}", stacklevel=2)
    metrics = Metrics(objective, None, None)
    return metrics, metrics.check(model, sample)
