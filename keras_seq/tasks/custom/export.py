"""The exports of a model trained by `keras_seq.train`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.export import exporter, padding, saved_model
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import Example, sample_evenly
from keras_seq.export.inference import InferenceFunction
from keras_seq.export.signatures import (
    LiteRTSpec,
    Signature,
    make_litert_step_signature,
    make_uneven_chunks,
    pack_states,
    unpack_states,
)
from keras_seq.layers import plain_loop
from keras_seq.layers.carry import carry_states
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.sequences import Sequences
from keras_seq.tasks.custom import probing
from keras_seq.tasks.custom.predictor import ModelPredictor
from keras_seq.training.forward_pass import forward, map_tensors

_EXAMPLE_LENGTH = 64  # unless the model fixes the length


class ModelExporter(exporter.Exporter[ModelPredictor]):
    """An example's names say how the model takes its arrays: "input", "item N" or "key NAME"."""

    @cached_property
    def can_stream(self) -> bool:
        return probing.can_stream(
            self.model, probing.make_sample_batch(self.model, self._sequences)
        )

    def signatures(self) -> dict[str, Signature]:
        def serve(inputs: Nest) -> dict[str, Tensor]:
            return self._run(inputs)

        def initial_state(batch_size: Tensor = 1) -> dict[str, Tensor]:
            return {"state": tf.repeat(pack_states(initial_states)[:1], batch_size, axis=0)}

        def step(inputs: Nest, state: Tensor) -> dict[str, Tensor]:
            with carry_states(unpack_states(state, initial_states)) as carry:
                return self._run(inputs) | {"state": pack_states(carry.after)}

        def serve_padded(inputs: Nest, lengths: Tensor) -> dict[str, Tensor]:
            return padding.call_grouped_by_length(traced_serve, inputs, lengths)

        def step_padded(inputs: Nest, lengths: Tensor, state: Tensor) -> dict[str, Tensor]:
            return padding.call_grouped_by_length(traced_step, inputs, lengths, state)

        specs = self._make_specs(None)
        traced_serve = tf_function(serve, [specs])  # once for both signatures
        endpoints: dict[str, Signature] = {"serve": (traced_serve, [specs])}
        if not probing.get_fixed_length(self.model):
            endpoints["serve_padded"] = serve_padded, [specs, padding.LENGTHS_SPEC]
        if self.can_stream:
            initial_states = self._get_initial_states()
            state = tf.TensorSpec((None, sum(x.shape[-1] for x in initial_states)))
            endpoints["initial_state"] = initial_state, [tf.TensorSpec((), tf.int32)]
            traced_step = tf_function(step, [specs, state])
            endpoints["step"] = traced_step, [specs, state]
            endpoints["step_padded"] = step_padded, [specs, padding.LENGTHS_SPEC, state]
        return endpoints

    def litert_spec(self) -> LiteRTSpec:
        if not self.can_stream:
            raise InputError(
                "LiteRT is for a model that can run in chunks: an Input of shape (None, ...), and "
                "no layer that looks across time except keras_seq's, reading forwards. Use this "
                "run's SavedModel."
            )

        def compare(call: SignatureCaller) -> Iterator[Pair]:
            return (self._compare_streaming(call, example, None) for example in self.examples)

        def run(flat: list[Tensor]) -> dict[str, Tensor]:
            return self._run(tf.nest.pack_sequence_as(specs, flat))

        specs = self._make_specs(1)
        inputs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in _name_inputs(specs).items()]
        return LiteRTSpec(
            {"step": make_litert_step_signature(run, inputs, self._get_initial_states())},
            compare,
            {},
        )

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        for example in self.examples:
            yield self._make_pair(
                "serve", call("serve", **_name_inputs(_to_batch(example)))["outputs"], example
            )
            if self.can_stream:
                yield self._compare_streaming(
                    call, example, call("initial_state", batch_size=1)["state"]
                )
        if not probing.get_fixed_length(self.model):
            yield from self._compare_padded(call)

    def read(self, data: Any, encoding: str) -> Sequences:
        examples = Sequences.from_data(data, "examples", per_timestep=None)
        probing.run_on_sample(self.model, examples, "examples")
        return examples

    def select_examples(self, data: Sequences, count: int) -> list[Example]:
        length = probing.get_fixed_length(self.model) or _EXAMPLE_LENGTH

        def example(row: int) -> Example:
            return _to_example(
                map_tensors(lambda column: data.columns[column][row][:length], data.layout)
            )

        return list(map(example, sample_evenly(np.flatnonzero(data.lengths).tolist(), count)))

    def make_up_examples(self, folder: RunFolder) -> list[Example]:
        rng = np.random.default_rng(0)

        def draw(spec: Any) -> np.ndarray:
            values = rng.uniform(
                1, 2, (spec.shape[1] or _EXAMPLE_LENGTH, *spec.shape[2:])
            )  # or token 1
            return values.astype(tf.as_dtype(spec.dtype).as_numpy_dtype)

        return [_to_example(map_tensors(draw, self._find_input_specs(folder)))]

    def _find_input_specs(self, folder: RunFolder) -> Nest:
        """Prefer an earlier export, since only that records whether the inputs were integers."""
        with suppress(OSError, ValueError, tf.errors.OpError), saved_model.only_errors_logged():
            return tf.saved_model.load(str(folder.export)).serve.input_signature[0]
        with suppress(AttributeError, ValueError):  # a subclassed model declares none
            model = self.model
            return model.inputs[0] if isinstance(model, keras.Sequential) else model.input
        raise InputError(
            f"{folder.path} has neither examples nor a SavedModel to show what its model takes. "
            "Give keras_seq.export some data as examples=(inputs, targets)."
        )

    @property
    def _sequences(self) -> Sequences:
        first = _to_batch(self.examples[0])
        return Sequences.from_inputs(tuple(first) if isinstance(first, list) else first, "examples")

    def _make_specs(self, rows: int | None) -> Nest:
        length = probing.get_fixed_length(self.model)
        first = _to_batch(self.examples[0])
        return map_tensors(lambda x: tf.TensorSpec((rows, length, *x.shape[2:]), x.dtype), first)

    def _get_initial_states(self) -> list[Tensor]:
        batch = probing.make_sample_batch(self.model, self._sequences)
        start = batch._replace(inputs=map_tensors(lambda x: x[:, :1], batch.inputs))
        return forward(self.model, map_tensors(tf.constant, start), None, training=False)[1]

    def _run(self, inputs: Nest) -> dict[str, Tensor]:
        return {"outputs": self.model(inputs, training=False)}

    @cached_property
    def _network(self) -> InferenceFunction:
        return InferenceFunction(lambda x: self.model(x, training=False), [self._make_specs(1)])

    def _make_pair(self, name: str, actual: np.ndarray, example: Example) -> Pair:
        expected = self._network(_to_batch(example)).numpy().astype(float)
        return Pair(name, actual, expected, max(1e-3, np.abs(expected).max()))

    def _is_masked(self, example: Example, time: int) -> bool:
        with plain_loop(), carry_states() as carry:  # one timestep is not worth compiling for
            self.model(
                map_tensors(lambda x: tf.constant(x[:, [time]]), _to_batch(example)), training=False
            )
        return all(map(np.array_equal, carry.before, carry.after))

    def _split_into_chunks(self, example: Example) -> list[padding.Arrays]:
        inputs = _to_named_sequences(example)
        length = len(inputs["inputs"])
        # A masked timestep repeats the previous output, so no chunk may start with one.
        cuts = [
            x.start for x in make_uneven_chunks(length)[1:] if not self._is_masked(example, x.start)
        ]
        parts = map(slice, [0, *cuts], [*cuts, length])
        return [{name: values[part] for name, values in inputs.items()} for part in parts]

    def _compare_streaming(self, call: SignatureCaller, example: Example, state: Any) -> Pair:
        outputs = []
        for chunk in self._split_into_chunks(example):
            result = call("step", state=state, **{x: y[None] for x, y in chunk.items()})
            state = result["state"]
            outputs.append(result["outputs"])
        return self._make_pair("step", _join_chunks(outputs), example)

    def _compare_padded(self, call: SignatureCaller) -> Iterator[Pair]:
        rows = list(map(_to_named_sequences, self.examples))
        batch_outputs = call("serve_padded", **padding.make_padded_request(rows))["outputs"]
        for outputs, row, example in zip(batch_outputs, rows, self.examples, strict=True):
            yield self._make_pair("serve_padded", _remove_padding(outputs[None], row), example)
        if self.can_stream:
            streams = list(map(self._split_into_chunks, self.examples))
            together = padding.run_batched_streams(call, streams)
            for results, stream, example in zip(together, streams, self.examples, strict=True):
                outputs = list(map(_remove_padding, (x["outputs"] for x in results), stream))
                yield self._make_pair("step_padded", _join_chunks(outputs), example)


def _remove_padding(outputs: np.ndarray, inputs: padding.Arrays) -> np.ndarray:
    return outputs[:, : len(inputs["inputs"])] if outputs.ndim == 3 else outputs


def _join_chunks(outputs: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(outputs, axis=1) if outputs[0].ndim == 3 else outputs[-1]


def _to_named_sequences(example: Example) -> padding.Arrays:
    return {name: values[0] for name, values in _name_inputs(_to_batch(example)).items()}


def _to_example(inputs: Nest) -> Example:
    if isinstance(inputs, dict):
        return {f"key {name}": values for name, values in inputs.items()}
    if isinstance(inputs, list):
        return {f"item {index}": values for index, values in enumerate(inputs)}
    return {"input": inputs}


def _to_batch(example: Example) -> Nest:
    """The inverse of `_to_example`, as a batch of one."""
    if "input" in example:
        return example["input"][None]
    by_name = {name.partition(" ")[2]: values[None] for name, values in example.items()}
    return list(by_name.values()) if "item 0" in example else by_name


def _name_inputs(inputs: Nest) -> dict[str, Any]:
    """The inputs under the names that a signature gives them."""
    return {f"inputs_{n}" if n else "inputs": x for n, x in enumerate(tf.nest.flatten(inputs))}
