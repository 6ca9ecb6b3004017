"""A forecaster's exports."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.runs import exporter, padding
from keras_seq.runs.checking import FROM_FLOAT64_TOLERANCE, Call, Pair
from keras_seq.runs.examples import Example, spread
from keras_seq.runs.exporter import (
    Endpoint,
    Lite,
    finite_or_missing,
    guarded,
    lite_guarded,
    pieces,
    zero_state,
)
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.predictor import Forecaster, Outlook
from keras_seq.tasks.forecast.stream import Forecast, Stream, left_padded

_PAST_THE_WINDOW = 50  # steps of an example


class Exporter(exporter.Exporter[Forecaster]):
    def endpoints(self) -> dict[str, Endpoint]:
        stream = self.predictor._stream
        step = traced(_stepping(stream), [stream.readings, stream.state])
        texts = tf.TensorSpec(stream.readings.shape, tf.string, "texts")

        def forecast(readings: Tensor) -> dict[str, Tensor]:
            outputs = step(readings, stream.start(tf.shape(readings)[0]))
            return {name: values for name, values in outputs.items() if name != "state"}

        def forecast_padded(readings: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            lengths = padding.checked_lengths(lengths, readings)
            # The padding moves to the front, where missing readings change nothing.
            backwards = tf.reverse_sequence(padding.filled(readings, lengths, np.nan), lengths, 1)
            return forecast(tf.reverse(backwards, [1]))

        def step_padded(readings: Tensor, lengths: Tensor, state: Tensor) -> dict[str, Tensor]:
            return padding.by_length(step, readings, lengths, state)

        def encode_padded(texts: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            return self._encode(padding.filled(texts, padding.checked_lengths(lengths, texts), ""))

        return {
            "forecast": (forecast, [stream.readings]),
            "forecast_padded": (forecast_padded, [stream.readings, padding.LENGTHS]),
            "initial_state": zero_state(stream.size),
            "step": (step, [stream.readings, stream.state]),
            "step_padded": (step_padded, [stream.readings, padding.LENGTHS, stream.state]),
            "encode": (self._encode, [texts]),
            "encode_padded": (encode_padded, [texts, padding.LENGTHS]),
        }

    def lite(self) -> Lite:
        design, stream = self.model.design, Stream(self.model, series=1)

        def step(readings: Tensor, state: Tensor) -> dict[str, Tensor]:
            return _stepping(stream)(lite_guarded(readings, finite_or_missing(readings)), state)

        def compared(call: Call) -> Iterator[Pair]:
            for example, *expected in zip(self.examples, *self._expected(), strict=True):
                found = _streamed(call, example["readings"][None], None)
                yield from self._pairs("step", found, np.stack(expected)[:, None])

        facts = {name: design.schema[name] for name in ("columns", "targets", "categories")}
        facts |= {"horizon": design.horizon, "coverage": design.coverage}
        facts["spacing"] = self.predictor._schema.clock.description
        endpoints = {"step": (step, [stream.readings, stream.state])}
        return Lite(endpoints, compared, facts, FROM_FLOAT64_TOLERANCE)

    def compared(self, call: Call) -> Iterator[Pair]:
        readings, expected = left_padded([x["readings"] for x in self.examples]), self._expected()
        yield from self._pairs("forecast", call("forecast", readings=readings), expected)
        state = call("initial_state", batch_size=len(readings))["state"]
        yield from self._pairs("step", _streamed(call, readings, state), expected)
        found = call("encode", texts=self._texts(readings))["readings"]
        yield from _encoded_pairs("encode", found, readings)
        yield from self._compared_with_lengths(call, expected)

    def _compared_with_lengths(self, call: Call, expected: Outlook) -> Iterator[Pair]:
        rows = [example["readings"] for example in self.examples]
        lengths = list(map(len, rows))
        found = call("forecast_padded", readings=padding.padded_rows(rows), lengths=lengths)
        yield from self._pairs("forecast_padded", found, expected)

        texts = padding.padded_rows(list(map(self._texts, rows)))
        encoded = call("encode_padded", texts=texts, lengths=lengths)["readings"]
        for row, values in zip(encoded, rows, strict=True):
            yield from _encoded_pairs("encode_padded", row[: len(values)], values)

        streams = [[{"readings": row[piece]} for piece in pieces(len(row))] for row in rows]
        last = [answers[-1] for answers in padding.stepped_together(call, streams)]
        found = {field: np.concatenate([x[field] for x in last]) for field in Outlook._fields}
        yield from self._pairs("step_padded", found, expected)

    def _texts(self, readings: np.ndarray) -> np.ndarray:
        texts, schema = readings.astype(str).astype(object), self.predictor._schema
        for name, categories in schema.categories.items():
            column = schema.columns.index(name)
            names = np.array([*categories, "?".join(categories)], object)  # the last is a new one
            texts[..., column] = names[np.nan_to_num(readings[..., column]).astype(int)]
        return np.where(np.isnan(readings), "", texts)

    def read(self, data: Any, encoding: str) -> list[np.ndarray]:
        return [one.values for one in self.predictor._read(data, {"encoding": encoding})[1]]

    def taken(self, data: list[np.ndarray], count: int) -> list[Example]:
        """The last stretches of the series, each of which has a reading of every target."""
        size, places = self.model.design.reach + _PAST_THE_WINDOW, self.model.design.targets
        each = -(-count // len(data))
        ends = [(x, stop) for x in data for stop in range(len(x), 0, -size)[:each]]
        stretches = (values[max(0, stop - size) : stop] for values, stop in ends)
        read = [x for x in stretches if np.isfinite(x[:, places]).any(axis=0).all()]
        return [{"readings": values} for values in spread(read, count)]

    def made_up(self, folder: RunFolder) -> list[Example]:
        design, random = self.model.design, np.random.default_rng(0)
        moves = random.normal(0, design.moves, (design.reach + _PAST_THE_WINDOW, len(design.moves)))
        readings = design.means + moves
        for place, count in design.covariates.items():
            if count:
                readings[:, place] = random.integers(count, size=len(moves))
        readings[-5] = np.nan
        return [{"readings": readings}]

    def _expected(self) -> Outlook:
        """By the graph that the backtests use."""
        stream, design = self.predictor._stream, self.model.design
        readings = left_padded([example["readings"] for example in self.examples])
        made, state = stream.advance(readings, stream.start(len(readings)))
        last = Forecast(*(x[:, :, -1] for x in made))
        outlook = intervals.outlook(stream, last, state, design.horizon, design.coverage)
        return Outlook(*(x.numpy() for x in outlook))

    def _pairs(self, name: str, found: dict[str, np.ndarray], expected: Any) -> Iterator[Pair]:
        design = self.model.design
        mean, deviation = (np.take(x, design.targets) for x in (design.means, design.deviations))
        usual = np.where(deviation > 0, deviation, np.maximum(1, np.abs(mean)))
        for field, values in zip(Outlook._fields, expected, strict=True):
            unit = np.maximum(usual, np.abs(values - mean))
            yield Pair(f"{name}'s {field}", found[field], values, unit)

    def _encode(self, texts: Tensor) -> dict[str, Tensor]:
        schema, columns = self.predictor._schema, []
        by_column = tf.unstack(tf.strings.strip(texts), axis=2)
        for name, cells in zip(schema.columns, by_column, strict=True):
            if name in schema.categories:
                matches = tf.cast(cells[..., None] == schema.categories[name], tf.float64)
                values = tf.reduce_sum(tf.cumsum(matches, axis=2, reverse=True), axis=2) - 1
            else:
                values = tf.strings.to_number(tf.where(cells == "", "nan", cells), tf.float64)
            columns.append(tf.where(cells != "", values, np.nan))
        return {"readings": tf.stack(columns, axis=2)}


def _stepping(stream: Stream) -> Any:
    design = stream.design

    def step(readings: Tensor, state: Tensor) -> dict[str, Tensor]:
        rule = "Give one step or more, with NaN for a missing reading and no infinity."
        readings = guarded(readings, rule, tf.shape(readings)[1] > 0, ~tf.math.is_inf(readings))
        made, state = stream.read(readings, state)
        outlook = intervals.outlook(stream, made, state, design.horizon, design.coverage)
        known = (tf.where(made.seen[:, None] > 0, x, np.nan) for x in outlook)
        return dict(zip(Outlook._fields, known, strict=True)) | {"state": state}

    return step


def _encoded_pairs(name: str, found: np.ndarray, readings: np.ndarray) -> Iterator[Pair]:
    yield Pair(name, found, readings, np.abs(readings))
    yield Pair(name, np.isnan(found), np.isnan(readings))


def _streamed(call: Call, readings: np.ndarray, state: Any) -> dict[str, np.ndarray]:
    found = {"state": state}
    for piece in pieces(readings.shape[1]):
        found = call("step", readings=readings[:, piece], state=found["state"])
    return found
