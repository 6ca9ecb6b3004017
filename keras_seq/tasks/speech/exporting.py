"""A speech recogniser's exports."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.data.audio import MOST_SECONDS, Clip
from keras_seq.data.audio.clip import LEAST_RATE, MOST_RATE
from keras_seq.runs import padding
from keras_seq.runs.checking import Call, Pair
from keras_seq.runs.examples import Example, spread
from keras_seq.runs.exporter import Endpoint, Lite, guarded, lite_guarded, pieces, zero_state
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

        def step_padded(waveform: Tensor, lengths: Tensor, state: Tensor) -> dict[str, Tensor]:
            unpadded = traced(step, listener._step.inputs)
            return padding.by_length(unpadded, waveform, lengths, state, least=0)

        clips = [tf.TensorSpec([None, None], name="waveform"), padding.LENGTHS]
        rate = tf.TensorSpec([None], tf.int32, "rate")
        endpoints: dict[str, Endpoint] = {"recognise": (recognise, [*clips, rate])}
        if listener.streams:
            endpoints["step"] = step, listener._step.inputs
            endpoints["step_padded"] = step_padded, [*clips, listener._step.inputs[1]]
            endpoints["initial_state"] = zero_state(listener._step.size)
        return endpoints

    def lite(self) -> Lite:
        listener, waveform = self.predictor, tf.TensorSpec([1, None], name="waveform")

        def finite(waveform: Tensor) -> Tensor:
            return lite_guarded(waveform, tf.math.is_finite(waveform))

        def step(waveform: Tensor, state: Tensor) -> dict[str, Tensor]:
            found = listener._step.advanced(finite(waveform), state)
            return {name: found[name] for name in ("probabilities", "state")}

        def compared(call: Call) -> Iterator[Pair]:
            for sound, expected in zip(self._prepared(), self._expected(), strict=True):
                found = call("recognise", waveform=sound[None])
                yield Pair("recognise", found["probabilities"][0], expected)
                if listener.streams:
                    yield Pair("step", self._streamed(call, sound)["probabilities"][0], expected)

        endpoints = {"recognise": self._whole(lambda x: (finite(x), tf.shape(x)[1:]), waveform)}
        if listener.streams:
            state = tf.TensorSpec([1, listener._step.size], tf.float64, "state")
            endpoints["step"] = step, [waveform, state]
        return self._lite(endpoints, compared, sample_rate=listener.sample_rate)

    def compared(self, call: Call) -> Iterator[Pair]:
        sounds, rates = ([x[name] for x in self.examples] for name in ("waveform", "rate"))
        lengths, expected = list(map(len, sounds)), self._expected()
        found = call("recognise", waveform=padding.padded_rows(sounds), lengths=lengths, rate=rates)
        yield from self._pairs("recognise", found, expected)
        if self.predictor.streams:
            first = call("initial_state", batch_size=1)["state"]
            for sound, wanted in zip(self._prepared(), expected, strict=True):
                yield from self._pairs("step", self._streamed(call, sound, first), [wanted])
            streams = [[{"waveform": x} for x in self._pieces(sound)] for sound in self._prepared()]
            together = padding.stepped_together(call, streams)
            for heard, wanted in zip(together, expected, strict=True):
                yield from self._pairs("step_padded", self._joined(heard), [wanted])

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

    def _pieces(self, sound: np.ndarray) -> list[np.ndarray]:
        least = frames.Framing(self.predictor.sample_rate).span
        sound = np.pad(sound, (0, max(0, least - len(sound))))
        return [sound[piece] for piece in pieces(len(sound))]

    def _streamed(self, call: Call, sound: np.ndarray, state: Any = None) -> dict[str, Any]:
        heard = []
        for piece in self._pieces(sound):
            heard.append(call("step", waveform=piece[None], state=state))
            state = heard[-1]["state"]
        return self._joined(heard)

    def _joined(self, heard: list[dict[str, Any]]) -> dict[str, Any]:
        """The outputs of one stream's steps, joined as a caller joins them."""
        whole = dict(heard[-1])
        if self.predictor.mode == "text":
            new = [x["probabilities"][:, : x.get("frames", [None])[0]] for x in heard]
            whole["probabilities"] = np.concatenate(new, axis=1)
            whole |= {
                name: np.sum([x[name] for x in heard], 0) for name in {"text", "frames"} & {*whole}
            }
        return whole
