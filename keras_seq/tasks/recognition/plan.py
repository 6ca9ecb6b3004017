"""Builds the model, the batches and the evaluator of a recogniser's run."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import ClassVar, Generic

import keras
import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.losses.ctc import count_required_frames, ctc_loss
from keras_seq.tasks.base.fine_tuning import copy_weights
from keras_seq.tasks.base.model import describe_model, make_bidirectional, make_stack
from keras_seq.tasks.base.splits import PART_NAMES
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.base.training_options import SAVE_SECONDS
from keras_seq.tasks.recognition import defaults, fine_tuning, language
from keras_seq.tasks.recognition.batches import AugmentedBatches, Augmenter, RidgeBatches
from keras_seq.tasks.recognition.data import (
    RecognitionSplits,
    Records,
    get_labels,
    list_classes,
    warn_of,
)
from keras_seq.tasks.recognition.defaults import OptionsT, Size
from keras_seq.tasks.recognition.evaluation import RecognitionEvaluator
from keras_seq.tasks.recognition.model import RecognitionModel
from keras_seq.tasks.recognition.options import RecognitionOptions
from keras_seq.tasks.recognition.predictor import Recogniser, warn_of_unknown_labels
from keras_seq.training.batches import Loss
from keras_seq.training.job import Job
from keras_seq.training.random_state import seed_generators
from keras_seq.training.ridge import iterate_epoch

_LABEL_SMOOTHING = 0.05  # for symbols
_JUNK, _FINE_TUNING_JUNK = 0.2, 0.5  # with less, fine-tuning forgets what to reject
_RATE_FOR_NEW_CLASSES = 0.002  # in fine-tuning, whose usual rate is too low to learn them
_LOSS_OF_A_MISTAKE = 2.0


class Planner(ABC, Generic[OptionsT]):
    """Plans one run. `options` gets its defaults as `make_plan` goes."""

    predictor_class: ClassVar[type[Recogniser]]
    evaluator_class: ClassVar[type[RecognitionEvaluator]]

    def __init__(self, data: RecognitionSplits, options: OptionsT, setup: Setup) -> None:
        self.data, self.hardware, self.pretrained = data, setup.hardware, setup.pretrained
        can_reject = self.pretrained.design.rejects if self.pretrained else data.mode == "symbol"
        if options.junk and not can_reject:
            raise InputError(
                "The run to fine-tune was trained without junk, so its model has no output for "
                "it. Leave junk out, or train a new model without init."
            )
        junk = _FINE_TUNING_JUNK if self.pretrained else _JUNK
        options = options.with_defaults(junk=junk if can_reject else 0.0)
        self.options = defaults.choose_readout(replace(options, mode=data.mode))
        self.reader = self.predictor_class.reader

    @abstractmethod
    def make_augmenter(self, records: Records, junk: float = 0.0) -> Augmenter: ...

    @abstractmethod
    def choose_size(self, frame_counts: np.ndarray) -> Size:
        """`frame_counts` has a count for each training record."""

    @abstractmethod
    def build_model(self, labels: list[str]) -> RecognitionModel: ...

    def make_plan(self) -> Plan:
        data, train = self.data, self.data.train
        augmenter = self.make_augmenter(train, self.options.junk or 0.0)
        if data.mode == "text":
            train = _drop_too_short(train, augmenter.frame_counts, self.reader.item)
            if len(train) < len(data.train):
                augmenter = self.make_augmenter(train)
        truths = get_labels(train)
        earlier = list(self.pretrained.design.labels) if self.pretrained else []
        labels = list(dict.fromkeys(earlier + list_classes(truths, data.mode)))
        if data.mode == "symbol" and 0 < len(earlier) < len(labels):
            rate = self.options.learning_rate or _RATE_FOR_NEW_CLASSES
            self.options = replace(self.options, learning_rate=rate)
        size = self.choose_size(augmenter.frame_counts)
        options = defaults.fill_defaults(self.options, size, len(train), self.hardware)
        self.options = options
        decoder = language.make_decoder(options, labels, truths)

        seed_generators(options.seed)  # again, since a language model has drawn from them
        if self.pretrained:
            design = self.pretrained.design._replace(labels=labels, dropout=options.dropout)
            model = self.pretrained.with_design(design)
            model.build_from_config(self.pretrained.get_build_config())
        else:
            model = self.build_model(labels)
        model.readout.kernel.assign(0.1 * model.readout.kernel)
        loss: Loss = _loss_with_junk if model.design.rejects else LOSSES[data.mode]
        if self.pretrained:
            copy_weights(self.pretrained, model)
            if data.mode == "symbol":
                loss = fine_tuning.limit_forgetting(model, loss, set(truths))
        predictor = self.predictor_class(model, options.stored())
        predictor.transcriber.decoder = decoder
        for part, records in data.held_out.items():
            warn_of_unknown_labels(predictor, records, f"The {PART_NAMES[part]} data")
        job = self._make_job(predictor, loss, augmenter, truths)
        evaluator = self.evaluator_class(predictor, data, set(truths))
        if data.val:
            # A few records that the earlier model reads well are no reason to keep that model.
            min_noise = _LOSS_OF_A_MISTAKE / len(data.val) if self.pretrained else 0.0
            job = replace(
                job,
                validation=lambda _: evaluator.validate(),
                validation_noise=lambda: max(evaluator.margin, min_noise),
                scores=lambda: evaluator.scores,
            )
        notes = self.describe(train, model) + language.describe_words(decoder, truths)
        return Plan(options, job, evaluator, notes)

    def describe(self, train: Records, model: RecognitionModel) -> list[str]:
        """Lines about the data and the model. `train` are the records that training can use."""
        reader, options, sizes = self.reader, self.options, []
        for part, records in {**self.data.parts, "train": train}.items():
            people = len(reader.people(records))
            by = f" by {people:,} {reader.person}s" if people > 1 else ""
            sizes.append(f"{PART_NAMES[part]} {len(records):,}{by}")
        dropped = self.data.left_out + len(self.data.train) - len(train)
        left_out = f"; {dropped:,} left out" if dropped else ""
        classes = "characters" if model.design.text else "classes"
        return [
            f"{reader.item.title()}s: {', '.join(sizes)}{left_out}",
            f"Mode: {options.mode}, with {len(model.design.labels):,} {classes} and labels such "
            f"as {train[0].label!r:.60}",
            describe_model(model, options),
        ]

    def _make_job(
        self, predictor: Recogniser, loss: Loss, augmenter: Augmenter, truths: list[str]
    ) -> Job:
        options, model, encode = self.options, predictor.keras_model, predictor.transcriber.encode
        assert options.batch_size
        order, unit = (int(options.batch_size), options.seed), f"{self.reader.item}s"
        if not model.design.ridge:
            batches = AugmentedBatches(augmenter, encode(truths), options.augment, *order)
            return options.job(model, loss, batches, unit=unit, save_seconds=SAVE_SECONDS)
        design, validation = model.design, None
        batches = RidgeBatches(design, augmenter, encode(truths), options.augment, *order)
        if val := self.data.val:
            held = RidgeBatches(
                design, self.make_augmenter(val), encode(get_labels(val)), 0, *order
            )
            validation = partial(iterate_epoch, held)
        repeats = not (options.augment or options.junk)
        return options.ridge_job(model, model.readout, batches, validation, repeats, unit=unit)


def make_recurrent_layers(options: RecognitionOptions) -> list[keras.layers.Layer]:
    """The options' defaults must be filled in."""
    forward, backward = options.make_cells(), options.make_cells()  # both draw seeds, used or not
    if not options.bidirectional:
        return make_stack(forward, "layer")
    pairs = enumerate(zip(forward, backward, strict=True), 1)
    return [make_bidirectional(*cells, name=f"layer_{number}") for number, cells in pairs]


def _symbol_loss(classes: Tensor, logits: Tensor) -> Tensor:
    """A row of class -1 holds only noise, and its target is the uniform distribution."""
    log_probs, count = tf.nn.log_softmax(logits), logits.shape[1]
    targets = (1 - _LABEL_SMOOTHING) * tf.one_hot(classes, count) + _LABEL_SMOOTHING / count
    targets = tf.where(classes[:, None] < 0, 1 / count, targets)
    return -tf.reduce_sum(targets * log_probs, axis=1)


def _loss_with_junk(classes: Tensor, logits: Tensor) -> Tensor:
    """The first logit is that of no class, -1."""
    return _symbol_loss(classes + 1, logits)


def _text_loss(tokens: Tensor, outputs: Nest) -> Tensor:
    losses = ctc_loss(tokens, *outputs)
    return tf.where(tf.math.is_inf(losses), 0.0, losses)  # augmentation made the row too short


LOSSES = {"symbol": _symbol_loss, "text": _text_loss}


def _drop_too_short(records: Records, frame_counts: np.ndarray, item: str) -> Records:
    """Keep the records with enough frames for CTC to align their labels."""
    needed = np.array(list(map(count_required_frames, get_labels(records))))
    short = [
        f"{records[x].place}: {records[x].label!r:.60} needs {needed[x]} frames, and its {item} "
        f"gives {frame_counts[x]}."
        for x in np.flatnonzero(needed > frame_counts)
    ]
    if len(short) > len(records) / 2:
        raise InputError(
            f"Most {item}s are too short to spell their labels. {short[0]} If the labels are "
            f"names, set mode='symbol'. Otherwise give each {item} one line, with its own label."
        )
    warn_of(short, f"{item.title()}s left out of training, as too short to spell their labels")
    return list(compress(records, needed <= frame_counts))
