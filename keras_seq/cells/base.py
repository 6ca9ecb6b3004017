"""The base class of every cell."""

import inspect
from collections.abc import Callable
from itertools import takewhile
from types import SimpleNamespace
from typing import Any, Self

import keras
from keras import ops

from keras_seq._compat import DropoutRNNCell
from keras_seq._types import Shape, Tensor
from keras_seq.cells import binding
from keras_seq.cells.dropout import draw_mask
from keras_seq.errors import InputError, check_choice, check_number

States = list[Tensor]


def sigmoid(values: Tensor) -> Tensor:
    """The logistic function through tanh, which XLA's CPU code computes faster than exp."""
    return 0.5 * ops.tanh(0.5 * values) + 0.5


def gate_function(activation: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """`activation`, but the faster `sigmoid` in place of Keras's."""
    return sigmoid if activation is keras.activations.sigmoid else activation


class Cell(keras.layers.Layer, DropoutRNNCell):
    """One step of a recurrence. A subclass writes `step`, in `keras.ops`, and no gradient.

        class Leaky(Cell):
            def step(self, projected, states):
                h = 0.5 * states[0] + 0.5 * ops.tanh(projected + self.recur(states[0]))
                return h, [h]

    The base class owns `kernel` [inputs, gates * units], `recurrent_kernel` [units, gates * units]
    and `bias`. Under mixed precision only the products are in low precision: weights, states and
    everything between the products stay in float32.

    Args:
        units: The width of the state.
        use_bias: Whether to add a bias to the projected input.
        kernel_initializer: The initialiser of `kernel`.
        recurrent_initializer: The initialiser of `recurrent_kernel`.
        bias_initializer: The initialiser of `bias`.
        kernel_regularizer: A Keras regulariser for `kernel`.
        recurrent_regularizer: The same for `recurrent_kernel`.
        bias_regularizer: The same for `bias`.
        kernel_constraint: A Keras constraint, which the optimiser applies to `kernel`.
        recurrent_constraint: The same for `recurrent_kernel`.
        bias_constraint: The same for `bias`.
        dropout: The fraction of inputs dropped in training, with one mask for all timesteps.
        recurrent_dropout: The same for the state on its way into `recur`.
        seed: The seed of the dropout masks.
    """

    gates = 1  # blocks of `units` columns in the kernels
    state_count = 1  # states of `units` columns; override `state_size` for other widths
    use_recurrent_kernel = True  # False for a step that does not call `recur`

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # With the arguments recorded, a subclass needs no `get_config` of its own.
        cell = super().__new__(cls, *args, **kwargs)
        names, varargs = _positional_names(cls)
        arguments = dict(zip(names, args, strict=False)) | kwargs
        if varargs and len(args) > len(names):
            arguments[varargs] = list(args[len(names) :])
        vars(cell)["_arguments"] = SimpleNamespace(**arguments)
        return cell

    def __init__(
        self,
        units: int,
        *,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        recurrent_constraint: Any = None,
        bias_constraint: Any = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        for name in kwargs:
            check_choice(f"{type(self).__name__} argument", name, self.argument_names())
        check_number("units", units, at_least=1, whole=True)
        check_number("dropout", dropout, at_least=0, below=1)
        check_number("recurrent_dropout", recurrent_dropout, at_least=0, below=1)
        super().__init__(**(kwargs | {"autocast": False}))
        self.units = int(units)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.recurrent_initializer = keras.initializers.get(recurrent_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.recurrent_regularizer = keras.regularizers.get(recurrent_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.recurrent_constraint = keras.constraints.get(recurrent_constraint)
        self.bias_constraint = keras.constraints.get(bias_constraint)
        self.dropout = dropout
        self.recurrent_dropout = recurrent_dropout
        self.seed = seed
        if dropout or recurrent_dropout:
            self.seed_generator = keras.random.SeedGenerator(seed)
        self._keras_rnn = SimpleNamespace(masks=None)

    @classmethod
    def argument_names(cls) -> list[str]:
        """The keywords that the constructor takes."""
        bases = [base for base in cls.__mro__ if issubclass(base, Cell)]
        names = {name for base in bases for name in inspect.signature(base.__init__).parameters}
        return sorted(names - {"self", "args", "kwargs"} | {"dtype", "name", "trainable"})

    # What a subclass may override.

    @property
    def state_size(self) -> list[int]:
        return [self.units] * self.state_count

    @property
    def output_size(self) -> int:
        return self.units

    def build(self, input_shape: Shape) -> None:
        width = self.gates * self.units
        self.add_kernels(
            input_shape, width, (self.units, width) if self.use_recurrent_kernel else None
        )
        self.add_bias((width,))

    def project(self, inputs: Tensor) -> Tensor:
        """The part of a step that needs no state: [rows, inputs] to [rows, any width]."""
        projected = self.dot(inputs, self.kernel)
        return projected + self.bias if self.use_bias else projected

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        """Return the output and the next states."""
        raise NotImplementedError(f"{type(self).__name__} must define step(projected, states).")

    # What a subclass calls.

    def dot(self, values: Tensor, weight: Tensor) -> Tensor:
        """`values @ weight`. The engine computes the weight's gradient outside the time loop."""
        active = binding.active.get()
        if active and active.matmul and id(weight) in active.positions:
            return active.matmul(values, active.positions[id(weight)])
        dtype = self.product_dtype
        product = ops.matmul(ops.cast(values, dtype), ops.cast(weight, dtype))
        return ops.cast(product, self.variable_dtype)

    def recur(self, state: Tensor) -> Tensor:
        """`state @ recurrent_kernel`, after recurrent dropout."""
        if self.recurrent_kernel is None:
            raise InputError(
                f"{type(self).__name__} calls recur, and has no recurrent_kernel. Leave "
                "use_recurrent_kernel on, or give add_kernels a recurrent_shape."
            )
        return self.dot(self._recurrent_site.apply(state), self.recurrent_kernel)

    def add_weight(self, *args: Any, **kwargs: Any) -> keras.Variable:
        return super().add_weight(*args, **(kwargs | {"autocast": False}))

    def add_kernels(
        self, input_shape: Shape, width: int, recurrent_shape: tuple[int, ...] | None = None
    ) -> None:
        """In `build`, create `kernel` [inputs, width], and `recurrent_kernel` if it has a shape."""
        inputs = int(input_shape[-1] or 0)
        self.kernel = self.add_weight(
            name="kernel",
            shape=(inputs, width),
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self._input_site = binding.DropoutSite(self.dropout, inputs)
        if recurrent_shape is None:
            self._omit_recurrent_kernel()
            return
        self.recurrent_kernel = self.add_weight(
            name="recurrent_kernel",
            shape=recurrent_shape,
            initializer=self.recurrent_initializer,
            regularizer=self.recurrent_regularizer,
            constraint=self.recurrent_constraint,
        )
        self._recurrent_site = binding.DropoutSite(self.recurrent_dropout, recurrent_shape[0])

    def _omit_recurrent_kernel(self) -> None:
        self.recurrent_kernel = None
        for name in ("recurrent_dropout", "recurrent_regularizer", "recurrent_constraint"):
            if getattr(self, name):
                raise InputError(
                    f"{type(self).__name__} has no recurrent_kernel, so {name} would do nothing. "
                    "Leave it out."
                )

    def add_bias(self, shape: tuple[int, ...], initializer: Any = None) -> None:
        """Create `bias`, which is None without `use_bias`."""
        self.bias: Tensor = None
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias",
                shape=shape,
                initializer=initializer or self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )

    # What the layer and the engine call.

    @property
    def product_dtype(self) -> str:
        """The dtype of the operands in `dot`."""
        return self.compute_dtype

    def get_initial_state(self, batch_size: Tensor = None) -> States:
        return [ops.zeros((batch_size, size), self.variable_dtype) for size in self.state_size]

    def read_weights(self) -> dict[int, Tensor]:
        """The tensor to use for each weight during one sequence, by the weight's id."""
        return {id(weight): ops.convert_to_tensor(weight) for weight in self.weights}

    def dropout_sites(self) -> list[binding.DropoutSite]:
        """The places where this cell applies dropout with a rate above 0."""
        sites = (getattr(self, name, None) for name in ("_input_site", "_recurrent_site"))
        return [site for site in sites if site and site.rate]

    def draw_dropout_masks(self, batch_size: Tensor) -> list[Tensor]:
        """Draw one mask for each of `dropout_sites`."""
        return [
            draw_mask((batch_size, site.width), site.rate, self.variable_dtype, self.seed_generator)
            for site in self.dropout_sites()
        ]

    @property
    def input_dropout(self) -> float:
        """The dropout rate of the raw inputs."""
        return self.dropout

    def drop_inputs(self, inputs: Tensor) -> Tensor:
        """Apply the bound dropout mask, if there is one, to the raw inputs."""
        return self._input_site.apply(inputs) if self.dropout else inputs

    def call(self, inputs: Tensor, states: States, training: bool = False) -> tuple[Tensor, States]:
        """Run one step on raw inputs. This is the interface that `keras.layers.RNN` uses."""
        masks = (
            (self._keras_rnn.masks or self.draw_dropout_masks(ops.shape(inputs)[0]))
            if training
            else []
        )
        old_states = keras.tree.flatten(states)
        values = self.read_weights()
        weights = self.weights
        with binding.bind(weights, [values[id(w)] for w in weights], self.dropout_sites(), masks):
            output, next_states = self.step(
                self.project(self.drop_inputs(ops.cast(inputs, self.variable_dtype))),
                [ops.cast(state, self.variable_dtype) for state in old_states],
            )
        next_states = [
            ops.cast(new, old.dtype) for new, old in zip(next_states, old_states, strict=True)
        ]
        return ops.cast(output, self.compute_dtype), keras.tree.pack_sequence_as(
            states, next_states
        )

    def compute_output_shape(self, input_shape: Shape) -> tuple[Shape, list[Shape]]:
        batch = input_shape[0]
        return (batch, self.output_size), [(batch, size) for size in self.state_size]

    # `keras.layers.RNN` calls these before and after its loop.

    def get_dropout_mask(self, step_input: Tensor) -> None:
        self._keras_rnn.masks = self.draw_dropout_masks(ops.shape(step_input)[0])

    def get_recurrent_dropout_mask(self, step_input: Tensor) -> None:
        """`get_dropout_mask` has drawn both kinds."""

    def reset_dropout_mask(self) -> None:
        self._keras_rnn.masks = None

    def get_config(self) -> dict[str, Any]:
        arguments = {
            name: keras.saving.serialize_keras_object(value)
            for name, value in vars(self._arguments).items()
        }
        return arguments | super().get_config()

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = deserialize_arguments(config)
        names, varargs = _positional_names(cls)
        # Pass by position where possible, because a keyword cannot come before `*args`.
        leading = [arguments.pop(name) for name in takewhile(config.__contains__, names)]
        extra = arguments.pop(varargs, []) if varargs else []
        return cls(*leading, *(extra if isinstance(extra, list) else [extra]), **arguments)


def deserialize_arguments(config: dict[str, Any]) -> dict[str, Any]:
    """As in Keras's own layers, a configuration may also hold the functions themselves."""
    deserialize = keras.saving.deserialize_keras_object
    return {name: x if callable(x) else deserialize(x) for name, x in config.items()}


def _positional_names(cell: type[Cell]) -> tuple[list[str], str | None]:
    """The arguments of `__init__` that can be given by position, and the name of its `*args`."""
    spec = inspect.getfullargspec(inspect.unwrap(cell.__init__))
    return spec.args[1:], spec.varargs
