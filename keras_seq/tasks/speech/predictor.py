"""A trained speech recogniser, for use from Python and as a SavedModel."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf
from keras.utils import pad_sequences

from keras_seq._types import Nest
from keras_seq.data.audio import AudioReading, Clip, as_clip, is_one_clip
from keras_seq.data.audio.clip import check_rate
from keras_seq.data.records import try_read
from keras_seq.errors import InputError
from keras_seq.tasks.recognition.predictor import Network, Recogniser
from keras_seq.tasks.recognition.transcriber import Reading
from keras_seq.tasks.speech.data import ClipReader
from keras_seq.tasks.speech.model import SoundModel
from keras_seq.tasks.speech.resampling import resample
from keras_seq.tasks.speech.stream import Stream, StreamStep
from keras_seq.training.bucketing import bucket_by_length

_SECONDS_AT_ONCE = 60


class SoundNetwork(Network):
    def preprocess(self, records: Iterable[Clip]) -> list[np.ndarray]:
        return [resample(clip.samples, clip.rate, self.model.design.rate) for clip in records]

    def make_batches(self, inputs: list[np.ndarray]) -> Iterator[tuple[np.ndarray, Nest]]:
        lengths = np.array(list(map(len, inputs)), np.int32)
        for rows in bucket_by_length(lengths, _SECONDS_AT_ONCE * self.model.design.rate):
            waveform = pad_sequences([inputs[row] for row in rows], dtype="float32", padding="post")
            yield rows, (waveform, lengths[rows])


class SpeechRecogniser(Recogniser):
    """`keras_seq.load(run).predict(["yes.wav", (samples, 44_100)])`.

    A clip is a path, a file's bytes, `(samples, rate)` or one of `keras_seq.data.read_clips`.
    A bare array is taken to have the run's `sample_rate`, or else the rate of most training clips.

    Attributes:
        mode: "symbol" or "text".
        labels: The classes, or the characters that a text can have.
        sample_rate: The network's own, to which every clip is resampled.
        streams: Whether `stream` works, as it does after `bidirectional=False`.
        keras_model: The network itself, from (waveform [clips, samples], lengths) to logits.
    """

    READING = AudioReading
    REMEMBERED = ("name_pattern", "path_column", "label_column", "sample_rate")
    reader = ClipReader()

    def __init__(self, keras_model: SoundModel, options: Mapping[str, Any]) -> None:
        design = keras_model.design
        input_spec = tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32)
        self._array_rate = options["sample_rate"] or design.given_rate
        options = {**options, "sample_rate": self._array_rate}
        super().__init__(SoundNetwork(keras_model, input_spec), options)
        self.sample_rate, self.streams = design.rate, design.causal

    def predict(self, clips: Iterable[Any]) -> list[str]:
        """Each clip's label or text. Without a language model or words, a text is read greedily."""
        return self._predict_best(self._to_sounds(clips))

    def readings(self, clips: Iterable[Any], n: int = 5) -> list[list[Reading]]:
        """Up to `n` readings of each clip, the best first, each with its probability."""
        return self._predict_n_best(self._to_sounds(clips), n)

    def stream(self, rate: int | None = None) -> Stream:
        """Recognise a sound chunk by chunk. `rate` is the chunks', by default as for an array."""
        if not self.streams:
            raise InputError(
                "This model hears a clip in both directions, so it needs all of it at once. Train "
                "with bidirectional=False to stream."
            )
        check_rate(rate := self._array_rate if rate is None else rate, "rate")
        return Stream(self.stream_step, int(rate))

    @cached_property
    def stream_step(self) -> StreamStep:
        """Traced once, for all streams and for the exports."""
        return StreamStep(self.keras_model, self.transcriber)

    def read(self, data: Any, **reading: Any) -> list[Clip]:
        """The run's `name_pattern` is used only if it fits the data."""
        pattern = self._remembered["name_pattern"]
        if pattern is None or "name_pattern" in reading:
            return super().read(data, **reading)
        data = list(data) if isinstance(data, Iterator) else data  # it may be read twice
        read = partial(super().read, data, **reading)
        with_pattern = try_read(read)
        if not isinstance(with_pattern, InputError):
            return with_pattern
        without = try_read(partial(read, name_pattern=None))
        misfit = f"The files' names do not fit the run's name_pattern={pattern!r}"
        if not isinstance(without, InputError):
            warnings.warn(f"{misfit}, so they are read without it.", stacklevel=2)
            return without
        if str(without) == str(with_pattern):
            raise with_pattern
        raise InputError(
            f"{misfit}. Give one that fits them. Without any: {without}"
        ) from with_pattern

    def _to_sounds(self, clips: Iterable[Any]) -> list[np.ndarray]:
        if is_one_clip(clips) or isinstance(clips, Mapping) or not isinstance(clips, Iterable):
            raise InputError(
                f"Give a list of clips, and not {clips!r:.60}. One clip is [clip], a batch in an "
                "array is list(batch), and a folder's clips are keras_seq.data.read_clips(path)."
            )
        checked = (as_clip(x, self._array_rate, f"Clip {index}") for index, x in enumerate(clips))
        return self.network.preprocess(checked)
