"""A trained speech recogniser, for use from Python and as a SavedModel."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.audio import Clip, as_clip, is_one_clip
from keras_seq.data.audio.clip import check_rate
from keras_seq.data.records import attempt
from keras_seq.errors import InputError
from keras_seq.runs.inference import Inference
from keras_seq.tasks.recognition.predictor import Reading, Recognising
from keras_seq.tasks.recognition.report import Report
from keras_seq.tasks.speech import frames, resampling
from keras_seq.tasks.speech.inputs import CLIPS
from keras_seq.tasks.speech.model import SoundModel
from keras_seq.tasks.speech.stream import Step, Stream
from keras_seq.training.grouping import by_length
from keras_seq.training.model_device import on_model_device

if TYPE_CHECKING:
    from keras_seq.training.board import Board

_SECONDS = 60  # at once
_PLAYED, _SHOWN_SECONDS = 8, 30  # mistakes in TensorBoard, and how much of each


@on_model_device
class Listener(Recognising):
    """`keras_seq.load(run).predict(["yes.wav", (samples, 44_100)])`.

    A clip is a path, a file's bytes, `(samples, rate)` or one of `keras_seq.data.read_clips`.
    A bare array is taken to have the run's `sample_rate`, or else the rate of most training clips.

    Attributes:
        mode: "symbol" or "text".
        labels: The classes, or the characters that a text can have.
        sample_rate: The network's own, to which every clip is brought.
        streams: Whether `stream` works, as it does after `bidirectional=False`.
        keras_model: The network itself, from (waveform [clips, samples], lengths) to logits.
    """

    _kind = CLIPS
    _OF_THE_RUN = "name_pattern", "path_column", "label_column", "sample_rate"

    def __init__(self, keras_model: SoundModel, *rest: Any) -> None:
        super().__init__(keras_model, *rest)
        self.sample_rate, self.streams = keras_model.design.rate, keras_model.design.causal
        self._reading["sample_rate"] = self._reading["sample_rate"] or keras_model.design.given_rate
        inputs = tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32)
        self._network = Inference(self._log_probabilities, [inputs])

    def predict(self, clips: Iterable[Any]) -> list[str]:
        """Each clip's label or text. Without a language model or words, a text is read greedily."""
        return self._best(self._outputs(self._sounds(clips)))

    def readings(self, clips: Iterable[Any], n: int = 5) -> list[list[Reading]]:
        """Up to `n` readings of each clip, the best first, each with its probability."""
        return self._readings(self._sounds(clips), n)

    def stream(self, rate: int | None = None) -> Stream:
        """Hear a sound chunk by chunk. `rate` is that of the chunks, by default a bare array's."""
        if not self.streams:
            raise InputError(
                "This model hears a clip in both directions, so it needs all of it at once. Train "
                "with bidirectional=False to stream."
            )
        check_rate(rate := self._reading["sample_rate"] if rate is None else rate, "rate")
        return Stream(self, int(rate))

    @cached_property
    def _step(self) -> Step:
        return Step(self)

    def _read(self, data: Any, reading: Mapping[str, Any]) -> list[Clip]:
        """The run's `name_pattern` counts only for data that it fits."""
        pattern = self._reading["name_pattern"]
        if pattern is None or "name_pattern" in reading:
            return super()._read(data, reading)
        data = list(data) if isinstance(data, Iterator) else data  # it may be read twice
        fitted = attempt(super()._read, data, reading)
        if not isinstance(fitted, InputError):
            return fitted
        plain = attempt(super()._read, data, {**reading, "name_pattern": None})
        misfit = f"The files' names do not fit the run's name_pattern={pattern!r}"
        if not isinstance(plain, InputError):
            warnings.warn(f"{misfit}, so they are read without it.", stacklevel=2)
            return plain
        if str(plain) == str(fitted):
            raise fitted
        raise InputError(f"{misfit}. Give one that fits them. Without any: {plain}") from fitted

    def _sounds(self, clips: Iterable[Any]) -> list[np.ndarray]:
        if is_one_clip(clips) or isinstance(clips, Mapping) or not isinstance(clips, Iterable):
            raise InputError(
                f"Give a list of clips, and not {clips!r:.60}. One clip is [clip], a batch in an "
                "array is list(batch), and a folder's clips are keras_seq.data.read_clips(path)."
            )
        rate = self._reading["sample_rate"]
        return self._prepared(as_clip(x, rate, f"Clip {index}") for index, x in enumerate(clips))

    def _prepared(self, records: Iterable[Clip]) -> list[np.ndarray]:
        return [resampling.resampled(x.samples, x.rate, self.sample_rate) for x in records]

    def _batches(self, prepared: list[np.ndarray]) -> Iterator[tuple[np.ndarray, list[Tensor]]]:
        lengths = np.array(list(map(len, prepared)), np.int32)
        for rows in by_length(lengths, _SECONDS * self.sample_rate):
            waveform = np.zeros((len(rows), lengths[rows].max()), np.float32)
            for padded, row in zip(waveform, rows, strict=True):
                padded[: lengths[row]] = prepared[row]
            yield rows, self._network((waveform, lengths[rows]))

    def _draw(self, axes: Any, record: Clip) -> None:
        framing = frames.Framing(self.sample_rate)
        sound = self._prepared([record])[0][: _SHOWN_SECONDS * self.sample_rate]
        sound = np.pad(sound, (0, max(0, framing.span - len(sound))))
        decibels = 10 * np.log10(frames.mel_power(sound, framing).numpy().T + 1e-20)
        axes.imshow(decibels, "magma", aspect="auto", origin="lower", vmin=decibels.max() - 60)

    def _show(self, report: Report, board: "Board", step: int, part: str) -> None:
        super()._show(report, board, step, part)
        for rank, row in enumerate(report.worst(_PLAYED), 1):
            clip = report.records[row]
            caption = f"{clip.label!r} heard as {report.readings[row]!r}\n{clip.place}"
            samples = clip.samples[: _SHOWN_SECONDS * clip.rate]
            board.audio(step, f"mistakes/{part}/{rank}", samples, clip.rate, caption)


load = Listener._load
