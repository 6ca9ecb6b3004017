"""Builds the model and the optimiser of a `glove` run."""

from keras_seq.embeddings import settings
from keras_seq.embeddings.model import GloveModel, join_vocabulary
from keras_seq.errors import InputError
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.base.training_options import SAVE_SECONDS
from keras_seq.tasks.glove.data import GloveSplits
from keras_seq.tasks.glove.evaluation import GloveEvaluator
from keras_seq.tasks.glove.learner import FineTuningLearner, GloveLearner
from keras_seq.tasks.glove.options import Options
from keras_seq.tasks.glove.predictor import GloveVectors
from keras_seq.training.devices import Hardware
from keras_seq.training.job import Job
from keras_seq.training.memory import check_memory_available
from keras_seq.training.settings import Schedule

_COPIES_OF_A_WEIGHT = 7  # two in the optimiser, the model's, the best, and a checkpoint's
_COPIES_ON_A_GPU = 3


def make_plan(data: GloveSplits, options: Options, setup: Setup) -> Plan:
    counts, pretrained = data.train, setup.pretrained
    options = _fill_defaults(data, options, setup.hardware)
    assert options.learning_rate
    words = list(dict.fromkeys(pretrained.words + counts.words)) if pretrained else counts.words
    _check_memory(len(words), options, setup.hardware)
    model = GloveModel(join_vocabulary(words), options.dim)
    if pretrained:
        learner: GloveLearner = FineTuningLearner(model, counts, options, pretrained)
    else:
        learner = GloveLearner(model, counts.tiles, options)
    evaluator = GloveEvaluator(GloveVectors(model), data, learner)
    steps = options.max_steps(learner.steps_per_epoch)
    job = Job(
        model=model,
        learner=lambda: learner,
        validation=None,
        schedule=Schedule(steps, options.seconds, options.learning_rate, constant=True),
        unit="pairs",
        scores=evaluator.score_sample if data.val else dict,
        save_seconds=SAVE_SECONDS,
    )
    notes = [
        f"Counts: {len(counts.words):,} words, {len(counts):,} pairs",
        f"Model: {options.dim} dimensions, {options.optimizer} optimiser, "
        f"{learner.steps_per_epoch} steps an epoch",
    ]
    return Plan(options, job, evaluator, notes)


def _fill_defaults(data: GloveSplits, options: Options, hardware: Hardware) -> Options:
    pairs, distributed = len(data.train), hardware.replicas > 1
    if distributed and options.optimizer == "numba":
        raise InputError("The numba optimizer runs in one process on the CPU. Leave optimizer out.")
    if not options.has_budget:
        options = options.with_defaults(epochs=settings.choose_epochs(pairs))
    return options.with_defaults(
        min_count=data.min_count,
        learning_rate=settings.LEARNING_RATE,
        x_max=settings.choose_x_max(pairs),
        optimizer="keras" if hardware.gpu or distributed else "numba",
    )


def _check_memory(words: int, options: Options, hardware: Hardware) -> None:
    weights = 2 * words * (options.dim + 1)
    remedy = "Lower dim or max_vocab, or raise min_count."
    check_memory_available(4 * _COPIES_OF_A_WEIGHT * weights, remedy)
    if hardware.gpu and options.optimizer == "keras":
        check_memory_available(4 * _COPIES_ON_A_GPU * weights, remedy, gpu=True)
