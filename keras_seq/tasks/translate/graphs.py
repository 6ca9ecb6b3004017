"""A translator's graph code, which the predictor, the evaluator and the SavedModel share."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text.pairs import Pair
from keras_seq.decoding.beam import END, beam_search, penalise_loops, scheduled_inputs
from keras_seq.embeddings.unigram import Unigram
from keras_seq.export.inference import InferenceFunction
from keras_seq.tasks.translate import sentences
from keras_seq.tasks.translate.batches import EncodedPairs
from keras_seq.tasks.translate.model import TranslationModel
from keras_seq.tasks.translate.options import MAX_CHARACTERS

SEARCH_SPECS = [
    tf.TensorSpec((), tf.int32, "beam"),
    tf.TensorSpec((), tf.float32, "length_penalty"),
]
_SPARE_PIECES = 10  # that a translation may have beyond twice the usual length
_LOOP_PENALTY = 4.0


class TranslationGraphs:
    def __init__(self, model: TranslationModel, vocabularies: Sequence[Unigram] = ()) -> None:
        """A run passes the `vocabularies` that it has already traced."""
        self._model = model
        stored = model.design.source, model.design.target
        self.source_vocabulary, self.target_vocabulary = vocabularies or (
            Unigram(**x) for x in stored
        )
        tokens = tf.TensorSpec([None, None], tf.int32)
        self.translate = InferenceFunction(self._translate, [tokens, *SEARCH_SPECS])
        self.attend = InferenceFunction(self._attend, [tokens, tokens])
        # One graph with and without teacher forcing, so that the layers are traced once.
        specs = [tokens, tokens, tokens, tf.TensorSpec((), tf.bool)]
        self._score_batch = InferenceFunction(self._sum_scores, specs)

    def split_sentences(self, texts: Tensor) -> tf.RaggedTensor:
        """[texts, sentences]. A model that learned from longer passages reads each text whole."""
        if self._model.design.by_sentence:
            return sentences.split(texts)
        return tf.RaggedTensor.from_row_lengths(texts, tf.ones_like(texts, tf.int64))

    def encode_sentences(self, split: tf.RaggedTensor) -> Sequence[np.ndarray]:
        return self.source_vocabulary.encode_strings([x.decode() for x in split.values.numpy()])

    def encode_pairs(self, pairs: Sequence[Pair]) -> EncodedPairs:
        sources = self.source_vocabulary.encode_strings([pair.source for pair in pairs])
        targets = self.target_vocabulary.encode_strings([pair.target for pair in pairs])
        return EncodedPairs(sources, targets)

    def score_next_pieces(self, pairs: EncodedPairs, free_running: bool) -> dict[str, float]:
        """The loss and the accuracy of each piece, after the true prefix or the model's own."""
        sums = [
            self._score_batch(x.inputs["source"], x.inputs["previous"], x.targets, free_running)
            for x in pairs.one_pass()
        ]
        loss, correct, count = np.sum(sums, axis=0)
        name = "free_running" if free_running else "teacher_forced"
        return {f"{name}_loss": float(loss / count), f"{name}_accuracy": float(correct / count)}

    def score_exposure_bias(self, pairs: EncodedPairs) -> dict[str, float]:
        """The teacher-forced and the free-running scores, whose gap is the exposure bias."""
        return self.score_next_pieces(pairs, False) | self.score_next_pieces(pairs, True)

    def _translate(self, source: Tensor, beam: Tensor, length_penalty: Tensor) -> list[Tensor]:
        """The texts, their pieces and their scores."""
        model = self._model
        step = model.make_step(model.encode(source))
        sizes = tf.reduce_sum(tf.cast(source > END, tf.float32), axis=1)
        limits = tf.cast(2 * model.design.stretch * sizes, tf.int32) + _SPARE_PIECES
        limits = tf.where(sizes > 0, tf.minimum(limits, 2 * MAX_CHARACTERS), 0)
        step, states = penalise_loops(step, model.initial_states(tf.size(limits)), _LOOP_PENALTY)
        tokens, scores = beam_search(step, states, limits, beam, length_penalty)
        return [self.target_vocabulary.decode(tokens), tokens, tf.where(sizes > 0, scores, 0.0)]

    def _attend(self, source: Tensor, previous: Tensor) -> Tensor:
        return self._model.decode(previous, self._model.encode(source))[1]

    def _sum_scores(
        self, source: Tensor, previous: Tensor, target: Tensor, free_running: Tensor
    ) -> Tensor:
        """The summed loss, the number of correct pieces, and the number of all."""
        model = self._model
        memories = model.encode(source)

        def run_freely() -> Tensor:
            step, states = model.make_step(memories), model.initial_states(tf.shape(previous)[0])
            return scheduled_inputs(step, states, previous, tf.ones_like(previous, bool))

        features = model.decode(tf.cond(free_running, run_freely, lambda: previous), memories)[0]
        logits, labels = model.logits(features[target > 0]), target[target > 0]
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        correct = tf.cast(tf.argmax(logits, 1, tf.int32) == labels, losses.dtype)
        return tf.stack([tf.reduce_sum(x) for x in (losses, correct, tf.ones_like(correct))])
