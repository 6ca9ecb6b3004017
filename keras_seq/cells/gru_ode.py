"""GRU-ODE-Bayes (De Brouwer et al. 2019): a state that flows, and jumps at each observation."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States, sigmoid
from keras_seq.errors import check_number

_FEATURES = 8  # the width that each target is projected to
_MIN_LOG_VARIANCE, _MAX_LOG_VARIANCE = -20.0, 4.0
_MAX_JUMP_INPUT = 10.0  # clipping keeps one outlier from swamping the other inputs


@keras.saving.register_keras_serializable("keras_seq")
class GRUODECell(Cell):
    """`GRUODECell(64, targets=2)`: one solver step through time, and then a jump.

    A row of input is [dt, targets, covariates], with NaN for what was not measured.

        flow     dh/dt = (1 - z) (g - h), with the gate z and candidate g of a GRU without input
        readout  mean, log_variance = perceptron(h)             each [batch, targets]
        jump     h = GRU(h, [m relu(project(y, mean, log_variance, (y - mean) / deviation)),
                             covariates])                       if anything was measured

    The states are h and each target's last value. The output is the mean and the log-variance
    from before the jump, and then both states from after it.

    Args:
        units: The width of h.
        targets: How many of the inputs are predicted.
        from_last_value: Add a share of the last value, which the readout sets, to the mean.
        strides: With `from_last_value`, a number for each target. Where it is not 0, the target
            drifts: the cell sees and predicts only its change from the last value, in this unit.
        slowest: The units' time constants start out spread between 2 and this.
        **kwargs: The arguments of `Cell`.
    """

    gates = 3

    def __init__(
        self,
        units: int,
        targets: int,
        *,
        from_last_value: bool = False,
        strides: Sequence[float] | None = None,
        slowest: float = 100.0,
        **kwargs: Any,
    ) -> None:
        check_number("targets", targets, at_least=1, whole=True)
        check_number("slowest", slowest, at_least=2)
        super().__init__(units, **kwargs)
        self.targets, self.from_last_value, self.slowest = targets, from_last_value, slowest
        scales = np.broadcast_to(strides if strides and from_last_value else 0, targets)
        self._drifts = (scales > 0).astype(self.variable_dtype)
        self._unit = np.where(scales > 0, scales, 1).astype(self.variable_dtype)

    @property
    def state_size(self) -> list[int]:
        return [self.units, self.targets]

    @property
    def output_size(self) -> int:
        return self.units + 3 * self.targets

    def build(self, input_shape: Shape) -> None:
        units, targets, width = self.units, self.targets, self.gates * self.units
        # `kernel` takes each covariate, and whether each input was measured.
        input_count = int(input_shape[-1] or 0) - 1
        self.add_kernels((None, 2 * input_count - targets), width, (units, width))
        self.add_bias((width,))

        def add(name: str, *shape: int, init: Any = "zeros") -> keras.Variable:
            return self.add_weight(name=name, shape=shape, initializer=init)

        slow_bias = np.pad(np.log(np.geomspace(2, self.slowest, units) - 1), (0, 2 * units))
        self.flow_kernel = add("flow_kernel", units, width, init="orthogonal")
        self.flow_bias = add("flow_bias", width, init=lambda _, dtype: ops.array(slow_bias, dtype))
        self.hidden_kernel = add("hidden_kernel", units, units, init="he_uniform")
        self.hidden_bias = add("hidden_bias", units)
        self.readout_kernel = add("readout_kernel", units, (2 + self.from_last_value) * targets)
        self.readout_bias = add("readout_bias", (2 + self.from_last_value) * targets)
        normal = keras.initializers.RandomNormal(stddev=0.4)
        self.feature_weights = add("feature_weights", 5, _FEATURES * targets, init=normal)
        self.jump_kernel = add("jump_kernel", _FEATURES * targets, width, init="glorot_uniform")

    def project(self, inputs: Tensor) -> Tensor:
        dt, values = inputs[:, :1], inputs[:, 1:]
        mask = ops.cast(~ops.isnan(values), values.dtype)
        values = ops.where(ops.isnan(values), 0.0, values)
        from_inputs = super().project(ops.concatenate([values[:, self.targets :], mask], axis=1))
        observed = values[:, : self.targets], mask[:, : self.targets]
        jumps = ops.max(mask, axis=1, keepdims=True)
        return ops.concatenate([dt, jumps, *observed, from_inputs], axis=1)

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        cuts = [1, 2, 2 + self.targets, 2 + 2 * self.targets]
        dt, jumps, values, mask, from_inputs = ops.split(projected, cuts, axis=1)
        h, last = self.flow(states[0], dt), states[1]
        mean, log_variance = self.readout(h, last)
        levels = [(level - last * self._drifts) / self._unit for level in (values, mean)]
        error = (values - mean) * ops.exp(-log_variance / 2)
        features = self._embed_observations([*levels, log_variance / 4, error], mask)
        z, g = _compute_gates(from_inputs + self.dot(features, self.jump_kernel), self.recur(h))
        next_states = [h + jumps * (1 - z) * (g - h), mask * values + (1 - mask) * last]
        return ops.concatenate([mean, log_variance, *next_states], axis=1), next_states

    def flow(self, h: Tensor, dt: Tensor) -> Tensor:
        """One step of the exponential midpoint rule, which is of second order.

        With z and g constant, the flow has an exact solution between h and g. So h stays within
        [-1, 1] however long the step, where Euler's rule would overshoot.
        """

        def integrate(dt: Tensor, gates_at: Tensor) -> Tensor:
            z, g = _compute_gates(self.flow_bias, self.dot(gates_at, self.flow_kernel))
            return g + (h - g) * ops.exp((z - 1) * dt)

        return integrate(dt, integrate(dt / 2, h))

    def readout(self, h: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance of the targets."""
        hidden = ops.relu(self.dot(h, self.hidden_kernel) + self.hidden_bias)
        outputs = self.dot(hidden, self.readout_kernel) + self.readout_bias
        mean, raw_variance, *decay = ops.split(outputs, 2 + self.from_last_value, axis=-1)
        if self.from_last_value:
            mean = mean * self._unit + (1 - decay[0] * (1 - self._drifts)) * last
        low, high = _MIN_LOG_VARIANCE, _MAX_LOG_VARIANCE
        return mean, low + (high - low) * sigmoid(raw_variance + math.log(-low / high))

    def _embed_observations(self, parts: list[Tensor], mask: Tensor) -> Tensor:
        """A small dense layer for each target, whose output is zero if that was not measured."""
        total = self.feature_weights[-1]
        for row, part in enumerate(parts):
            copies = [ops.clip(part, -_MAX_JUMP_INPUT, _MAX_JUMP_INPUT)] * _FEATURES
            total += self.feature_weights[row] * ops.concatenate(copies, axis=1)
        return ops.relu(total) * ops.concatenate([mask] * _FEATURES, axis=1)


def _compute_gates(from_inputs: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor]:
    """The update gate and the candidate, as in `GRUCell`."""
    xz, xr, xg = ops.split(from_inputs, 3, axis=-1)
    hz, hr, hg = ops.split(recurrent, 3, axis=-1)
    return sigmoid(xz + hz), ops.tanh(xg + sigmoid(xr + hr) * hg)
