"""The exports of a model trained by `keras_seq.train`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.layers import plain_loop
from keras_seq.layers.carry import carrying
from keras_seq.runs import exporter, padding, saved
from keras_seq.runs.checking import Call, Pair
from keras_seq.runs.examples import Example, spread
from keras_seq.runs.exporter import Endpoint, Lite, packed, pieces, step_from_zeros, unpacked
from keras_seq.runs.folder import RunFolder
from keras_seq.runs.inference import Inference
from keras_seq.tasks.custom import probing
from keras_seq.tasks.custom.examples import Examples
from keras_seq.tasks.custom.predictor import Predictor
from keras_seq.training.passes import each, forward

_STEPS = 64  # of an example, unless the model fixes them


class Exporter(exporter.Exporter[Predictor]):
    """An example's names say how the model takes its arrays: "input", "item N" or "key NAME"."""

    @cached_property
    def streams(self) -> bool:
        return probing.streams(self.model, probing.probe(self.model, self._sequences))

    def endpoints(self) -> dict[str, Endpoint]:
        def serve(inputs: Nest) -> dict[str, Tensor]:
            return self._run(inputs)

        def initial_state(batch_size: Tensor = 1) -> dict[str, Tensor]:
            return {"state": tf.repeat(packed(like)[:1], batch_size, axis=0)}

        def step(inputs: Nest, state: Tensor) -> dict[str, Tensor]:
            with carrying(unpacked(state, like)) as carry:
                return self._run(inputs) | {"state": packed(carry.after)}

        def serve_padded(inputs: Nest, lengths: Tensor) -> dict[str, Tensor]:
            return padding.by_length(traced_serve, inputs, lengths)

        def step_padded(inputs: Nest, lengths: Tensor, state: Tensor) -> dict[str, Tensor]:
            return padding.by_length(traced_step, inputs, lengths, state)

        specs = self._specs(None)
        traced_serve = traced(serve, [specs])  # once for both signatures
        endpoints: dict[str, Endpoint] = {"serve": (traced_serve, [specs])}
        if not probing.fixed_length(self.model):
            endpoints["serve_padded"] = serve_padded, [specs, padding.LENGTHS]
        if self.streams:
            like = self._first_states()
            state = tf.TensorSpec((None, sum(x.shape[-1] for x in like)))
            endpoints["initial_state"] = initial_state, [tf.TensorSpec((), tf.int32)]
            traced_step = traced(step, [specs, state])
            endpoints["step"] = traced_step, [specs, state]
            endpoints["step_padded"] = step_padded, [specs, padding.LENGTHS, state]
        return endpoints

    def lite(self) -> Lite:
        if not self.streams:
            raise InputError(
                "LiteRT is for a model that can run in pieces: an Input of shape (None, ...), and "
                "no layer that looks across time except keras_seq's, reading forwards. Use this "
                "run's SavedModel."
            )

        def compared(call: Call) -> Iterator[Pair]:
            return (self._streamed(call, example, None) for example in self.examples)

        def run(flat: list[Tensor]) -> dict[str, Tensor]:
            return self._run(tf.nest.pack_sequence_as(specs, flat))

        specs = self._specs(1)
        inputs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in _named(specs).items()]
        return Lite({"step": step_from_zeros(run, inputs, self._first_states())}, compared, {})

    def compared(self, call: Call) -> Iterator[Pair]:
        for example in self.examples:
            yield self._pair("serve", call("serve", **_named(_batch(example)))["outputs"], example)
            if self.streams:
                yield self._streamed(call, example, call("initial_state", batch_size=1)["state"])
        if not probing.fixed_length(self.model):
            yield from self._compared_with_lengths(call)

    def read(self, data: Any, encoding: str) -> Examples:
        examples = Examples.of(data, "examples")
        probing.first_outputs(self.model, examples, "examples")
        return examples

    def taken(self, data: Examples, count: int) -> list[Example]:
        steps = probing.fixed_length(self.model) or _STEPS

        def example(row: int) -> Example:
            return _example(each(lambda column: data.columns[column][row][:steps], data.layout))

        return list(map(example, spread(np.flatnonzero(data.lengths).tolist(), count)))

    def made_up(self, folder: RunFolder) -> list[Example]:
        random = np.random.default_rng(0)

        def drawn(spec: Any) -> np.ndarray:
            values = random.uniform(1, 2, (spec.shape[1] or _STEPS, *spec.shape[2:]))  # or token 1
            return values.astype(tf.as_dtype(spec.dtype).as_numpy_dtype)

        return [_example(each(drawn, self._declared_inputs(folder)))]

    def _declared_inputs(self, folder: RunFolder) -> Nest:
        """An earlier export comes first, since only it knows of training on whole numbers."""
        with suppress(OSError, ValueError, tf.errors.OpError), saved.only_errors_logged():
            return tf.saved_model.load(str(folder.export)).serve.input_signature[0]
        with suppress(AttributeError, ValueError):  # a subclassed model declares none
            model = self.model
            return model.inputs[0] if isinstance(model, keras.Sequential) else model.input
        raise InputError(
            f"{folder.path} has neither examples nor a SavedModel to show what its model takes. "
            "Give keras_seq.export some data as examples=(inputs, targets)."
        )

    @property
    def _sequences(self) -> Examples:
        first = _batch(self.examples[0])
        return Examples.of_inputs(tuple(first) if isinstance(first, list) else first, "examples")

    def _specs(self, rows: int | None) -> Nest:
        fixed = probing.fixed_length(self.model)
        first = _batch(self.examples[0])
        return each(lambda x: tf.TensorSpec((rows, fixed, *x.shape[2:]), x.dtype), first)

    def _first_states(self) -> list[Tensor]:
        batch = probing.probe(self.model, self._sequences)
        start = batch._replace(inputs=each(lambda x: x[:, :1], batch.inputs))
        return forward(self.model, each(tf.constant, start), None, training=False)[1]

    def _run(self, inputs: Nest) -> dict[str, Tensor]:
        return {"outputs": self.model(inputs, training=False)}

    @cached_property
    def _network(self) -> Inference:
        return Inference(lambda x: self.model(x, training=False), [self._specs(1)])

    def _pair(self, name: str, found: np.ndarray, example: Example) -> Pair:
        expected = self._network(_batch(example)).numpy().astype(float)
        return Pair(name, found, expected, max(1e-3, np.abs(expected).max()))

    def _masks(self, example: Example, time: int) -> bool:
        with plain_loop(), carrying() as carry:  # one step does not repay compiling
            self.model(each(lambda x: tf.constant(x[:, [time]]), _batch(example)), training=False)
        return all(map(np.array_equal, carry.before, carry.after))

    def _pieces(self, example: Example) -> list[padding.Arrays]:
        inputs = _sequences_of(example)
        length = len(inputs["inputs"])
        # A masked step repeats the output before it, which a new piece does not have.
        cuts = [x.start for x in pieces(length)[1:] if not self._masks(example, x.start)]
        parts = map(slice, [0, *cuts], [*cuts, length])
        return [{name: values[part] for name, values in inputs.items()} for part in parts]

    def _streamed(self, call: Call, example: Example, state: Any) -> Pair:
        outputs = []
        for piece in self._pieces(example):
            found = call("step", state=state, **{x: y[None] for x, y in piece.items()})
            state = found["state"]
            outputs.append(found["outputs"])
        return self._pair("step", _joined(outputs), example)

    def _compared_with_lengths(self, call: Call) -> Iterator[Pair]:
        rows = list(map(_sequences_of, self.examples))
        found = call("serve_padded", **padding.padded_request(rows))["outputs"]
        for outputs, row, example in zip(found, rows, self.examples, strict=True):
            yield self._pair("serve_padded", _unpadded(outputs[None], row), example)
        if self.streams:
            streams = list(map(self._pieces, self.examples))
            together = padding.stepped_together(call, streams)
            for answers, stream, example in zip(together, streams, self.examples, strict=True):
                outputs = list(map(_unpadded, (x["outputs"] for x in answers), stream))
                yield self._pair("step_padded", _joined(outputs), example)


def _unpadded(outputs: np.ndarray, inputs: padding.Arrays) -> np.ndarray:
    return outputs[:, : len(inputs["inputs"])] if outputs.ndim == 3 else outputs


def _joined(outputs: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(outputs, axis=1) if outputs[0].ndim == 3 else outputs[-1]


def _sequences_of(example: Example) -> padding.Arrays:
    return {name: values[0] for name, values in _named(_batch(example)).items()}


def _example(inputs: Nest) -> Example:
    if isinstance(inputs, dict):
        return {f"key {name}": values for name, values in inputs.items()}
    if isinstance(inputs, list):
        return {f"item {place}": values for place, values in enumerate(inputs)}
    return {"input": inputs}


def _batch(example: Example) -> Nest:
    """What `_example` was given, as a batch of one."""
    if "input" in example:
        return example["input"][None]
    by_name = {name.partition(" ")[2]: values[None] for name, values in example.items()}
    return list(by_name.values()) if "item 0" in example else by_name


def _named(inputs: Nest) -> dict[str, Any]:
    """As a signature names them."""
    return {f"inputs_{n}" if n else "inputs": x for n, x in enumerate(tf.nest.flatten(inputs))}
