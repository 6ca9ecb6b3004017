"""Builds the model and the batches of a `handwriting` run."""

from dataclasses import replace
from functools import partial
from itertools import compress

import keras
import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.data.ink import Ink
from keras_seq.errors import InputError
from keras_seq.layers import Bidirectional, Recurrent
from keras_seq.losses.ctc import ctc_loss, frames_needed
from keras_seq.tasks.handwriting import defaults, language
from keras_seq.tasks.handwriting.batches import InkBatches, Measures, RidgeBatches, measured
from keras_seq.tasks.handwriting.held_out import HeldOut
from keras_seq.tasks.handwriting.inputs import Inputs, warn_of
from keras_seq.tasks.handwriting.model import Design, InkModel
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.handwriting.points import Points
from keras_seq.tasks.handwriting.predictor import Recogniser
from keras_seq.tasks.running import Plan
from keras_seq.training.devices import Hardware
from keras_seq.training.job import Job
from keras_seq.training.ridge import one_pass

_SAVE_SECONDS = 30.0
_SMOOTHING = 0.05  # of a symbol's label


def plan(inputs: Inputs, options: Options, hardware: Hardware) -> Plan:
    mode, sampling = inputs.mode, defaults.SAMPLING[inputs.mode]
    train = inputs.parts["train"]
    points = Points(ink.strokes for ink in train)
    measures = measured(points, sampling)
    if mode == "text" and not (fits := _alignable(train, measures.frames)).all():
        train, measures = list(compress(train, fits)), Measures(*(x[fits] for x in measures))
        points = Points(ink.strokes for ink in train)
    truths = [str(ink.label) for ink in train]
    labels = sorted(set("".join(truths) if mode == "text" else truths))
    options = defaults.filled(replace(options, mode=mode), measures.frames, hardware)
    decoder = language.given(options, labels, truths)

    keras.utils.set_random_seed(int(options.seed))
    model = network(options, labels)
    predictor = Recogniser(model, decoder, options.stored())
    job = _job(options, predictor, (points, measures, predictor._targets(truths)), inputs)
    parts = {name: inks for name, inks in inputs.parts.items() if name != "train"}
    held = HeldOut(predictor, parts, set(truths))
    if "val" in parts:
        job = replace(job, validation=lambda _: held.validate(), chance=lambda: held.chance)
    scores = {name: partial(held.metrics, name) for name in parts}
    notes = _notes(inputs, train, options, model) + language.notes(decoder, truths)
    return Plan(options, job, predictor, scores, notes, held.report, held.finish)


def _job(
    options: Options,
    predictor: Recogniser,
    train: tuple[Points, Measures, np.ndarray],
    inputs: Inputs,
) -> Job:
    assert options.batch_size
    model, mode, order = predictor.keras_model, inputs.mode, (int(options.batch_size), options.seed)
    if not model.design.ridge:
        data = InkBatches(*train, mode, options.augment, *order)
        return options.job(model, LOSSES[mode], data, None, unit="inks", save_seconds=_SAVE_SECONDS)
    batches, validation = partial(RidgeBatches, len(model.design.labels)), None
    if inks := inputs.parts.get("val"):
        points = Points(ink.strokes for ink in inks)
        targets = predictor._targets([str(ink.label) for ink in inks])
        held = batches(points, measured(points, defaults.SAMPLING[mode]), targets, mode, 0, *order)
        validation = partial(one_pass, held)
    data, repeats = batches(*train, mode, options.augment, *order), not options.augment
    return options.ridge_job(model, model.readout, data, validation, repeats, unit="inks")


def network(options: Options, labels: list[str]) -> InkModel:
    """The options' defaults must be filled in."""
    assert options.mode and options.units and options.dropout is not None
    flags = {"return_sequences": True, "zero_output_for_mask": True}
    recurrent = []
    for number, cells in enumerate(zip(options.make_cells(), options.make_cells(), strict=True), 1):
        layer = Recurrent(cells[0], name=f"layer_{number}", **flags)
        if options.bidirectional:
            backward = Recurrent(cells[1], name=layer.name, go_backwards=True, **flags)
            layer = Bidirectional(layer, backward_layer=backward, name=layer.name)
        recurrent.append(layer)
    front = min(options.units, 256) * defaults.tuned(options).learns
    sampling = defaults.SAMPLING[options.mode]._asdict()
    design = Design(
        labels, sampling, int(front), float(options.dropout), options.readout == "ridge"
    )
    model = InkModel(design._asdict(), recurrent)
    model.build((None, None, 3))
    model.readout.kernel.assign(0.1 * model.readout.kernel)
    return model


def _symbol_loss(classes: Tensor, logits: Tensor) -> Tensor:
    logs = tf.nn.log_softmax(logits)
    wanted = (1 - _SMOOTHING) * tf.one_hot(classes, logits.shape[1]) + _SMOOTHING / logits.shape[1]
    return -tf.reduce_sum(wanted * logs, axis=1)


def _text_loss(tokens: Tensor, outputs: Nest) -> Tensor:
    losses = ctc_loss(tokens, *outputs)
    return tf.where(tf.math.is_inf(losses), 0.0, losses)  # augmenting has made the ink too short


LOSSES = {"symbol": _symbol_loss, "text": _text_loss}


def _alignable(inks: list[Ink], frames: np.ndarray) -> np.ndarray:
    needed = np.array([frames_needed(str(ink.label)) for ink in inks])
    short = [
        f"{inks[x].place}: {inks[x].label!r:.60} needs {needed[x]} frames, and its ink gives "
        f"{frames[x]}."
        for x in np.flatnonzero(needed > frames)
    ]
    if len(short) > len(inks) / 2:
        raise InputError(
            f"Most inks are too short to spell their labels. {short[0]} If the labels are names, "
            "set mode='symbol'. If an ink holds several lines, give each line by itself."
        )
    warn_of(short, "Inks left out of training, as too short to spell their labels")
    return needed <= frames


def _notes(inputs: Inputs, train: list[Ink], options: Options, model: InkModel) -> list[str]:
    names, sizes = {"train": "train", "val": "validation", "test": "test"}, []
    for name, inks in (inputs.parts | {"train": train}).items():
        writers = len({ink.writer for ink in inks} - {None})
        sizes.append(f"{names[name]} {len(inks):,}" + f" by {writers:,} writers" * (writers > 1))
    left_out = inputs.left_out + len(inputs.parts["train"]) - len(train)
    cell = options.cell if isinstance(options.cell, str) else "own cell"
    learned = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    kind = "characters" if model.design.text else "classes"
    return [
        f"Inks: {', '.join(sizes)}" + f"; {left_out:,} left out" * bool(left_out),
        f"Mode: {options.mode}, with {len(model.design.labels):,} {kind} and labels such as "
        f"{train[0].label!r:.60}",
        f"Model: {'bidirectional ' * options.bidirectional}{cell}, {options.layers} x "
        f"{options.units} units, {learned:,} learned weights"
        + " in a ridge readout"
        * model.design.ridge,
    ]
