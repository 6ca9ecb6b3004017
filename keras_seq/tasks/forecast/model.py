"""A forecaster's weights: the ridge window, the network that corrects it, and the intervals."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.dropout import draw_mask
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.tasks.base.model import TaskModel, apply_dropout, make_stack

NUM_QUANTILES = 201  # of the error, at even levels from 0 to 1
_MAX_POOLED_LENGTH, _KNOTS = 8, 4
_MIN_HISTORY_LENGTH = 48
_MIN_RECENT_LENGTH, _MAX_THETA_SEASON = 120, 1100
CALENDAR_WIDTHS = {"day": 8, "week": 7, "year": 4}  # the features of each cycle
_CALENDAR_DROPOUT = 0.1  # so that a history without dates can be forecast too
_DECODER_UNITS = 48


class Design(NamedTuple):
    """The model's config. The lists have a value for each column, from the training rows."""

    schema: dict[str, Any]  # from `Schema.get_config`
    means: list[float]
    deviations: list[float]  # standard deviations
    moves: list[float]  # the mean absolute change from one row to the next
    floored: list[bool]  # it is never negative, so its forecasts are not, unless a history is
    positive: list[bool]  # it is always above zero, so its changes likely grow with its level
    horizon: int
    season: int
    window: int  # the readings that the ridge window uses
    recursive: bool  # strategy="recursive"
    local: bool  # scaling="local"
    joint: bool  # all targets of a series are one sequence for the network
    closed_form: bool  # readout="ridge"
    washout: int  # the first rows of a series, in which the network's correction is not used
    coverage: float
    dropout: float
    calendar: Sequence[str] = ()  # the cycles that the network reads, from `CALENDAR_WIDTHS`
    bounds: Sequence[float | None] | None = None  # if given, they overrule `floored`
    separate: bool = False  # each target has its own ridge window, trust and blend
    spread: bool = False  # the network scales each side of the interval
    blend: bool = False
    errors: list[Any] | None = None  # `RidgeWindow.errors`, the unit of the network's outputs

    @property
    def future_indices(self) -> list[int]:
        """The columns that are known in advance."""
        return [self.schema["columns"].index(x) for x in self.schema.get("future_covariates", ())]

    @property
    def lookahead(self) -> int:
        """The rows after an origin that the network reads those columns in."""
        return self.output_length if self.future_indices else 0

    @property
    def theta_season(self) -> int:
        return self.season if self.season <= _MAX_THETA_SEASON else 1

    @property
    def recent_length(self) -> int:
        """The readings that Theta is fitted to: a whole number of seasons."""
        return self.theta_season * max(4, -(-_MIN_RECENT_LENGTH // self.theta_season))

    @property
    def output_length(self) -> int:
        """The periods that the network forecasts at once."""
        return 1 if self.recursive else self.horizon

    @property
    def history_length(self) -> int:
        """The readings that the state holds, and that the local scale is taken from."""
        return max(self.window, _MIN_HISTORY_LENGTH)

    @property
    def target_indices(self) -> list[int]:
        return [self.schema["columns"].index(name) for name in self.schema["targets"]]

    @property
    def covariates(self) -> dict[int, int]:
        """From each one's column index to its number of categories, or to 0 if it is numeric."""
        schema = self.schema
        return {
            index: len(schema["categories"].get(name, ()))
            for index, name in enumerate(schema["columns"])
            if name not in schema["targets"]
        }

    @property
    def targets_per_sequence(self) -> int:
        """A sequence is one entry of the network's batch."""
        return len(self.target_indices) if self.joint else 1

    @property
    def sequences_per_series(self) -> int:
        return len(self.target_indices) // self.targets_per_sequence

    @property
    def num_directions(self) -> int:
        """The basis vectors along which the network corrects a forecast. See `preprocessing`."""
        return 1 if self.closed_form or self.output_length == 1 else 4

    @property
    def pooled_length(self) -> int:
        """The network sees the ridge window's forecast averaged into this many bins."""
        return min(self.output_length, _MAX_POOLED_LENGTH)

    @property
    def reservoir_width(self) -> int:
        """The first features, which are all that the cell gets under a ridge readout."""
        covariates = sum(count or 2 for count in self.covariates.values())
        one_hot = self.sequences_per_series if self.sequences_per_series > 1 else 0
        return self.calendar_width + self.targets_per_sequence + covariates + one_hot

    @property
    def calendar_width(self) -> int:
        """The very first features."""
        return sum(CALENDAR_WIDTHS[cycle] for cycle in self.calendar)

    @property
    def future_width(self) -> int:
        """The features of a row after the origin."""
        covariates = sum(self.covariates[x] or 2 for x in self.future_indices)
        return covariates + self.calendar_width if covariates else 0

    @property
    def width(self) -> int:
        """The number of features."""
        per_target = 3 + self.pooled_length + (3 if self.spread else 0)
        return self.reservoir_width + self.targets_per_sequence * per_target


@keras.saving.register_keras_serializable("keras_seq")
class ForecastModel(TaskModel):
    """Features [sequences, time, width] to the outputs that `decode` takes.

    `preprocess` makes the features from raw readings, with the ridge window that is kept here.
    """

    design: Design

    def __init__(self, design: dict[str, Any], cells: Sequence[Cell], **kwargs: Any) -> None:
        super().__init__(Design(**design), "forecaster", **kwargs)
        self.recurrent = make_stack(cells, "layer")
        per_target = self.design.output_length + _KNOTS * (self.design.num_directions - 1)
        outputs = self.design.targets_per_sequence * per_target
        self.readout = (
            RidgeReadout(outputs, name="readout")
            if self.design.closed_form
            else keras.layers.Dense(outputs, kernel_initializer="zeros", name="readout")
        )
        targets = self.design.targets_per_sequence
        if self.design.spread:
            units = targets * 2 * (self.design.output_length + 2)
            self.spread = keras.layers.Dense(units, kernel_initializer="zeros", name="spread")
        if self.design.lookahead:
            units = targets * (self.design.num_directions + 3)
            self.context = keras.layers.Dense(_DECODER_UNITS, name="context")
            self.decoder = [
                keras.layers.Dense(_DECODER_UNITS, use_bias=False, name="decoder_1"),
                keras.layers.Dense(_DECODER_UNITS, "relu", name="decoder_2"),
                keras.layers.Dense(units, kernel_initializer="zeros", name="decoder_3"),
            ]
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        design = self.design
        widths = [design.reservoir_width if design.closed_form else design.width]
        for layer in self.recurrent:
            layer.build((None, None, widths[-1]))
            widths.append(layer.cell.output_size)
        readout_width = design.width + sum(widths[1:]) if design.closed_form else widths[-1]
        for head in self._heads:
            head.build((None, None, readout_width))
        if design.lookahead:
            directions = design.targets_per_sequence * design.num_directions
            inputs = design.future_width + directions + _KNOTS, _DECODER_UNITS, _DECODER_UNITS
            for layer, width in zip(self.decoder, inputs, strict=True):
                layer.build((None, None, None, width))

        def add_fixed(name: str, *shape: int) -> keras.Variable:
            return self.add_weight(
                shape, "ones", "float64", trainable=False, autocast=False, name=name
            )

        lags, horizon, targets = design.window - 1, design.horizon, len(design.target_indices)
        each = (targets,) if design.separate else ()
        # The linear model. `RidgeWindow` says what each of these four is.
        self.window_kernel = add_fixed("window_kernel", *each, lags, horizon)
        self.whitening = add_fixed("whitening", *each, lags, lags)
        self.white_kernel = add_fixed("white_kernel", *each, lags, horizon)
        self.widening = add_fixed("widening", *each, design.window, horizon)
        # The factor on the network's correction, which is fitted on the validation rows.
        self.trust = add_fixed("trust", *each)
        # The mean scaled error by period ahead, and the errors' quantiles. See `intervals`.
        self.widths = add_fixed("widths", targets, horizon)
        self.quantiles = add_fixed("quantiles", targets, NUM_QUANTILES)
        if design.spread:  # the factor on its logarithm, fitted like `trust`
            self.spread_trust = add_fixed("spread_trust")
        if design.blend:  # the weights of `blending.BLENDED`
            self.blend = add_fixed("blend", targets, 4)

    @property
    def _heads(self) -> list[keras.layers.Layer]:
        return [getattr(self, x) for x in ("readout", "spread", "context") if hasattr(self, x)]

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        if training and (width := self.design.calendar_width):
            shape = ops.shape(features)[0], 1, 1
            kept = draw_mask(shape, _CALENDAR_DROPOUT, "float32", self.seed_generator)
            hidden = ops.logical_and(kept == 0, np.arange(self.design.width) < width)
            features = ops.where(hidden, ops.zeros_like(features), features)
        outputs = self.features(features, training)
        return ops.concatenate([head(outputs) for head in self._heads], -1)

    def features(self, inputs: Tensor, training: bool = False) -> Tensor:
        """What the readout sees. A ridge readout sees the inputs and every layer."""
        design = self.design
        outputs = [inputs[..., : design.reservoir_width] if design.closed_form else inputs]
        for layer in self.recurrent:
            values = layer(outputs[-1], training=training)
            if training:
                values = apply_dropout(
                    values, design.dropout, self.seed_generator, same_over_time=True
                )
            outputs.append(values)
        return ops.concatenate([inputs, *outputs[1:]], -1) if design.closed_form else outputs[-1]

    def decode(self, outputs: Tensor, directions: Tensor, future: Tensor) -> tuple[Tensor, Tensor]:
        """The corrections of the ridge window's forecast, and the logarithms of the spreads.

        Args:
            outputs: From `call`.
            directions: [sequences, time, targets_per_sequence, directions, output_length]
            future: [sequences, time, lookahead, future_width]

        Returns:
            [sequences, time, targets_per_sequence, output_length], and the same with an axis of
            2 before the last: below the forecast, and above it.
        """
        design, directions = self.design, ops.cast(directions, outputs.dtype)
        ends = accumulate((head.units for head in self._heads), initial=0)
        heads = [outputs[..., start:stop] for start, stop in pairwise(ends)]
        sequences, time, _ = ops.shape(outputs)
        by_target = sequences, time, design.targets_per_sequence
        corrections = self._correct(heads[0], directions[..., : design.num_directions, :])
        shapes = ops.clip(ops.divide_no_nan(directions[..., 1:, :], directions[..., :1, :]), -8, 8)
        spreads = ops.stack([0 * corrections] * 2, 3)
        if design.spread:
            values = ops.reshape(heads[1], (*by_target, 2, design.output_length + 2))
            spreads += values[..., 2:] + values[..., :1]
            if design.num_directions > 1:  # errors tend to be large where the forecast is
                spreads += values[..., 1:2] * shapes[..., :1, :]
        if design.lookahead:
            local = self._decode_periods(heads[-1], shapes, ops.cast(future, outputs.dtype))
            corrections += ops.sum(local[..., 2:, :] * directions, 3)
            spreads += local[..., :2, :]
        return corrections, spreads

    def _decode_periods(self, context: Tensor, shapes: Tensor, future: Tensor) -> Tensor:
        """A perceptron on each period ahead and what is known of it, as in MQ-RNN (Wen et al.)."""
        design, (sequences, time, _) = self.design, ops.shape(context)
        length, targets = design.output_length, design.targets_per_sequence
        shapes = ops.reshape(shapes, (sequences, time, targets * design.num_directions, length))
        positions = ops.cast(_interpolate_knots(length).T, context.dtype) + 0 * future[..., :1]
        inputs = ops.concatenate([future, ops.swapaxes(shapes, 2, 3), positions], -1)
        first, second, third = self.decoder
        outputs = ops.swapaxes(third(second(ops.relu(first(inputs) + context[:, :, None]))), 2, 3)
        return ops.reshape(outputs, (sequences, time, targets, design.num_directions + 3, length))

    def _correct(self, outputs: Tensor, directions: Tensor) -> Tensor:
        """The sum of `directions`, [..., num_directions, output_length], weighted by `outputs`.

        The first direction has a weight for each period ahead. Each of the others has only a few
        knots, between which its weight is interpolated, so that it cannot overfit.
        """
        sequences, time, _ = ops.shape(outputs)
        targets, length = self.design.targets_per_sequence, self.design.output_length
        outputs = ops.reshape(outputs, (sequences, time, targets, self.readout.units // targets))
        first = outputs[..., :length] * directions[..., 0, :]
        if self.design.num_directions == 1:
            return first
        knots = ops.reshape(outputs[..., length:], (-1, _KNOTS))
        weights = ops.matmul(knots, ops.cast(_interpolate_knots(length), outputs.dtype))
        others = directions[..., 1:, :]
        return first + ops.sum(ops.reshape(weights, ops.shape(others)) * others, axis=-2)

    def get_given_layers(self) -> dict[str, list[Cell]]:
        return {"cells": [layer.cell for layer in self.recurrent]}


def _interpolate_knots(length: int) -> np.ndarray:
    """[knots, length], to interpolate linearly between values at evenly spaced periods."""
    positions = np.linspace(0, _KNOTS - 1, length)
    return np.maximum(0, 1 - np.abs(positions - np.arange(_KNOTS)[:, None]))
