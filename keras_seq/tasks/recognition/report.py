"""How a recogniser did on labelled data: its error rates, its confusions and its worst mistakes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Levenshtein

from keras_seq.tasks.recognition.inputs import Records, labels_of

NOTHING = "(none)"  # opposite a character that was dropped or added
_CONFUSIONS, _MISTAKES = 10, 10


@dataclass
class Report:
    mode: str
    labels: list[str]
    records: Records
    outputs: list[np.ndarray]  # log-probabilities
    readings: list[str]
    greedy: list[str] | None  # where the readings had the help of a language model or words
    item: str = "record"  # what to call one

    @cached_property
    def truths(self) -> list[str]:
        return labels_of(self.records)

    def metrics(self, seen: Collection[str] | None = None) -> dict[str, float]:
        """With `seen`, the training labels, texts that are not among them are also scored apart."""
        accuracy = float(np.mean([x == y for x, y in zip(self.truths, self.readings, strict=True)]))
        if self.mode == "symbol":  # a symbol is one character and one word, whatever its name
            return {"accuracy": accuracy, "cer": 1 - accuracy, "wer": 1 - accuracy}
        words = ([text.split() for text in texts] for texts in (self.truths, self.readings))
        found = {"accuracy": accuracy, "wer": error_rate(*words)}
        groups = {"": range(len(self.records)), "unseen_": self._unseen(seen)}
        for group, rows in groups.items():
            for kind, readings in (("", self.readings), ("greedy_", self.greedy)):
                if rows and readings:
                    pair = ([texts[row] for row in rows] for texts in (self.truths, readings))
                    found[f"{group}{kind}cer"] = error_rate(*pair)
        if seen is not None:
            found["unseen_share"] = len(groups["unseen_"]) / len(self.records)
        return found

    def _unseen(self, seen: Collection[str] | None) -> Sequence[int]:
        return [] if seen is None else [i for i, x in enumerate(self.truths) if x not in seen]

    @cached_property
    def pairs(self) -> Counter[tuple[str, str]]:
        """How often each class or character was read as each other."""
        whole = zip(self.truths, self.readings, strict=True)
        if self.mode == "symbol":
            return Counter(whole)
        return Counter(pair for truth, reading in whole for pair in _aligned(truth, reading))

    def worst(self, most: int) -> list[int]:
        """The wrong symbols that the model was surest of, or the texts with the most errors."""

        def badness(row: int) -> float:
            if self.mode == "symbol":
                return float(self.outputs[row].max())
            return Levenshtein.distance(self.truths[row], self.readings[row])

        wrong = [row for row, truth in enumerate(self.truths) if truth != self.readings[row]]
        return sorted(wrong, key=badness, reverse=True)[:most]

    def text(self, examples: bool = True) -> str:
        confused = [(pair, count) for pair, count in self.pairs.most_common() if pair[0] != pair[1]]
        wrong, empty = len(self.worst(len(self.records))), self.readings.count("")
        lines = [f"{wrong:,} of {len(self.records):,} {self.item}s are misread"]
        if not wrong:
            return lines[0]
        if empty > len(self.records) / 2:
            lines.append("Most are read as nothing, as they are early in training. Train longer.")
        lines += ["", "commonest confusions"]
        lines += [
            f"{n:6,}  {_shown(x)} read as {_shown(y)}" for (x, y), n in confused[:_CONFUSIONS]
        ]
        if not examples:
            return "\n".join(lines)
        lines += ["", "worst mistakes"]
        for row in self.worst(_MISTAKES):
            pair = f"{_shown(self.truths[row])} read as {_shown(self.readings[row])}"
            lines.append(f"  {pair}: {repr(self.records[row].place)[1:-1]}")
        return "\n".join(lines)


def error_rate(truths: Sequence[Sequence[str]], readings: Sequence[Sequence[str]]) -> float:
    """The edits that mend all readings, over the length of all truths."""
    return sum(map(Levenshtein.distance, truths, readings)) / sum(map(len, truths))


def _aligned(truth: str, reading: str) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    for edit in Levenshtein.opcodes(truth, reading):
        old, new = truth[edit.src_start : edit.src_end], reading[edit.dest_start : edit.dest_end]
        pairs += zip(old or [NOTHING] * len(new), new or [NOTHING] * len(old), strict=True)
    return pairs


def _shown(text: str) -> str:
    """Quoted, and so with nothing that a terminal would obey."""
    return text if text == NOTHING else f"{text!r:.80}"
