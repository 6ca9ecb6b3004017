"""Shows the fields of an options class as the arguments of a function that takes `**options`.

Type checkers take them from the class's constructor, and `inspect` from `__signature__`.
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, Protocol

from keras_seq.tasks.base.result import Result

P = ParamSpec("P")


class RunFunction(Protocol[P]):
    def __call__(self, data: Any = ..., *args: P.args, **options: P.kwargs) -> Result: ...


class TrainFunction(Protocol[P]):
    def __call__(self, model: Any, data: Any, *args: P.args, **options: P.kwargs) -> Result: ...


def run_signature(options: Callable[P, Any]) -> Callable[[Any], RunFunction[P]]:
    def decorate(run: Any) -> Any:
        @functools.wraps(run)
        def call(*data: Any, **given: Any) -> Result:
            if len(data) > 1:  # as scikit-learn's and Keras's `fit` take them
                raise TypeError(
                    "run takes its data as one argument, such as run((inputs, labels)), and its "
                    "options by name."
                )
            return run(*data, **given)

        return set_options(call, list_options(options))

    return decorate


def train_signature(options: Callable[P, Any]) -> Callable[[Any], TrainFunction[P]]:
    return lambda train: set_options(train, list_options(options))


def list_options(options: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(options).parameters.values())


def set_options(function: Any, options: Iterable[inspect.Parameter]) -> Any:
    """Put `options` in the place of the last parameter, in the function's signature only."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    function.__signature__ = signature.replace(parameters=[*own, *options])
    return function
