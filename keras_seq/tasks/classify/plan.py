"""Builds the model and the batches of a `classify` run."""

import base64
from dataclasses import replace
from functools import partial

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.splits import distinct_rows
from keras_seq.embeddings import pieces
from keras_seq.embeddings.model import join_vocabulary
from keras_seq.tasks.base.model import describe_model
from keras_seq.tasks.base.task import Plan
from keras_seq.tasks.base.training_options import SAVE_SECONDS
from keras_seq.tasks.classify import defaults, ngrams
from keras_seq.tasks.classify.batches import EncodedTexts, TextBatches
from keras_seq.tasks.classify.calibration import make_default_blend
from keras_seq.tasks.classify.data import TextSplits
from keras_seq.tasks.classify.embedding_tables import EmbeddingTables, build_tables, learn_vectors
from keras_seq.tasks.classify.evaluation import Calibrator, ClassifierEvaluator
from keras_seq.tasks.classify.labels import compute_sample_weights
from keras_seq.tasks.classify.model import Design, TextClassifier
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.predictor import Classifier
from keras_seq.tasks.classify.tokens import TokenizedTexts, Tokenizer
from keras_seq.training.devices import Hardware
from keras_seq.training.job import Job
from keras_seq.training.ridge import iterate_epoch


def make_plan(data: TextSplits, options: Options, hardware: Hardware) -> Plan:
    classes, train, val = data.classes, data.train, data.val
    options = defaults.fill_vocabulary_defaults(options)
    sentencepiece = _train_sentencepiece(train.texts, options)
    tokenizer = Tokenizer(sentencepiece, options.normalize_unicode)
    # These hold the `size` training texts, and then the validation texts.
    size, parts = len(train), [train, val] if val else [train]
    strings = [text for part in parts for text in part.texts]
    all_texts = tokenizer(strings)
    truth = classes.encode([labels for part in parts for labels in part.labels])
    class_weights = classes.compute_weights(truth[:size], options.class_weight)
    weights = compute_sample_weights(truth, class_weights)
    truth, weights = truth[:, :-1], weights / weights[:size].mean()
    all_distinct = distinct = None
    if options.group_duplicates:
        all_distinct = distinct_rows(strings)
        distinct = all_distinct[all_distinct < size]

    texts = all_texts.select(np.arange(size))
    options = defaults.fill_defaults(options, texts.lengths, hardware)
    assert options.batch_size
    preset = defaults.scale_preset(options, size)
    cells = options.make_cells(), options.make_cells() if options.bidirectional else []
    vectors = data.vectors or learn_vectors(train.texts, tokenizer, options)
    storable = texts.words if distinct is None else texts.select(distinct).find_storable_words()
    tables = build_tables(vectors, tokenizer, texts, storable, preset.vector_scale)

    train_ngrams = final_ngrams = None
    if options.ngrams:
        vectorizer = ngrams.choose_vectorizer(options.ngrams, texts)
        train_ngrams = ngrams.fit(vectorizer, texts, truth[:size], weights[:size], distinct)
        final_ngrams = train_ngrams
        if val and data.val_from_train:  # the stored n-grams may learn from those texts too
            final_ngrams = ngrams.fit(vectorizer, all_texts, truth, weights, all_distinct)
    design = _make_design(data, options, preset, tables, final_ngrams, sentencepiece)
    model = _build_model(design, cells, tables, final_ngrams)
    predictor = Classifier(model, options.stored())

    make_batches = partial(
        TextBatches, design=design, batch_size=int(options.batch_size), seed=options.seed
    )
    encoded = EncodedTexts(texts, predictor.graphs.encoder)
    calibrator = val_batches = None
    if val:
        val_texts = all_texts.select(np.arange(size, len(strings)))
        # Copies of a text are no further evidence for the calibration.
        share = len(distinct_rows(val.texts)) / len(val) if options.group_duplicates else 1
        val_truth, val_weights = truth[size:], weights[size:]
        calibrator = Calibrator(predictor, val_texts, train_ngrams, val_truth, share * val_weights)
        val_batches = make_batches(calibrator.texts, val_truth, val_weights)
    batches = make_batches(encoded, truth[:size], weights[:size])
    job = _make_job(options, model, batches, val_batches)
    if calibrator:
        job = replace(job, validation=lambda _: calibrator.calibrate())
    evaluator = ClassifierEvaluator(predictor, data, calibrator)
    return Plan(options, job, evaluator, _describe(data, options, model, tables, texts))


def _make_job(
    options: Options, model: TextClassifier, data: TextBatches, val: TextBatches | None
) -> Job:
    if model.design.ridge:
        validation = partial(iterate_epoch, val) if val else None
        return options.ridge_job(model, model.readout, data, validation, unit="texts")
    loss = _multi_label_loss if model.design.several else tf.nn.softmax_cross_entropy_with_logits
    return options.job(model, loss, data, unit="texts", save_seconds=SAVE_SECONDS)


def _multi_label_loss(truth: Tensor, logits: Tensor) -> Tensor:
    return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(truth, logits), axis=1)


def _train_sentencepiece(texts: list[str], options: Options) -> str:
    if options.tokenizer != "sentencepiece":
        return ""
    assert options.vocab_size
    normalized = Tokenizer("", options.normalize_unicode).normalize(texts)
    model = pieces.train_pieces(normalized, options.vocab_size, options.group_duplicates)
    return base64.b64encode(model).decode()


def _make_design(
    data: TextSplits,
    options: Options,
    preset: defaults.TextPreset,
    tables: EmbeddingTables,
    ngram_model: ngrams.NGramModel | None,
    sentencepiece: str,
) -> Design:
    assert options.vocab_size and options.pooling and options.dropout is not None
    tuned_words = int(np.clip(tables.training_words, 1, options.vocab_size))
    # The three kinds of dropout rise and fall together.
    share = min(options.dropout / preset.dropout, 2) if preset.dropout else 0
    return Design(
        labels=list(data.classes.labels),
        several=data.classes.multi_label,
        optional=data.classes.optional,
        vocabulary=join_vocabulary(tables.words),
        sentencepiece=sentencepiece,
        max_tokens=int(options.max_tokens),
        dim=tables.word_table.shape[1],
        tuned_words=0 if options.freeze_vectors else tuned_words,
        subwords=len(tables.subword_keys),
        pooling=options.pooling,
        dropout=float(options.dropout),
        input_dropout=float(share * preset.input_dropout),
        word_dropout=float(share * preset.word_dropout),
        pace=1.0,
        ngrams=int(options.ngrams),
        letter_runs=bool(ngram_model and ngram_model.vectorizer.char_ngrams),
        features=len(ngram_model.keys) if ngram_model else 0,
        ridge=options.readout == "ridge",
        normalize_unicode=options.normalize_unicode,
    )


def _build_model(
    design: Design,
    cells: tuple[list, list],
    tables: EmbeddingTables,
    ngram_model: ngrams.NGramModel | None,
) -> TextClassifier:
    model = TextClassifier(design._asdict(), *cells)
    model.build((None, None, None))
    model.word_table.assign(tables.word_table)
    model.subword_table.assign(tables.subword_table)
    model.subword_keys.assign(tables.subword_keys)
    if ngram_model:
        for variable, value in zip(model.get_ngram_weights(), ngram_model[1:], strict=True):
            variable.assign(value)
    model.blend.assign([make_default_blend(x, design.several) for x in (bool(ngram_model), False)])
    model.readout.kernel.assign(0.1 * model.readout.kernel)
    return model


def _describe(
    data: TextSplits,
    options: Options,
    model: TextClassifier,
    tables: EmbeddingTables,
    texts: TokenizedTexts,
) -> list[str]:
    design, train = model.design, data.train
    kind = "multi-label classes" if design.several else "classes"
    notes = [
        f"Texts: {data.describe()}; {len(design.labels):,} {kind}",
        f"For example: {train.texts[0][:60]!r} is {', '.join(map(repr, train.labels[0]))}",
        f"Vectors: {'given' if data.vectors else 'learned by GloVe'}, {design.dim} dimensions, "
        f"{'tuned' if design.tuned_words else 'frozen'}, for {tables.coverage:.1%} of the tokens",
        describe_model(model, options, f"{design.pooling} pooling"),
    ]
    if design.ngrams:
        notes.append(f"It is blended with a linear model of {design.features:,} n-grams")
    if characters := data.unlabelled_characters:
        notes.append(f"The vectors also learned from {characters:,} unlabelled characters")
    if long := int((texts.lengths > design.max_tokens).sum()):
        notes.append(f"Texts longer than max_tokens, whose middle the cell skips: {long:,}")
    return notes
