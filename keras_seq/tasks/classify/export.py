"""A text classifier's exports."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text.labelled import LabelledTexts
from keras_seq.export.checking import Pair, SignatureCaller, has_clear_argmax
from keras_seq.export.examples import SYNTHETIC_TEXTS, Example, examples_to_texts, texts_to_examples
from keras_seq.export.exporter import Exporter
from keras_seq.export.padding import Arrays
from keras_seq.export.preprocessing import import_package
from keras_seq.export.signatures import OnnxSpec, Signature
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.classify import preprocessing
from keras_seq.tasks.classify.graphs import Scores
from keras_seq.tasks.classify.model import BLENDED
from keras_seq.tasks.classify.predictor import Classifier

_MAX_CHARACTERS = 1000


class ClassifierExporter(Exporter[Classifier]):
    def signatures(self) -> dict[str, Signature]:
        graphs = self.predictor.graphs

        def classify(texts: Tensor) -> dict[str, Tensor]:
            return self._choose(graphs.score_tokens(graphs.tokenizer.tokenize_in_graph(texts)))

        return {"classify": (classify, [tf.TensorSpec([None], tf.string, "texts")])}

    def onnx_spec(self) -> OnnxSpec:
        design, classes = self.model.design, self.predictor.classes
        inputs = preprocessing.list_inputs(design)

        def classify(*tensors: Tensor) -> dict[str, Tensor]:
            named = {x.name: tensor for x, tensor in zip(inputs, tensors, strict=True)}
            return self._choose(self.predictor.graphs.score(preprocessing.read_inputs(named)))

        def compare(call: SignatureCaller, folder: Path) -> Iterator[Pair]:
            with import_package(folder) as package:
                encoded = package.encode(examples_to_texts(self.examples))
            return self._pair(call("classify", **encoded))

        facts = {"classes": list(map(str, classes.labels)), "multi_label": classes.multi_label}
        return OnnxSpec((classify, inputs), compare, facts, preprocessing.make_files(design))

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        return self._pair(call("classify", texts=examples_to_texts(self.examples)))

    def _choose(self, scores: Scores) -> dict[str, Tensor]:
        classes = self.predictor.classes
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

    def _pair(self, outputs: Arrays) -> Iterator[Pair]:
        texts, classes = examples_to_texts(self.examples), self.predictor.classes
        names = np.array(list(map(str, classes.labels)), object)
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
