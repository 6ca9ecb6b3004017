"""Builds a classifier's model, anew or from the model of an earlier run."""

import base64
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keras_seq._formatting import shorten
from keras_seq.embeddings import pieces
from keras_seq.embeddings.model import join_vocabulary
from keras_seq.tasks.base.fine_tuning import copy_weights
from keras_seq.tasks.classify import defaults, ngrams
from keras_seq.tasks.classify.calibration import make_default_blend
from keras_seq.tasks.classify.data import TextSplits
from keras_seq.tasks.classify.embedding_tables import (
    EmbeddingTables,
    build_tables,
    extend_tables,
    learn_vectors,
)
from keras_seq.tasks.classify.examples import Examples
from keras_seq.tasks.classify.graphs import get_ngram_model
from keras_seq.tasks.classify.model import Design, TextClassifier
from keras_seq.tasks.classify.ngrams import NGramModel
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.tokens import Tokenizer


def make_tokenizer(data: TextSplits, options: Options) -> Tokenizer:
    words = Tokenizer("", options.normalize_unicode, options.use_case)
    if options.tokenizer != "sentencepiece":
        return words
    assert options.vocab_size
    texts = words.normalize(data.train.texts)
    model = pieces.train_pieces(texts, options.vocab_size, options.group_duplicates)
    return Tokenizer(base64.b64encode(model).decode(), options.normalize_unicode)


@dataclass
class Builder:
    data: TextSplits
    options: Options  # with their defaults
    tokenizer: Tokenizer
    train: Examples
    ngram_examples: Examples
    notes: list[str] = field(default_factory=list)  # for the terminal

    def build(self) -> TextClassifier:
        options, data, ngram_model = self.options, self.data, None
        cells = options.make_cells(), options.make_cells() if options.bidirectional else []
        vectors = data.vectors or learn_vectors(data.train.texts, self.tokenizer, options)
        scale = defaults.scale_preset(options, self.train.size).vector_scale
        tables = build_tables(vectors, self.tokenizer, self.train, scale)
        if options.ngrams:
            vectorizer = ngrams.choose_vectorizer(options.ngrams, self.train.texts)
            ngram_model = ngrams.fit(vectorizer, self.ngram_examples)
        design = self._make_design(tables, ngram_model)
        model = TextClassifier(design._asdict(), *cells)
        self._initialize(
            model, tables, ngram_model, "given" if data.vectors else "learned by GloVe"
        )
        blends = [make_default_blend(x, design.several) for x in (bool(ngram_model), False)]
        model.blend.assign(blends)
        return model

    def extend(self, earlier: TextClassifier, rehearsal: list[Any]) -> TextClassifier:
        """A copy of `earlier` with the new labels and words, and with its n-grams updated."""
        tables, ngram_model = extend_tables(earlier, self.train, self.options), None
        if self.options.ngrams:
            start = get_ngram_model(earlier)
            ngram_model = ngrams.fit(start.vectorizer, self.ngram_examples, start)
        design = self._make_design(tables, ngram_model)
        design = design._replace(cased=earlier.design.cased, rehearsal=rehearsal)
        model = earlier.with_design(design)
        self._initialize(model, tables, ngram_model, "from the earlier run")
        for source, target in zip(earlier.layers, model.layers, strict=True):
            copy_weights(source, target)
        model.blend.assign(earlier.blend)
        if design.cased:
            model.case_table.assign(earlier.case_table)
        if labels := self.data.new_labels:
            self.notes.append(f"New labels: {shorten(', '.join(map(repr, labels)), 300)}")
        self.notes.append(f"It also learns from {len(rehearsal):,} made-up texts, to forget less")
        return model

    def _initialize(
        self,
        model: TextClassifier,
        tables: EmbeddingTables,
        ngram_model: NGramModel | None,
        origin: str,
    ) -> None:
        model.build((None, None, None))
        model.word_table.assign(tables.word_table)
        model.subword_table.assign(tables.subword_table)
        model.subword_keys.assign(tables.subword_keys)
        if ngram_model:
            for variable, value in zip(model.get_ngram_weights(), ngram_model[1:], strict=True):
                variable.assign(value)
        model.readout.kernel.assign(0.1 * model.readout.kernel)
        state = "tuned" if model.design.tuned_words else "frozen"
        self.notes.append(
            f"Vectors: {origin}, {model.design.dim} dimensions, {state}, for "
            f"{tables.coverage:.1%} of the tokens"
        )

    def _make_design(self, tables: EmbeddingTables, ngram_model: NGramModel | None) -> Design:
        options, classes = self.options, self.data.classes
        assert options.vocab_size and options.pooling and options.dropout is not None
        preset = defaults.scale_preset(options, self.train.size)
        tuned_words = int(np.clip(tables.training_words, 1, options.vocab_size))
        # The kinds of dropout rise and fall together.
        share = min(options.dropout / preset.dropout, 2) if preset.dropout else 0
        return Design(
            labels=list(classes.labels),
            several=classes.multi_label,
            optional=classes.optional,
            vocabulary=join_vocabulary(tables.words),
            sentencepiece=self.tokenizer.sentencepiece,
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
            cased=not options.freeze_vectors and bool(np.any(self.train.texts.cases)),
            rare_word_dropout=float(share * preset.rare_word_dropout),
        )
