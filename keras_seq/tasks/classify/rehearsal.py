"""Pseudo-rehearsal (Robins 1995): made-up texts that keep a fine-tuned model from forgetting.

A run stores no training text, but its n-grams and their frequencies are a rough language model of
them. Texts are drawn from that, and the earlier model labels them.
"""

from itertools import compress
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq.embeddings.lookup import find, hash_strings
from keras_seq.standalone.pieces import WORD_START
from keras_seq.tasks.classify import ngrams
from keras_seq.tasks.classify.graphs import get_ngram_model
from keras_seq.tasks.classify.model import TextClassifier
from keras_seq.tasks.classify.predictor import Classifier

_TEXTS_PER_NEW_TEXT, _MIN_TEXTS, _MAX_TEXTS = 3, 600, 2000
_MAX_LENGTH = 60  # tokens
_CANDIDATES = 200  # for each word
_BACKOFF = 0.05  # the weight of an n-gram, against that of one which is a word longer


def make_up_texts(earlier: Classifier, new_texts: list[str], seed: int) -> list[list[Any]]:
    """Pairs of a text and its labels, in a form that JSON can hold."""
    random, design = np.random.default_rng(seed), earlier.keras_model.design
    count = np.clip(_TEXTS_PER_NEW_TEXT * len(new_texts), _MIN_TEXTS, _MAX_TEXTS)
    sample = [new_texts[x] for x in random.integers(len(new_texts), size=count)]
    lengths = np.clip(earlier.graphs.tokenizer(sample).lengths, 1, _MAX_LENGTH)
    words = _draw_words(earlier.keras_model, count, lengths.max(), random)
    texts = [" ".join(row[:length]) for row, length in zip(words, lengths, strict=True)]
    if design.sentencepiece:
        texts = [text.replace(" ", "").replace(WORD_START, " ") for text in texts]
    chosen = earlier.classes.choose(earlier.predict_proba(texts))
    return [[x, list(compress(earlier.labels, y))] for x, y in zip(texts, chosen, strict=True)]


def _draw_words(
    model: TextClassifier, count: int, length: int, random: np.random.Generator
) -> np.ndarray:
    """[count, length]. Zipf's law proposes candidates, and the known n-grams choose among them."""
    design = model.design
    words = np.array(design.vocabulary.split("\0")[: design.tuned_words or None], object)
    hashes, zipf = hash_strings(tf.constant(words)).numpy(), 1 / np.arange(2, len(words) + 2)
    ngram_model = get_ngram_model(model) if design.ngrams else None
    drawn = np.empty((count, length), int)
    contexts = np.full((max(0, design.ngrams - 1), count, 1), ngrams.START)
    for position in range(length):
        candidates = random.choice(len(words), (count, _CANDIDATES), p=zipf / zipf.sum())
        # The hashes of the n-grams that would end here, from the shortest up.
        keys = np.stack([hashes[candidates], *(x // 2 ^ hashes[candidates] for x in contexts)])
        weights = np.full(candidates.shape, 1e-12)
        if ngram_model:
            frequencies = np.append(np.exp(-ngram_model.idf), 0)  # the last is for the unknown
            for found in find(ngram_model.keys, keys.ravel()).numpy().reshape(keys.shape):
                weights += frequencies[found] / zipf[candidates]
                weights *= _BACKOFF
        best = (np.log(weights) + random.gumbel(size=weights.shape)).argmax(axis=1)
        drawn[:, position] = candidates[np.arange(count), best]
        contexts = keys[:-1, np.arange(count), best, None]
    return words[drawn]
