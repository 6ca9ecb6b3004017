"""The exports of a model of irregular series."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.export import padding
from keras_seq.export.checking import FROM_FLOAT64_TOLERANCE, Pair, SignatureCaller
from keras_seq.export.examples import Example, sample_evenly
from keras_seq.export.exporter import Exporter
from keras_seq.export.signatures import (
    LiteRTSpec,
    Signature,
    is_finite_or_nan,
    with_litert_assertions,
)
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.irregular.graphs import COVERAGE, Graphs
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.predictor import Estimates, IrregularPredictor

_EXAMPLE_ROWS = 12
_INPUTS = "times", "values", "labels"


class IrregularExporter(Exporter[IrregularPredictor]):
    def signatures(self) -> dict[str, Signature]:
        return self.predictor.graphs.signatures()

    def litert_spec(self) -> LiteRTSpec:
        """Its `step` takes the time since the last row, since float32 cannot hold a date."""
        graphs = Graphs(self.model)
        scaling, numbers = graphs.scaling, len(graphs.scaling.knees)
        codes: list[Any] = [list(map(float, range(len(names)))) for names in scaling.categories]
        graphs.scaling = scaling._replace(origin=0.0, categories=codes)

        def step(elapsed: Tensor, values: Tensor, state: Tensor) -> dict[str, Tensor]:
            in_order = (state[:, 0] == 0) | (elapsed >= 0)
            rules = is_finite_or_nan(values), tf.math.is_finite(elapsed), in_order
            values = with_litert_assertions(values, *rules)
            inputs = values[:, :numbers], values[:, numbers:]
            mean, log_variance, after = graphs.advance(state, elapsed, *inputs)
            after *= np.arange(graphs.state_size) != 1  # zero its time: the next row counts from it
            state = tf.where(tf.reduce_all(tf.math.is_nan(values)), state, after)
            return scaling.restore(mean, log_variance, COVERAGE) | {"state": state}

        def compare(call: SignatureCaller) -> Iterator[Pair]:
            for example in self.examples:
                answers, state = [], None
                gaps = np.diff(example["times"], prepend=scaling.origin)
                rows = zip(gaps, example["values"], example["labels"], strict=True)
                for gap, values, labels in rows:
                    row = [*values, *map(_encode_label, labels, scaling.categories)]
                    answers.append(call("step", elapsed=[gap], values=[row], state=state))
                    state = answers[-1]["state"]
                yield from self._pair("step", _concatenate(answers), example)

        shapes = {"elapsed": [1], "values": [1, numbers + len(codes)]}
        shapes["state"] = [1, graphs.state_size]
        specs = [tf.TensorSpec(shape, tf.float64, name) for name, shape in shapes.items()]
        schema = self.predictor.schema
        facts = {
            "columns": schema.numeric + schema.categorical,
            "targets": schema.targets,
            "categories": dict(zip(schema.categorical, scaling.categories, strict=True)),
            "origin": scaling.origin,
            "coverage": COVERAGE,
        }
        return LiteRTSpec({"step": (step, specs)}, compare, facts, FROM_FLOAT64_TOLERANCE)

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        schema, names = self.predictor.schema, call("columns")
        listed = {"targets": schema.targets, "values": schema.numeric, "labels": schema.categorical}
        for name, expected in listed.items():
            yield Pair("columns", names[name], np.array(expected, object))
        for example in self.examples:
            inputs = {name: example[name][None] for name in _INPUTS}
            actual = call("predict", at=inputs["times"], **inputs)
            yield from self._pair("predict", {x: y[0] for x, y in actual.items()}, example)
            answers = [call("initial_state", batch_size=1)]
            for row in range(len(example["times"])):
                now = {name: values[:, row] for name, values in inputs.items()}
                answers.append(call("step", state=answers[-1]["state"], **now))
            yield from self._pair("step", _concatenate(answers[1:]), example)
        inputs = padding.make_padded_request([{x: y[x] for x in _INPUTS} for y in self.examples])
        actual = call("predict_padded", at=inputs["times"], **inputs)
        for row, example in enumerate(self.examples):
            own = {name: values[row, : len(example["times"])] for name, values in actual.items()}
            yield from self._pair("predict_padded", own, example)

    def select_examples(self, data: Observations, count: int) -> list[Example]:
        series = sample_evenly(np.flatnonzero(data.lengths).tolist(), count)
        segments = [data.rows_of(number)[-_EXAMPLE_ROWS:] for number in series]
        return [
            {"times": data.times[x], "values": data.values[x], "labels": data.labels[x].astype(str)}
            for x in segments
        ]

    def make_up_examples(self, folder: RunFolder) -> list[Example]:
        scaling, random = self.predictor.graphs.scaling, np.random.default_rng(0)
        times = scaling.origin + scaling.gap * random.exponential(size=_EXAMPLE_ROWS).cumsum()
        scaled = random.normal(size=(_EXAMPLE_ROWS, len(scaling.knees)))
        values = scaling.restore_arrays(scaled, 0 * scaled, COVERAGE)["mean"]
        labels = [[random.choice(names or [""]) for names in scaling.categories] for _ in times]
        return [{"times": times, "values": values, "labels": np.array(labels, str)}]

    def _pair(self, name: str, actual: Estimates, example: Example) -> Iterator[Pair]:
        graphs = self.predictor.graphs
        times, values, labels = (example[name][None] for name in _INPUTS)
        outputs = graphs.filter(times, values, tf.constant(labels.astype(object), tf.string))
        mean, log_variance, _ = (output[0].numpy() for output in outputs)
        expected = graphs.scaling.restore_arrays(mean, log_variance, COVERAGE)
        # Differences are measured against the column's spread, or a constant column's size.
        typical = np.exp(-graphs.scaling.log_jacobian(expected["mean"]))
        constant = typical < 1e-8 * np.maximum(1, np.abs(expected["mean"]))
        unit = np.maximum(typical + constant * np.abs(expected["mean"]), expected["deviation"])
        for field, values in expected.items():
            yield Pair(f"{name}'s {field}", actual[field], values, unit)


def _concatenate(answers: list[Estimates]) -> Estimates:
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def _encode_label(label: str, categories: list[str]) -> float:
    return categories.index(label) if label in categories else -1 if label else math.nan
