"""Plans a `tag` run: its model, its batches and its training."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from keras_seq._formatting import format_count, shorten
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.export.examples import sample_evenly
from keras_seq.tasks.base.model import describe_model
from keras_seq.tasks.base.refit import Refit
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.base.training_options import SAVE_SECONDS, can_validate
from keras_seq.tasks.tag.batches import EncodedSentences, TagBatches
from keras_seq.tasks.tag.building import build_model, extend_model
from keras_seq.tasks.tag.calibration import Calibrator
from keras_seq.tasks.tag.data import TagSplits, cut_long_sentences, format_sentence
from keras_seq.tasks.tag.defaults import fill_defaults
from keras_seq.tasks.tag.evaluation import TagEvaluator
from keras_seq.tasks.tag.options import Options
from keras_seq.tasks.tag.predictor import Tagger
from keras_seq.training.adversarial import with_word_vectors
from keras_seq.training.job import Job

_ADAGRAD_EPSILON = 2.0
_MAX_VALIDATED = 1000  # sentences, during training
_REFIT = Refit(steps=0.2, rate=0.3)
_REFIT_COPIES = 3  # of each validation sentence, as the network has seen the others many times


def make_plan(data: TagSplits, options: Options, setup: Setup) -> Plan:
    train = cut_long_sentences(data.train, data.tag_set)
    lengths = np.array([len(sentence.tokens) for sentence in train])
    options, model = fill_defaults(options, lengths, setup.hardware), setup.pretrained
    if not model:
        model = build_model(data, train, options)
    elif setup.pretrained_run is not setup.resumed:
        model = extend_model(model, data.tag_set, train)
    predictor, val = Tagger(model, options.stored()), data.val or []

    def make_refit_job(steps: int) -> Job:
        shorter = _REFIT.make_options(options, steps)
        more = _REFIT_COPIES * cut_long_sentences(val, data.tag_set)
        return _make_job(shorter, predictor, train + more, is_refit=True)

    refits = options.refit and data.val_from_train and val
    evaluator = TagEvaluator(predictor, data, make_refit_job if refits else None)
    job = _make_job(_REFIT.make_main_options(options, refits), predictor, train)
    sample = sample_evenly(val, _MAX_VALIDATED)
    indices = data.tag_set.encode(sentence.tags for sentence in sample)
    known = [x for x, tags in zip(sample, indices, strict=True) if tags.min() > 0]
    if sample and can_validate(len(sample) - len(known), len(sample), "tag sequences"):
        calibrator, evaluator.is_calibrated = Calibrator(predictor, known), True
        job = replace(
            job,
            validation=lambda _: calibrator.calibrate(),
            validation_noise=lambda: 0.0 if options.init else calibrator.noise,
            scores=partial(_score, predictor, sample),
        )
    return Plan(options, job, evaluator, _describe(data, options, predictor))


def _make_job(
    options: Options, predictor: Tagger, sentences: Sequence[Sentence], is_refit: bool = False
) -> Job:
    model, graphs = predictor.keras_model, predictor.graphs
    assert options.batch_size
    # In fine-tuning, the new sentences' counts say little about which words are rare.
    batches = TagBatches(
        EncodedSentences(sentences, graphs), int(options.batch_size), options.seed, not options.init
    )
    job = options.job(
        model, graphs.compute_loss, batches, unit="sentences", save_seconds=SAVE_SECONDS
    )
    settings = replace(options.settings(), adagrad_epsilon=_ADAGRAD_EPSILON)
    return with_word_vectors(job, settings, options.adversarial, is_refit)


def _score(predictor: Tagger, sentences: list[Sentence]) -> dict[str, float]:
    metrics = predictor.make_report(sentences).metrics()
    return {name: x for name, x in metrics.items() if name in ("span_f1", "accuracy")}


def _describe(data: TagSplits, options: Options, predictor: Tagger) -> list[str]:
    tag_set, design = data.tag_set, predictor.keras_model.design
    kind = f"of span in {tag_set.scheme.upper()}" if tag_set.has_spans else "of tag, and no spans"
    notes = [
        f"Sentences: {data.describe()}; {format_count(len(tag_set.labels), 'type')} {kind}",
        f"For example: {shorten(format_sentence(data.train[0]), 80)}",
        describe_model(predictor.keras_model, options),
    ]
    if design.words:
        encoded = EncodedSentences(data.train, predictor.graphs)
        notes.append(
            f"Vectors: {design.vector_dim} dimensions, for {encoded.coverage:.1%} of the tokens"
        )
    return notes
