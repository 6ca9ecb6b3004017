"""Checks a user's data against their model, and holds out validation and test sequences."""

from dataclasses import dataclass
from typing import Any

import keras

from keras_seq._compat import all_layers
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
    metrics = Metrics(objective, options.metrics, options.weighted_metrics)

    def read(source: Any) -> Sequences:
        name = "test" if source is options.test else "validation"
        return probing.read_examples(model, objective, source, name)

    def hold_out(rest: Sequences, fraction: float) -> tuple[Sequences, Sequences]:
        rest, part = rest.split_off(fraction * len(whole), options.seed, options.group_duplicates)
        if not len(rest) or not rest.lengths.all():
            raise InputError(
                "validation and test leave nothing to train on. Give more data, or set them to 0."
            )
        return rest, part

    parts = split(whole, data, options, read=read, hold_out=hold_out, default_validation=0)
    fingerprints = {name: part.fingerprint for name, part in parts.items()}
    if options.class_weight:  # a run from before this option has no stored value to compare
        fingerprints["class_weight"] = str(options.class_weight)
    return ModelSplits(
        parts=parts,
        fingerprints=fingerprints,
        overlaps=count_overlaps({name: part.keys for name, part in parts.items()}, "sequences"),
        model=model,
        loss=loss,
        metrics=metrics,
        metric_names=metrics.check(model, probing.make_sample_batch(model, whole)),
    )
