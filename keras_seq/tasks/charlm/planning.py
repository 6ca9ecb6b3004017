"""Builds the model and the batches of a `charlm` run."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq.errors import InputError
from keras_seq.runs import saved
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.charlm import defaults, streams
from keras_seq.tasks.charlm.alphabet import UNKNOWN, Alphabet, extended
from keras_seq.tasks.charlm.exporting import Exporter
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.tasks.charlm.options import Options
from keras_seq.tasks.charlm.predictor import Predictor
from keras_seq.tasks.charlm.splits import Splits
from keras_seq.tasks.running import Plan, Run
from keras_seq.tasks.training_options import can_validate
from keras_seq.training.batches import Truncation
from keras_seq.training.devices import Hardware
from keras_seq.training.generators import seed_generators

_ARCHITECTURE = ("cell", "units", "layers", "feedback", "cell_options")
_SAMPLE_STEPS = 96  # long enough for a gradient to go back 64 steps
_SAVE_SECONDS = 30.0


def plan(splits: Splits, run: Run[Options], hardware: Hardware) -> Plan:
    options, counts = run.options, splits.train.counts()
    earlier = None
    if run.resuming and options.init and run.folder.checkpoint.exists():
        earlier = saved.load_model(run.folder.model)  # so the run that it came from may be gone
    elif options.init:
        options, earlier = _fine_tuning(options, Path(options.init), run.folder)
    characters = extended(earlier.characters if earlier else "", counts)
    options, expected = defaults.filled(options, len(splits.train), len(characters), hardware)
    assert options.batch_size and options.truncation

    seed_generators(options.seed)
    model = _model(characters, counts, options, earlier)
    alphabet, predictor = Alphabet(characters), Predictor(model)
    rows, truncation = int(options.batch_size), Truncation.of(options.truncation)
    data = streams.Streams(splits.train, alphabet, rows, truncation, options.seed)
    # Validation during training reads a fixed sample, so that it takes a small part of the budget.
    size = int(np.clip(expected / 200, 16_000, 250_000))
    sample = partial(streams.sample, alphabet=alphabet, rows=rows, steps=_SAMPLE_STEPS, size=size)
    job = options.job(
        model=model,
        loss=tf.nn.sparse_softmax_cross_entropy_with_logits,
        data=data,
        validation=partial(sample, splits.validation) if _validates(splits, characters) else None,
        unit="characters",
        lag_batch=next(sample(splits.validation or splits.train)),
        samples=lambda: {"sample": predictor.generate(length=400, seed=0)},
        save_seconds=_SAVE_SECONDS,
    )
    texts = {"val": splits.validation, "test": splits.test}
    held_out = {name: partial(predictor._evaluate, text) for name, text in texts.items() if text}
    notes = _notes(splits, counts, options, model)
    exporter = Exporter(predictor, splits.validation or splits.train)
    return Plan(
        options, job, predictor, held_out, notes, exporter=exporter, overlaps=splits.overlaps
    )


def _validates(splits: Splits, characters: str) -> bool:
    if not splits.validation:
        return False
    known = set(characters)
    unknown = sum(count for x, count in splits.validation.counts().items() if x not in known)
    return can_validate(unknown, len(splits.validation), "characters")


def _fine_tuning(options: Options, init: Path, out: RunFolder) -> tuple[Options, CharacterModel]:
    folder = RunFolder(init)
    record = folder.read()
    if record.task != "charlm" or folder.path.resolve() == out.path.resolve():
        raise InputError(f"init={init} must be a charlm run, and another folder than out.")
    for name in _ARCHITECTURE:
        if getattr(options, name) is not None and options.stored()[name] != record.options[name]:
            raise InputError(
                f"The run to fine-tune has {name}={record.options[name]!r}. Leave {name} out."
            )
    model = saved.load_model(folder.model)
    inherited = {name: record.options[name] for name in _ARCHITECTURE}
    if inherited["cell"] not in defaults.TUNED:
        inherited["cell"] = options.cell or type(model.recurrent[0].cell)
    return replace(options, **inherited), model


def _model(
    characters: str, counts: dict[str, int], options: Options, earlier: CharacterModel | None
) -> CharacterModel:
    form: dict[str, Any] = {"normalize_unicode": options.normalize_unicode}
    if earlier:
        changes = {"characters": characters, "dropout": options.dropout}
        model = CharacterModel.from_config(earlier.get_config() | changes | form)
    else:
        model = CharacterModel(characters, options.make_cells(), options.dropout or 0.0, **form)
    model.build((None, None))
    # The readout starts as the characters' frequencies, and an unknown character says nothing.
    seen = np.array([0, *(counts.get(character, 0) for character in characters)]) + 0.5
    model.readout.bias.assign(np.log(seen / seen.sum()))
    model.readout.kernel.assign(0.1 * model.readout.kernel)
    model.embeddings.assign(
        model.embeddings * (np.arange(len(seen)) != UNKNOWN)[:, None].astype("f")
    )
    if earlier:
        for weight, old in zip(model.weights, earlier.get_weights(), strict=True):
            values = weight.numpy()
            values[tuple(map(slice, old.shape))] = old  # new characters come after the old ones
            weight.assign(values)
    return model


def _notes(
    splits: Splits, counts: dict[str, int], options: Options, model: CharacterModel
) -> list[str]:
    known = set(model.characters)
    sizes = ", ".join(f"{name} {len(text):,}" for name, text in splits.texts.items())
    cell = options.cell if isinstance(options.cell, str) else type(model.recurrent[0].cell).__name__
    learned = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    notes = [
        f"Characters: {sizes}; {len(known):,} distinct",
        f"Model: {cell}, {options.layers} x {options.units} units, {learned:,} learned weights",
    ]
    if splits.left_out:
        notes.append(f"Left out as copies of held-out passages: {splits.left_out:,} characters")
    for name, text in splits.texts.items():
        found = counts if text is splits.train else text.counts()
        if unknown := sum(count for character, count in found.items() if character not in known):
            notes.append(f"Unknown to the model: {unknown:,} characters of the {name} text")
    return notes
