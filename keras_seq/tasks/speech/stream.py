"""A one-way model's step from chunk to chunk, for the SavedModel and for Python."""

from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.audio import as_clip
from keras_seq.errors import InputError
from keras_seq.layers.carry import carrying
from keras_seq.runs.inference import Inference
from keras_seq.tasks.speech import frames
from keras_seq.tasks.speech.resampling import Resampler
from keras_seq.training.model_device import device_of

if TYPE_CHECKING:
    from keras_seq.tasks.speech.predictor import Listener

_MOST_CHANNELS = 8  # of a chunk, whose shape alone cannot tell samples from channels


class Step:
    """The state is one float64 [rows, size] tensor, and zeros start a stream."""

    def __init__(self, listener: "Listener") -> None:
        self._listener, self._model = listener, listener.keras_model
        self.framing = frames.Framing(listener.sample_rate)
        cells = [size for layer in self._model.recurrent for size in layer.cell.state_size]
        # A text keeps its last frame's best class, and a symbol the sums of its poolings.
        reading = 1 if listener.mode == "text" else self._model.readout.kernel.shape[0]
        self._sizes = [self.framing.span, 1, 1, frames.SUMS, reading, *cells]
        self.size = sum(self._sizes)
        self.inputs = [
            tf.TensorSpec([None, None], name="waveform"),
            tf.TensorSpec([None, self.size], tf.float64, name="state"),
        ]
        self.graph = Inference(self.advanced, self.inputs)

    def advanced(self, waveform: Tensor, state: Tensor) -> dict[str, Tensor]:
        framing, model = self.framing, self._model
        tail, waiting, done, sums, reading, *cells = tf.split(state, self._sizes, axis=1)
        # The last `waiting` samples of the tail are those from the next frame's start on.
        joined = tf.concat([tf.cast(tail, tf.float32), waveform], axis=1)
        lengths = tf.cast(waiting, tf.int32) + tf.shape(waveform)[1]
        end = tf.shape(joined)[1]
        own = tf.gather(joined, tf.minimum(end - lengths + tf.range(end), end - 1), batch_dims=1)
        counts = tf.maximum(framing.whole(lengths), 0)
        power, present = frames.patches(own, counts[:, 0], framing)
        values, sums = frames.normalised(power, present, sums)
        states = [tf.cast(x, tf.float32) for x in cells]
        with carrying(states, fresh=done[:, 0] == 0) as carry:
            values = model.encoded(values, present)
        if model.design.text:
            outputs, reading = self._spelled(values, counts, reading)
        else:
            outputs, reading = self._pooled(values, present, done, reading)
        done += tf.cast(counts, done.dtype)
        parts = joined[:, -framing.span :], lengths - counts * framing.step, done, sums, reading
        state = tf.concat([tf.cast(x, tf.float64) for x in (*parts, *carry.after)], axis=1)
        return outputs | {"state": state}

    def _spelled(self, values: Tensor, counts: Tensor, last: Tensor) -> tuple[dict, Tensor]:
        logs = tf.nn.log_softmax(self._model.readout(values))[:, : tf.reduce_max(counts)]
        last = tf.cast(last, tf.int64)
        best = tf.concat([last, tf.argmax(logs, axis=-1)], axis=1)
        return self._listener._served(logs, counts[:, 0], last), tf.gather(
            best, counts, batch_dims=1
        )

    def _pooled(
        self, values: Tensor, present: Tensor, done: Tensor, before: Tensor
    ) -> tuple[dict, Tensor]:
        values, present = tf.cast(values, tf.float64), present[..., None]
        total, top = tf.split(before, 2, axis=1)
        total += tf.reduce_sum(tf.where(present, values, 0), axis=1)
        count = done + tf.reduce_sum(tf.cast(present, tf.float64), axis=1)
        new = tf.reduce_max(tf.where(present, values, tf.float64.min), axis=1)
        top = tf.where(done > 0, tf.maximum(top, new), tf.where(count > 0, new, 0))
        pooled = tf.cast(tf.concat([total / tf.maximum(count, 1), top], axis=1), tf.float32)
        logs = tf.nn.log_softmax(self._model.readout(pooled) * self._model.sharpness)
        return self._listener._served(logs), tf.concat([total, top], axis=1)


class Stream:
    """One sound, heard as it comes. `finish` gives what `predict` gives for all of it."""

    def __init__(self, listener: "Listener", rate: int) -> None:
        self._listener, self._step, self._rate = listener, listener._step, rate
        self._start()

    def _start(self) -> None:
        self._resampler = Resampler(self._rate, self._listener.sample_rate)
        self._state = np.zeros((1, self._step.size))
        self._heard, self._text = 0, ""
        self._chances: list[np.ndarray] = []

    @property
    def probabilities(self) -> np.ndarray:
        """Of the sound so far, in the order of `labels`: [classes], or [frames, 1 + characters]."""
        if not self._chances:
            self._hear(np.zeros(0, np.float32))
        return np.concatenate(self._chances)

    def feed(self, samples: Any) -> str:
        """Hear [samples] or [samples, channels], and give the label or the greedy text so far."""
        if isinstance(samples, bytes | bytearray):
            raise InputError(
                "A chunk is an array, since bytes do not show their type of sample. For 16-bit "
                "PCM of one channel, give np.frombuffer(chunk, np.int16)."
            )
        chunk = np.asarray(samples)
        if chunk.ndim not in (1, 2) or chunk.shape[1:] > (_MOST_CHANNELS,):
            raise InputError(
                f"A chunk is [samples] or [samples, channels], not of the shape {chunk.shape}."
            )
        if chunk.size:
            channels = chunk.reshape(len(chunk), -1).T
            mixed = np.mean([as_clip(x, self._rate, "The chunk").samples for x in channels], axis=0)
            self._hear(self._resampler.feed(mixed))
        return self._text

    def finish(self) -> str:
        """The reading of the whole sound, by the language model if any. The stream starts anew."""
        self._hear(self._resampler.feed(np.zeros(0, np.float32), last=True))
        if not self._heard:
            return ""
        self._hear(np.zeros(max(0, self._step.framing.span - self._heard), np.float32))
        (best,) = self._listener._best([np.log(np.maximum(self.probabilities, 1e-37))])
        self._start()
        return best

    def _hear(self, samples: np.ndarray) -> None:
        with device_of(self._listener.keras_model):
            found = self._step.graph(samples[None], self._state)
        self._state, self._heard = found["state"], self._heard + len(samples)
        text, chances = found["text"].numpy()[0].decode(), found["probabilities"].numpy()[0]
        if self._listener.mode == "text":
            self._text += text
            self._chances.append(chances)
        else:
            self._text = text if self._heard >= self._step.framing.span else ""
            self._chances = [chances]
