"""Every private name of TensorFlow and Keras that the package uses, each with the reason.

tests/test_compat.py checks that each still works, and that no other module uses one. TensorFlow is
imported only on demand, because the cells and layers must load on JAX without it.
"""

import copy
import importlib
import inspect
import random
import re
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any

import keras

# Holds the generator of `keras.random` and the counters of names. The public API only resets them.
from keras.src.backend.common import global_state

# `keras.layers.RNN` keeps dropout masks fixed over time only for cells of this class.
from keras.src.layers.rnn.dropout_rnn_cell import DropoutRNNCell as DropoutRNNCell

# What a preprocessing layer has as its `backend`. `deepcopy` recurses in it without end.
from keras.src.utils.backend_utils import DynamicBackend

# Inside it, adding to one of a layer's lists does not add to the layer's weights.
from keras.src.utils.tracking import DotNotTrackScope as DotNotTrackScope

from keras_seq._process import reference_counted
from keras_seq._types import Nest, Tensor

# Names to import from this module, and the modules of TensorFlow that define them.
_TENSORFLOW_NAMES = {
    # Writes in place inside an XLA loop. A `TensorArray` can be stacked on its first axis only.
    "xla_dynamic_update_slice": "tensorflow.compiler.tf2xla.ops.gen_xla_ops",
    # Stops XLA from moving computations across a point, which no public op does.
    "optimization_barrier": "tensorflow.compiler.tf2xla.python.xla",
    # What the public converter raises for an op that LiteRT lacks.
    "ConverterError": "tensorflow.lite.python.convert_phase",
    # Lets a tape record while a `ForwardAccumulator` is computing a tangent.
    "push_forwardprop_state": "tensorflow.python.eager.forwardprop_util",
    # Ask whether any tape is watching, and pause all tapes. The public API needs the tape itself.
    "should_record_backprop": "tensorflow.python.eager.record",
    "stop_recording": "tensorflow.python.eager.record",
}
_TENSORFLOW_MODULES = {
    # The classes of a LiteRT file's flatbuffer, and its reader and writer, to edit such a file.
    "litert_schema": "tensorflow.lite.python.schema_py_generated",
    "flatbuffer_utils": "tensorflow.lite.tools.flatbuffer_utils",
    # Lets the XLA loops replace an activation with its saved value while a step is traced.
    "op_callbacks": "tensorflow.python.framework.op_callbacks",
}
# The modules that trace a model to convert it. None of them tells the model's layers so.
_EXPORT_FORMATS = {
    "keras.src.export.litert": "LiteRT",
    "keras.src.export.onnx": "ONNX",
    "keras.src.export.openvino": "OpenVINO",
    "tensorflow.lite.python.lite": "LiteRT",
    "tf2onnx.convert": "ONNX",
}
_KERAS_GENERATOR = "global_seed_generator"
# What a layer records of its calls.
_CALL_RECORDS = ("_inbound_nodes", "_outbound_nodes", "_losses", "_loss_ids", "_losses_override")
# What TensorFlow records for checkpoints. A user's `_self_attention` must not match.
_CHECKPOINT_RECORDS = re.compile("_self_(unconditional|setattr|update_uid|name_based|saveable)")
# What `compile` and `fit` add to a model.
_FIT_RECORDS = ("optimizer", "history", "_eval_epoch_iterator", "_compiled_trainable_state")


def __getattr__(name: str) -> Any:
    if name in _TENSORFLOW_NAMES:
        return getattr(importlib.import_module(_TENSORFLOW_NAMES[name]), name)
    if name in _TENSORFLOW_MODULES:
        return importlib.import_module(_TENSORFLOW_MODULES[name])
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def get_mask(x: Nest) -> Tensor | None:
    """The mask that Keras attached to `x`. The public API shows it only to the next layer."""
    return getattr(x, "_keras_mask", None)


def set_mask(x: Tensor, mask: Tensor | None) -> None:
    """Attach a mask to `x` in place. `Model.call` accepts a mask only if it has that argument."""
    x._keras_mask = mask


def all_layers(model: keras.Layer) -> list[keras.Layer]:
    """The model and its layers at any depth. `Model.layers` lists only the first level."""
    return list(model._flatten_layers())


def child_layers(layer: keras.Layer) -> list[keras.Layer]:
    """The layers directly inside any layer. Only a model has `layers`, which may omit its input."""
    return list(layer._flatten_layers(include_self=False, recursive=False))


def new_instance(cls: type) -> Any:
    """An object with no call of its constructor. A layer gets its own wrapper of `build`."""
    return keras.Layer.__new__(cls) if issubclass(cls, keras.Layer) else object.__new__(cls)


def get_attributes(original: Any) -> dict[str, Any]:
    """The attributes that a copy takes over. Keras copies a layer only by its constructor."""
    skipped = {"build", *_CALL_RECORDS, *_get_trainer_attributes(original)}
    if getattr(original, "compiled", False):
        skipped.update(_FIT_RECORDS)
    return {
        name: value
        for name, value in vars(original).items()
        if name not in skipped and not _CHECKPOINT_RECORDS.match(name)
    }


def set_attributes(new: Any, attributes: dict[str, Any], original: Any) -> None:
    """Give a `new_instance` the copied attributes, and make the records that those lack."""
    vars(new).update(_get_trainer_attributes(original) | attributes)
    if isinstance(new, keras.Layer):
        vars(new).update({name: set() if "ids" in name else [] for name in _CALL_RECORDS})
    if type(new) is not type(original):
        signature = new._call_signature = inspect.signature(new.call)
        new.call_signature_parameters = list(signature.parameters)
    if tracker := attributes.get("_tracker"):
        tracker.stored_ids = {name: set(map(id, x)) for name, (_, x) in tracker.config.items()}
    for name, value in getattr(original, "_self_unconditional_dependency_names", {}).items():
        if name in attributes and value is vars(original)[name]:
            new._track_trackable(attributes[name], name)


def _get_trainer_attributes(model: Any) -> dict[str, Any]:
    """The attributes that a model has for training, as they are before `compile`."""
    if not isinstance(model, keras.Model):
        return {}
    kept = {*vars(keras.Layer(name="empty")), "_compute_loss_has_training_arg"}
    if not model.compiled:  # a constructor may have set it
        kept.add("loss")
    fresh = vars(keras.Model(name="empty"))
    return {name: x for name, x in fresh.items() if name not in kept}


def is_shared_by_copies(value: Any) -> bool:
    """Whether this is a module, a symbolic tensor or a lookup table, which cannot be copied."""
    tf = sys.modules.get("tensorflow")
    is_table = hasattr(type(value), "lookup") and hasattr(type(value), "resource_handle")
    is_symbolic = isinstance(value, keras.KerasTensor) or bool(tf and tf.is_symbolic_tensor(value))
    return is_table or is_symbolic or isinstance(value, ModuleType | DynamicBackend)


def is_mutable_table(value: Any, owner: Any) -> bool:
    """Keras's lookup layers are exempt, because they fill such tables only during `adapt`."""
    is_exempt = isinstance(owner, keras.layers.StringLookup | keras.layers.IntegerLookup)
    return is_shared_by_copies(value) and hasattr(type(value), "insert") and not is_exempt


def set_own_trainable(layer: keras.Layer, trainable: bool) -> None:
    """The public setter also changes the layer's weights and the layers inside it."""
    layer._trainable = trainable


def set_path(variable: keras.Variable, path: str) -> None:
    """The path comes from the layers that build a variable, and `set_state_tree` goes by it."""
    variable._path = path


def replace_value(variable: keras.Variable, value: Tensor) -> None:
    """Back a Keras variable with another `tf.Variable`, the only way to move it to a device."""
    variable._value = value


def get_variable_index(optimizer: keras.optimizers.Optimizer, variable: Tensor) -> int:
    """The variable's position in an optimizer's slots, for use in `update_step`."""
    return int(optimizer._get_variable_index(variable))


def get_compiled_metrics(model: keras.Model) -> tuple[Nest, Nest]:
    """The `metrics` and `weighted_metrics` given to `compile`. The public API has only configs."""
    compiled = getattr(model, "_compile_metrics", None)
    return (compiled._user_metrics, compiled._user_weighted_metrics) if compiled else (None, None)


def get_metric_direction(metric: Any) -> str | None:
    """Which way is better, "up" or "down". Callbacks find it only in a compiled model."""
    return getattr(metric, "_direction", None)


def disable_retracing_warning(function: Any) -> None:
    """Stop a `tf.function` from warning that it is traced often.

    TensorFlow counts the traces of all instances of a method together, so it would warn as soon
    as a process has five layers or five runs.
    """
    function._omit_frequent_tracing_warning = True


def disable_multiply_fusion(converter: Any) -> None:
    """Stop the converter from folding a factor into a kernel, which changes the kernel's values."""
    converter._experimental_disable_fuse_mul_and_fc = True


def get_traced_graph(op: Any, attribute: str) -> Any:
    """The graph of a loop's body, a branch or a call, of which an op holds only the name."""
    return op.graph._get_function(op.get_attr(attribute).name).graph


def has_custom_gradient(op: Any) -> bool:
    """Whether the op's gradient is overridden, which only a private attribute tells."""
    return "_gradient_op_type" in op.node_def.attr


def tracing_for_xla() -> bool:
    """Whether this is inside a function with `jit_compile=True`."""
    import tensorflow as tf

    return tf.inside_function() and tf.__internal__.get_enclosing_xla_context() is not None


def get_export_format() -> str | None:
    """The format of the converter that is tracing the caller, if there is one."""
    tf = sys.modules.get("tensorflow")
    if tf is None or not tf.inside_function():
        return None
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return next((_EXPORT_FORMATS[name] for name in modules if name in _EXPORT_FORMATS), None)


def custom_gradient(function: Callable[..., Nest]) -> Callable[..., Nest]:
    """`tf.custom_gradient`, but a traced gradient is freed with the graphs that it is in."""
    import tensorflow as tf

    def call(*arguments: Tensor) -> Nest:
        results = tf.custom_gradient(function)(*arguments)
        if not tf.executing_eagerly():
            _tie_gradient_to_graphs(tf.nest.flatten(results)[0].op)
        return results

    return call


def _tie_gradient_to_graphs(op: Any) -> None:
    """Make the graphs own the op's gradient function, and the registry refer to it weakly."""
    # It would keep each traced custom gradient, and so its whole graph, until the process ends.
    from tensorflow.python.framework.ops import _gradient_registry

    name, registry = op.get_attr("_gradient_op_type").decode(), _gradient_registry._registry
    gradient, graph = registry[name]["type"], op.graph
    registry[name]["type"] = weakref.proxy(gradient)
    weakref.finalize(gradient, registry.pop, name, None).atexit = False
    # The outer graphs too: they may rebuild a loop's or a branch's graph to differentiate it.
    while True:
        graph._keras_seq_gradients = [*getattr(graph, "_keras_seq_gradients", ()), gradient]
        if not graph.building_function or not graph.outer_graph.building_function:
            return
        graph = graph.outer_graph


def _get_eager_context_state() -> dict[str, Any]:
    """It holds the seed of `tf.random`, which the public API cannot read."""
    from tensorflow.python.eager import context

    return vars(context.context())


def seed_tensorflow(seed: int) -> None:
    """Like `tf.random.set_seed`, without restarting the random ops in the caller's functions."""
    _get_eager_context_state().update(_seed=seed, _rng=random.Random(seed))


@reference_counted
@contextmanager
def forked_tensorflow_generator() -> Iterator[None]:
    """Use a copy of `tf.random`'s global state inside, and restore the original afterwards."""
    state = _get_eager_context_state()
    original = {name: state.get(name) for name in ("_seed", "_rng")}
    state.update(copy.deepcopy(original))
    try:
        yield
    finally:
        state.update(original)


def reset_keras_generator() -> None:
    """Drop the global generator of `keras.random`. Keras seeds the next from Python's `random`."""
    global_state.set_global_attribute(_KERAS_GENERATOR, None)


def forked_keras_generator() -> AbstractContextManager[None]:
    """Use a new generator for `keras.random` inside, and restore the original afterwards."""
    return _unset_keras_state(_KERAS_GENERATOR)


def fresh_keras_names() -> AbstractContextManager[None]:
    """Number unnamed layers and variables from zero inside, and go on as before afterwards.

    TensorFlow caches a kernel for each new variable name and never frees it, so names that keep
    counting up leak memory.
    """
    return _unset_keras_state("object_name_uids")


@contextmanager
def _unset_keras_state(name: str) -> Iterator[None]:
    """Clear one of Keras's global attributes inside. They are local to a thread."""
    original = global_state.get_global_attribute(name)
    global_state.set_global_attribute(name, None)
    try:
        yield
    finally:
        global_state.set_global_attribute(name, original)
