"""The echo-state network: fitted in closed form or online, and run freely."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np

from keras_seq._types import Shape, Tensor
from keras_seq.cells.reservoir import ReservoirCell
from keras_seq.errors import InputError, check_number
from keras_seq.layers.arrays import as_series, is_batch, pair_series, unpack_validation
from keras_seq.layers.echo_state.cell import EchoStateCell
from keras_seq.layers.echo_state.numpy_reservoirs import NumpyReservoirs, blas_matmul
from keras_seq.layers.echo_state.state_collection import (
    Series,
    collect_equations,
    compute_last_states,
)
from keras_seq.layers.engine import plain_loop
from keras_seq.layers.normal_equations import make_not_finite_error
from keras_seq.layers.recurrent import Recurrent
from keras_seq.layers.ridge_readout import RidgeReadout

_ONLINE_STEPS = 1024  # timesteps whose features are in memory at once


@keras.saving.register_keras_serializable("keras_seq")
class EchoStateNetwork(keras.Model):
    """`EchoStateNetwork(ReservoirCell(500)).fit(x, y, washout=100)`: only the readout learns.

        h_t = reservoir(x_t U + y_{t-1} F, h_{t-1})         y_t = [x_t, h_t] V + b

    A call maps [batch, time, features] to [batch, time, outputs]. The other methods take one
    series as [time] or [time, features], and several as [series, time, features] or as a list of
    arrays of any lengths. A network with feedback may have None for its inputs.

    Args:
        reservoirs: A `ReservoirCell`, or a list of them from the bottom up. Each receives the
            state of the one below, and the readout reads all. The network has their dtype.
        outputs: The width of y.
        feedback_scale: F, into the lowest reservoir, is uniform within plus and minus this.
    """

    def __init__(
        self,
        reservoirs: ReservoirCell | Sequence[ReservoirCell],
        outputs: int = 1,
        *,
        feedback_scale: float = 0.0,
        **kwargs: Any,
    ) -> None:
        cells: Any = list(reservoirs) if isinstance(reservoirs, list | tuple) else [reservoirs]
        if not cells or any(type(cell) is not ReservoirCell for cell in cells):
            raise InputError(
                "An EchoStateNetwork takes a keras_seq.cells.ReservoirCell or a list of them. For "
                "another cell, run it in Recurrent and fit a RidgeReadout to its outputs."
            )
        check_number("outputs", outputs, at_least=1, whole=True)
        check_number("feedback_scale", feedback_scale, at_least=0)
        super().__init__(**({"dtype": cells[0].dtype_policy} | kwargs))
        if {x.dtype_policy.name for x in (self, *cells)} not in ({"float32"}, {"float64"}):
            raise InputError("Set dtype on the reservoirs alone, to float32 or float64 for all.")
        cell = EchoStateCell(cells, int(outputs), float(feedback_scale))
        self.recurrent = Recurrent(cell, return_sequences=True, name="recurrent")
        self.supports_masking = True

    @property
    def readout(self) -> RidgeReadout:
        return self._cell.readout

    @property
    def _cell(self) -> Any:
        return self.recurrent.cell

    @property
    def _inputs_width(self) -> int | None:
        return self._cell.reservoirs[0].kernel.shape[0] if self._cell.built else None

    def build(self, inputs_shape: Shape) -> None:
        self.recurrent.build(inputs_shape)

    def call(self, inputs: Tensor, mask: Tensor = None, teacher: Tensor = None) -> Tensor:
        """With `teacher`, the true outputs, those are fed back in place of the network's own."""
        if len(inputs.shape) != 3:
            raise InputError("A call takes [batch, time, features]. Give one series as x[None].")
        return self.recurrent(inputs, mask=mask, teacher=teacher)

    def fit(
        self,
        inputs: Any,
        targets: Any,
        *,
        ridge: float | None = None,
        washout: int = 0,
        validation: tuple[Any, Any] | None = None,
        noise: float = 0.0,
    ) -> Self:
        """Solve for the readout in one pass, with the targets fed back. No state is kept.

        Args:
            inputs: One series or several. Each starts from a state of zeros.
            targets: The output that is wanted at each timestep.
            ridge: λ. By default the best on `validation`, or by generalised cross-validation.
            washout: Leave out this many rows at the start of each series.
            validation: (inputs, targets), with the same washout.
            noise: Add uniform noise up to this size inside the activations, during this fit
                alone. It steadies a network that is to run freely.
        """
        check_number("washout", washout, at_least=0, whole=True)
        check_number("noise", noise, at_least=0)
        check_number("ridge", 0 if ridge is None else ridge, at_least=0)
        series = self._pair_series(inputs, targets)
        if validation is not None:
            validation_series = self._pair_series(*unpack_validation(validation))
        reservoirs, seed = NumpyReservoirs(self._cell), self._cell.reservoirs[0].seed or 0
        equations = collect_equations(reservoirs, series, washout, noise, seed)
        validation_equations = None
        if validation is not None and ridge is None:
            validation_equations = collect_equations(reservoirs, validation_series, washout)
        self.readout.fit_equations(equations, ridge, validation_equations)
        return self

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """As Keras's, but it also takes one series, or a list of arrays of any lengths.

        Returns:
            [time, outputs], a list of those, or [series, time, outputs], to match `x`.
        """
        if x is None:
            raise InputError("predict needs inputs. To run a network without them, use generate.")
        if not isinstance(x, list | tuple | range) and len(getattr(x, "shape", ())) not in (1, 2):
            return super().predict(x, *args, **kwargs)
        series = as_series("inputs", x, self._inputs_width)
        outputs: list[Any] = [None] * len(series)
        # Padding at the end changes no earlier output. Within a group, it at most doubles the work.
        groups = np.array([len(one).bit_length() for one in series])
        for group in np.unique(groups):
            indices = np.flatnonzero(groups == group)
            padded = np.zeros((len(indices), 2**group, series[0].shape[1]), self.dtype)
            for row, index in zip(padded, indices, strict=True):
                row[: len(series[index])] = series[index]
            for index, y in zip(indices, super().predict(padded, *args, **kwargs), strict=True):
                outputs[index] = y[: len(series[index])]
        return outputs if is_batch(x) else outputs[0]

    def update(
        self,
        inputs: Any,
        targets: Any,
        state: Sequence[Tensor] | None = None,
        *,
        forgetting: float = 1.0,
        ridge: float | None = None,
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Learn the next rows of one series in turn, as `RidgeReadout.update` does.

        Returns:
            The prediction for each row before it was learned, and the state to go on from.
        """
        ((x, y), *other_series) = self._pair_series(inputs, targets)
        if other_series:
            raise InputError("update takes rows in turn. Give one series, [time, features].")
        states = self.recurrent.resolve_states(state, x[None])
        *hidden, last = map(keras.ops.convert_to_numpy, states)
        reservoirs = NumpyReservoirs(self._cell)
        h, predictions = np.hstack(hidden), np.empty(y.shape)
        for start in range(0, len(x), _ONLINE_STEPS):
            chunk = slice(start, start + _ONLINE_STEPS)
            feedback = np.vstack([last, y[chunk]], dtype=reservoirs.dtype)
            features = reservoirs.run(x[chunk, None], feedback[:-1, None], h)
            if not np.isfinite(features).all():
                raise make_not_finite_error("features")
            predictions[chunk] = self.readout.update(
                features[:, 0], y[chunk], forgetting=forgetting, ridge=ridge
            )
            h, last = reservoirs.extract_state(features[-1]), feedback[-1:]
        hidden = np.split(h, np.cumsum(self._cell.state_size[:-2], dtype=int), axis=1)
        return predictions.reshape(np.shape(targets)), [*hidden, last]

    def generate(self, history: Any, steps: int, inputs: Any = None) -> np.ndarray:
        """Continue each series of true outputs in `history`, with the network's own fed back.

        Without feedback, each output becomes the next input, so fit `series[:-1]` to `series[1:]`.

        Args:
            history: One series or several, which warm the reservoirs up.
            steps: How many values to add to each.
            inputs: For a network with both feedback and inputs: those of the history and the steps.

        Returns:
            [steps], [steps, outputs] or [series, steps, outputs], to match the shape of `history`.
        """
        check_number("steps", steps, at_least=1, whole=True)
        known = as_series("history", history, self._cell.units)
        warm_up, future = self._split_history(known, steps, inputs)
        reservoirs, (kernel, bias) = NumpyReservoirs(self._cell), self.readout.get_weights()
        state, y = compute_last_states(reservoirs, warm_up), np.stack([one[-1] for one in known])
        outputs = np.empty((len(known), steps, len(bias)), reservoirs.dtype)
        for step in range(steps):
            x = y if future is None else future[:, step]
            (features,) = reservoirs.run(x[None], y[None], state)
            outputs[:, step] = y = blas_matmul(features, kernel) + bias
            state = reservoirs.extract_state(features)
            if not np.isfinite(y).all():
                raise InputError(
                    f"The free run blew up at value {step}. Fit with a larger ridge, or with noise."
                )
        return outputs if is_batch(history) else outputs.reshape(steps, *np.shape(history)[1:])

    def _split_history(
        self, known: list[np.ndarray], steps: int, inputs: Any
    ) -> tuple[list[Series], np.ndarray | None]:
        """Return the teacher-forced warm-up, and the future inputs (None without feedback)."""
        width = self._inputs_width
        if width is None or not all(map(len, known)):
            raise InputError("generate needs a fitted network, and a row of history or more.")
        if not self._cell.feedback_scale:
            if inputs is not None or width != self._cell.units:
                raise InputError(
                    "Without feedback, generate makes each output the next input, so they must be "
                    "as wide, and it takes no others. For other inputs, set feedback_scale."
                )
            return [(y[:-1], y[1:]) for y in known], None
        if inputs is None:
            inputs = [np.empty((len(y) + steps, 0)) for y in known]
        all_inputs = as_series("inputs", inputs, width)
        if [len(x) for x in all_inputs] != [len(y) + steps for y in known]:
            raise InputError(
                f"Give each series the inputs of its history and of {steps} more rows."
            )
        warm_up = [(x[:-steps], y) for x, y in zip(all_inputs, known, strict=True)]
        return warm_up, np.stack([x[-steps:] for x in all_inputs])

    def _pair_series(self, inputs: Any, targets: Any) -> list[Series]:
        if inputs is None and not self._cell.feedback_scale:
            raise InputError("A network without inputs needs feedback. Set feedback_scale.")
        series = pair_series(inputs, targets, self._inputs_width, self._cell.units)
        if not self.built:
            self.build((None, None, series[0][0].shape[1]))
        return series

    def export(self, filepath: Any, *args: Any, **kwargs: Any) -> None:
        """As Keras's, by default for any batch and length, and with no need of XLA."""
        if self.built and len(args) < 3:  # Keras infers a signature only from an earlier call
            spec = keras.InputSpec(self.dtype, (None, None, self._inputs_width), name="inputs")
            kwargs.setdefault("input_signature", [spec])
        with plain_loop():
            super().export(filepath, *args, **kwargs)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return self.recurrent.compute_output_shape(inputs_shape)

    def get_config(self) -> dict[str, Any]:
        cell = self._cell
        reservoirs = list(map(keras.saving.serialize_keras_object, cell.reservoirs))
        config = {"outputs": cell.units, "feedback_scale": cell.feedback_scale}
        return super().get_config() | config | {"reservoirs": reservoirs}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        reservoirs = list(map(keras.saving.deserialize_keras_object, config["reservoirs"]))
        arguments: dict[str, Any] = config | {"reservoirs": reservoirs}
        return cls(**arguments)
