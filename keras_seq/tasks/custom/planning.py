"""Checks a user's model against their data, and sets up its run."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import keras

from keras_seq.data.duplicates import overlaps
from keras_seq.errors import InputError
from keras_seq.tasks.custom import probing
from keras_seq.tasks.custom.examples import Examples, Shuffled
from keras_seq.tasks.custom.exporting import Exporter
from keras_seq.tasks.custom.objective import Objective
from keras_seq.tasks.custom.options import Options
from keras_seq.tasks.custom.predictor import Predictor
from keras_seq.tasks.options import is_fraction
from keras_seq.tasks.running import Plan, Run
from keras_seq.training.batches import Batch, Truncation
from keras_seq.training.devices import Hardware

_DEFAULT_EPOCHS, _LEAST_DEFAULT_STEPS = 20, 500
_LAG_STEPS = 96
_VALIDATION_STEPS = 1024  # at a time, under truncation


def plan(model: keras.Model, data: Any, run: Run[Options], hardware: Hardware) -> Plan:
    if not isinstance(model, keras.Model):
        raise InputError(f"train needs a keras.Model first, and got a {type(model).__name__}.")
    if any(getattr(layer, "stateful", False) for layer in model._flatten_layers()):
        raise InputError("train carries the state itself. Leave stateful off, and set truncation.")
    options = run.options.filled(loss=getattr(model, "loss", None))
    objective = Objective(options.loss)
    parts = _split(model, objective, data, options)
    run.use_data({name: part.fingerprint for name, part in parts.items()})
    train, validation = parts["train"], parts.get("val")
    if not model.trainable_variables:
        raise InputError("The model has nothing to learn. Add a readout, such as a Dense layer.")
    example = probing.probe(model, train)
    streams = probing.streams(model, example)
    if options.truncation and not (streams and train.per_step):
        raise InputError(
            "truncation needs one label a step, and a model that can run in pieces: an Input of "
            "shape (None, ...), and no layer that looks across time except keras_seq's, reading "
            "forwards. Change the model, or leave truncation out."
        )

    options = options.filled(
        batch_size=hardware.divisible(min(32, len(train))),
        learning_rate=5e-3,
        weight_decay=0.01,
        precision="float32",  # a model of one's own has a dtype policy of its own
    )
    rows = int(options.batch_size or 0)
    truncation = Truncation.of(options.truncation) if options.truncation else None
    batches = Shuffled(train, rows, truncation, options.seed)
    if not options.has_budget:
        steps = max(_DEFAULT_EPOCHS * batches.steps_per_epoch, _LEAST_DEFAULT_STEPS)
        options = replace(options, steps=steps)

    def validation_batches() -> Iterator[Batch]:
        piece = max(truncation.k2, _VALIDATION_STEPS) if truncation else None
        return (batch for _, batch in parts["val"].in_order(rows, piece))

    job = options.job(
        model=model,
        loss=objective,
        data=batches,
        validation=validation_batches if validation else None,
        unit="steps" if train.per_step else "sequences",
        lag_batch=_lag_batch(validation or train, rows) if streams else None,
    )
    predictor = Predictor(model, options.loss)
    exporter = Exporter(predictor, validation or train)
    exporter.streams = streams
    held_out = {
        name: partial(predictor._evaluate, parts[name], objective)
        for name in sorted(parts.keys() - {"train"}, reverse=True)
    }
    sizes = ", ".join(f"{name} {len(part):,}" for name, part in parts.items())
    notes = [f"Sequences: {sizes}", f"Model: {model.name}, {model.count_params():,} weights"]
    repeated = overlaps({name: part.keys for name, part in parts.items()}, "sequences")
    return Plan(options, job, predictor, held_out, notes, exporter=exporter, overlaps=repeated)


def _split(
    model: keras.Model, objective: Objective, data: Any, options: Options
) -> dict[str, Examples]:
    train = probing.checked(model, objective, data, "data")
    size, parts = len(train), {}
    for name, option in (("test", "test"), ("val", "validation")):
        wanted = getattr(options, option)
        if wanted is not None and not is_fraction(wanted):
            parts[name] = probing.checked(model, objective, wanted, option)
        elif wanted:
            train, parts[name] = train.split_off(
                wanted * size, options.seed, options.group_duplicates
            )
        if not len(train) or not train.lengths.all():
            raise InputError(
                f"{option} leaves nothing to train on. Give more data, or set it to 0."
            )
    return {"train": train} | parts


def _lag_batch(examples: Examples, rows: int) -> Batch:
    longest = examples.lengths.argsort()[::-1][:rows]
    steps = int(examples.lengths[longest].min())
    steps = min(steps, _LAG_STEPS) if examples.per_step else steps
    return examples.batch(longest, rows, 0, steps, masked=False)
