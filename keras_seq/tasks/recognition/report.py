"""How a recogniser did on labelled data: its error rates, its confusions and its worst mistakes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Levenshtein

from keras_seq.tasks.base.evaluator import Report
from keras_seq.tasks.recognition.data import Records, get_labels

NOTHING = "(none)"  # stands opposite a deleted or an inserted character
_MAX_CONFUSIONS, _MAX_MISTAKES = 10, 10


@dataclass
class RecognitionReport(Report):
    mode: str
    labels: list[str]
    records: Records
    outputs: list[np.ndarray]  # log-probabilities
    readings: list[str]
    greedy: list[str] | None  # the greedy readings, if `readings` are from a beam search
    seen: Collection[str] | None = None  # the training labels; other texts are also scored apart
    item: str = "record"  # what to call a record

    @cached_property
    def truths(self) -> list[str]:
        return get_labels(self.records)

    def metrics(self) -> dict[str, float]:
        accuracy = float(np.mean([x == y for x, y in zip(self.truths, self.readings, strict=True)]))
        if self.mode == "symbol":  # a symbol is one character and one word, whatever its name
            return {"accuracy": accuracy, "cer": 1 - accuracy, "wer": 1 - accuracy}
        words = ([text.split() for text in texts] for texts in (self.truths, self.readings))
        metrics = {"accuracy": accuracy, "wer": error_rate(*words)}
        metrics |= self._compute_cer(range(len(self.records)))
        if self.seen is not None:
            unseen = [row for row, truth in enumerate(self.truths) if truth not in self.seen]
            if unseen:
                metrics |= {f"unseen_{name}": x for name, x in self._compute_cer(unseen).items()}
            metrics["unseen_share"] = len(unseen) / len(self.records)
        return metrics

    def _compute_cer(self, rows: Sequence[int]) -> dict[str, float]:
        truths = [self.truths[row] for row in rows]
        return {
            name: error_rate(truths, [readings[row] for row in rows])
            for name, readings in (("cer", self.readings), ("greedy_cer", self.greedy))
            if readings
        }

    @cached_property
    def pairs(self) -> Counter[tuple[str, str]]:
        """How often each class or character was read as each other."""
        whole = zip(self.truths, self.readings, strict=True)
        if self.mode == "symbol":
            return Counter(whole)
        return Counter(pair for truth, reading in whole for pair in _align(truth, reading))

    @cached_property
    def mistakes(self) -> list[int]:
        """The misread rows. First come the most confident symbols, or the texts with most edits."""

        def compute_severity(row: int) -> float:
            if self.mode == "symbol":
                return float(self.outputs[row].max())
            return Levenshtein.distance(self.truths[row], self.readings[row])

        wrong = [row for row, truth in enumerate(self.truths) if truth != self.readings[row]]
        return sorted(wrong, key=compute_severity, reverse=True)

    def text(self, examples: bool = True) -> str:
        confused = [(pair, count) for pair, count in self.pairs.most_common() if pair[0] != pair[1]]
        wrong, empty = len(self.mistakes), self.readings.count("")
        lines = [f"{wrong:,} of {len(self.records):,} {self.item}s are misread"]
        if not wrong:
            return lines[0]
        if empty > len(self.records) / 2:
            lines.append("Most are read as nothing, as they are early in training. Train longer.")
        lines += ["", "commonest confusions"]
        lines += [
            f"{n:6,}  {_quote(x)} read as {_quote(y)}" for (x, y), n in confused[:_MAX_CONFUSIONS]
        ]
        if not examples:
            return "\n".join(lines)
        lines += ["", "worst mistakes"]
        for row in self.mistakes[:_MAX_MISTAKES]:
            pair = f"{_quote(self.truths[row])} read as {_quote(self.readings[row])}"
            lines.append(f"  {pair}: {repr(self.records[row].place)[1:-1]}")
        return "\n".join(lines)


def error_rate(truths: Sequence[Sequence[str]], readings: Sequence[Sequence[str]]) -> float:
    """The total edit distance, over the total length of the truths."""
    return sum(map(Levenshtein.distance, truths, readings)) / sum(map(len, truths))


def _align(truth: str, reading: str) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    for edit in Levenshtein.opcodes(truth, reading):
        old, new = truth[edit.src_start : edit.src_end], reading[edit.dest_start : edit.dest_end]
        pairs += zip(old or [NOTHING] * len(new), new or [NOTHING] * len(old), strict=True)
    return pairs


def _quote(text: str) -> str:
    """`repr` also escapes the characters that would control a terminal."""
    return text if text == NOTHING else f"{text!r:.80}"
