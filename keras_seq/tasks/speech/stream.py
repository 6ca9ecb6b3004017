"""Runs a one-way model on a sound chunk by chunk, for the exports and for Python."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.audio import as_clip
from keras_seq.errors import InputError
from keras_seq.export.inference import InferenceFunction
from keras_seq.layers.carry import carry_states
from keras_seq.tasks.recognition.transcriber import Transcriber
from keras_seq.tasks.speech import frames
from keras_seq.tasks.speech.model import SoundModel
from keras_seq.tasks.speech.resampling import Resampler
from keras_seq.training.model_device import model_device_scope

_MAX_CHANNELS = 8  # of a chunk, whose shape alone cannot tell samples from channels


class StreamStep:
    """The `step` signature. The state is one float64 [rows, size] tensor, and starts as zeros."""

    def __init__(self, model: SoundModel, transcriber: Transcriber) -> None:
        self.model, self.transcriber = model, transcriber
        self.framing = frames.Framing(model.design.rate)
        cells = [size for layer in model.recurrent for size in layer.cell.state_size]
        # A text keeps its last frame's best class, and a symbol the sums of its poolings.
        reading = 1 if model.design.text else model.readout.kernel.shape[0]
        self._sizes = [self.framing.span, 1, 1, frames.SUMS, reading, *cells]
        self.size = sum(self._sizes)
        self.inputs = [
            tf.TensorSpec([None, None], name="waveform"),
            tf.TensorSpec([None, self.size], tf.float64, name="state"),
        ]
        self.graph = InferenceFunction(self.advance, self.inputs)

    def advance(self, waveform: Tensor, state: Tensor) -> dict[str, Tensor]:
        framing, model = self.framing, self.model
        tail, waiting, done, sums, reading, *cells = tf.split(state, self._sizes, axis=1)
        # `tail` has the latest samples, and the next frame starts with its last `waiting` ones.
        # `done` counts the frames so far.
        joined = tf.concat([tf.cast(tail, tf.float32), waveform], axis=1)
        lengths = tf.cast(waiting, tf.int32) + tf.shape(waveform)[1]
        end = tf.shape(joined)[1]
        positions = tf.minimum(end - lengths + tf.range(end), end - 1)
        pending = tf.gather(joined, positions, batch_dims=1)
        counts = tf.maximum(framing.count_frames(lengths), 0)
        power, mask = frames.compute_patches(pending, counts[:, 0], framing)
        values, sums = frames.normalise(power, mask, sums)
        states = [tf.cast(x, tf.float32) for x in cells]
        with carry_states(states, fresh=done[:, 0] == 0) as carry:
            values = model.encode(values, mask)
        if model.design.text:
            outputs, reading = self._read_text(values, counts, reading)
        else:
            outputs, reading = self._read_symbol(values, mask, done, reading)
        done += tf.cast(counts, done.dtype)
        parts = joined[:, -framing.span :], lengths - counts * framing.stride, done, sums, reading
        state = tf.concat([tf.cast(x, tf.float64) for x in (*parts, *carry.after)], axis=1)
        return outputs | {"state": state}

    def _read_text(self, values: Tensor, counts: Tensor, last: Tensor) -> tuple[dict, Tensor]:
        log_probs = tf.nn.log_softmax(self.model.readout(values))[:, : tf.reduce_max(counts)]
        last = tf.cast(last, tf.int64)
        best = tf.concat([last, tf.argmax(log_probs, axis=-1)], axis=1)
        outputs = self.transcriber.decode_in_graph(log_probs, counts[:, 0], last)
        return outputs, tf.gather(best, counts, batch_dims=1)

    def _read_symbol(
        self, values: Tensor, mask: Tensor, done: Tensor, before: Tensor
    ) -> tuple[dict, Tensor]:
        values, mask = tf.cast(values, tf.float64), mask[..., None]
        total, top = tf.split(before, 2, axis=1)
        total += tf.reduce_sum(tf.where(mask, values, 0), axis=1)
        count = done + tf.reduce_sum(tf.cast(mask, tf.float64), axis=1)
        new = tf.reduce_max(tf.where(mask, values, tf.float64.min), axis=1)
        top = tf.where(done > 0, tf.maximum(top, new), tf.where(count > 0, new, 0))
        pooled = tf.cast(tf.concat([total / tf.maximum(count, 1), top], axis=1), tf.float32)
        log_probs = self.model.to_log_probs(self.model.readout(pooled))
        return self.transcriber.decode_in_graph(log_probs), tf.concat([total, top], axis=1)


class Stream:
    """Recognises one sound as it arrives. `finish` gives what `predict` gives for all of it."""

    def __init__(self, step: StreamStep, rate: int) -> None:
        self._step, self._rate = step, rate
        self._start()

    def _start(self) -> None:
        self._resampler = Resampler(self._rate, self._step.framing.rate)
        self._state = np.zeros((1, self._step.size))
        self._sample_count, self._text = 0, ""
        self._probabilities: list[np.ndarray] = []

    @property
    def probabilities(self) -> np.ndarray:
        """Of the sound so far, in the order of `labels`: [classes], or [frames, 1 + characters]."""
        if not self._probabilities:
            self._process(np.zeros(0, np.float32))
        return np.concatenate(self._probabilities)

    def feed(self, samples: Any) -> str:
        """Take [samples] or [samples, channels], and give the label or the greedy text so far."""
        if isinstance(samples, bytes | bytearray):
            raise InputError(
                "A chunk is an array, since bytes do not show their type of sample. For 16-bit "
                "PCM of one channel, give np.frombuffer(chunk, np.int16)."
            )
        chunk = np.asarray(samples)
        if chunk.ndim not in (1, 2) or chunk.shape[1:] > (_MAX_CHANNELS,):
            raise InputError(
                f"A chunk is [samples] or [samples, channels], not of the shape {chunk.shape}."
            )
        if chunk.size:
            channels = chunk.reshape(len(chunk), -1).T
            mixed = np.mean([as_clip(x, self._rate, "The chunk").samples for x in channels], axis=0)
            self._process(self._resampler.feed(mixed))
        return self._text

    def finish(self) -> str:
        """The reading of the whole sound, with any language model. The stream then restarts."""
        self._process(self._resampler.feed(np.zeros(0, np.float32), last=True))
        if not self._sample_count:
            return ""
        self._process(np.zeros(max(0, self._step.framing.span - self._sample_count), np.float32))
        (best,) = self._step.transcriber.decode([np.log(np.maximum(self.probabilities, 1e-37))])
        self._start()
        return best

    def _process(self, samples: np.ndarray) -> None:
        with model_device_scope(self._step.model):
            outputs = self._step.graph(samples[None], self._state)
        self._state, self._sample_count = outputs["state"], self._sample_count + len(samples)
        text = outputs["text"].numpy()[0].decode()
        probabilities = outputs["probabilities"].numpy()[0]
        if self._step.model.design.text:
            self._text += text
            self._probabilities.append(probabilities)
        else:
            self._text = text if self._sample_count >= self._step.framing.span else ""
            self._probabilities = [probabilities]
