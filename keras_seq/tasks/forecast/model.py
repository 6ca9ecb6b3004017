"""A forecaster's weights: the ridge window, the network that corrects it, and the intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.dropout import draw_mask
from keras_seq.layers.recurrent import Recurrent
from keras_seq.layers.ridge_readout import RidgeReadout

LEVELS = 201  # quantiles of the error, evenly from 0 to 1
_MOST_OUTLINE, _KNOTS = 8, 4
_LEAST_REACH = 48


class Design(NamedTuple):
    schema: dict[str, Any]  # as `Schema.stored` gives it
    means: list[float]  # these five have a value for each column, from the training steps
    deviations: list[float]
    moves: list[float]  # the mean size of a change from one step to the next
    floored: list[bool]  # it rests on zero
    positive: list[bool]  # it is always above zero, so its moves likely grow with its level
    horizon: int
    season: int
    window: int
    recursive: bool
    local: bool
    joint: bool
    closed_form: bool
    washout: int  # the steps after which the network's correction counts
    coverage: float
    dropout: float

    @property
    def block(self) -> int:
        """The steps that the network forecasts at once."""
        return 1 if self.recursive else self.horizon

    @property
    def reach(self) -> int:
        """The readings that the state holds, and that the local scale is taken from."""
        return max(self.window, _LEAST_REACH)

    @property
    def targets(self) -> list[int]:
        """Their places among the columns."""
        return [self.schema["columns"].index(name) for name in self.schema["targets"]]

    @property
    def covariates(self) -> dict[int, int]:
        """By place, each one's number of categories, or 0 if it holds numbers."""
        schema = self.schema
        return {
            place: len(schema["categories"].get(name, ()))
            for place, name in enumerate(schema["columns"])
            if name not in schema["targets"]
        }

    @property
    def group(self) -> int:
        """The targets in one row of the network's batch."""
        return len(self.targets) if self.joint else 1

    @property
    def rows(self) -> int:
        """Of the network's batch, for each series."""
        return len(self.targets) // self.group

    @property
    def directions(self) -> int:
        """The ways in which the network can move a forecast. See `front.Described`."""
        return 1 if self.closed_form or self.block == 1 else 4

    @property
    def outline(self) -> int:
        """The parts of the ridge window's forecast whose means the network is shown."""
        return min(self.block, _MOST_OUTLINE)

    @property
    def drivers(self) -> int:
        """The leading features, which are all that a reservoir hears."""
        covariates = sum(count or 2 for count in self.covariates.values())
        return self.group + covariates + self.rows * (self.rows > 1)

    @property
    def width(self) -> int:
        return self.drivers + self.group * (3 + self.outline)


@keras.saving.register_keras_serializable("keras_seq")
class ForecastModel(keras.Model):
    """Features [rows, time, width] to the outputs that `corrections` takes.

    `front` makes the features from raw readings, with the ridge window that is kept here.
    """

    def __init__(self, design: dict[str, Any], cells: Sequence[Cell], **kwargs: Any) -> None:
        kwargs.setdefault("name", "forecaster")
        super().__init__(**kwargs)
        object.__setattr__(self, "design", Design(**design))  # out of Keras's tracking
        self.design: Design
        self.recurrent = [
            Recurrent(cell, name=f"layer_{index}", return_sequences=True, zero_output_for_mask=True)
            for index, cell in enumerate(cells, 1)
        ]
        outputs = self.design.group * (self.design.block + _KNOTS * (self.design.directions - 1))
        self.readout = (
            RidgeReadout(outputs, name="readout")
            if self.design.closed_form
            else keras.layers.Dense(outputs, kernel_initializer="zeros", name="readout")
        )
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        design = self.design
        widths = [design.drivers if design.closed_form else design.width]
        for layer in self.recurrent:
            layer.build((None, None, widths[-1]))
            widths.append(layer.cell.output_size)
        seen = design.width + sum(widths[1:]) if design.closed_form else widths[-1]
        self.readout.build((None, None, seen))

        def fixed(name: str, *shape: int) -> keras.Variable:
            return self.add_weight(
                shape, "ones", "float64", trainable=False, autocast=False, name=name
            )

        lags, horizon, targets = design.window - 1, design.horizon, len(design.targets)
        self.window_kernel = fixed("window_kernel", lags, horizon)  # see `ridge_window.Fit`
        self.whitening = fixed("whitening", lags, lags)
        self.white_kernel = fixed("white_kernel", lags, horizon)
        self.widening = fixed("widening", design.window, horizon)
        self.trust = fixed("trust")  # the share of the correction that validation bears out
        self.widths = fixed("widths", targets, horizon)  # see `intervals`
        self.quantiles = fixed("quantiles", targets, LEVELS)

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        return self.readout(self.features(features, training))

    def features(self, inputs: Tensor, training: bool = False) -> Tensor:
        """What the readout sees. A ridge readout sees the inputs and every layer."""
        design = self.design
        outputs = [inputs[..., : design.drivers] if design.closed_form else inputs]
        for layer in self.recurrent:
            values = layer(outputs[-1], training=training)
            if training and design.dropout:
                shape = ops.shape(values)[0], 1, layer.cell.output_size
                values *= draw_mask(shape, design.dropout, values.dtype, self.seed_generator)
            outputs.append(values)
        return ops.concatenate([inputs, *outputs[1:]], -1) if design.closed_form else outputs[-1]

    def corrections(self, outputs: Tensor, directions: Tensor) -> Tensor:
        """[rows, time, group, block], in the unit of `directions` [..., directions, block].

        The first direction has an output for each step ahead. Each other has a few, which are
        interpolated: so little freedom cannot learn the training steps by heart.
        """
        design, (rows, time, _) = self.design, ops.shape(outputs)
        outputs = ops.reshape(
            outputs, (rows, time, design.group, self.readout.units // design.group)
        )
        directions = ops.cast(directions, outputs.dtype)
        moved = outputs[..., : design.block] * directions[..., 0, :]
        if design.directions == 1:
            return moved
        places = np.linspace(0, _KNOTS - 1, design.block)
        between = np.maximum(0, 1 - np.abs(places - np.arange(_KNOTS)[:, None]))
        knots = ops.reshape(outputs[..., design.block :], (-1, _KNOTS))
        weights = ops.matmul(knots, ops.cast(between, outputs.dtype))
        others = directions[..., 1:, :]
        return moved + ops.sum(ops.reshape(weights, ops.shape(others)) * others, axis=-2)

    def get_config(self) -> dict[str, Any]:
        cells = [keras.saving.serialize_keras_object(layer.cell) for layer in self.recurrent]
        return super().get_config() | {"design": self.design._asdict(), "cells": cells}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        cells = list(map(keras.saving.deserialize_keras_object, config["cells"]))
        arguments: dict[str, Any] = config | {"cells": cells}
        return cls(**arguments)
