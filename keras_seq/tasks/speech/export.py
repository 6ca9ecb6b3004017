"""A speech recogniser's exports."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.data.audio import MAX_SECONDS, Clip
from keras_seq.data.audio.clip import MAX_RATE, MIN_RATE
from keras_seq.export import padding
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import Example, sample_evenly
from keras_seq.export.signatures import (
    LiteRTSpec,
    Signature,
    make_uneven_chunks,
    make_zero_state_signature,
    with_assertions,
    with_litert_assertions,
)
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.recognition.export import RecognitionExporter, pair_probabilities
from keras_seq.tasks.speech import frames, resampling
from keras_seq.tasks.speech.predictor import SpeechRecogniser

_MAX_SECONDS = 2  # of an example


class SpeechExporter(RecognitionExporter[SpeechRecogniser]):
    def signatures(self) -> dict[str, Signature]:
        recogniser = self.predictor

        def recognise(waveform: Tensor, lengths: Tensor, rate: Tensor) -> dict[str, Tensor]:
            rule = (
                "Each clip needs finite samples, a length from 1 to its row's, a rate from "
                f"{MIN_RATE} to {MAX_RATE}, and at most {MAX_SECONDS} seconds."
            )
            rows, width = tf.unstack(tf.shape(waveform))
            counted = (rows > 0) & (tf.size(lengths) == rows) & (tf.size(rate) == rows)
            in_range = (lengths > 0) & (lengths <= width) & (lengths <= MAX_SECONDS * rate)
            rules = counted, in_range, rate >= MIN_RATE, rate <= MAX_RATE
            finite = tf.math.is_finite(waveform)
            waveform, lengths, rate = with_assertions(
                [waveform, lengths, rate], rule, finite, *rules
            )
            batch = resampling.resample_in_graph(waveform, lengths, rate, recogniser.sample_rate)
            return self.recognise(tuple(batch))

        def step(waveform: Tensor, state: Tensor) -> dict[str, Tensor]:
            finite = tf.math.is_finite(waveform)
            checked = with_assertions([waveform, state], "The samples must be finite.", finite)
            return recogniser.stream_step.graph(*checked)

        def step_padded(waveform: Tensor, lengths: Tensor, state: Tensor) -> dict[str, Tensor]:
            unpadded = tf_function(step, recogniser.stream_step.inputs)
            return padding.call_grouped_by_length(unpadded, waveform, lengths, state, min_length=0)

        clips = [tf.TensorSpec([None, None], name="waveform"), padding.LENGTHS_SPEC]
        rate = tf.TensorSpec([None], tf.int32, "rate")
        endpoints: dict[str, Signature] = {"recognise": (recognise, [*clips, rate])}
        if recogniser.streams:
            endpoints["step"] = step, recogniser.stream_step.inputs
            endpoints["step_padded"] = step_padded, [*clips, recogniser.stream_step.inputs[1]]
            endpoints["initial_state"] = make_zero_state_signature(recogniser.stream_step.size)
        return endpoints

    def litert_spec(self) -> LiteRTSpec:
        recogniser, waveform = self.predictor, tf.TensorSpec([1, None], name="waveform")

        def guard_finite(waveform: Tensor) -> Tensor:
            return with_litert_assertions(waveform, tf.math.is_finite(waveform))

        def step(waveform: Tensor, state: Tensor) -> dict[str, Tensor]:
            outputs = recogniser.stream_step.advance(guard_finite(waveform), state)
            return {name: outputs[name] for name in ("probabilities", "state")}

        def compare(call: SignatureCaller) -> Iterator[Pair]:
            sounds = self.preprocess_examples()
            for sound, expected in zip(sounds, self.predict_examples(), strict=True):
                outputs = call("recognise", waveform=sound[None])
                yield pair_probabilities("recognise", outputs["probabilities"][0], expected)
                if recogniser.streams:
                    outputs = self._run_stream(call, sound)
                    yield pair_probabilities("step", outputs["probabilities"][0], expected)

        recognise = self.make_lite_recognise(lambda x: (guard_finite(x), tf.shape(x)[1:]), waveform)
        endpoints = {"recognise": recognise}
        if recogniser.streams:
            state = tf.TensorSpec([1, recogniser.stream_step.size], tf.float64, "state")
            endpoints["step"] = step, [waveform, state]
        return self.make_lite(endpoints, compare, sample_rate=recogniser.sample_rate)

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        waveforms, rates = ([x[name] for x in self.examples] for name in ("waveform", "rate"))
        padded, lengths = padding.pad_like_server(waveforms), list(map(len, waveforms))
        outputs = call("recognise", waveform=padded, lengths=lengths, rate=rates)
        expected = self.predict_examples()
        yield from self.pair_outputs("recognise", outputs, expected)
        if not self.predictor.streams:
            return
        sounds, first = self.preprocess_examples(), call("initial_state", batch_size=1)["state"]
        for sound, wanted in zip(sounds, expected, strict=True):
            yield from self.pair_outputs("step", self._run_stream(call, sound, first), [wanted])
        streams = [[{"waveform": x} for x in self._cut_into_chunks(sound)] for sound in sounds]
        by_stream = padding.run_batched_streams(call, streams)
        for results, wanted in zip(by_stream, expected, strict=True):
            yield from self.pair_outputs("step_padded", self._join_outputs(results), [wanted])

    def select_examples(self, data: list[Clip], count: int) -> list[Example]:
        return [
            {"waveform": clip.samples[: _MAX_SECONDS * clip.rate], "rate": np.array(clip.rate)}
            for clip in sample_evenly(data, count)
        ]

    def make_up_examples(self, folder: RunFolder) -> list[Example]:
        rate = self.predictor.sample_rate
        time = np.linspace(0, 1, rate // 2, dtype="f")
        noise = np.random.default_rng(0).normal(0, 0.01, len(time)).astype("f")
        glides = (np.sin(pitch * time**2) * np.sin(np.pi * time) for pitch in (500, 1500, 3000))
        return [{"waveform": 0.3 * glide + noise, "rate": np.array(rate)} for glide in glides]

    def preprocess_examples(self) -> list[np.ndarray]:
        rate = self.predictor.sample_rate
        return [resampling.resample(x["waveform"], int(x["rate"]), rate) for x in self.examples]

    def _cut_into_chunks(self, sound: np.ndarray) -> list[np.ndarray]:
        sound = frames.Framing(self.predictor.sample_rate).pad_to_one_frame(sound)
        return [sound[chunk] for chunk in make_uneven_chunks(len(sound))]

    def _run_stream(
        self, call: SignatureCaller, sound: np.ndarray, state: Any = None
    ) -> dict[str, Any]:
        results = []
        for chunk in self._cut_into_chunks(sound):
            results.append(call("step", waveform=chunk[None], state=state))
            state = results[-1]["state"]
        return self._join_outputs(results)

    def _join_outputs(self, results: list[dict[str, Any]]) -> dict[str, Any]:
        """The outputs of one stream's calls, joined as a client would join them."""
        joined = dict(results[-1])
        if self.predictor.mode == "text":
            new = [x["probabilities"][:, : x.get("frames", [None])[0]] for x in results]
            joined["probabilities"] = np.concatenate(new, axis=1)
            for name in {"text", "frames"} & joined.keys():
                joined[name] = np.sum([x[name] for x in results], axis=0)
        return joined
