"""A speech recogniser's exports."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.audio import MOST_SECONDS, Clip
from keras_seq.data.audio.clip import LEAST_RATE, MOST_RATE
from keras_seq.runs.checking import Call, Pair
from keras_seq.runs.examples import Example, spread
from keras_seq.runs.exporter import Endpoint, Lite, guarded, pieces, zero_state
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.recognition.exporting import RecognitionExporter
from keras_seq.tasks.speech import frames, resampling
from keras_seq.tasks.speech.predictor import Listener

_MOST_SECONDS = 2  # of an example


class Exporter(RecognitionExporter[Listener]):
    def endpoints(self) -> dict[str, Endpoint]:
        listener = self.predictor

        def recognise(waveform: Tensor, lengths: Tensor, rate: Tensor) -> dict[str, Tensor]:
            rule = (
                "Each clip needs finite samples, a length from 1 to its row's, a rate from "
                f"{LEAST_RATE} to {MOST_RATE}, and at most {MOST_SECONDS} seconds."
            )
            rows, width = tf.unstack(tf.shape(waveform))
            counted = (rows > 0) & (tf.size(lengths) == rows) & (tf.size(rate) == rows)
            sound = (lengths > 0) & (lengths <= width) & (lengths <= MOST_SECONDS * rate)
            rules = counted, sound, rate >= LEAST_RATE, rate <= MOST_RATE
            given = guarded([waveform, lengths, rate], rule, tf.math.is_finite(waveform), *rules)
            heard = resampling.in_graph(given[0], given[1], given[2], listener.sample_rate)
            return listener._served(*listener._network(tuple(heard)))

        def step(waveform: Tensor, state: Tensor) -> dict[str, Tensor]:
            finite = tf.math.is_finite(waveform)
            given = guarded([waveform, state], "The samples must be finite.", finite)
            return listener._step.graph(*given)

        whole = [tf.TensorSpec([None], tf.int32, name=name) for name in ("lengths", "rate")]
        endpoints: dict[str, Endpoint] = {
            "recognise": (recognise, [tf.TensorSpec([None, None], name="waveform"), *whole])
        }
        if listener.streams:
            endpoints["step"] = step, listener._step.inputs
            endpoints["initial_state"] = zero_state(listener._step.size)
        return endpoints

    def lite(self) -> Lite:
        listener, waveform = self.predictor, tf.TensorSpec([1, None], name="waveform")

        def step(waveform: Tensor, state: Tensor) -> dict[str, Tensor]:
            found = listener._step.advanced(waveform, state)
            return {name: found[name] for name in ("probabilities", "state")}

        def compared(call: Call) -> Iterator[Pair]:
            for sound, expected in zip(self._prepared(), self._expected(), strict=True):
                found = call("recognise", waveform=sound[None])
                yield Pair("recognise", found["probabilities"][0], expected)
                if listener.streams:
                    yield Pair("step", self._streamed(call, sound)["probabilities"][0], expected)

        endpoints = {"recognise": self._whole(lambda x: (x, tf.shape(x)[1:]), waveform)}
        if listener.streams:
            state = tf.TensorSpec([1, listener._step.size], tf.float64, "state")
            endpoints["step"] = step, [waveform, state]
        return self._lite(endpoints, compared, sample_rate=listener.sample_rate)

    def compared(self, call: Call) -> Iterator[Pair]:
        sounds, rates = ([x[name] for x in self.examples] for name in ("waveform", "rate"))
        lengths, expected = list(map(len, sounds)), self._expected()
        padded = [np.pad(sound, (0, max(lengths) - len(sound))) for sound in sounds]
        found = call("recognise", waveform=padded, lengths=lengths, rate=rates)
        yield from self._pairs("recognise", found, expected)
        if self.predictor.streams:
            first = call("initial_state", batch_size=1)["state"]
            for sound, wanted in zip(self._prepared(), expected, strict=True):
                yield from self._pairs("step", self._streamed(call, sound, first), [wanted])

    def taken(self, data: list[Clip], count: int) -> list[Example]:
        return [
            {"waveform": clip.samples[: _MOST_SECONDS * clip.rate], "rate": np.array(clip.rate)}
            for clip in spread(data, count)
        ]

    def made_up(self, folder: RunFolder) -> list[Example]:
        rate = self.predictor.sample_rate
        time = np.linspace(0, 1, rate // 2, dtype="f")
        noise = np.random.default_rng(0).normal(0, 0.01, len(time)).astype("f")
        glides = (np.sin(pitch * time**2) * np.sin(np.pi * time) for pitch in (500, 1500, 3000))
        return [{"waveform": 0.3 * glide + noise, "rate": np.array(rate)} for glide in glides]

    def _prepared(self) -> list[np.ndarray]:
        rate = self.predictor.sample_rate
        return [resampling.resampled(x["waveform"], int(x["rate"]), rate) for x in self.examples]

    def _streamed(self, call: Call, sound: np.ndarray, state: Any = None) -> dict[str, Any]:
        """The outputs of `step`, joined as a caller joins them."""
        least, heard = frames.Framing(self.predictor.sample_rate).span, []
        sound = np.pad(sound, (0, max(0, least - len(sound))))
        for piece in pieces(len(sound)):
            heard.append(call("step", waveform=sound[None, piece], state=state))
            state = heard[-1]["state"]
        whole = dict(heard[-1])
        if self.predictor.mode == "text":
            whole["probabilities"] = np.concatenate([x["probabilities"] for x in heard], axis=1)
            whole |= {
                name: np.sum([x[name] for x in heard], 0) for name in {"text", "frames"} & {*whole}
            }
        return whole
