"""A trained model's function as a graph, for its predictor and for its exports."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from keras_seq._tracing import traced
from keras_seq._types import Nest
from keras_seq.layers import engine


class Inference:
    """Like `traced`, but with a separate trace for `plain_loop`, which an export is traced in.

    Elsewhere the layers run natively. If one of them needs the XLA loops, which compile again for
    each batch size, the plain trace serves there too.
    """

    def __init__(self, function: Callable[..., Nest], signature: list[Nest]) -> None:
        self._function, self._signature = function, signature
        self._plain = self._traced(plain=True)

    def __call__(self, *arguments: Nest) -> Nest:
        return (self._plain if engine.mode.get().plain else self._fastest)(*arguments)

    @cached_property
    def _fastest(self) -> Any:
        native = self._traced(internal=True)
        called = native.get_concrete_function().graph.as_graph_def().library.function
        return self._plain if any(x.attr["_XlaMustCompile"].b for x in called) else native

    def _traced(self, **mode: bool) -> Any:
        def run(*arguments: Nest) -> Nest:
            with engine.switched(**mode):
                return self._function(*arguments)

        return traced(run, self._signature)
