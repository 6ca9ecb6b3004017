"""A SentencePiece vocabulary that keeps case and marks, and is applied in stock TensorFlow ops.

SentencePiece chooses the pieces and their scores. Cutting a word into its likeliest pieces is done
here, so that an export needs no op besides TensorFlow's own. Where SentencePiece merges a run of
unknown characters into one piece, each is a piece here.
"""

from collections.abc import Sequence

import numpy as np
import sentencepiece
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.data.duplicates import distinct_texts
from keras_seq.data.unicode import composed
from keras_seq.embeddings.lookup import Lookup
from keras_seq.embeddings.pieces import trained, without_rare_pieces

UNKNOWN = 2  # after PAD and END
_WORD_START = "▁"
_SPACES = r"[\p{Z}\p{Cc}\x{FEFF}\x{200B}▁]+"
_MOST_SENTENCES = 200_000  # that choose the pieces
_TEXTS_AT_ONCE = 20_000


def train_unigram(texts: Sequence[str], most: int) -> dict[str, list]:
    """The arguments of `Unigram`: at most `most` pieces, with every character among them."""
    distinct = distinct_texts(texts[:: len(texts) // _MOST_SENTENCES + 1])
    sample = list(filter(None, _spaced(tf.constant(_composed(distinct))).numpy()))
    alphabet = _spaced(tf.constant(" ".join(characters(texts))))
    # The trainer sums its coverage in float32, and so drops a character rarer than one in 2²⁵.
    lines = sample + alphabet.numpy().split() * (sum(map(len, sample)) // 2**24 + 1)
    special = {"pad_id": 0, "eos_id": 1, "unk_id": UNKNOWN}
    whole = {"character_coverage": 1.0, "max_sentence_length": 1 << 16}
    model = trained(lines, most, "", normalization_rule_name="identity", **special, **whole)
    found = sentencepiece.SentencePieceProcessor(model_proto=without_rare_pieces(model, sample))
    numbers = list(range(found.get_piece_size()))
    return {"pieces": found.id_to_piece(numbers), "scores": found.get_score(numbers)}


def characters(texts: Sequence[str]) -> list[str]:
    return sorted(set().union(*_composed(texts)))


class Unigram:
    def __init__(self, pieces: Sequence[str], scores: Sequence[float]) -> None:
        self.pieces = list(pieces)
        numbers = {piece: number for number, piece in enumerate(pieces) if number > UNKNOWN}
        self._lookup = Lookup(list(numbers))
        self._numbers = np.array([UNKNOWN, *numbers.values()], np.int32)
        self._scores = np.array(scores, np.float64)
        self._scores[UNKNOWN] = self._scores.min() - 10
        self._spans = np.arange(max(map(len, numbers)), 0, -1, dtype=np.int32)
        self._encoded = traced(self.encode, [tf.TensorSpec([None], tf.string)])

    def numbered(self, texts: Sequence[str]) -> list[np.ndarray]:
        """`encode`, for any number of Python's strings."""
        found = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            rows = self._encoded(tf.constant(_composed(texts[start : start + _TEXTS_AT_ONCE])))
            found += np.split(rows.values.numpy(), rows.row_splits.numpy()[1:-1])
        return found

    def encode(self, texts: Tensor) -> tf.RaggedTensor:
        """The texts must be composed (NFC), as the pieces are."""
        words = tf.strings.split(_spaced(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")))
        # With one more, since a loop that never runs leaves nothing to join.
        distinct, places = tf.unique(tf.concat([[""], words.values], 0))
        distinct = tf.strings.join([_WORD_START, distinct])
        order = tf.argsort(-tf.strings.length(distinct, "UTF8_CHAR"), stable=True)
        cut = self._cut(tf.gather(distinct, order))
        pieces = tf.gather(cut, tf.gather(tf.math.invert_permutation(order), places[1:]))
        splits = tf.gather(pieces.row_splits, words.row_splits)
        return tf.RaggedTensor.from_row_splits(pieces.values, splits, validate=False)

    def decode(self, numbers: Tensor) -> Tensor:
        """[rows, time] to [rows] strings."""
        written = [""] * (UNKNOWN + 1) + self.pieces[UNKNOWN + 1 :]
        return _spaced(tf.strings.reduce_join(tf.gather(written, numbers), axis=1))

    def _cut(self, words: Tensor) -> tf.RaggedTensor:
        """Viterbi's algorithm on all the words at once. The longest come first."""
        sizes = tf.strings.length(words, "UTF8_CHAR")
        last, counts = self._last_pieces(words, sizes)
        starts = tf.cumsum(counts, exclusive=True)

        def back(index: Tensor, rows: Tensor, ends: Tensor, done: tf.TensorArray) -> Nest:
            numbers, spans = tf.unstack(tf.gather(last, tf.gather(starts, ends - 1) + rows), 2, 1)
            done = done.write(index, tf.stack([rows, numbers], 1))
            more = tf.where(ends > spans)[:, 0]
            return index + 1, tf.gather(rows, more), tf.gather(ends - spans, more), done

        start = 0, tf.range(tf.size(words)), sizes, _pair_lists()
        done = tf.while_loop(lambda _, rows, *rest: tf.size(rows) > 0, back, start)[-1]
        rows, numbers = tf.unstack(done.concat()[::-1], 2, 1)
        order = tf.argsort(rows, stable=True)
        lengths = tf.math.bincount(rows, dtype=tf.int64)
        return tf.RaggedTensor.from_row_lengths(tf.gather(numbers, order), lengths, validate=False)

    def _last_pieces(self, words: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """The number and span of the last piece of each prefix's best cut, by the prefix's length.

        Also how many words have a prefix of each length.
        """
        counts = tf.cumsum(tf.math.bincount(sizes), reverse=True)[1:]
        width, never = len(self._spans), np.float64("-inf")

        def forth(done: Tensor, before: Tensor, last: tf.TensorArray) -> Nest:
            count = counts[done]
            spans = tf.tile(self._spans, [count])
            repeated = tf.reshape(tf.tile(words[:count, None], [1, width]), [-1])
            parts = tf.strings.substr(repeated, tf.maximum(done + 1 - spans, 0), spans, "UTF8_CHAR")
            numbers = tf.reshape(tf.gather(self._numbers, self._lookup(parts) + 1), (-1, width))
            totals = before[:count] + tf.gather(self._scores, numbers)
            totals = tf.where((numbers != UNKNOWN) | (self._spans == 1), totals, never)
            best = tf.argmax(totals, axis=1)
            chosen = tf.gather(numbers, best, batch_dims=1), tf.gather(self._spans, best)
            after = tf.concat([before[:count, 1:], tf.reduce_max(totals, 1, keepdims=True)], 1)
            return (
                done + 1,
                tf.ensure_shape(after, (None, width)),
                last.write(done, tf.stack(chosen, 1)),
            )

        # The scores of the best cuts of the prefixes that each span would follow.
        empty = tf.tile(np.where(self._spans == 1, 0, never)[None], [tf.size(words), 1])
        start = 0, empty, _pair_lists()
        last = tf.while_loop(lambda done, *_: done < tf.size(counts), forth, start)[-1]
        return last.concat(), counts


def _pair_lists() -> tf.TensorArray:
    return tf.TensorArray(tf.int32, 0, True, infer_shape=False, element_shape=(None, 2))


def _spaced(texts: Tensor) -> Tensor:
    return tf.strings.strip(tf.strings.regex_replace(texts, _SPACES, " "))


def _composed(texts: Sequence[str]) -> list[str]:
    return list(map(composed, texts))
