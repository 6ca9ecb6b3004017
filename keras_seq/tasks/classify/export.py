"""A text classifier's SavedModel."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text.labelled import LabelledTexts
from keras_seq.export.checking import Pair, SignatureCaller, has_clear_argmax
from keras_seq.export.examples import SYNTHETIC_TEXTS, Example, examples_to_texts, texts_to_examples
from keras_seq.export.exporter import Exporter
from keras_seq.export.signatures import Signature
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.classify.model import BLENDED
from keras_seq.tasks.classify.predictor import Classifier

_MAX_CHARACTERS = 1000


class ClassifierExporter(Exporter[Classifier]):
    def signatures(self) -> dict[str, Signature]:
        graphs, classes = self.predictor.graphs, self.predictor.classes

        def classify(texts: Tensor) -> dict[str, Tensor]:
            scores = graphs.score_tokens(graphs.tokenizer.tokenize_in_graph(texts))
            logits = scores.combine(tf.convert_to_tensor(self.model.blend)[BLENDED])
            names, best = tf.constant(list(map(str, classes.labels))), tf.argmax(logits, axis=1)
            # A row for each text, since a server's batching needs that of every output.
            outputs = {"classes": tf.broadcast_to(names, tf.shape(logits))}
            if classes.multi_label:
                probabilities = tf.sigmoid(logits)
                is_needed = tf.one_hot(best, len(classes)) > float(classes.optional)
                labels = tf.where((probabilities > classes.threshold) | is_needed, names, "")
            else:
                labels, probabilities = tf.gather(names, best), tf.nn.softmax(logits)
            return outputs | {"labels": labels, "probabilities": probabilities}

        return {"classify": (classify, [tf.TensorSpec([None], tf.string, "texts")])}

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        texts, classes = examples_to_texts(self.examples), self.predictor.classes
        names = np.array(list(map(str, classes.labels)), object)
        outputs = call("classify", texts=texts)
        probabilities = outputs["probabilities"]
        yield Pair("classify's probabilities", probabilities, self.predictor.predict_proba(texts))
        yield Pair("classify's classes", outputs["classes"], np.tile(names, (len(texts), 1)))
        # Labels are compared only where rounding could not change them.
        clear, labels = has_clear_argmax(probabilities), names[probabilities.argmax(axis=1)]
        if classes.multi_label:
            clear &= (np.abs(probabilities - classes.threshold) > 1e-5).all(axis=1)
            labels = np.where(classes.choose(probabilities), names, "")
        yield Pair("classify's labels", outputs["labels"][clear], labels[clear])

    def select_examples(self, data: LabelledTexts, count: int) -> list[Example]:
        return texts_to_examples(data.texts, count, _MAX_CHARACTERS)

    def make_up_examples(self, folder: RunFolder) -> list[Example]:
        return texts_to_examples(SYNTHETIC_TEXTS, len(SYNTHETIC_TEXTS), _MAX_CHARACTERS)
