"""Scores translations with sacrebleu, and lists the worst."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from keras_seq._formatting import make_printable
from keras_seq.data.text.pairs import Pair
from keras_seq.data.text.unicode import to_nfc
from keras_seq.tasks.base.evaluator import Report

_WORST_SHOWN = 3


class TranslationReport(Report):
    def __init__(
        self,
        pairs: Sequence[Pair],
        translations: Sequence[str],
        other_metrics: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(other_metrics or {})
        self._pairs, self._translations = pairs, translations
        self._references = [to_nfc(pair.target) for pair in pairs]
        tokenizer = "char" if _is_unspaced(self._references) else "13a"
        self._scorers = {
            "bleu": BLEU(tokenize=tokenizer, force=True),
            "bleu_lowercase": BLEU(tokenize=tokenizer, force=True, lowercase=True),
            "chrf": CHRF(),
        }

    def score(self, name: str) -> float:
        scorer = self._scorers[name]
        return float(scorer.corpus_score(self._translations, [self._references]).score)

    def metrics(self) -> dict[str, float]:
        return self._scores | super().metrics()

    def text(self, examples: bool = True) -> str:
        lines = [
            f"{name} {value:.2f}  {self._scorers[name].get_signature()}"
            for name, value in self._scores.items()
        ]
        if not examples:
            return "\n".join(lines)
        both = zip(self._translations, self._references, strict=True)
        scores = [self._scorers["chrf"].sentence_score(x, [y]).score for x, y in both]
        worst = np.argsort(scores, kind="stable")[:_WORST_SHOWN]
        shown = format_translations((self._pairs[row], self._translations[row]) for row in worst)
        return "\n".join([*lines, "The worst by chrF:", shown])

    @cached_property
    def _scores(self) -> dict[str, float]:
        return {name: self.score(name) for name in self._scorers}


def format_translations(translated: Iterable[tuple[Pair, str]]) -> str:
    lines = []
    for pair, translation in translated:
        lines += [
            pair.place,
            f"  source     {pair.source}",
            f"  reference  {pair.target}",
            f"  model      {translation}",
        ]
    return "\n".join(map(make_printable, lines))


def _is_unspaced(texts: Sequence[str]) -> bool:
    """True for Chinese, Japanese or Thai, in which BLEU would take a sentence for one word."""
    scripts = ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF))
    codes = np.array([ord(x) for text in texts[:1000] for x in text])
    return bool(np.mean(sum((low <= codes) & (codes <= high) for low, high in scripts)) > 0.5)
