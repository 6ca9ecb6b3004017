"""Builds the model and the optimiser of a `glove` run."""

from collections.abc import Callable
from functools import partial

from keras_seq.embeddings import settings
from keras_seq.embeddings.model import GloveModel, joined
from keras_seq.errors import InputError
from keras_seq.tasks.glove.exporting import Exporter
from keras_seq.tasks.glove.inputs import Inputs
from keras_seq.tasks.glove.learner import GloveLearner
from keras_seq.tasks.glove.predictor import Predictor
from keras_seq.tasks.running import Plan
from keras_seq.training.board import Board
from keras_seq.training.devices import Hardware
from keras_seq.training.job import Job
from keras_seq.training.memory import check_room
from keras_seq.training.settings import Schedule

_COPIES_OF_A_WEIGHT = 7  # two in the optimiser, the model's, the best, and a checkpoint's
_COPIES_ON_A_GPU = 3
_SAVE_SECONDS = 30.0
_PROJECTED = 10_000  # words; the projector samples no more than this for its own layouts
_SHOWN = 20  # words with their neighbours


def plan(inputs: Inputs, hardware: Hardware) -> Plan:
    options, counts = inputs.options, inputs.counts
    shared = hardware.replicas > 1
    if shared and options.optimizer == "numba":
        raise InputError("The numba optimizer runs in one process on the CPU. Leave optimizer out.")
    if not options.has_budget:
        options = options.filled(epochs=settings.default_epochs(len(counts)))
    options = options.filled(
        learning_rate=settings.RATE,
        x_max=settings.default_x_max(len(counts)),
        optimizer="keras" if hardware.gpu or shared else "numba",
    )
    assert options.learning_rate
    weights = 2 * len(counts.words) * (options.dim + 1)
    remedy = "Lower dim or max_vocab, or raise min_count."
    check_room(4 * _COPIES_OF_A_WEIGHT * weights, remedy)
    if hardware.gpu and options.optimizer == "keras":
        check_room(4 * _COPIES_ON_A_GPU * weights, remedy, gpu=True)
    model = GloveModel(joined(counts.words), options.dim)
    learner = GloveLearner(model, counts._tiles, options)
    steps, seconds = options.most_steps(learner.steps_per_epoch), options.seconds
    job = Job(
        model=model,
        learner=lambda: learner,
        validation=None,
        schedule=Schedule(steps, seconds, options.learning_rate, constant=True),
        unit="pairs",
        save_seconds=_SAVE_SECONDS,
    )
    predictor = Predictor(model)

    held_out: dict[str, Callable[[], dict[str, float]]] = {"train": lambda: {"loss": learner.cost}}
    held_out |= {name: partial(predictor._scores, x) for name, x in inputs.questions.items()}
    notes = [
        f"Counts: {len(counts.words):,} words, {len(counts):,} pairs",
        f"Model: {options.dim} dimensions, {options.optimizer} optimiser, "
        f"{learner.steps_per_epoch} steps an epoch",
    ]
    report = partial(_report, predictor)
    return Plan(options, job, predictor, held_out, notes, report, exporter=Exporter(predictor))


def _report(predictor: Predictor, board: Board, step: int) -> str:
    words = predictor.words[:_PROJECTED]
    board.projector("vectors", words, predictor.vectors[:_PROJECTED])
    lines = [
        f"{word}: {' '.join(near for near, _ in predictor.most_similar(word, 7))}"
        for word in words[len(words) // 50 :: max(1, len(words) // _SHOWN // 2)][:_SHOWN]
    ]
    board.text(step, "neighbours", "\n".join(lines))
    return "\n".join(["Nearest words:", *lines[:5]])
