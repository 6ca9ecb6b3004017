"""Plans a `classify` run: its model, its batches and its training."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.splits import distinct_rows
from keras_seq.data.text.labelled import LabelledTexts
from keras_seq.tasks.base.model import describe_model
from keras_seq.tasks.base.refit import Refit
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.base.training_options import SAVE_SECONDS
from keras_seq.tasks.classify import defaults, ngrams
from keras_seq.tasks.classify.batches import Encoder, TextBatches
from keras_seq.tasks.classify.building import Builder, make_tokenizer
from keras_seq.tasks.classify.data import TextSplits
from keras_seq.tasks.classify.evaluation import Calibrator, ClassifierEvaluator
from keras_seq.tasks.classify.examples import Examples, make_examples
from keras_seq.tasks.classify.graphs import get_ngram_model
from keras_seq.tasks.classify.model import TextClassifier
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.predictor import Classifier
from keras_seq.tasks.classify.rehearsal import make_up_texts
from keras_seq.tasks.classify.tokens import Tokenizer
from keras_seq.training.adversarial import with_word_vectors
from keras_seq.training.job import Job
from keras_seq.training.ridge import iterate_epoch

_LOSS_NOISE = 0.3  # about how much one text's loss differs between two good models
_REFIT = Refit(steps=0.2, rate=0.3)
_REFIT_COPIES = 3  # of each validation text, as the network has seen the others many times


def make_plan(data: TextSplits, options: Options, setup: Setup) -> Plan:
    options, earlier = defaults.fill_vocabulary_defaults(options), setup.pretrained
    is_built = bool(earlier) and setup.pretrained_run is setup.resumed
    tokenizer = Tokenizer.from_design(earlier.design) if earlier else make_tokenizer(data, options)
    rehearsal = earlier.design.rehearsal if is_built else []
    if earlier and not is_built:
        predictor = Classifier(earlier, options.stored())
        rehearsal = make_up_texts(predictor, data.train.texts, options.seed)
    texts = data.train.texts + [text for text, _ in rehearsal]
    labels = data.train.labels + [tuple(labels) for _, labels in rehearsal]
    parts = [LabelledTexts(data.train.name, texts, labels), *filter(None, [data.val])]
    everything = make_examples(parts, data.classes, tokenizer, options)
    train = everything.select(0, len(texts))
    options = defaults.fill_defaults(options, train.texts.lengths, setup.hardware)
    # The n-grams of a fine-tuned run cannot be fitted again when it resumes, so there is one fit.
    refits_ngrams = bool(data.val and data.val_from_train and not earlier)
    model, notes = earlier, []
    if not is_built:
        builder = Builder(data, options, tokenizer, train, everything if refits_ngrams else train)
        model = builder.extend(earlier, rehearsal) if earlier else builder.build()
        notes = builder.notes
    predictor = Classifier(model, options.stored())
    notes = _describe(data, options, model, train, notes)
    if not data.val:
        evaluator = ClassifierEvaluator(predictor, data, None, None)
        return Plan(options, _make_job(options, model, train), evaluator, notes)

    val, train_ngrams = everything.select(train.size, everything.size), None
    if options.ngrams:
        train_ngrams = get_ngram_model(model)
        if refits_ngrams:
            train_ngrams = ngrams.fit(train_ngrams.vectorizer, train)
    # Copies of a text are no further evidence for the calibration.
    share = len(distinct_rows(data.val.texts)) / val.size if options.group_duplicates else 1
    calibrator = Calibrator(predictor, val._replace(weights=share * val.weights), train_ngrams)
    refits = options.refit and data.val_from_train and not model.design.ridge
    refit = partial(_make_refit_job, options, model, everything, val.size) if refits else None
    job = replace(
        _make_job(_REFIT.make_main_options(options, refits), model, train, val),
        validation=lambda _: calibrator.calibrate(),
        scores=calibrator.scores.copy,
    )
    if options.adversarial and not earlier:  # it seldom overfits, so an earlier best is often luck
        job = replace(job, validation_noise=lambda: _LOSS_NOISE / math.sqrt(val.size))
    return Plan(options, job, ClassifierEvaluator(predictor, data, calibrator, refit), notes)


def _make_job(
    options: Options,
    model: TextClassifier,
    train: Examples,
    val: Examples | None = None,
    rows: np.ndarray | None = None,
) -> Job:
    assert options.batch_size
    make_batches = partial(
        TextBatches, encoder=Encoder(model), batch_size=int(options.batch_size), seed=options.seed
    )
    batches = make_batches(train, rows=rows)
    if model.design.ridge:
        validation = partial(iterate_epoch, make_batches(val)) if val else None
        return options.ridge_job(model, model.readout, batches, validation, unit="texts")
    # Without this shift, fine-tuning would teach the model never to give a class that is absent.
    is_absent = (train.truth.sum(axis=0) == 0) & bool(options.init)
    shifts = np.where(is_absent, -math.log(train.size), 0).astype(np.float32)
    loss = partial(_compute_loss, shifts, model.design.several)
    job = options.job(model, loss, batches, unit="texts", save_seconds=SAVE_SECONDS)
    settings = options.settings()
    if options.vector_optimizer == "adagrad":
        epsilon = defaults.choose_adagrad_epsilon(options, train.texts.lengths)
        settings = replace(settings, adagrad_epsilon=epsilon)
    return with_word_vectors(job, settings, options.adversarial, is_refit=rows is not None)


def _make_refit_job(
    options: Options, model: TextClassifier, everything: Examples, held_out: int, steps: int
) -> Job:
    """The last `held_out` texts of `everything` are the validation texts."""
    options = _REFIT.make_options(options, steps)
    rows = np.arange(everything.size)
    rows = np.repeat(rows, np.where(rows < everything.size - held_out, 1, _REFIT_COPIES))
    return _make_job(options, model, everything, rows=rows)


def _compute_loss(shifts: np.ndarray, multi_label: bool, truth: Tensor, logits: Tensor) -> Tensor:
    if multi_label:
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(truth, logits + shifts), 1)
    return tf.nn.softmax_cross_entropy_with_logits(truth, logits + shifts)


def _describe(
    data: TextSplits, options: Options, model: TextClassifier, train: Examples, built: list[str]
) -> list[str]:
    design, text, labels = model.design, data.train.texts[0], data.train.labels[0]
    kind = "multi-label classes" if design.several else "classes"
    notes = [
        f"Texts: {data.describe()}; {len(design.labels):,} {kind}",
        f"For example: {text[:60]!r} is {', '.join(map(repr, labels))}",
        *built,
        describe_model(model, options, f"{design.pooling} pooling"),
    ]
    if design.ngrams:
        notes.append(f"It is blended with a linear model of {design.features:,} n-grams")
    if characters := data.unlabelled_characters:
        notes.append(f"The vectors also learned from {characters:,} unlabelled characters")
    if long := int((train.texts.lengths > design.max_tokens).sum()):
        notes.append(f"Texts longer than max_tokens, whose middle the cell skips: {long:,}")
    return notes
