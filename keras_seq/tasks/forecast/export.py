"""A forecaster's exports."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.export import padding
from keras_seq.export.checking import FROM_FLOAT64_TOLERANCE, Pair, SignatureCaller
from keras_seq.export.examples import Example, sample_evenly
from keras_seq.export.exporter import Exporter
from keras_seq.export.padding import Arrays
from keras_seq.export.signatures import (
    LiteRTSpec,
    OnnxSpec,
    Signature,
    is_finite_or_nan,
    make_uneven_chunks,
    make_zero_state_signature,
    with_assertions,
    with_litert_assertions,
)
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.graphs import Graphs, Outputs, pad_left
from keras_seq.tasks.forecast.model import Design
from keras_seq.tasks.forecast.predictor import Forecaster, Forecasts
from keras_seq.tasks.forecast.series import Part

_EXTRA_ROWS = 50  # of an example, beyond what the state holds
_MAX_SECONDS = 1e11  # the year 5138, or in milliseconds 1973
_CATEGORIES_RULE = "Give categories a row for each row of readings, as str without outer spaces."
_UNTIDY = r"(?s)\s.*|.*\s|.*\x00.*"  # an array of bytes comes padded with NUL


class ForecastExporter(Exporter[Forecaster]):
    def signatures(self) -> dict[str, Signature]:
        graphs = self.predictor.graphs
        design, state = graphs.design, graphs.state_spec
        readings = tf.TensorSpec([None, None, len(design.means)], tf.float64, "readings")
        texts = tf.TensorSpec(readings.shape, tf.string, "texts")
        times = tf.TensorSpec([None, None], tf.float64, "times")
        whole_step = tf_function(partial(_step, graphs), [graphs.readings_spec, state])

        def step_dated(readings: Tensor, times: Tensor, state: Tensor) -> dict[str, Tensor]:
            return whole_step(_add_times(_add_future(design, readings), times), state)

        def forecast_dated(readings: Tensor, times: Tensor) -> dict[str, Tensor]:
            outputs = step_dated(readings, times, graphs.initial_state(tf.shape(readings)[0]))
            return {name: outputs[name] for name in Forecasts._fields}

        def step(readings: Tensor, state: Tensor) -> dict[str, Tensor]:
            rows, missing = _add_future(design, readings), graphs.num_columns - len(design.means)
            return whole_step(
                tf.pad(rows, [[0, 0], [0, 0], [0, missing]], constant_values=np.nan), state
            )

        def forecast(readings: Tensor) -> dict[str, Tensor]:
            outputs = step(readings, graphs.initial_state(tf.shape(readings)[0]))
            return {name: values for name, values in outputs.items() if name != "state"}

        def forecast_padded(readings: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            lengths = padding.assert_valid_lengths(lengths, readings)
            # The padding moves to the front, where missing readings change nothing.
            filled = padding.fill_padding(readings, lengths, np.nan)
            return forecast(tf.reverse(tf.reverse_sequence(filled, lengths, 1), [1]))

        def step_padded(readings: Tensor, lengths: Tensor, state: Tensor) -> dict[str, Tensor]:
            return padding.call_grouped_by_length(step, readings, lengths, state)

        def encode_padded(texts: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            lengths = padding.assert_valid_lengths(lengths, texts)
            return self._encode(padding.fill_padding(texts, lengths, ""))

        dated: dict[str, Signature] = {
            "forecast_dated": (forecast_dated, [readings, times]),
            "step_dated": (step_dated, [readings, times, state]),
        }
        return {
            "forecast": (forecast, [readings]),
            "forecast_padded": (forecast_padded, [readings, padding.LENGTHS_SPEC]),
            "initial_state": make_zero_state_signature(graphs.state_size),
            "step": (step, [readings, state]),
            "step_padded": (step_padded, [readings, padding.LENGTHS_SPEC, state]),
            "encode": (self._encode, [texts]),
            "encode_padded": (encode_padded, [texts, padding.LENGTHS_SPEC]),
            **(dated if design.calendar else {}),
        }

    def litert_spec(self) -> LiteRTSpec:
        design, graphs = self.model.design, Graphs(self.model, batch_size=1, dated=False)

        def step(readings: Tensor, state: Tensor) -> dict[str, Tensor]:
            rows = _add_future(design, readings)
            conditions = is_finite_or_nan(readings), _ends_with_future(design, rows)
            return _step(graphs, with_litert_assertions(rows, *conditions), state)

        def compare(call: SignatureCaller) -> Iterator[Pair]:
            for example, *expected in zip(self.examples, *self._compute_expected(), strict=True):
                actual = self._run_in_pieces(call, example["readings"][None], None)
                yield from self._pair("step", actual, np.stack(expected)[:, None])

        endpoints = {"step": (step, [graphs.readings_spec, graphs.state_spec])}
        return LiteRTSpec(endpoints, compare, self._facts, FROM_FLOAT64_TOLERANCE)

    def onnx_spec(self) -> OnnxSpec:
        graphs, schema, design = self.predictor.graphs, self.predictor.schema, self.model.design
        is_category = np.isin(schema.columns, list(schema.categories))
        numeric = [x for x in schema.columns if x not in schema.categories]
        categories = {x: schema.categories[x] for x in schema.columns if x not in numeric}
        specs = [tf.TensorSpec([None, None, len(numeric)], tf.float64, "readings")]
        if categories:
            specs.append(tf.TensorSpec([None, None, len(categories)], tf.string, "categories"))
        if design.calendar:
            specs.append(tf.TensorSpec([None, None], tf.float64, "times"))
        specs.append(graphs.state_spec)

        def step(*tensors: Tensor) -> dict[str, Tensor]:
            inputs = {spec.name: x for spec, x in zip(specs, tensors, strict=True)}
            rows = inputs["readings"]
            if categories:
                cells = inputs["categories"]
                fits = tf.shape(cells)[:2] == tf.shape(rows)[:2]
                is_tidy = ~tf.strings.regex_full_match(cells, _UNTIDY)
                rows = with_assertions(rows, _CATEGORIES_RULE, fits, is_tidy)
                columns = dict(zip(numeric, tf.unstack(rows, axis=2), strict=True))
                for index, (name, known) in enumerate(categories.items()):
                    columns[name] = _find_category(cells[..., index], known)
                rows = tf.stack([columns[name] for name in schema.columns], axis=2)
            rows = _add_future(design, rows)
            rows = _add_times(rows, inputs["times"]) if design.calendar else rows
            return _step(graphs, rows, inputs["state"])

        def to_inputs(readings: np.ndarray) -> Arrays:
            texts = self._to_texts(readings)
            return {"readings": readings[..., ~is_category], "categories": texts[..., is_category]}

        def compare(call: SignatureCaller, folder: Path) -> Iterator[Pair]:
            return self._compare_dated("step", call, to_inputs, None)

        facts = self._facts | {"columns": numeric, "categories": categories}
        return OnnxSpec((step, specs), compare, facts)

    @property
    def _facts(self) -> dict[str, Any]:
        design, schema = self.model.design, self.predictor.schema
        return {
            **{name: design.schema[name] for name in ("columns", "targets", "categories")},
            "future_covariates": schema.future_covariates,
            "horizon": design.horizon,
            "coverage": design.coverage,
            "spacing": schema.clock.description,
        }

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        readings = pad_left([example["readings"] for example in self.examples])
        expected = self._compute_expected()
        yield from self._pair("forecast", call("forecast", readings=readings), expected)
        state = call("initial_state", batch_size=len(readings))["state"]
        yield from self._pair("step", self._run_in_pieces(call, readings, state), expected)
        actual = call("encode", texts=self._to_texts(readings))["readings"]
        yield from _pair_encoded("encode", actual, readings)
        yield from self._compare_padded(call, expected)
        if self.model.design.calendar:
            times = self._make_up_times(readings)
            dated = call("forecast_dated", readings=readings, times=times)
            yield from self._pair("forecast_dated", dated, self._compute_expected(times))
            yield from self._compare_dated("step_dated", call, lambda x: {"readings": x}, state)

    def _compare_dated(
        self, name: str, call: SignatureCaller, to_inputs: Callable[..., Arrays], state: Any
    ) -> Iterator[Pair]:
        """In chunks, each with its times. `to_inputs` names a chunk of readings."""
        readings = pad_left([example["readings"] for example in self.examples])
        times, horizon = self._make_up_times(readings), self.model.design.horizon
        actual, chunks = {"state": state}, make_uneven_chunks(times.shape[1] - horizon)
        for piece, rows in zip(self._cut(readings), chunks, strict=True):
            own_times = times[:, rows.start : rows.stop + horizon]
            actual = call(name, **to_inputs(piece), times=own_times, state=actual["state"])
        return self._pair(name, actual, self._compute_expected(times))

    def _make_up_times(self, readings: np.ndarray) -> np.ndarray:
        rows = _add_future(self.model.design, readings).shape[1]
        return np.tile(1.6e9 + 40_000.0 * np.arange(rows), (len(readings), 1))

    def _cut(self, readings: np.ndarray) -> list[np.ndarray]:
        """Uneven chunks of [..., time, columns], each with its future if the model reads that."""
        design = self.model.design
        ahead = design.horizon if design.lookahead else 0
        pieces = make_uneven_chunks(readings.shape[-2] - ahead)
        return [_hide_future(design, readings[..., x.start : x.stop + ahead, :]) for x in pieces]

    def _run_in_pieces(
        self, call: SignatureCaller, readings: np.ndarray, state: Any
    ) -> dict[str, np.ndarray]:
        actual = {"state": state}
        for piece in self._cut(readings):
            actual = call("step", readings=piece, state=actual["state"])
        return actual

    def _compare_padded(self, call: SignatureCaller, expected: Forecasts) -> Iterator[Pair]:
        rows = [example["readings"] for example in self.examples]
        lengths = list(map(len, rows))
        actual = call("forecast_padded", readings=padding.pad_like_server(rows), lengths=lengths)
        yield from self._pair("forecast_padded", actual, expected)

        texts = padding.pad_like_server(list(map(self._to_texts, rows)))
        encoded = call("encode_padded", texts=texts, lengths=lengths)["readings"]
        for row, values in zip(encoded, rows, strict=True):
            yield from _pair_encoded("encode_padded", row[: len(values)], values)

        streams = [[{"readings": piece} for piece in self._cut(row)] for row in rows]
        last = [answers[-1] for answers in padding.run_batched_streams(call, streams)]
        actual = {field: np.concatenate([x[field] for x in last]) for field in Forecasts._fields}
        yield from self._pair("step_padded", actual, expected)

    def _to_texts(self, readings: np.ndarray) -> np.ndarray:
        texts, schema = readings.astype(str).astype(object), self.predictor.schema
        for name, categories in schema.categories.items():
            column = schema.columns.index(name)
            names = np.array([*categories, "?".join(categories)], object)  # the last is a new one
            texts[..., column] = names[np.nan_to_num(readings[..., column]).astype(int)]
        return np.where(np.isnan(readings), "", texts)

    def select_examples(self, data: Part, count: int) -> list[Example]:
        """Segments from the ends of the series, each with a reading of every target."""
        design, histories = self.model.design, data.values_with_history
        length, per_series = (
            design.history_length + design.horizon * bool(design.lookahead) + _EXTRA_ROWS,
            -(-count // len(histories)),
        )
        segments = (
            values[max(0, stop - length) : stop]
            for values in histories
            for stop in range(len(values), 0, -length)[:per_series]
        )
        past = slice(-design.horizon if design.lookahead else None)
        usable = [
            x for x in segments if np.isfinite(x[past, design.target_indices]).any(axis=0).all()
        ]
        return [
            {"readings": _hide_future(design, values)} for values in sample_evenly(usable, count)
        ]

    def make_up_examples(self, folder: RunFolder) -> list[Example]:
        design, random = self.model.design, np.random.default_rng(0)
        length = design.history_length + design.horizon * bool(design.lookahead) + _EXTRA_ROWS
        readings = design.means + random.normal(0, design.moves, (length, len(design.moves)))
        for column, count in design.covariates.items():
            if count:
                readings[:, column] = random.integers(count, size=length)
        readings[-5] = np.nan
        return [{"readings": _hide_future(design, readings)}]

    def _compute_expected(self, times: Any = np.nan) -> Forecasts:
        """The examples' forecasts, computed as a backtest computes them."""
        graphs, design = self.predictor.graphs, self.model.design
        given = _add_future(design, pad_left([x["readings"] for x in self.examples])).numpy()
        rows = np.dstack([given, np.broadcast_to(times, given.shape[:2])])[
            ..., : graphs.num_columns
        ]
        length = rows.shape[1] - design.horizon
        state = graphs.initial_state(len(rows))
        outputs, state = graphs.advance(rows[:, : length + design.lookahead], state)
        last, future = Outputs(*(x[:, :, -1] for x in outputs)), rows[:, length:]
        forecasts = intervals.forecast(graphs, last, state, future, design.horizon, design.coverage)
        return Forecasts(*(x.numpy() for x in forecasts))

    def _pair(self, name: str, actual: dict[str, np.ndarray], expected: Any) -> Iterator[Pair]:
        design = self.model.design
        mean, std = (np.take(x, design.target_indices) for x in (design.means, design.deviations))
        typical = np.where(std > 0, std, np.maximum(1, np.abs(mean)))
        for field, values in zip(Forecasts._fields, expected, strict=True):
            unit = np.maximum(typical, np.abs(values - mean))
            yield Pair(f"{name}'s {field}", actual[field], values, unit)

    def _encode(self, texts: Tensor) -> dict[str, Tensor]:
        """Cells as readings. A category becomes its index, or -1 if it is new."""
        schema, columns = self.predictor.schema, []
        by_column = tf.unstack(tf.strings.strip(texts), axis=2)
        for name, cells in zip(schema.columns, by_column, strict=True):
            if name in schema.categories:
                columns.append(_find_category(cells, schema.categories[name]))
            else:
                columns.append(
                    tf.strings.to_number(tf.where(cells == "", "nan", cells), tf.float64)
                )
        return {"readings": tf.stack(columns, axis=2)}


def _add_future(design: Design, readings: Tensor) -> Tensor:
    """Add the rows of the horizon, unless the caller gives them, with what is known in advance."""
    rows = 0 if design.lookahead else design.horizon
    return tf.pad(readings, [[0, 0], [0, rows], [0, 0]], constant_values=np.nan)


def _ends_with_future(design: Design, rows: Tensor) -> Tensor:
    """False if the caller has left out the future, so that real readings would be taken for it."""
    return tf.math.is_nan(tf.gather(rows[:, -design.horizon :], design.target_indices, axis=2))


def _hide_future(design: Design, readings: np.ndarray) -> np.ndarray:
    """[..., time, columns], without the targets in the rows that the model takes as the future."""
    readings = readings.copy()
    if design.lookahead:
        readings[..., -design.horizon :, design.target_indices] = np.nan
    return readings


def _add_times(rows: Tensor, times: Tensor) -> Tensor:
    rule = "Give one time for each row of the history and of the horizon, in all."
    rows = with_assertions(rows, rule, tf.shape(times) == tf.shape(rows)[:2])
    rule = "Give times in seconds since 1970, and not in milliseconds or nanoseconds."
    times = with_assertions(times, rule, ~(tf.abs(times) > _MAX_SECONDS))
    return tf.concat([rows, times[..., None]], 2)


def _find_category(cells: Tensor, categories: list[str]) -> Tensor:
    """Each cell's index, or -1 if it is new, or NaN if it is empty."""
    matches = tf.cast(cells[..., None] == categories, tf.float64)
    indices = tf.reduce_sum(tf.cumsum(matches, axis=2, reverse=True), axis=2) - 1
    return tf.where(cells != "", indices, np.nan)


def _step(graphs: Graphs, readings: Tensor, state: Tensor) -> dict[str, Tensor]:
    """The last rows of `readings` are those of the horizon."""
    design = graphs.design
    length = tf.shape(readings)[1] - design.horizon
    rule = "Give one row or more, with NaN for a missing reading and no infinity."
    if design.lookahead:
        rule += f" Then add {design.horizon} rows for the future, with NaN for the targets."
    conditions = length > 0, ~tf.math.is_inf(readings), _ends_with_future(design, readings)
    readings = with_assertions(readings, rule, *conditions)
    outputs, state = graphs.read(readings[:, : length + design.lookahead], state)
    arguments = outputs, state, readings[:, length:], design.horizon, design.coverage
    forecasts = intervals.forecast(graphs, *arguments)
    known = (tf.where(outputs.seen[:, None] > 0, x, np.nan) for x in forecasts)
    return dict(zip(Forecasts._fields, known, strict=True)) | {"state": state}


def _pair_encoded(name: str, actual: np.ndarray, readings: np.ndarray) -> Iterator[Pair]:
    yield Pair(name, actual, readings, np.abs(readings))
    yield Pair(name, np.isnan(actual), np.isnan(readings))
