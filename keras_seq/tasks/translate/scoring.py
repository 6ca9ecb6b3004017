"""Scores translations with sacrebleu, and a model with and without the true prefix."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import tensorflow as tf
from sacrebleu.metrics import BLEU, CHRF

from keras_seq._types import Nest, Tensor
from keras_seq.data.pairs import Pair
from keras_seq.data.unicode import composed
from keras_seq.decoding.beam import scheduled_inputs
from keras_seq.runs.inference import Inference
from keras_seq.tasks.translate.batches import Numbered
from keras_seq.tasks.translate.model import TranslationModel

_SHOWN = 3  # of the worst translations


class Scored:
    def __init__(self, pairs: Sequence[Pair], translations: Sequence[str]) -> None:
        self._pairs, self._translations = pairs, translations
        self._references = [composed(pair.target) for pair in pairs]
        words = "char" if _is_unspaced(self._references) else "13a"
        self._measures = {
            "bleu": BLEU(tokenize=words, force=True),
            "bleu_lowercase": BLEU(tokenize=words, force=True, lowercase=True),
            "chrf": CHRF(),
        }

    def score(self, name: str) -> float:
        return self._measures[name].corpus_score(self._translations, [self._references]).score

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {name: float(self.score(name)) for name in self._measures}

    def text(self, examples: bool = True) -> str:
        lines = [
            f"{name} {value:.2f}  {self._measures[name].get_signature()}"
            for name, value in self.metrics.items()
        ]
        if not examples:
            return "\n".join(lines)
        both = zip(self._translations, self._references, strict=True)
        scores = [self._measures["chrf"].sentence_score(x, [y]).score for x, y in both]
        worst = np.argsort(scores, kind="stable")[:_SHOWN]
        shown = listed([(self._pairs[row], self._translations[row]) for row in worst])
        return "\n".join([*lines, "The worst by chrF:", shown])


def listed(translated: Sequence[tuple[Pair, str]]) -> str:
    lines = (
        line if line.isprintable() else "".join(x if x.isprintable() else " " for x in line)
        for pair, text in translated
        for line in (
            pair.place,
            f"  source     {pair.source}",
            f"  reference  {pair.target}",
            f"  model      {text}",
        )
    )
    return "\n".join(lines)


def _is_unspaced(texts: Sequence[str]) -> bool:
    """Chinese, Japanese, Thai and their like, in which BLEU would take a sentence for a word."""
    scripts = ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF))
    codes = np.array([ord(x) for text in texts[:1000] for x in text])
    return bool(np.mean(sum((low <= codes) & (codes <= high) for low, high in scripts)) > 0.5)


class Exposure:
    """The loss and the accuracy of each next piece, after the true prefix or the model's own."""

    def __init__(self, model: TranslationModel) -> None:
        self._model = model
        # One graph for both ways, so that the layers are traced once.
        tokens = [tf.TensorSpec([None, None], tf.int32)] * 3
        self._sums = Inference(self._summed, [*tokens, tf.TensorSpec((), tf.bool)])

    def measured(self, pairs: Numbered, free: bool) -> dict[str, float]:
        batches = ((x.inputs["source"], x.inputs["previous"], x.targets) for x in pairs.one_pass())
        loss, right, count = np.sum([self._sums(*x, free) for x in batches], 0)
        name = "free_running" if free else "teacher_forced"
        return {f"{name}_loss": float(loss / count), f"{name}_accuracy": float(right / count)}

    def _summed(self, source: Tensor, previous: Tensor, target: Tensor, free: Tensor) -> Nest:
        model = self._model
        memories = model.encode(source)

        def own_choices() -> Tensor:
            step, states = model.stepping(memories), model.first_states(tf.shape(previous)[0])
            return scheduled_inputs(step, states, previous, tf.ones_like(previous, bool))

        features = model.decode(tf.cond(free, own_choices, lambda: previous), memories)[0]
        logits, wanted = model.logits(features[target > 0]), target[target > 0]
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(wanted, logits)
        right = tf.cast(tf.argmax(logits, 1, tf.int32) == wanted, losses.dtype)
        return tf.stack([tf.reduce_sum(x) for x in (losses, right, tf.ones_like(right))])
