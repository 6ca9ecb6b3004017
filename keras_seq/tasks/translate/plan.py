"""Builds the vocabularies, the model and the batches of a `translate` run."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from keras_seq.data.text.unicode import to_nfc
from keras_seq.embeddings.unigram import UNKNOWN, Unigram, train_unigram
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder
from keras_seq.runs.model_file import load_model
from keras_seq.tasks.base.fine_tuning import copy_weights
from keras_seq.tasks.base.model import make_bidirectional, make_recurrent
from keras_seq.tasks.base.summary import count_parameters
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.base.training_options import SAVE_SECONDS
from keras_seq.tasks.translate import defaults, sentences
from keras_seq.tasks.translate.batches import EncodedPairs, PairBatches, compute_piece_losses
from keras_seq.tasks.translate.data import PairSplits, warn_of_left_out
from keras_seq.tasks.translate.evaluation import TranslatorEvaluator
from keras_seq.tasks.translate.model import Design, TranslationModel
from keras_seq.tasks.translate.options import Options
from keras_seq.tasks.translate.predictor import Translator


def make_plan(data: PairSplits, options: Options, setup: Setup) -> Plan:
    sources = [to_nfc(pair.source) for pair in data.train]
    targets = [to_nfc(pair.target) for pair in data.train]
    pretrained = setup.pretrained
    earlier = pretrained.design[:2] if pretrained else (None, None)
    source, target = _load_vocabularies(setup.resumed) or (
        _extend_vocabulary(old, texts) if old else _train_vocabulary(texts, options.vocab_size)
        for old, texts in zip(earlier, (sources, targets), strict=True)
    )
    vocabularies = Unigram(**source), Unigram(**target)
    encoded = EncodedPairs(*map(Unigram.encode_strings, vocabularies, (sources, targets)))
    train = encoded.take(_select_short_pairs(data, encoded.lengths, options.max_length))
    options = defaults.fill_defaults(options, train.lengths, setup.hardware)
    assert options.units and options.batch_size and options.dropout is not None
    design = Design(
        source=source,
        target=target,
        width=int(options.units),
        dropout=float(options.dropout),
        stretch=sum(map(len, train.targets)) / sum(map(len, train.sources)),
        by_sentence=sentences.are_single(sources),
    )
    model = _extend_model(pretrained, design) if pretrained else build_model(options, design)
    evaluator = TranslatorEvaluator(Translator(model, options.stored(), vocabularies), data)

    batches = PairBatches(train, int(options.batch_size), options.seed, options.scheduled_sampling)
    loss = partial(compute_piece_losses, model, float(options.label_smoothing))
    job = options.job(model, loss, batches, unit="pieces", save_seconds=SAVE_SECONDS)
    if options.log_examples:
        job = replace(job, samples=evaluator.translate_sample, pictures=evaluator.plot_sample)
    if data.val and evaluator.can_validate():
        job = replace(job, validation=lambda _: evaluator.validate(), scores=evaluator.score_sample)
    return Plan(options, job, evaluator, _describe(data, len(train.sources), options, model))


def build_model(options: Options, design: Design) -> TranslationModel:
    """The options' defaults must be filled in."""
    half = replace(options, units=max(2, design.width // 2))
    encoder = list(map(make_bidirectional, half.make_cells(), half.make_cells()))
    cells = replace(options, layers=options.decoder_layers, feedback=False).make_cells()
    model = TranslationModel(design._asdict(), encoder, list(map(make_recurrent, cells)))
    model.build({"source": (None, None), "previous": (None, None)})
    return model


def _extend_model(pretrained: TranslationModel, design: Design) -> TranslationModel:
    earlier = pretrained.design
    stretch = max(earlier.stretch, design.stretch)  # it limits the length of a translation
    design = design._replace(stretch=stretch, by_sentence=earlier.by_sentence)
    model = pretrained.with_design(design)
    model.build()
    # A new piece starts near the average one, so that it takes little probability from the others.
    for name in ("source_table", "target_table", "bias"):
        weight = getattr(model, name)
        weight.assign(0.3 * weight + getattr(pretrained, name).numpy().mean(axis=0))
    copy_weights(pretrained, model)
    return model


def _train_vocabulary(texts: list[str], size: int | None = None) -> dict[str, list]:
    return train_unigram(texts, size or defaults.choose_vocabulary_size(texts))


def _extend_vocabulary(earlier: dict[str, list], texts: list[str]) -> dict[str, list]:
    """Add only pieces with a new character, so that all other words are cut as before."""
    first, learned = UNKNOWN + 1, _train_vocabulary(texts)
    known = set("".join(earlier["pieces"][first:]))
    new = [i for i, x in enumerate(learned["pieces"]) if i >= first and not known.issuperset(x)]
    return {name: [*values, *(learned[name][i] for i in new)] for name, values in earlier.items()}


def _load_vocabularies(resumed: RunFolder | None) -> tuple[dict[str, list], ...]:
    """Another version of SentencePiece might choose other pieces than the weights have learned."""
    with suppress(InputError):  # resuming writes a damaged model anew
        return load_model(resumed.model).design[:2] if resumed else ()
    return ()


def _select_short_pairs(data: PairSplits, lengths: np.ndarray, max_length: int) -> np.ndarray:
    long = [data.train[row] for row in np.flatnonzero(lengths > max_length)]
    if len(long) > len(lengths) / 2:
        raise InputError(
            f"{len(long):,} of the {len(lengths):,} pairs in {data.name} are longer than "
            f"max_length, {max_length:,} pieces, such as {long[0].place}. Give one sentence in "
            f"each line, or raise max_length: the longest has {lengths.max():,}."
        )
    cause = f"of training with a side of more than max_length, {max_length:,} pieces"
    warn_of_left_out(long, cause)
    return np.flatnonzero(lengths <= max_length)


def _describe(data: PairSplits, kept: int, options: Options, model: TranslationModel) -> list[str]:
    """`kept` is the number of training pairs within `max_length`."""
    sizes = data.describe(lambda part: kept if part is data.train else len(part))
    left_out = data.left_out + Counter({"too long": len(data.train) - kept})
    causes = " and ".join(f"{count:,} {cause}" for cause, count in left_out.items())
    first = data.train[0]
    return [
        f"Pairs: {sizes}; left out: {causes}" if causes else f"Pairs: {sizes}",
        f"For example: {first.source!r:.70} is {first.target!r:.70}",
        f"Vocabularies: {model.source_table.shape[0]:,} source and "
        f"{model.target_table.shape[0]:,} target pieces",
        f"Model: {options.cell_name}, {options.layers} + {options.decoder_layers} layers of "
        f"{options.units} units with attention, {count_parameters(model):,} learned weights",
    ]
