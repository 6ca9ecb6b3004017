"""A trained model's function as a graph, for its predictor and for its exports."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from keras_seq._tracing import tf_function
from keras_seq._types import Nest
from keras_seq.layers import engine


class InferenceFunction:
    """Like `traced`, but with a separate trace for use under `plain_loop`, as in an export.

    Elsewhere the layers run natively. If one needs the XLA loops, which recompile for each batch
    size, the plain trace is used there too.
    """

    def __init__(self, function: Callable[..., Nest], signature: list[Nest]) -> None:
        self._function, self._signature = function, signature
        self._plain_graph = self._trace(plain=True)

    def __call__(self, *arguments: Nest) -> Nest:
        mode = engine.mode.get()
        if mode.onnx:
            return self._onnx_graph(*arguments)
        return (self._plain_graph if mode.plain else self._fastest_graph)(*arguments)

    @cached_property
    def _onnx_graph(self) -> Any:
        return self._trace()

    @cached_property
    def _fastest_graph(self) -> Any:
        native = self._trace(internal=True)
        functions = native.get_concrete_function().graph.as_graph_def().library.function
        return self._plain_graph if any(x.attr["_XlaMustCompile"].b for x in functions) else native

    def _trace(self, **mode: bool) -> Any:
        def run(*arguments: Nest) -> Nest:
            with engine.override_mode(**mode):
                return self._function(*arguments)

        return tf_function(run, self._signature)
