"""Builds the vocabularies, the model and the batches of a `translate` run."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from keras_seq.data.pairs import Pair
from keras_seq.data.unicode import composed
from keras_seq.embeddings.unigram import Unigram, train_unigram
from keras_seq.errors import InputError
from keras_seq.layers import Bidirectional, Recurrent
from keras_seq.runs import saved
from keras_seq.tasks.running import Plan
from keras_seq.tasks.translate import defaults, sentences
from keras_seq.tasks.translate.batches import Numbered, PairBatches, piece_losses
from keras_seq.tasks.translate.exporting import Exporter
from keras_seq.tasks.translate.held_out import HeldOut
from keras_seq.tasks.translate.inputs import Inputs, warn_of
from keras_seq.tasks.translate.model import Design, TranslationModel
from keras_seq.tasks.translate.options import Options
from keras_seq.tasks.translate.predictor import Translator
from keras_seq.training.devices import Hardware
from keras_seq.training.generators import seed_generators

_SAVE_SECONDS = 30.0


def plan(inputs: Inputs, options: Options, hardware: Hardware, earlier: Path | None) -> Plan:
    """`earlier` is the model of the run to resume."""
    sides = [[composed(pair[side]) for pair in inputs.parts["train"]] for side in (0, 1)]
    source, target = _stored_vocabularies(earlier) or (
        train_unigram(texts, options.vocab_size or defaults.vocabulary_size(texts))
        for texts in sides
    )
    numbered = Numbered(Unigram(**source).numbered(sides[0]), Unigram(**target).numbered(sides[1]))
    train = numbered.taken(_short_enough(inputs, numbered.lengths, options.max_length))
    options = defaults.filled(options, train.lengths, hardware)
    assert options.units and options.batch_size and options.dropout is not None
    stretch = sum(map(len, train.targets)) / sum(map(len, train.sources))

    seed_generators(options.seed)
    width, dropout = int(options.units), float(options.dropout)
    design = Design(source, target, width, dropout, stretch, sentences.are_single(sides[0]))
    model = network(options, design)
    translator = Translator(model, options.stored())
    held = HeldOut(translator, inputs.parts)
    data = PairBatches(train, int(options.batch_size), options.seed, options.scheduled_sampling)
    loss = partial(piece_losses, model, float(options.label_smoothing))
    job = options.job(model, loss, data, None, unit="pieces", save_seconds=_SAVE_SECONDS)
    if options.log_examples:
        job = replace(job, samples=held.samples, pictures=held.pictures)
    if "val" in inputs.parts and held.can_validate():
        job = replace(job, validation=lambda _: held.validate(), scores=held.scores)
    scores = {name: partial(held.metrics, name) for name in inputs.parts if name != "train"}
    notes = _notes(inputs, len(train.sources), options, model)
    pairs = inputs.parts.get("val") or inputs.parts["train"]
    exporter = Exporter(translator, [pair.source for pair in pairs])
    return Plan(
        options,
        job,
        translator,
        scores,
        notes,
        held.report,
        exporter=exporter,
        overlaps=inputs.overlaps,
    )


def network(options: Options, design: Design) -> TranslationModel:
    """The options' defaults must be filled in."""
    half = replace(options, units=max(2, design.width // 2))
    flags = {"return_sequences": True, "zero_output_for_mask": True}
    encoder = [
        Bidirectional(
            Recurrent(forward, **flags),
            backward_layer=Recurrent(backward, go_backwards=True, **flags),
        )
        for forward, backward in zip(half.make_cells(), half.make_cells(), strict=True)
    ]
    cells = replace(options, layers=options.decoder_layers, feedback=False).make_cells()
    model = TranslationModel(design._asdict(), encoder, [Recurrent(x, **flags) for x in cells])
    model.build({"source": (None, None), "previous": (None, None)})
    return model


def _stored_vocabularies(earlier: Path | None) -> tuple[dict[str, list], ...]:
    """Another version of SentencePiece might choose other pieces than the weights have learned."""
    with suppress(InputError):  # resuming writes a damaged model anew
        return saved.load_model(earlier).design[:2] if earlier else ()
    return ()


def _short_enough(inputs: Inputs, lengths: np.ndarray, most: int) -> np.ndarray:
    long: list[Pair] = [inputs.parts["train"][row] for row in np.flatnonzero(lengths > most)]
    if len(long) > len(lengths) / 2:
        raise InputError(
            f"{len(long):,} of the {len(lengths):,} pairs in {inputs.name} are longer than "
            f"max_length, {most:,} pieces, such as {long[0].place}. Give one sentence in each "
            f"line, or raise max_length: the longest has {lengths.max():,}."
        )
    warn_of(long, f"of training with a side of more than max_length, {most:,} pieces")
    return np.flatnonzero(lengths <= most)


def _notes(inputs: Inputs, trained: int, options: Options, model: TranslationModel) -> list[str]:
    names = {"val": "validation", "test": "test"}
    sizes = [f"{names[x]} {len(y):,}" for x, y in inputs.parts.items() if x in names]
    left_out = inputs.left_out + Counter({"too long": len(inputs.parts["train"]) - trained})
    causes = " and ".join(f"{count:,} {cause}" for cause, count in left_out.items())
    cell = options.cell if isinstance(options.cell, str) else "own cell"
    learned = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    first = inputs.parts["train"][0]
    return [
        f"Pairs: {', '.join([f'train {trained:,}', *sizes])}"
        + f"; left out: {causes}" * bool(causes),
        f"From {first.source!r:.70} to {first.target!r:.70}, in {model.source_table.shape[0]:,} "
        f"and {model.target_table.shape[0]:,} pieces",
        f"Model: {cell}, {options.layers} + {options.decoder_layers} layers of {options.units} "
        f"units with attention, {learned:,} learned weights",
    ]
