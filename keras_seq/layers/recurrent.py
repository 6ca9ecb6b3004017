"""The layer that runs any cell over time."""

import inspect
from collections.abc import Sequence
from numbers import Real
from types import SimpleNamespace
from typing import Any, Literal, Self

import keras
from keras import ops

from keras_seq._compat import all_layers, get_mask
from keras_seq._types import Nest, Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.stack import StackedCell
from keras_seq.errors import InputError, check_choice
from keras_seq.layers import carry, engine
from keras_seq.layers.engine.recurrence import MAX_CUDNN_TOKENS, Operands, PassConfig, Recurrence
from keras_seq.layers.export_limits import warn_of_export_limits

FLAGS = (
    "return_sequences",
    "return_state",
    "go_backwards",
    "stateful",
    "zero_output_for_mask",
    "unroll",
    "use_cudnn",
    "recompute",
)
# Arguments of Keras 2's layers, and what to do instead.
REMOVED_ARGUMENTS = {
    "batch_input_shape": "Start the model with keras.Input(batch_shape=...).",
    "input_length": "Start the model with keras.Input((length, features)).",
    "time_major": "Leave it out, and give the layer [batch, time, features].",
}


class RecurrenceCache:
    """A layer's traced functions, kept where neither Keras nor a SavedModel tracks them."""

    def __init__(self) -> None:
        self._by_config: dict[PassConfig, Recurrence] = {}
        self._settings: list[Any] = []

    def get(self, cell: Cell, config: PassConfig) -> Recurrence:
        # A trace holds the cell's numbers as constants, so it is stale once one of them changes.
        settings = [
            (name, value)
            for layer in all_layers(cell)
            for name, value in vars(layer).items()
            if isinstance(value, Real | str) and not name.startswith("_")
        ]
        if settings != self._settings:
            self._by_config, self._settings = {}, settings
        if config not in self._by_config:
            self._by_config[config] = Recurrence(cell, config)
        return self._by_config[config]


@keras.saving.register_keras_serializable("keras_seq")
class Recurrent(keras.layers.Layer):
    """`Recurrent(GRUCell(64), return_sequences=True)`: what `keras.layers.RNN` does, faster.

    Args:
        cell: A `keras_seq.cells.Cell`, or a list of them to stack.
        return_sequences: Return the output of every timestep, instead of only the last.
        return_state: Return the last states after the output.
        go_backwards: Read from the end. The outputs come in the order of reading, as in Keras.
        stateful: Start each call where the last one ended, until `reset_state`.
        zero_output_for_mask: Output zeros at a masked timestep, instead of the previous output.
        unroll: Has no effect. In Keras it changes only the speed.
        use_cudnn: False keeps a GPU from using cuDNN. True refuses a cell that cuDNN lacks.
        recompute: Keep one state for each block of timesteps, and compute the rest again in the
            backward pass. Slower, and a long sequence needs far less memory.

    Call arguments:
        sequences: [batch, time, features], or integers [batch, time] with `embeddings`.
        initial_state: One [batch, size] tensor for each of the cell's `state_size`.
        mask: [batch, time] or [batch, time, 1]. A false timestep leaves the state unchanged.
        training: Whether dropout applies.
        teacher: [batch, time, output], the true outputs, for a cell that feeds its output back.
        embeddings: A [tokens, features] table. The result is that of looking `sequences` up
            first, but the table is projected instead of each timestep: faster for a small table.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if hasattr(cls, "inner_loop"):
            raise InputError(
                f"{cls.__name__} overrides inner_loop, which only Keras's layers call. Override "
                "call, or write a cell as in docs/own-cell.md."
            )
        # Keras requires an argument of `call` for each of `build`, unless `build` names only one.
        names = inspect.signature(cls.call).parameters.keys()
        if cls.build is Recurrent.build and not names >= {
            "sequences",
            "initial_state",
            "embeddings",
        }:
            cls.build = _build_from_first_shape  # type: ignore[method-assign]

    def __init__(
        self,
        cell: Cell | Sequence[Cell],
        *,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        zero_output_for_mask: bool = False,
        unroll: bool = False,
        use_cudnn: bool | Literal["auto"] = "auto",
        recompute: bool = False,
        **kwargs: Any,
    ) -> None:
        for name, remedy in REMOVED_ARGUMENTS.items():
            if name in kwargs:
                raise InputError(f"Keras 3 has no {name}. {remedy}")
        if isinstance(cell, list | tuple):
            cell = StackedCell(cell)
        if not isinstance(cell, Cell):
            raise InputError(
                f"Recurrent runs subclasses of keras_seq.cells.Cell, and got {cell!r}. "
                "Subclass Cell and write its step, or run this cell in keras.layers.RNN."
            )
        check_choice("use_cudnn", use_cudnn, ("auto", True, False))
        if use_cudnn is True:
            _require_cudnn(cell, recompute)
        kwargs.setdefault("dtype", cell.dtype_policy)
        super().__init__(**(kwargs | {"autocast": False}))  # the state stays in float32
        if cell.dtype_policy != self.dtype_policy:
            raise InputError(
                f"The layer's dtype is {self.dtype_policy.name} and its cell's is "
                f"{cell.dtype_policy.name}. Set dtype on the cell; the layer follows it."
            )
        self.cell = cell
        if not self.trainable:
            cell.trainable = False
        self.return_sequences = return_sequences
        self.return_state = return_state
        self.go_backwards = go_backwards
        self.stateful = stateful
        self.zero_output_for_mask = zero_output_for_mask
        self.unroll = unroll
        self.use_cudnn = use_cudnn
        self.recompute = recompute
        self.supports_masking = True
        # Otherwise `fit` on a GPU compiles the model with XLA, which cannot call cuDNN.
        self.supports_jit = recompute or not (use_cudnn and engine.suits_cudnn(cell))
        # Hidden from Keras's tracking, as in its own layers, so `get_weights` omits the states.
        self._stateful = SimpleNamespace(states=None)
        self._recurrences = RecurrenceCache()

    def build(
        self,
        sequences_shape: Shape,
        initial_state_shape: Nest = None,
        embeddings_shape: Shape | None = None,
    ) -> None:
        features = _count_features(sequences_shape, embeddings_shape)
        if not self.cell.built:
            self.cell.build((sequences_shape[0], features))
        self._features = features
        if self.stateful:
            if sequences_shape[0] is None:
                raise InputError(
                    "stateful=True needs a fixed batch size. Give keras.Input a batch_size, or "
                    "pass the state yourself with initial_state and return_state."
                )
            with keras.name_scope(self.name):
                initial = self.get_initial_state(sequences_shape[0])
                states = [keras.Variable(x, trainable=False, autocast=False) for x in initial]
            self._stateful.states = states
            self._state_values = [x.value for x in states]  # for `tf.saved_model.save` to track

    @property
    def states(self) -> list[keras.Variable] | None:
        """A stateful layer's states."""
        return self._stateful.states

    @property
    def state_size(self) -> list[int]:
        return self.cell.state_size

    def get_initial_state(self, batch_size: Tensor) -> list[Tensor]:
        return self.cell.get_initial_state(batch_size)

    def reset_state(self) -> None:
        """Reset a stateful layer to its initial state."""
        if self.states:
            initial = self.get_initial_state(self.states[0].shape[0])
            for variable, value in zip(self.states, initial, strict=True):
                variable.assign(value)

    def reset_states(self) -> None:
        """The same as `reset_state`; Keras has both names."""
        self.reset_state()

    def step(self, inputs: Tensor, states: Nest = None) -> tuple[Tensor, list[Tensor]]:
        """One step of inference: [batch, features] and the states to the output and the next."""
        inputs = ops.convert_to_tensor(inputs)
        return self.cell(inputs, self.resolve_states(states, inputs), training=False)

    def call(
        self,
        sequences: Tensor,
        initial_state: Nest = None,
        mask: Tensor = None,
        training: bool = False,
        teacher: Tensor = None,
        embeddings: Tensor = None,
        sequences_mask: Tensor = None,  # Keras's name for `mask` when there are several tensors
    ) -> Nest:
        cell = self.cell
        if mask is None:  # a subclass's `call` may have no `sequences_mask`
            mask = get_mask(sequences) if sequences_mask is None else sequences_mask
        mask = normalize_mask(mask)
        self._check_call(sequences, mask, teacher, embeddings)
        warn_of_export_limits(self)
        batch = ops.shape(sequences)[0]
        if initial_state is None and self.stateful:
            initial_state = list(self.states or ())
        states = self.resolve_states(initial_state, sequences)
        if outer_carry := carry.active.get():
            states = outer_carry.take(states)
            if mask is None and outer_carry.mask is not None:
                fits = _shapes_match(tuple(outer_carry.mask.shape), tuple(sequences.shape[:2]))
                mask = outer_carry.mask if fits else None

        dropout = cell.draw_dropout_masks(batch) if training else []
        if embeddings is not None and self._should_embed_first(embeddings, training):
            sequences, embeddings = ops.take(embeddings, sequences, axis=0), None
        repeats_output = mask is not None and not self.zero_output_for_mask
        config = PassConfig(
            token_inputs=embeddings is not None,
            return_sequences=self.return_sequences,
            carries_output=repeats_output or not self.return_sequences,
            zero_output_for_mask=self.zero_output_for_mask,
            recompute=self.recompute or engine.mode.get().recompute,
            bfloat16=engine.mode.get().bfloat16 and cell.compute_dtype == "float32",
            use_cudnn=bool(self.use_cudnn),
        )
        recurrence = self._recurrences.get(cell, config)
        values = cell.read_weights()
        weights = [values[id(variable)] for variable in recurrence.variables]
        if config.token_inputs:
            with recurrence.bind(weights, []):
                weights = [*weights, cell.project(ops.cast(embeddings, cell.variable_dtype))]
        initial_carry = list(states)
        if config.carries_output:
            initial_carry.append(ops.zeros((batch, cell.output_size), cell.variable_dtype))
        series = self._prepare_series(sequences, mask, teacher, config)

        outputs, last = engine.run(recurrence, Operands(weights, dropout, series, initial_carry))

        states = list(last[: len(states)])
        if outer_carry:
            outer_carry.after += states
        for variable, state in zip(self.states or (), states, strict=False):
            variable.assign(state)
        output = outputs if self.return_sequences else ops.cast(last[-1], cell.compute_dtype)
        return (output, *states) if self.return_state else output

    def _should_embed_first(self, embeddings: Tensor, training: bool) -> bool:
        """Whether to look the tokens up first, instead of projecting the embedding table."""
        if training and self.cell.input_dropout:  # the masks differ by row
            return True
        rows = None if engine.mode.get().onnx else embeddings.shape[0]
        return rows is None or (rows > MAX_CUDNN_TOKENS and engine.suits_cudnn(self.cell))

    def _prepare_series(
        self, inputs: Tensor, mask: Tensor, teacher: Tensor, config: PassConfig
    ) -> Nest:
        if config.token_inputs:
            inputs = ops.cast(inputs, "int32")
        elif keras.backend.standardize_dtype(inputs.dtype) != self.compute_dtype:
            inputs = ops.cast(inputs, self.variable_dtype)
        series = {"inputs": inputs}
        if mask is not None:
            series["mask"] = ops.cast(mask, "bool")
        if teacher is not None:
            series["teacher"] = ops.cast(teacher, self.variable_dtype)
        return {name: ops.flip(x, 1) for name, x in series.items()} if self.go_backwards else series

    def resolve_states(self, given: Nest, inputs: Tensor) -> list[Tensor]:
        """Check and cast the `given` states, or return the initial states if that is None."""
        if given is None:
            return self.get_initial_state(ops.shape(inputs)[0])
        states = [ops.cast(state, self.variable_dtype) for state in keras.tree.flatten(given)]
        actual = [tuple(state.shape) for state in states]
        expected = [(inputs.shape[0], size) for size in self.cell.state_size]
        if len(actual) != len(expected) or not all(map(_shapes_match, actual, expected)):
            raise InputError(
                f"{self.name} needs states of shapes {expected} for this batch, and has {actual}. "
                "Give one [batch, size] tensor for each state, and keep the batch size."
            )
        return states

    def _check_call(
        self, sequences: Tensor, mask: Tensor, teacher: Tensor, embeddings: Tensor
    ) -> None:
        shape = tuple(sequences.shape)
        features = _count_features(shape, None if embeddings is None else tuple(embeddings.shape))
        if features != self._features:
            raise InputError(
                f"{self.name} was built for {self._features} features, and got {features}."
            )
        if mask is not None and not _shapes_match(tuple(mask.shape), shape[:2]):
            raise InputError(f"mask must be [batch, time], {shape[:2]}, and is {mask.shape}.")
        if teacher is None:
            return
        if "teacher" not in inspect.signature(self.cell.step).parameters:
            raise InputError(
                f"{type(self.cell).__name__} does not feed its output back, so it takes no "
                "teacher. Leave teacher out, or use JordanCell."
            )
        if not _shapes_match(tuple(teacher.shape), expected := (*shape[:2], self.cell.output_size)):
            raise InputError(
                f"teacher must have the output's shape {expected}, not {teacher.shape}."
            )

    def compute_output_shape(
        self, sequences_shape: Shape, initial_state_shape: Nest = None
    ) -> Nest:
        batch, time = sequences_shape[:2]
        output = (*((batch, time) if self.return_sequences else (batch,)), self.cell.output_size)
        states = [(batch, size) for size in self.cell.state_size]
        return (output, *states) if self.return_state else output

    def compute_output_spec(self, sequences: Tensor, *args: Any, **kwargs: Any) -> Nest:
        shapes = self.compute_output_shape(sequences.shape)
        if not self.return_state:
            return keras.KerasTensor(shapes, self.compute_dtype)
        states = [keras.KerasTensor(shape, self.variable_dtype) for shape in shapes[1:]]
        return (keras.KerasTensor(shapes[0], self.compute_dtype), *states)

    def compute_mask(self, _: Nest, mask: Nest) -> Nest:
        mask = normalize_mask(mask) if self.return_sequences else None
        if mask is not None and self.go_backwards:
            mask = ops.flip(mask, 1)  # the outputs are in the order of reading
        return [mask] + [None] * len(self.cell.state_size) if self.return_state else mask

    def get_config(self) -> dict[str, Any]:
        flags = {name: getattr(self, name) for name in FLAGS}
        cell = keras.saving.serialize_keras_object(self.cell)
        return super().get_config() | flags | {"cell": cell}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**(config | {"cell": keras.saving.deserialize_keras_object(config["cell"])}))


def _build_from_first_shape(
    self: Recurrent, sequences_shape: Shape, *args: Any, **kwargs: Any
) -> None:
    Recurrent.build(self, sequences_shape, *args, **kwargs)


def normalize_mask(mask: Nest) -> Tensor:
    """The [batch, time] mask, or None. Keras also allows a list of masks, and a last axis of 1."""
    mask = keras.tree.flatten(mask)[0]
    return mask[..., 0] if mask is not None and tuple(mask.shape[2:]) == (1,) else mask


def _require_cudnn(cell: Cell, recompute: bool) -> None:
    with engine.override_mode(gpu=True):
        is_suitable = engine.suits_cudnn(cell) and not recompute
    if not is_suitable and keras.backend.backend() == "tensorflow":
        raise InputError(
            f"use_cudnn=True, but cuDNN cannot run {type(cell).__name__} with these arguments. "
            "Set use_cudnn='auto'. docs/devices.md lists what cuDNN can run."
        )


def _count_features(sequences: Shape, embeddings: Shape | None) -> int:
    rank, features = (3, sequences[-1]) if embeddings is None else (2, embeddings[-1])
    if len(sequences) != rank or features is None:
        raise InputError(
            "A recurrent layer takes [batch, time, features] with a known number of features, or "
            f"tokens [batch, time] with embeddings, and got {tuple(sequences)}. "
            "For a single feature, add a last axis: x[..., None]."
        )
    return features


def _shapes_match(actual: Shape, expected: Shape) -> bool:
    if len(actual) != len(expected):
        return False
    return all(None in (x, y) or x == y for x, y in zip(actual, expected, strict=True))
