"""Builds the model, the batches and the scores of a recogniser's run, from a task's pieces."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.layers import Bidirectional, Recurrent
from keras_seq.losses.ctc import ctc_loss, frames_needed
from keras_seq.tasks.recognition import defaults, language
from keras_seq.tasks.recognition.batches import AugmentedBatches, Examples, RidgeBatches
from keras_seq.tasks.recognition.exporting import RecognitionExporter
from keras_seq.tasks.recognition.held_out import HeldOut
from keras_seq.tasks.recognition.inputs import Inputs, Records, labels_of, warn_of
from keras_seq.tasks.recognition.model import RecognitionModel
from keras_seq.tasks.recognition.options import PARTS, RecognitionOptions
from keras_seq.tasks.recognition.predictor import Recognising
from keras_seq.tasks.running import Plan
from keras_seq.training.generators import seed_generators
from keras_seq.training.ridge import one_pass

_SAVE_SECONDS = 30.0
_SMOOTHING = 0.05  # of a symbol's label


class Pieces(NamedTuple):
    examples: Callable[[Records], Examples]
    size: Callable[[Any, np.ndarray], defaults.Size]  # from the options and each record's frames
    network: Callable[[Any, list[str]], RecognitionModel]  # from the filled options and the labels
    predictor: type[Recognising]
    exporter: type[RecognitionExporter]


def planned(inputs: Inputs, options: RecognitionOptions, pieces: Pieces, gpu: bool) -> Plan:
    train, text, unit = inputs.parts["train"], inputs.mode == "text", f"{inputs.kind.item}s"
    examples = pieces.examples(train)
    if text and not (fits := _alignable(train, examples.frames, inputs.kind.item)).all():
        train = list(compress(train, fits))
        examples = pieces.examples(train)
    truths = labels_of(train)
    labels = sorted(set("".join(truths) if text else truths))
    options = defaults.with_readout(replace(options, mode=inputs.mode))
    options = defaults.filled(options, pieces.size(options, examples.frames), len(train), gpu)
    decoder = language.given(options, labels, truths)

    seed_generators(options.seed)
    model = pieces.network(options, labels)
    model.readout.kernel.assign(0.1 * model.readout.kernel)
    predictor = pieces.predictor(model, decoder, options.stored())
    parts = {name: records for name, records in inputs.parts.items() if name != "train"}
    for name, part in parts.items():
        predictor._warn_of_unknown(f"The {PARTS[name]} data", labels_of(part))
    targets, order = predictor._targets(truths), (int(options.batch_size or 0), options.seed)
    if model.design.ridge:
        batches, validation = partial(RidgeBatches, len(labels)), None
        if records := parts.get("val"):
            classes = predictor._targets(labels_of(records))
            validation = partial(one_pass, batches(pieces.examples(records), classes, 0, *order))
        solved, repeats = batches(examples, targets, options.augment, *order), not options.augment
        job = options.ridge_job(model, model.readout, solved, validation, repeats, unit=unit)
    else:
        data, loss = (
            AugmentedBatches(examples, targets, options.augment, *order),
            LOSSES[inputs.mode],
        )
        job = options.job(model, loss, data, None, unit=unit, save_seconds=_SAVE_SECONDS)
    held = HeldOut(predictor, parts, set(truths))
    if "val" in parts:
        job = replace(job, validation=lambda _: held.validate(), chance=lambda: held.chance)
    scores = {name: partial(held.metrics, name) for name in parts}
    notes = _notes(inputs, train, options, model) + language.notes(decoder, truths)
    exporter = pieces.exporter(predictor, parts.get("val") or train)
    return Plan(
        options, job, predictor, scores, notes, held.report, held.finish, exporter, inputs.overlaps
    )


def recurrent_layers(options: RecognitionOptions) -> list[keras.layers.Layer]:
    """The options' defaults must be filled in."""
    flags = {"return_sequences": True, "zero_output_for_mask": True}
    layers = []
    for number, cells in enumerate(zip(options.make_cells(), options.make_cells(), strict=True), 1):
        layer = Recurrent(cells[0], name=f"layer_{number}", **flags)
        if options.bidirectional:
            backward = Recurrent(cells[1], name=layer.name, go_backwards=True, **flags)
            layer = Bidirectional(layer, backward_layer=backward, name=layer.name)
        layers.append(layer)
    return layers


def _symbol_loss(classes: Tensor, logits: Tensor) -> Tensor:
    """A row of class -1 holds no symbol, and should get even chances."""
    logs = tf.nn.log_softmax(logits)
    wanted = (1 - _SMOOTHING) * tf.one_hot(classes, logits.shape[1]) + _SMOOTHING / logits.shape[1]
    wanted = tf.where(classes[:, None] < 0, 1 / logits.shape[1], wanted)
    return -tf.reduce_sum(wanted * logs, axis=1)


def _text_loss(tokens: Tensor, outputs: Nest) -> Tensor:
    losses = ctc_loss(tokens, *outputs)
    return tf.where(tf.math.is_inf(losses), 0.0, losses)  # augmenting has made the row too short


LOSSES = {"symbol": _symbol_loss, "text": _text_loss}


def _alignable(records: Records, frames: np.ndarray, item: str) -> np.ndarray:
    needed = np.array(list(map(frames_needed, labels_of(records))))
    short = [
        f"{records[x].place}: {records[x].label!r:.60} needs {needed[x]} frames, and its {item} "
        f"gives {frames[x]}."
        for x in np.flatnonzero(needed > frames)
    ]
    if len(short) > len(records) / 2:
        raise InputError(
            f"Most {item}s are too short to spell their labels. {short[0]} If the labels are "
            f"names, set mode='symbol'. Otherwise give each {item} one line, with its own label."
        )
    warn_of(short, f"{item.title()}s left out of training, as too short to spell their labels")
    return needed <= frames


def _notes(
    inputs: Inputs, train: Records, options: RecognitionOptions, model: RecognitionModel
) -> list[str]:
    kind, sizes = inputs.kind, []
    for name, records in (inputs.parts | {"train": train}).items():
        people = len(kind.people(records))
        by = f" by {people:,} {kind.person}s" * (people > 1)
        sizes.append(f"{PARTS.get(name, name)} {len(records):,}{by}")
    left_out = inputs.left_out + len(inputs.parts["train"]) - len(train)
    cell = options.cell if isinstance(options.cell, str) else "own cell"
    learned = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    classes = "characters" if model.design.text else "classes"
    return [
        f"{kind.item.title()}s: {', '.join(sizes)}" + f"; {left_out:,} left out" * bool(left_out),
        f"Mode: {options.mode}, with {len(model.design.labels):,} {classes} and labels such as "
        f"{train[0].label!r:.60}",
        f"Model: {'bidirectional ' * options.bidirectional}{cell}, {options.layers} x "
        f"{options.units} units, {learned:,} learned weights"
        + " in a ridge readout"
        * model.design.ridge,
    ]
