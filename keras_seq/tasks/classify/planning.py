"""Builds the model and the batches of a `classify` run."""

import base64
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import tensorflow as tf

from keras_seq._extras import install_advice
from keras_seq._types import Tensor
from keras_seq.data.duplicates import distinct_rows
from keras_seq.embeddings import pieces
from keras_seq.embeddings.model import joined
from keras_seq.tasks.classify import calibration, defaults, ngrams
from keras_seq.tasks.classify.batches import Encoded, TextBatches
from keras_seq.tasks.classify.exporting import Exporter
from keras_seq.tasks.classify.held_out import Scoring, Validation
from keras_seq.tasks.classify.inputs import Inputs
from keras_seq.tasks.classify.labels import text_weights
from keras_seq.tasks.classify.model import Design, TextClassifier
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.predictor import Predictor
from keras_seq.tasks.classify.tables import Tables, learned_vectors, tables
from keras_seq.tasks.classify.tokens import Tokenised, Tokeniser
from keras_seq.tasks.running import Plan
from keras_seq.training.devices import Hardware
from keras_seq.training.generators import seed_generators
from keras_seq.training.job import Job
from keras_seq.training.ridge import one_pass

_MOST_TOKENS_FOR_LETTERS = 1_000_000  # in more text, words do as well, at a tenth of the cost
_SAVE_SECONDS = 30.0


def plan(inputs: Inputs, options: Options, hardware: Hardware) -> Plan:
    classes, train, val = inputs.classes, inputs.parts["train"], inputs.parts.get("val")
    options = defaults.for_reading(options)
    sentencepiece = _sentencepiece(train.texts, options)
    tokeniser = Tokeniser(sentencepiece, options.normalize_unicode)
    known = [train, val] if val else [train]
    known_texts = [text for part in known for text in part.texts]
    every = tokeniser(known_texts)
    truth = np.concatenate([classes.truth(part) for part in known])
    size = len(train)
    weights = text_weights(truth, classes.weights(truth[:size], options.class_weight))
    truth, weights = truth[:, :-1], weights / weights[:size].mean()
    texts = every.part(np.arange(size))
    options = defaults.filled(options, texts.lengths, hardware)
    assert options.batch_size
    seed_generators(options.seed)
    cells = options.make_cells(), options.make_cells() if options.bidirectional else []

    vectors = inputs.vectors or learned_vectors(train.texts, tokeniser, options)
    distinct = own = None  # rows of all the known texts, and of the training texts
    if options.group_duplicates:
        distinct = distinct_rows(known_texts)
        own = distinct[distinct < size]
    stored = texts.words if own is None else texts.part(own).storable_words()
    table = tables(vectors, tokeniser, texts, stored, defaults.tuned(options, size).spread)
    grams = ngrams.Grams(options.ngrams, texts.lengths.sum() <= _MOST_TOKENS_FOR_LETTERS)
    linear = apart = None
    if options.ngrams:
        linear = apart = ngrams.fitted(grams, texts, truth[:size], weights[:size], own)
        if val and inputs.carved:  # those texts are training data too, once they have been scored
            linear = ngrams.fitted(grams, every, truth, weights, distinct)
    design = _design(inputs, options, table, linear, sentencepiece)
    model = _model(design, cells, table, linear)
    predictor = Predictor(model, options.stored())

    encoded = Encoded(texts, predictor._encoder, options.max_tokens)
    drawn = design, int(options.batch_size), options.seed
    data = TextBatches(encoded, truth[:size], weights[:size], *drawn)
    validation = held_batches = None
    if val:
        held = every.part(np.arange(size, len(truth)))
        # Copies of a text are no further evidence for the calibration.
        share = len(distinct_rows(val.texts)) / len(val) if options.group_duplicates else 1
        validation = Validation(predictor, held, apart, truth[size:], share * weights[size:])
        held_batches = TextBatches(validation.texts, truth[size:], weights[size:], *drawn)
    job = _job(options, model, data, held_batches)
    if validation:
        job = replace(job, validation=lambda _: validation.calibrate())
    scoring = Scoring(predictor, inputs.parts, validation)
    held_out = {name: partial(scoring.metrics, name) for name in inputs.parts if name != "train"}
    notes = _notes(inputs, options, model, table, texts)
    exporter = Exporter(predictor, (val or train).texts)
    return Plan(
        options,
        job,
        predictor,
        held_out,
        notes,
        scoring.report,
        exporter=exporter,
        overlaps=inputs.overlaps,
    )


def _job(
    options: Options, model: TextClassifier, data: TextBatches, held: TextBatches | None
) -> Job:
    if model.design.ridge:
        validation = partial(one_pass, held) if held else None
        return options.ridge_job(model, model.readout, data, validation, unit="texts")
    loss = _several_loss if model.design.several else tf.nn.softmax_cross_entropy_with_logits
    return options.job(model, loss, data, None, unit="texts", save_seconds=_SAVE_SECONDS)


def _several_loss(truth: Tensor, logits: Tensor) -> Tensor:
    return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(truth, logits), axis=1)


def _sentencepiece(texts: list[str], options: Options) -> str:
    if options.tokenizer != "sentencepiece":
        return ""
    if not pieces.exportable():
        warnings.warn(
            "A SavedModel with SentencePiece needs tensorflow-text, so this run will write none. "
            f"keras-seq export can write it later. {install_advice('sentencepiece')}",
            stacklevel=2,
        )
    assert options.vocab_size
    normalized = Tokeniser("", options.normalize_unicode).normalized(texts)
    model = pieces.train_pieces(normalized, options.vocab_size, options.group_duplicates)
    return base64.b64encode(model).decode()


def _design(
    inputs: Inputs, options: Options, table: Tables, linear: ngrams.Linear | None, pieces: str
) -> Design:
    assert options.vocab_size and options.pooling and options.dropout is not None
    tuned = defaults.tuned(options, len(inputs.parts["train"]))
    # The three kinds of dropout rise and fall together.
    share = min(options.dropout / tuned.dropout, 2) if tuned.dropout else 0
    return Design(
        labels=list(inputs.classes.labels),
        several=inputs.classes.several,
        optional=inputs.classes.optional,
        vocabulary=joined(table.words),
        sentencepiece=pieces,
        max_tokens=int(options.max_tokens),
        dim=table.word_table.shape[1],
        tuned_words=0
        if options.freeze_vectors
        else int(np.clip(table.seen, 1, options.vocab_size)),
        subwords=len(table.subword_keys),
        pooling=options.pooling,
        dropout=float(options.dropout),
        input_dropout=float(share * tuned.input_dropout),
        word_dropout=float(share * tuned.word_dropout),
        pace=tuned.pace,
        ngrams=int(options.ngrams),
        letter_runs=bool(linear and linear.grams.letter_runs),
        features=len(linear.keys) if linear else 0,
        ridge=options.readout == "ridge",
        normalize_unicode=options.normalize_unicode,
    )


def _model(
    design: Design, cells: tuple[list, list], table: Tables, linear: ngrams.Linear | None
) -> TextClassifier:
    model = TextClassifier(design._asdict(), *cells)
    model.build((None, None, None))
    for name in ("word_table", "subword_table", "subword_keys"):
        getattr(model, name).assign(getattr(table, name))
    for name in ("keys", "strengths", "kernel", "bias") if linear else ():
        getattr(model, f"ngram_{name}").assign(getattr(linear, name))
    model.blend.assign([calibration.usual(x, design.several) for x in (bool(linear), False)])
    model.readout.kernel.assign(0.1 * model.readout.kernel)
    return model


def _notes(
    inputs: Inputs, options: Options, model: TextClassifier, table: Tables, texts: Tokenised
) -> list[str]:
    design, names = model.design, {"train": "train", "val": "validation", "test": "test"}
    sizes = ", ".join(f"{names[name]} {len(part):,}" for name, part in inputs.parts.items())
    cell = options.cell if isinstance(options.cell, str) else type(model.forward[0].cell).__name__
    learned = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    train = inputs.parts["train"]
    notes = [
        f"Texts: {sizes}; {len(design.labels):,} classes{', several a text' * design.several}",
        f"For example: {train.texts[0][:60]!r} is {', '.join(map(repr, train.labels[0]))}",
        f"Vectors: {'given' if inputs.vectors else 'learned by GloVe'}, {design.dim} dimensions, "
        f"{'tuned' if design.tuned_words else 'frozen'}, for {table.coverage:.1%} of the tokens",
        f"Model: {'bidirectional ' * options.bidirectional}{cell}, {options.layers} x "
        f"{options.units} units, {design.pooling} pooling, {learned:,} learned weights"
        + " in a ridge readout" * design.ridge
        + f"; {design.features:,} n-grams beside it" * bool(design.ngrams),
    ]
    if inputs.unlabelled:
        notes.append(f"The vectors also learned from {inputs.unlabelled:,} unlabelled characters")
    if long := int((texts.lengths > design.max_tokens).sum()):
        notes.append(f"Past max_tokens, so that the cell skips their middle: {long:,} texts")
    return notes
