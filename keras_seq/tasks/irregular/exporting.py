"""The exports of a model of irregular series."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.runs import exporter, padding
from keras_seq.runs.checking import FROM_FLOAT64_TOLERANCE, Call, Pair
from keras_seq.runs.examples import Example, spread
from keras_seq.runs.exporter import Endpoint, Lite, finite_or_missing, lite_guarded
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.irregular.graphs import COVERAGE, Graphs
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.predictor import Answer, Predictor

_ROWS = 12  # of an example
_INPUTS = "times", "values", "labels"


class Exporter(exporter.Exporter[Predictor]):
    def endpoints(self) -> dict[str, Endpoint]:
        return self.predictor._graphs.endpoints()

    def lite(self) -> Lite:
        """It takes the time since the last row, since float32 cannot hold a date."""
        graphs = Graphs(self.model)
        raw, numbers = graphs.scaling, len(graphs.scaling.knees)
        codes: list[Any] = [list(map(float, range(len(names)))) for names in raw.categories]
        graphs.scaling = raw._replace(origin=0.0, categories=codes)

        def step(elapsed: Tensor, values: Tensor, state: Tensor) -> dict[str, Tensor]:
            in_order = (state[:, 0] == 0) | (elapsed >= 0)
            rules = finite_or_missing(values), tf.math.is_finite(elapsed), in_order
            values = lite_guarded(values, *rules)
            given = values[:, :numbers], values[:, numbers:]
            mean, log_variance, after = graphs.advance(state, elapsed, *given)
            after *= np.arange(graphs.state_size) != 1  # its time, from which the next row counts
            state = tf.where(tf.reduce_all(tf.math.is_nan(values)), state, after)
            return raw.restored(mean, log_variance, COVERAGE) | {"state": state}

        def compared(call: Call) -> Iterator[Pair]:
            for example in self.examples:
                steps, state = [], None
                gaps = np.diff(example["times"], prepend=raw.origin)
                for gap, values, labels in zip(
                    gaps, example["values"], example["labels"], strict=True
                ):
                    row = [*values, *map(_code, labels, raw.categories)]
                    steps.append(call("step", elapsed=[gap], values=[row], state=state))
                    state = steps[-1]["state"]
                yield from self._pairs("step", _joined(steps), example)

        shapes = {"elapsed": [1], "values": [1, numbers + len(codes)]}
        shapes["state"] = [1, graphs.state_size]
        inputs = [tf.TensorSpec(shape, tf.float64, name) for name, shape in shapes.items()]
        schema = self.predictor._schema
        facts = {"columns": schema.numbers + schema.categorical, "targets": schema.targets}
        categories = dict(zip(schema.categorical, raw.categories, strict=True))
        more = {"categories": categories, "origin": raw.origin, "coverage": COVERAGE}
        return Lite({"step": (step, inputs)}, compared, facts | more, FROM_FLOAT64_TOLERANCE)

    def compared(self, call: Call) -> Iterator[Pair]:
        schema, names = self.predictor._schema, call("columns")
        listed = {"targets": schema.targets, "values": schema.numbers, "labels": schema.categorical}
        for name, expected in listed.items():
            yield Pair("columns", names[name], np.array(expected, object))
        for example in self.examples:
            given = {name: example[name][None] for name in _INPUTS}
            found = call("predict", at=given["times"], **given)
            yield from self._pairs("predict", {x: y[0] for x, y in found.items()}, example)
            steps = [call("initial_state", batch_size=1)]
            for row in range(len(example["times"])):
                now = {name: values[:, row] for name, values in given.items()}
                steps.append(call("step", state=steps[-1]["state"], **now))
            yield from self._pairs("step", _joined(steps[1:]), example)
        given = padding.padded_request([{x: y[x] for x in _INPUTS} for y in self.examples])
        found = call("predict_padded", at=given["times"], **given)
        for row, example in enumerate(self.examples):
            own = {name: values[row, : len(example["times"])] for name, values in found.items()}
            yield from self._pairs("predict_padded", own, example)

    def read(self, data: Any, encoding: str) -> Observations:
        return self.predictor._read(data, {"encoding": encoding})

    def taken(self, data: Observations, count: int) -> list[Example]:
        chosen = (
            data.rows_of(x)[-_ROWS:] for x in spread(np.flatnonzero(data.lengths).tolist(), count)
        )
        return [
            {"times": data.times[x], "values": data.values[x], "labels": data.labels[x].astype(str)}
            for x in chosen
        ]

    def made_up(self, folder: RunFolder) -> list[Example]:
        scaling, random = self.predictor._graphs.scaling, np.random.default_rng(0)
        times = scaling.origin + scaling.gap * random.exponential(size=_ROWS).cumsum()
        scaled = random.normal(size=(_ROWS, len(scaling.knees)))
        values = scaling.restored_arrays(scaled, 0 * scaled, COVERAGE)["mean"]
        labels = [[random.choice(names or [""]) for names in scaling.categories] for _ in times]
        return [{"times": times, "values": values, "labels": np.array(labels, str)}]

    def _pairs(self, name: str, found: Answer, example: Example) -> Iterator[Pair]:
        graphs = self.predictor._graphs
        times, values, labels = (example[name][None] for name in _INPUTS)
        scaled = graphs.track(times, values, tf.constant(labels.astype(object), tf.string))
        expected = graphs.scaling.restored_arrays(
            scaled[0][0].numpy(), scaled[1][0].numpy(), COVERAGE
        )
        # A column's own spread at that level; or for a constant, which has none, its size.
        usual = np.exp(-graphs.scaling.log_slopes(expected["mean"]))
        constant = usual < 1e-8 * np.maximum(1, np.abs(expected["mean"]))
        unit = np.maximum(usual + constant * np.abs(expected["mean"]), expected["deviation"])
        for field, values in expected.items():
            yield Pair(f"{name}'s {field}", found[field], values, unit)


def _joined(steps: list[Answer]) -> Answer:
    return {name: np.concatenate([step[name] for step in steps]) for name in steps[0]}


def _code(label: str, categories: list[str]) -> float:
    return categories.index(label) if label in categories else -1 if label else math.nan
