"""One step of a whole echo-state network, readout included."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States
from keras_seq.cells.reservoir import ReservoirCell
from keras_seq.layers.ridge_readout import RidgeReadout


class EchoStateCell(Cell):
    """The lowest reservoir receives x_t and y_{t-1} F. Each other one reads the one below.

        y_t = readout([x_t, h_t of each reservoir])

    The output is y. The states are each reservoir's h and then the last y, or the teacher's.
    """

    def __init__(
        self, reservoirs: Sequence[ReservoirCell], outputs: int, feedback_scale: float
    ) -> None:
        super().__init__(outputs, dtype=reservoirs[0].dtype_policy)
        self.reservoirs = list(reservoirs)
        self.readout = RidgeReadout(outputs, dtype=self.dtype_policy, name="readout")
        self.feedback_scale = feedback_scale

    @property
    def state_size(self) -> list[int]:
        return [*(reservoir.units for reservoir in self.reservoirs), self.units]

    @property
    def product_dtype(self) -> str:
        return self.reservoirs[0].product_dtype

    def build(self, input_shape: Shape) -> None:
        widths = [input_shape[-1] or 0, *self.state_size[:-1]]
        for reservoir, width in zip(self.reservoirs, widths, strict=False):
            if not reservoir.built:
                reservoir.build((None, width))
        self.readout.build((None, sum(widths)))
        seed = self.reservoirs[0].seed
        random = np.random.default_rng([np.random.randint(2**31) if seed is None else seed, 1])
        kernel = random.uniform(-1, 1, (self.units, widths[1])) * self.feedback_scale
        self.feedback_kernel = self.add_weight(
            kernel.shape,
            lambda shape, dtype: ops.cast(kernel, dtype),
            trainable=False,
            name="feedback_kernel",
        )

    def project(self, inputs: Tensor) -> Tensor:
        return inputs

    def step(
        self, projected: Tensor, states: States, teacher: Tensor = None
    ) -> tuple[Tensor, States]:
        features = [projected]
        for level, reservoir in enumerate(self.reservoirs):
            drive = reservoir.project(features[-1])
            if self.feedback_scale and not level:
                drive += self.dot(states[-1], self.feedback_kernel)
            features.append(reservoir.step(drive, [states[level]])[0])
        y = self.dot(ops.concatenate(features, axis=-1), self.readout.kernel) + self.readout.bias
        return y, [*features[1:], y if teacher is None else teacher]
