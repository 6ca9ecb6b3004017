"""The preprocessing that goes beside a classifier's ONNX model, and the inputs that it makes."""

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings import word_tokenizer
from keras_seq.export import preprocessing
from keras_seq.standalone import classify
from keras_seq.tasks.classify.model import SUBWORDS, Design
from keras_seq.tasks.classify.tokens import (
    CASE_PATTERNS,
    CHAR_NGRAM_LENGTHS,
    HashedTexts,
    Tokenizer,
)


def make_files(design: Design) -> dict[str, bytes]:
    pieces = Tokenizer.from_design(design).pieces
    return preprocessing.make_files(
        classify,
        word_tokenizer.list_rules(design.cased),
        CASE_PATTERNS,
        normalize_unicode=design.normalize_unicode,
        cased=design.cased,
        subwords=SUBWORDS,
        char_ngram_lengths=CHAR_NGRAM_LENGTHS if design.letter_runs else (),
        pieces=pieces and pieces.list_scores(),
        normalizer=pieces and pieces.get_normalizer_bytes(),
    )


def list_inputs(design: Design) -> list[tf.TensorSpec]:
    """What `standalone.classify.encode` gives."""
    names = ["lengths", "ids"]
    if design.cased:
        names.append("cases")
    if design.letter_runs:
        names += ["char_ngram_rows", "char_ngrams"]
    inputs = [tf.TensorSpec([None], tf.int64, name) for name in names]
    return [*inputs, tf.TensorSpec([None, 1 + SUBWORDS], tf.int64, "hashes")]


def read_inputs(inputs: dict[str, Tensor]) -> HashedTexts:
    ids, hashes = inputs["ids"], inputs["hashes"]
    return HashedTexts(
        words=hashes[:, 0],
        ids=tf.RaggedTensor.from_row_lengths(ids, inputs["lengths"], validate=False),
        cases=tf.cast(inputs.get("cases", tf.zeros_like(ids)), tf.int32),
        subwords=hashes[:, 1:],
        char_ngrams=(inputs.get("char_ngram_rows"), inputs.get("char_ngrams")),
    )
