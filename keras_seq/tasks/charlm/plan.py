"""Builds the model and the batches of a `charlm` run."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.base.fine_tuning import copy_weights
from keras_seq.tasks.base.model import describe_model
from keras_seq.tasks.base.splits import PART_NAMES
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.base.training_options import SAVE_SECONDS, can_validate
from keras_seq.tasks.charlm import defaults
from keras_seq.tasks.charlm.alphabet import UNKNOWN, Alphabet, extend_characters
from keras_seq.tasks.charlm.batches import StreamBatches, sample_batches
from keras_seq.tasks.charlm.data import CorpusSplits
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.tasks.charlm.options import Options
from keras_seq.tasks.charlm.predictor import LanguageModel
from keras_seq.training.batches import Truncation
from keras_seq.training.job import Job

_SAMPLE_LENGTH = 96  # long enough for a gradient to go back 64 characters


def make_plan(data: CorpusSplits, options: Options, setup: Setup) -> Plan:
    counts = {name: text.counts() for name, text in data.parts.items()}
    pretrained = setup.pretrained
    characters = extend_characters(pretrained.characters if pretrained else "", counts["train"])
    unknown = {name: _count_unknown(part, characters) for name, part in counts.items()}
    options, budget = defaults.fill_defaults(
        options, len(data.train), len(characters), setup.hardware
    )
    assert options.batch_size and options.truncation

    model = _build_model(characters, counts["train"], options, pretrained)
    predictor = LanguageModel(model)
    alphabet, rows = Alphabet(characters), int(options.batch_size)
    truncation = Truncation.from_option(options.truncation)
    # Validation during training reads a fixed sample, so that it takes a small part of the budget.
    size = int(np.clip(budget / 200, 16_000, 250_000))
    sample = partial(sample_batches, alphabet=alphabet, rows=rows, length=_SAMPLE_LENGTH, size=size)
    validation = None
    if data.val and can_validate(unknown["val"], len(data.val), "characters"):
        validation = partial(sample, data.val)
    job = options.job(
        model=model,
        loss=tf.nn.sparse_softmax_cross_entropy_with_logits,
        data=StreamBatches(data.train, alphabet, rows, truncation, options.seed),
        validation=validation,
        unit="characters",
        lag_batch=next(sample(data.val or data.train)),
        samples=lambda: {"sample": predictor.generate(length=400, seed=0)},
        save_seconds=SAVE_SECONDS,
    )
    notes = _describe(data, unknown, options, model)
    return Plan(options, _add_bpc_curve(job), Evaluator(predictor, data), notes)


def _add_bpc_curve(job: Job) -> Job:
    """From the validation loss, so that it takes no time."""
    if (compute_loss := job.validation) is None:
        return job
    scores: dict[str, float] = {}

    def validate(learner: Any) -> float | None:
        loss = compute_loss(learner)
        scores["bpc"] = (loss or 0.0) / math.log(2)
        return loss

    return replace(job, validation=validate, scores=scores.copy)


def _count_unknown(counts: dict[str, int], characters: str) -> int:
    return sum(counts[character] for character in counts.keys() - set(characters))


def _build_model(
    characters: str, counts: dict[str, int], options: Options, pretrained: CharacterModel | None
) -> CharacterModel:
    normalize = options.normalize_unicode
    if pretrained:
        own = {"characters": characters, "dropout": options.dropout, "normalize_unicode": normalize}
        model = CharacterModel.from_config(pretrained.get_config() | own)
    else:
        model = CharacterModel(characters, options.make_cells(), options.dropout or 0.0, normalize)
    model.build((None, None))
    # The readout starts as the characters' frequencies, and the unknown one's embedding as zeros.
    smoothed = np.array([0, *(counts.get(character, 0) for character in characters)]) + 0.5
    model.readout.bias.assign(np.log(smoothed / smoothed.sum()))
    model.readout.kernel.assign(0.1 * model.readout.kernel)
    is_known = np.arange(len(smoothed)) != UNKNOWN
    model.embeddings.assign(model.embeddings * is_known[:, None].astype(np.float32))
    if pretrained:
        copy_weights(pretrained, model)
    return model


def _describe(
    data: CorpusSplits, unknown: dict[str, int], options: Options, model: CharacterModel
) -> list[str]:
    notes = [
        f"Characters: {data.describe()}; {len(model.characters):,} distinct",
        describe_model(model, options),
    ]
    if data.left_out:
        notes.append(f"Left out as copies of held-out passages: {data.left_out:,} characters")
    return notes + [
        f"Unknown to the model: {count:,} characters of the {PART_NAMES[name]} text"
        for name, count in unknown.items()
        if count
    ]
