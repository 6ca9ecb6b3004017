"""The exports of `signals`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.signals import Signals
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import sample_evenly
from keras_seq.export.exporter import Exporter
from keras_seq.export.padding import (
    LENGTHS_SPEC,
    Arrays,
    assert_valid_lengths,
    fill_padding,
    pad_like_server,
)
from keras_seq.export.signatures import OnnxSpec, Signature, make_uneven_chunks, with_assertions
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.signals.predictor import SignalPredictor, pad

_MAX_STEPS = 2000


class SignalExporter(Exporter[SignalPredictor]):
    def signatures(self) -> dict[str, Signature]:
        predictor, spec = self.predictor, self.predictor.values_spec

        def name_outputs(scores: Tensor) -> dict[str, Tensor]:
            answers = self.model.finish(scores)
            if not predictor.labels:
                return {"predictions": answers[..., 0]}
            names = tf.constant(list(map(str, predictor.labels)))
            return {
                "labels": tf.gather(names, tf.argmax(answers, axis=-1)),
                "probabilities": answers,
                # A row for each sequence, since a server's batching needs that of every output.
                "classes": tf.tile(names[None], [tf.shape(answers)[0], 1]),
            }

        def predict(values: Tensor) -> dict[str, Tensor]:
            return name_outputs(predictor.score_graph(self._check(values)))

        def predict_padded(values: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            return predict(fill_padding(values, assert_valid_lengths(lengths, values), np.nan))

        def step(values: Tensor, state: Tensor) -> dict[str, Tensor]:
            scores, state = predictor.step_graph(self._check(values), state)
            return name_outputs(scores) | {"state": state}

        def initial_state(batch_size: Tensor = 1) -> dict[str, Tensor]:
            return {"state": predictor.initial_state(batch_size)}

        signatures: dict[str, Signature] = {
            "predict": (predict, [spec]),
            "predict_padded": (predict_padded, [spec, LENGTHS_SPEC]),
        }
        if predictor.per_step:
            state = tf.TensorSpec([None, predictor.initial_state(1).shape[1]], name="state")
            signatures["step"] = step, [spec, state]
            signatures["initial_state"] = initial_state, [tf.TensorSpec((), tf.int32, "batch_size")]
        return signatures

    def _check(self, values: Tensor) -> Tensor:
        rule = "Give NaN for a missing value, and no infinity."
        conditions = [~tf.math.is_inf(values)]
        if not self.predictor.per_step:
            rule += " Give one sequence or more, each with a value."
            conditions += [tf.size(values) > 0, tf.reduce_any(~tf.math.is_nan(values), [1, 2])]
        return with_assertions(values, rule, *conditions)

    def onnx_spec(self) -> OnnxSpec:
        predictor, signatures = self.predictor, self.signatures()
        facts = {
            "channels": predictor.channels,
            "classes": list(map(str, predictor.labels)),
            "per_step": predictor.per_step,
        }
        if not predictor.per_step:
            return OnnxSpec(signatures["predict"], self._compare_whole, facts)
        step, inputs = signatures["step"]

        def step_from_zeros(values: Tensor, state: Tensor) -> dict[str, Tensor]:
            is_first = tf.reduce_all(state == 0, axis=1, keepdims=True)  # a later one counts steps
            return step(values, tf.where(is_first, predictor.initial_state(1), state))

        def compare(call: SignatureCaller, folder: Path) -> Iterator[Pair]:
            yield from self._compare_whole(call)
            yield from self._compare_in_chunks(call, None)

        return OnnxSpec((step_from_zeros, inputs), compare, facts)

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        examples, lengths = self.examples, list(map(len, self.examples))
        yield from self._compare_whole(call)
        outputs = call("predict_padded", values=pad_like_server(examples), lengths=lengths)
        yield from self._pair("predict_padded", outputs, examples)
        if self.predictor.per_step:
            yield from self._compare_in_chunks(call, call("initial_state", batch_size=1)["state"])

    def _compare_whole(self, call: SignatureCaller, *_: Any) -> Iterator[Pair]:
        return self._pair("predict", call("predict", values=pad(self.examples)), self.examples)

    def _compare_in_chunks(self, call: SignatureCaller, state: Any) -> Iterator[Pair]:
        example = self.examples[0]
        for steps in make_uneven_chunks(len(example)):
            outputs = call("step", values=example[None, steps], state=state)
            state = outputs["state"]
            yield from self._pair("step", outputs, [example[: steps.stop]], steps.start)

    def _pair(
        self, signature: str, outputs: Arrays, sequences: list[np.ndarray], start: int = 0
    ) -> Iterator[Pair]:
        """`outputs` are for `sequences` from the step `start` on."""
        predictor, expected = self.predictor, self.predictor.answer(sequences)[start:]

        def flatten(name: str) -> np.ndarray:
            rows = zip(outputs[name], map(len, sequences), strict=True)
            return np.concatenate([x[:y] for x, y in rows]) if predictor.per_step else outputs[name]

        if not predictor.labels:
            unit = self.model.design.target_scale
            yield Pair(f"{signature}'s predictions", flatten("predictions"), expected[:, 0], unit)
            return
        names, found = np.array(list(map(str, predictor.labels)), object), flatten("probabilities")
        yield Pair(f"{signature}'s probabilities", found, expected)
        yield Pair(f"{signature}'s labels", flatten("labels"), names[found.argmax(axis=1)])
        yield Pair(
            f"{signature}'s classes", outputs["classes"], np.tile(names, (len(sequences), 1))
        )

    def select_examples(self, data: Signals, count: int) -> list[np.ndarray]:
        return [x[:_MAX_STEPS] for x in sample_evenly(data.values, count)]

    def make_up_examples(self, folder: RunFolder) -> list[np.ndarray]:
        design, rng = self.model.design, np.random.default_rng(0)
        spread = [1 / gain if gain else 0 for gain in design.gains]
        return [rng.normal(design.means, spread, (steps, len(spread))) for steps in (40, 7)]
