"""The preprocessing that goes beside a tagger's ONNX model, and the inputs that it makes."""

import numpy as np
import tensorflow as tf

from keras_seq.export import preprocessing
from keras_seq.standalone import tag
from keras_seq.tasks.tag import features, tokenizer
from keras_seq.tasks.tag.graphs import HAS_LETTER
from keras_seq.tasks.tag.predictor import Tagger

# What `standalone.tag.encode` gives, besides a causal model's state.
INPUTS = [
    tf.TensorSpec([None, None], tf.int64, "ids"),
    tf.TensorSpec([None, tag.FEATURES + 1], tf.int64, "hashes"),
    tf.TensorSpec([None], tf.bool, "has_letter"),
]


def make_files(tagger: Tagger) -> dict[str, bytes]:
    model, graphs = tagger.keras_model, tagger.graphs
    return preprocessing.make_files(
        tag,
        tokenizer.RULES | features.RULES,
        {"has_letter": HAS_LETTER},
        cased=model.design.cased,
        has_spans=graphs.tag_set.has_spans,
        state_size=graphs.state.shape[1] if model.causal else 0,
        feature_keys=np.sort(model.feature_keys.numpy()),
    )
