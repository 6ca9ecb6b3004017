"""What every trained recogniser does with its network's outputs."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.special
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.decoding.ctc import greedy
from keras_seq.decoding.language import Decoder
from keras_seq.errors import check_choice, check_number
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.recognition import language
from keras_seq.tasks.recognition.inputs import Kind, Records, labels_of
from keras_seq.tasks.recognition.report import Report
from keras_seq.training.model_device import on_model_device

if TYPE_CHECKING:
    from keras_seq.training.board import Board

MOST_READINGS = 1000


class Reading(NamedTuple):
    text: str
    probability: float


@on_model_device
class Recognising(ABC):
    _kind: ClassVar[Kind]
    _OF_THE_RUN: ClassVar[tuple[str, ...]]  # the options for reading that later data shares

    def __init__(self, keras_model: Any, decoder: Decoder, options: Mapping[str, Any]) -> None:
        self.keras_model, self._decoder = keras_model, decoder
        self.mode = "text" if keras_model.design.text else "symbol"
        self.labels = list(keras_model.design.labels)
        self._reading = {name: options[name] for name in self._OF_THE_RUN}

    @classmethod
    def _load(cls, folder: RunFolder, record: Record) -> Self:
        model = saved.load_model(folder.model)
        return cls(model, language.stored(folder, model.design.labels), record.options)

    @abstractmethod
    def _prepared(self, records: Records) -> Any:
        """As `_batches` takes them."""

    @abstractmethod
    def _batches(self, prepared: Any) -> Iterable[tuple[np.ndarray, list[Tensor]]]:
        """Some rows' numbers at a time, with their `_log_probabilities`."""

    @abstractmethod
    def _draw(self, axes: Any, record: Any) -> None: ...

    def evaluate(self, data: Any, **reading: Any) -> dict[str, float]:
        """`accuracy`, `cer` and `wer`; with a language model or words, also `greedy_cer`.

        `data` is as for `run`, and so are the options for reading it. Those that say where a label
        is and how the values are meant are the run's unless given.
        """
        return self._judged(self._read(data, reading)).metrics()

    def report(self, data: Any, **reading: Any) -> str:
        """The commonest confusions and the worst mistakes."""
        return self._judged(self._read(data, reading)).text()

    def _read(self, data: Any, reading: Mapping[str, Any]) -> Records:
        kind = self._kind
        for name in reading:
            check_choice("The option", name, [field.name for field in fields(kind.reading)])
        name, records, _ = kind.labelled(data, kind.reading(**self._reading | dict(reading)))
        self._warn_of_unknown(name, labels_of(records))
        return records

    def _warn_of_unknown(self, name: str, truths: list[str]) -> None:
        known, text = set(self.labels), self.mode == "text"
        if unknown := [x for x in truths if not known.issuperset(x if text else [x])]:
            warnings.warn(
                f"{name}: {len(unknown):,} of {len(truths):,} {self._kind.item}s cannot be read "
                f"right, since the model does not know {'a character of ' * text}their labels, "
                f"such as {unknown[0]!r:.60}. It knows {', '.join(map(repr, self.labels[:20]))}"
                f"{' and more' * (len(self.labels) > 20)}.",
                stacklevel=2,
            )

    def _judged(self, records: Records) -> Report:
        outputs = self._outputs(self._prepared(records))
        plain = self._greedy(outputs) if self._decoder.knows_language else None
        best = self._best(outputs)
        return Report(self.mode, self.labels, records, outputs, best, plain, self._kind.item)

    def _show(self, report: Report, board: "Board", step: int, part: str) -> None:
        from keras_seq.tasks.recognition import pictures  # Matplotlib takes half a second to load

        for title, pixels in pictures.of(report, self._draw).items():
            board.image(step, f"{title}/{part}", pixels)

    def _best(self, outputs: list[np.ndarray]) -> list[str]:
        if self.mode == "symbol":
            return [self.labels[row.argmax()] for row in outputs]
        if not self._decoder.knows_language:
            return self._greedy(outputs)
        return [found[0].text for found in self._searched(outputs, 1)]

    def _greedy(self, outputs: list[np.ndarray]) -> list[str]:
        return [_tidy(greedy(row, self.labels)) for row in outputs]

    def _readings(self, prepared: Any, n: int) -> list[list[Reading]]:
        check_number("n", n, least=1, most=MOST_READINGS, whole=True)
        outputs = self._outputs(prepared)
        if self.mode == "symbol":
            orders = ((row, np.argsort(-row, kind="stable")[:n]) for row in outputs)
            return [
                [Reading(self.labels[x], float(np.exp(row[x]))) for x in y] for row, y in orders
            ]
        return self._searched(outputs, n)

    def _searched(self, outputs: list[np.ndarray], n: int) -> list[list[Reading]]:
        """Texts that differ only in stray spaces are one, with the sum of their probabilities."""
        readings = []
        for found in self._decoder.search(outputs, n):
            scores = np.array([one.score for one in found])
            if self._decoder.knows_language:  # such scores are no probabilities by themselves
                scores = scipy.special.log_softmax(scores)
            totals: dict[str, float] = {}
            for one, score in zip(found, scores, strict=True):
                text = _tidy(one.text)
                totals[text] = np.logaddexp(totals.get(text, -np.inf), score)
            best = sorted(totals, key=totals.__getitem__, reverse=True)[:n]
            readings.append([Reading(x, min(float(np.exp(totals[x])), 1.0)) for x in best])
        return readings

    def _targets(self, truths: Sequence[str]) -> np.ndarray:
        """Classes, or padded tokens. What the model does not know is -1."""
        numbers = {label: index for index, label in enumerate(self.labels, self.mode == "text")}
        if self.mode == "symbol":
            return np.array([numbers.get(truth, -1) for truth in truths], np.int32)
        tokens = np.zeros((len(truths), max(map(len, truths))), np.int32)
        for row, truth in zip(tokens, truths, strict=True):
            row[: len(truth)] = [numbers.get(character, -1) for character in truth]
        return tokens

    def _outputs(self, prepared: Any) -> list[np.ndarray]:
        """Each row's log-probabilities: [classes], or [frames, 1 + characters]."""
        found: dict[int, np.ndarray] = {}
        for rows, results in self._batches(prepared):
            logs, *counts = (x.numpy() for x in results)
            cut = [x[:y] for x, y in zip(logs, *counts, strict=True)] if counts else logs
            found.update(zip(rows, cut, strict=True))
        return [found[row] for row in range(len(found))]

    def _log_probabilities(self, inputs: Nest) -> list[Tensor]:
        """For texts, they come with each row's number of frames."""
        logits, *counts = tf.nest.flatten(self.keras_model(inputs, training=False))
        return [tf.nn.log_softmax(logits), *counts]

    def _served(
        self, logs: Tensor, counts: Tensor = None, last: Tensor = None
    ) -> dict[str, Tensor]:
        """A SavedModel's outputs. `last` is the best class of the frame before these, [rows, 1]."""
        names = tf.constant([""] * (counts is not None) + self.labels)
        best = tf.argmax(logs, axis=-1)
        # With a row for each input, since a server's batching needs that of every output.
        outputs = {"classes": tf.tile(names[None], [tf.shape(logs)[0], 1])}
        outputs["probabilities"] = tf.exp(logs)
        if counts is None:
            return outputs | {"text": tf.gather(names, best)}
        before = tf.pad(best, [[0, 0], [1, 0]]) if last is None else tf.concat([last, best], 1)
        new = (best != before[:, :-1]) & tf.sequence_mask(counts, tf.shape(best)[1])
        text = tf.strings.reduce_join(tf.gather(names, best * tf.cast(new, best.dtype)), axis=1)
        if last is None and " " in self.labels:  # a chunk's text goes on, so it keeps its spaces
            text = tf.strings.strip(tf.strings.regex_replace(text, "  +", " "))
        return outputs | {"text": text, "frames": counts}


def _tidy(text: str) -> str:
    """With single spaces, and none at an end, as labels have them."""
    return " ".join(text.split())
