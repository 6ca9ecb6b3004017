"""Trains SentencePiece models, and tokenises with one as the SentencePiece library does."""

import io
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sentencepiece
import tensorflow as tf
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from keras_seq._types import Tensor
from keras_seq.data.splits import distinct_texts
from keras_seq.embeddings import word_tokenizer
from keras_seq.embeddings.segmentation import Replacer, Viterbi, group_by_text
from keras_seq.errors import InputError
from keras_seq.standalone.pieces import WORD_START

_MAX_SENTENCES = 1_000_000
_MAX_SENTENCE_LENGTH = 1000  # characters; the trainer would leave out longer ones


def train_sentencepiece(
    lines: Iterable[str | bytes], vocab_size: int, remedy: str = "", **settings: Any
) -> bytes:
    """A serialised unigram model. `vocab_size` is a ceiling: a small text gets fewer pieces."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            bos_id=-1,
            num_threads=4,  # fixed, since the pieces depend on it
            minloglevel=2,
            **settings,
        )
    except RuntimeError as error:
        # Without the library's advice, which names its own flags.
        cause = str(error).rpartition("]")[2].partition("Increase")[0].strip()
        raise InputError(
            f"SentencePiece cannot make at most {vocab_size:,} pieces of this text: {cause} "
            f"Raise vocab_size{remedy}."
        ) from error
    return model.getvalue()


def drop_rare_pieces(model: bytes, texts: Sequence[str | bytes]) -> bytes:
    """Drop the pieces that only one of the distinct `texts` uses, since they would leak it."""
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    counts = Counter(index for text in texts for index in set(processor.encode(text)))
    proto = ModelProto.FromString(model)
    for index, piece in reversed(list(enumerate(proto.pieces))):
        if counts[index] < 2 and piece.type == piece.NORMAL and len(piece.piece) > 1:
            del proto.pieces[index]
    return proto.SerializeToString()


def train_pieces(texts: Sequence[str], vocab_size: int, group_duplicates: bool) -> bytes:
    """The model of a `Pieces`."""
    texts = distinct_texts(texts) if group_duplicates else texts
    sample = _clean(texts[:: len(texts) // _MAX_SENTENCES + 1])
    lines = (line for text in sample for line in textwrap.wrap(text, _MAX_SENTENCE_LENGTH))
    model = train_sentencepiece(lines, vocab_size, ", or leave tokenizer out", eos_id=-1)
    return drop_rare_pieces(model, sample) if group_duplicates else model


class Pieces:
    """Cuts texts into pieces, after `word_tokenizer.clean` and the model's NFKC normalisation."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def tokenize(self, texts: Sequence[str]) -> tf.RaggedTensor:
        rows = self._processor.encode(_clean(texts), out_type=str)
        flat = tf.constant([piece for row in rows for piece in row], tf.string)
        return tf.RaggedTensor.from_row_lengths(flat, tf.constant(list(map(len, rows)), tf.int64))

    def tokenize_in_graph(self, texts: Tensor) -> tf.RaggedTensor:
        """The same pieces from stock ops, which are slower but can be exported."""
        texts = self._normalizer(tf.strings.unicode_split(word_tokenizer.clean(texts), "UTF-8"))
        texts = tf.strings.regex_replace(texts, " *([^ ]+) *", WORD_START + r"\1")
        characters = tf.strings.unicode_split(tf.strings.regex_replace(texts, " ", ""), "UTF-8")
        indices, starts = self._viterbi(characters)
        # A run of unknown characters is one piece. It never opens a text, since WORD_START does.
        unknown = indices.values < 0
        starts = tf.boolean_mask(starts, ~(unknown & tf.roll(unknown, 1, axis=0)))
        pieces = tf.RaggedTensor.from_row_starts(characters.values, starts, validate=False)
        return group_by_text(characters, tf.strings.reduce_join(pieces, axis=1), starts)

    def list_scores(self) -> dict[str, float]:
        pieces = ModelProto.FromString(self._model).pieces
        return {x.piece: x.score for x in pieces if x.type == x.NORMAL}

    def get_normalizer_bytes(self) -> np.ndarray:
        spec = ModelProto.FromString(self._model).normalizer_spec
        return np.frombuffer(spec.precompiled_charsmap, np.uint8)

    @cached_property
    def _normalizer(self) -> Replacer:
        with tf.init_scope():
            return Replacer(
                sentencepiece.SentencePieceNormalizer(model_proto=self._model).decompile()
            )

    @cached_property
    def _viterbi(self) -> Viterbi:
        scores = self.list_scores()
        with tf.init_scope():
            return Viterbi(list(scores), np.array(list(scores.values()), np.float32))


def _clean(texts: Sequence[str]) -> list[str]:
    return list(map(bytes.decode, word_tokenizer.clean(tf.constant(texts, tf.string)).numpy()))
