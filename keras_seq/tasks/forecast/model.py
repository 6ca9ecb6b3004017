"""A forecaster's weights: the ridge window, the network that corrects it, and the intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.tasks.base.model import TaskModel, apply_dropout, make_stack

NUM_QUANTILES = 201  # of the error, at even levels from 0 to 1
_MAX_POOLED_LENGTH, _KNOTS = 8, 4
_MIN_HISTORY_LENGTH = 48


class Design(NamedTuple):
    """The model's config. The lists have a value for each column, from the training rows."""

    schema: dict[str, Any]  # from `Schema.get_config`
    means: list[float]
    deviations: list[float]  # standard deviations
    moves: list[float]  # the mean absolute change from one row to the next
    floored: list[bool]  # it is often zero and never below, so forecasts are clipped at zero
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
        return self.targets_per_sequence + covariates + one_hot

    @property
    def width(self) -> int:
        """The number of features."""
        return self.reservoir_width + self.targets_per_sequence * (3 + self.pooled_length)


@keras.saving.register_keras_serializable("keras_seq")
class ForecastModel(TaskModel):
    """Features [sequences, time, width] to the outputs that `compute_corrections` takes.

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
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        design = self.design
        widths = [design.reservoir_width if design.closed_form else design.width]
        for layer in self.recurrent:
            layer.build((None, None, widths[-1]))
            widths.append(layer.cell.output_size)
        readout_width = design.width + sum(widths[1:]) if design.closed_form else widths[-1]
        self.readout.build((None, None, readout_width))

        def add_fixed(name: str, *shape: int) -> keras.Variable:
            return self.add_weight(
                shape, "ones", "float64", trainable=False, autocast=False, name=name
            )

        lags, horizon, targets = design.window - 1, design.horizon, len(design.target_indices)
        # The linear model. `RidgeWindow` says what each of these four is.
        self.window_kernel = add_fixed("window_kernel", lags, horizon)
        self.whitening = add_fixed("whitening", lags, lags)
        self.white_kernel = add_fixed("white_kernel", lags, horizon)
        self.widening = add_fixed("widening", design.window, horizon)
        # The factor on the network's correction, which is fitted on the validation rows.
        self.trust = add_fixed("trust")
        # The mean scaled error by period ahead, and the errors' quantiles. See `intervals`.
        self.widths = add_fixed("widths", targets, horizon)
        self.quantiles = add_fixed("quantiles", targets, NUM_QUANTILES)

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        return self.readout(self.features(features, training))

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

    def compute_corrections(self, outputs: Tensor, directions: Tensor) -> Tensor:
        """The sum of `directions`, [..., num_directions, output_length], weighted by `outputs`.

        The first direction has a weight for each period ahead. Each of the others has only a few
        knots, between which its weight is interpolated, so that it cannot overfit.

        Returns:
            [sequences, time, targets_per_sequence, output_length]
        """
        sequences, time, _ = ops.shape(outputs)
        targets, length = self.design.targets_per_sequence, self.design.output_length
        outputs = ops.reshape(outputs, (sequences, time, targets, self.readout.units // targets))
        directions = ops.cast(directions, outputs.dtype)
        first = outputs[..., :length] * directions[..., 0, :]
        if self.design.num_directions == 1:
            return first
        positions = np.linspace(0, _KNOTS - 1, length)
        interpolation = np.maximum(0, 1 - np.abs(positions - np.arange(_KNOTS)[:, None]))
        knots = ops.reshape(outputs[..., length:], (-1, _KNOTS))
        weights = ops.matmul(knots, ops.cast(interpolation, outputs.dtype))
        others = directions[..., 1:, :]
        return first + ops.sum(ops.reshape(weights, ops.shape(others)) * others, axis=-2)

    def get_given_layers(self) -> dict[str, list[Cell]]:
        return {"cells": [layer.cell for layer in self.recurrent]}
