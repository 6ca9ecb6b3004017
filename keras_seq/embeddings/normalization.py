"""Unicode's NFC in stock TensorFlow ops, so that an export needs no TensorFlow Text.

The steps are those of the standard's section 3.11: decompose, order the marks, and compose.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.embeddings.lookup import find

_PLANES = 3  # later ones have no mark and no decomposition
_PAIR = 1 << 21  # above every code point
_STABLE = r"[\x00-\x{2FF}]*"  # such a text is composed already
# Hangul composes by arithmetic: the first code point and the count of each kind of letter.
_SYLLABLE, _LEAD, _VOWEL, _TAIL = 0xAC00, 0x1100, 0x1161, 0x11A7
_LEADS, _VOWELS, _TAILS = 19, 21, 28
_SYLLABLES = _LEADS * _VOWELS * _TAILS


class _Table(NamedTuple):
    keys: np.ndarray  # sorted
    values: np.ndarray  # with one more in front, for any other key

    @classmethod
    def from_dict(cls, entries: dict, default: object) -> "_Table":
        keys = sorted(entries)
        values = np.array([default, *(entries[key] for key in keys)], np.int32)
        return cls(np.array(keys, np.int64), values)

    def __call__(self, keys: Tensor) -> Tensor:
        return tf.gather(self.values, 1 + find(self.keys, tf.cast(keys, tf.int64)))


class _Tables(NamedTuple):
    decompositions: _Table  # padded with -1
    classes: _Table  # the canonical combining class, which is 0 for a starter
    compositions: _Table  # by pair


def normalize_nfc(texts: Tensor) -> Tensor:
    """[rows] strings in NFC. Bytes that are not UTF-8 become U+FFFD."""
    stable = tf.reduce_all(tf.strings.regex_full_match(texts, _STABLE))
    return tf.ensure_shape(tf.cond(stable, lambda: texts, lambda: _normalize(texts)), texts.shape)


def _normalize(texts: Tensor) -> Tensor:
    decoded = tf.strings.unicode_decode(texts, "UTF-8")
    points, rows = _decompose(decoded.values, decoded.value_rowids())
    points = _order_marks(points, rows)
    any_length = tf.TensorShape([None])
    _, points, rows = tf.while_loop(
        lambda changed, *_: changed,
        lambda _, points, rows: _compose_once(points, rows),
        (tf.size(points) > 0, points, rows),
        shape_invariants=(tf.TensorShape([]), any_length, any_length),
    )
    ragged = tf.RaggedTensor.from_value_rowids(points, rows, decoded.nrows(), validate=False)
    return tf.strings.unicode_encode(ragged, "UTF-8")


def _decompose(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Hangul syllables stay whole, since composing would only join them again."""
    parts = _load_tables().decompositions(points)
    first = tf.where(parts[:, 0] < 0, points, parts[:, 0])
    parts = tf.concat([first[:, None], parts[:, 1:]], axis=1)
    positions = tf.where(parts >= 0)
    return tf.gather_nd(parts, positions), tf.gather(rows, positions[:, 0])


def _order_marks(points: Tensor, rows: Tensor) -> Tensor:
    """Sort each run of marks by combining class."""
    classes = _load_tables().classes(points)
    runs = tf.cumsum(tf.cast((classes == 0) | _starts_row(rows), tf.int64))
    return tf.gather(points, tf.argsort(256 * runs + tf.cast(classes, tf.int64), stable=True))


def _compose_once(points: Tensor, rows: Tensor) -> Nest:
    """Compose each starter with the first character that allows it, and say whether any did."""
    classes, positions = _load_tables().classes(points), tf.range(tf.size(points))
    starts_row = _starts_row(rows)
    starts_run = (classes == 0) | starts_row
    runs = tf.cumsum(tf.cast(starts_run, tf.int32)) - 1
    starters = tf.roll(tf.gather(tf.boolean_mask(positions, starts_run), runs), 1, 0)
    unblocked = (starters == positions - 1) | (tf.roll(classes, 1, 0) < classes)
    composites = _compose_pair(tf.gather(points, starters), points)
    composable = unblocked & ~starts_row & (composites > 0)
    composable &= ~tf.gather(composable, starters)  # an absorbed starter absorbs nothing
    firsts = tf.math.unsorted_segment_min(
        tf.where(composable, positions, tf.size(points)), starters, tf.size(points)
    )
    absorbed = positions == tf.gather(firsts, starters)
    points = tf.tensor_scatter_nd_update(points, starters[absorbed][:, None], composites[absorbed])
    return tf.reduce_any(absorbed), points[~absorbed], rows[~absorbed]


def _compose_pair(first: Tensor, second: Tensor) -> Tensor:
    """The character that two make, or 0."""
    lead, vowel = first - _LEAD, second - _VOWEL
    syllable, tail = first - _SYLLABLE, second - _TAIL
    begins = (lead >= 0) & (lead < _LEADS) & (vowel >= 0) & (vowel < _VOWELS)
    is_open = (syllable >= 0) & (syllable < _SYLLABLES) & (syllable % _TAILS == 0)
    pairs = tf.cast(first, tf.int64) * _PAIR + tf.cast(second, tf.int64)
    point = _load_tables().compositions(pairs)
    point = tf.where(begins, _SYLLABLE + (lead * _VOWELS + vowel) * _TAILS, point)
    return tf.where(is_open & (tail > 0) & (tail < _TAILS), first + tail, point)


def _starts_row(rows: Tensor) -> Tensor:
    return rows != tf.pad(rows, [[1, 0]], constant_values=-1)[:-1]


@cache
def list_mappings() -> tuple[dict[int, list[int]], dict[int, int], dict[tuple[int, int], int]]:
    """The decompositions, the combining classes and the compositions, without Hangul's."""
    decompositions, classes, compositions = {}, {}, {}
    for point in range(_PLANES << 16):
        character = chr(point)
        if combining := unicodedata.combining(character):
            classes[point] = combining
        mapping = unicodedata.decomposition(character)
        if not mapping or mapping.startswith("<") or 0 <= point - _SYLLABLE < _SYLLABLES:
            continue  # "<" marks a compatibility mapping
        decompositions[point] = [ord(x) for x in unicodedata.normalize("NFD", character)]
        if unicodedata.is_normalized("NFC", character):
            first, second = (int(x, 16) for x in mapping.split())
            compositions[first, second] = point
    return decompositions, classes, compositions


@cache
def _load_tables() -> _Tables:
    decompositions, classes, compositions = list_mappings()
    width = max(map(len, decompositions.values()))
    padded = {point: x + [-1] * (width - len(x)) for point, x in decompositions.items()}
    return _Tables(
        _Table.from_dict(padded, [-1] * width),
        _Table.from_dict(classes, 0),
        _Table.from_dict({x * _PAIR + y: z for (x, y), z in compositions.items()}, 0),
    )
