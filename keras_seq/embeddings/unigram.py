"""A SentencePiece vocabulary that keeps case and marks, and is applied in stock TensorFlow ops.

SentencePiece chooses the pieces and their scores. Unlike `Pieces`, this cuts each distinct word
once and without regard to its context, and keeps each unknown character as a piece of its own.
"""

from collections.abc import Sequence

import numpy as np
import sentencepiece
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.data.splits import distinct_texts
from keras_seq.data.text.unicode import to_nfc
from keras_seq.embeddings.pieces import drop_rare_pieces, train_sentencepiece
from keras_seq.embeddings.segmentation import Viterbi
from keras_seq.standalone.pieces import WORD_START

UNKNOWN = 2  # after PAD and END
_SPECIAL = UNKNOWN + 1  # the number of pieces that stand for no text
_SPACES = r"[\p{Z}\p{Cc}\x{FEFF}\x{200B}▁]+"
_MAX_SENTENCES = 200_000  # to train on
_TEXTS_AT_ONCE = 20_000


def train_unigram(texts: Sequence[str], vocab_size: int) -> dict[str, list]:
    """The arguments of `Unigram`: at most `vocab_size` pieces, with every character among them."""
    distinct = distinct_texts(texts[:: len(texts) // _MAX_SENTENCES + 1])
    sample = list(filter(None, _collapse_spaces(tf.constant(_normalize(distinct))).numpy()))
    alphabet = _collapse_spaces(tf.constant(" ".join(list_characters(texts))))
    # The trainer sums its coverage in float32, and so drops a character rarer than one in 2²⁵.
    lines = sample + alphabet.numpy().split() * (sum(map(len, sample)) // 2**24 + 1)
    special = {"pad_id": 0, "eos_id": 1, "unk_id": UNKNOWN}
    coverage = {"character_coverage": 1.0, "max_sentence_length": 1 << 16}
    model = train_sentencepiece(
        lines, vocab_size, "", normalization_rule_name="identity", **special, **coverage
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=drop_rare_pieces(model, sample))
    ids = list(range(processor.get_piece_size()))
    return {"pieces": processor.id_to_piece(ids), "scores": processor.get_score(ids)}


def list_characters(texts: Sequence[str]) -> list[str]:
    return sorted(set().union(*_normalize(texts)))


class Unigram:
    def __init__(self, pieces: Sequence[str], scores: Sequence[float]) -> None:
        self.pieces = list(pieces)
        self._viterbi = Viterbi(pieces[_SPECIAL:], np.array(scores[_SPECIAL:], np.float64))
        self._encode_traced = tf_function(self.encode, [tf.TensorSpec([None], tf.string)])

    def encode_strings(self, texts: Sequence[str]) -> list[np.ndarray]:
        """`encode`, for any number of Python's strings."""
        encoded = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            chunk = _normalize(texts[start : start + _TEXTS_AT_ONCE])
            rows = self._encode_traced(tf.constant(chunk))
            encoded += np.split(rows.values.numpy(), rows.row_splits.numpy()[1:-1])
        return encoded

    def encode(self, texts: Tensor) -> tf.RaggedTensor:
        """The ids of each text's pieces. The texts must be in NFC, as the pieces are."""
        texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        words = tf.strings.split(_collapse_spaces(texts))
        distinct, places = tf.unique(words.values)
        indices, _ = self._viterbi(tf.strings.unicode_split(WORD_START + distinct, "UTF-8"))
        indices = tf.gather(indices, places)
        splits = tf.gather(indices.row_splits, words.row_splits)
        ids = _SPECIAL + indices.values  # and so UNKNOWN for -1
        return tf.RaggedTensor.from_row_splits(ids, splits, validate=False)

    def decode(self, ids: Tensor) -> Tensor:
        """[rows, time] to [rows] strings."""
        strings = [""] * _SPECIAL + self.pieces[_SPECIAL:]
        return _collapse_spaces(tf.strings.reduce_join(tf.gather(strings, ids), axis=1))


def _collapse_spaces(texts: Tensor) -> Tensor:
    return tf.strings.strip(tf.strings.regex_replace(texts, _SPACES, " "))


def _normalize(texts: Sequence[str]) -> list[str]:
    return list(map(to_nfc, texts))
