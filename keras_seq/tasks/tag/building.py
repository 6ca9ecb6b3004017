"""Builds a tagger's model, anew or from the model of an earlier run."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_seq.data.tagged.sentence import Sentence
from keras_seq.standalone.tag import FEATURES, WORD
from keras_seq.tasks.base.fine_tuning import copy_weights
from keras_seq.tasks.base.vectors import select_vectors
from keras_seq.tasks.tag.data import TagSplits, make_key
from keras_seq.tasks.tag.features import FIRST_FEATURE, hash_features
from keras_seq.tasks.tag.model import Design, TaggerModel
from keras_seq.tasks.tag.options import Options
from keras_seq.tasks.tag.tag_set import TagSet

_MAX_FEATURES, _FEW_FEATURES = 100_000, 20_000


def build_model(data: TagSplits, train: list[Sentence], options: Options) -> TaggerModel:
    assert options.dropout is not None
    tokens = [token for sentence in train for token in sentence.tokens]
    cased = any(token != token.lower() for token in tokens)
    features, _ = _choose_features(train, cased)
    words: list[str] = []
    table = np.zeros((0, 0), np.float32)
    if vectors := data.vectors:
        lower = Counter(map(str.lower, tokens))
        words, table = select_vectors(vectors.words, vectors.vectors, lower, scale=1.0)
    design = Design(
        *data.tag_set,
        cased=cased,
        features=len(features),
        unknown_features=FIRST_FEATURE,
        dim=int(options.dim),
        words=len(words),
        vector_dim=table.shape[1],
        dropout=float(options.dropout),
    )
    cells = options.make_cells(), options.make_cells() if options.bidirectional else []
    model = TaggerModel(design._asdict(), *cells)
    model.build((None, None, None))
    model.feature_keys.assign(features)
    model.word_keys.assign(hash_features(tf.constant(words, tf.string), cased)[1])
    model.word_table.assign(np.pad(table, [(1, 0), (0, 0)]))
    return model


def extend_model(earlier: TaggerModel, tag_set: TagSet, train: list[Sentence]) -> TaggerModel:
    """A copy of `earlier`, with the new tags and features after its own."""
    keys, columns = _choose_features(train, earlier.design.cased)
    is_new = ~np.isin(keys, earlier.feature_keys.numpy())
    keys = np.concatenate([earlier.feature_keys.numpy(), keys[is_new]])
    model = earlier.with_design(earlier.design._replace(tags=tag_set.tags, features=len(keys)))
    model.build((None, None, None))
    copy_weights(earlier, model)
    model.feature_keys.assign(keys)
    # A new feature starts as what it was, an unknown one, and so no answer changes yet.
    table = earlier.feature_table.numpy()
    model.feature_table.assign(np.concatenate([table, table[1 + columns[is_new]]]))
    return model


def _choose_features(sentences: Sequence[Sentence], cased: bool) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of the features to learn, and the column of each."""
    distinct = {make_key(sentence): sentence.tokens for sentence in sentences}.values()
    words, ids = tf.unique(tf.constant([token for tokens in distinct for token in tokens]))
    hashes = hash_features(words, cased)[0].numpy().ravel()
    keys, firsts, indices = np.unique(hashes, return_index=True, return_inverse=True)
    rows = np.repeat(np.arange(len(distinct)), list(map(len, distinct)))
    pairs = np.unique(rows[:, None] * len(keys) + indices.reshape(-1, FEATURES)[ids])
    counts, columns = np.bincount(pairs % len(keys)), firsts % FEATURES  # in sentences
    # The word of only one sentence may be private. Its characters count where there is little else.
    needed = np.where((columns == WORD) | (len(keys) > _FEW_FEATURES), 2, 1)
    ranked = np.argsort(-counts, kind="stable")
    kept = ranked[counts[ranked] >= needed[ranked]][:_MAX_FEATURES]
    return keys[kept], columns[kept]
