"""Scores the held-out pairs of a `translate` run, and shows its translations in TensorBoard."""

import numpy as np

from keras_seq.data.pairs import Pair
from keras_seq.embeddings.unigram import UNKNOWN
from keras_seq.tasks.training_options import can_validate
from keras_seq.tasks.translate.predictor import Translator
from keras_seq.tasks.translate.scoring import Scored, listed
from keras_seq.training.board import Board

_VALIDATED, _RUN_FREE, _SAMPLES, _MAPS = 2000, 200, 8, 3  # pairs, as training goes
_MOST_MAPPED = 150  # characters that a picture has room for


class HeldOut:
    def __init__(self, translator: Translator, parts: dict[str, list[Pair]]) -> None:
        self._translator, self._parts = translator, parts
        watched = parts.get("val") or parts["train"]
        order = np.random.default_rng(0).permutation(len(watched))[:_VALIDATED]
        self._watched = [watched[row] for row in order]
        self._numbered = translator._numbered(self._watched)
        self._scored: dict[str, Scored] = {}

    def can_validate(self) -> bool:
        pieces = np.concatenate(self._numbered.targets)
        return can_validate(int((pieces == UNKNOWN).sum()), len(pieces), "target pieces")

    def validate(self) -> float:
        return self._translator._exposure.measured(self._numbered, False)["teacher_forced_loss"]

    def scores(self) -> dict[str, float]:
        """Both ways of running on the same pairs, so that their gap shows the exposure bias."""
        pairs, exposure = self._watched[:_RUN_FREE], self._translator._exposure
        numbered = self._numbered.taken(range(len(pairs)))
        both = exposure.measured(numbered, False) | exposure.measured(numbered, True)
        bleu = self._translator._scored(pairs, 1).score("bleu")
        return {"greedy_bleu": bleu} | {f"exposure/{name}": x for name, x in both.items()}

    def samples(self) -> dict[str, str]:
        pairs = self._watched[:_SAMPLES]
        translations = self._translator.predict([pair.source for pair in pairs])
        return {"translations": listed(list(zip(pairs, translations, strict=True)))}

    def pictures(self) -> dict[str, np.ndarray]:
        from keras_seq.tasks.translate.pictures import attention_map

        sources = [pair.source for pair in self._watched]
        short = sorted(sources, key=lambda text: len(text) > _MOST_MAPPED)[:_MAPS]
        maps = (self._translator.attention(text[:_MOST_MAPPED]) for text in short)
        return {f"attention/{number}": attention_map(x) for number, x in enumerate(maps, 1)}

    def metrics(self, part: str) -> dict[str, float]:
        self._scored[part] = self._translator._scored(self._parts[part])
        return self._scored[part].metrics | self._translator._exposed(self._parts[part])

    def report(self, board: Board, step: int) -> str:
        for name, scored in self._scored.items():
            board.text(step, f"report/{name}", scored.text(board.examples))
        for name, title in (("test", "test"), ("val", "validation")):
            if name in self._scored:
                return f"On the {title} pairs:\n{self._scored[name].text()}"
        return ""
