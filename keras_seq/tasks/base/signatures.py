"""Shows the fields of an options class as the arguments of a function that takes `**options`.

Type checkers take them from the class's constructor, and `inspect` from `__signature__`.
"""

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
    return lambda run: set_options(run, list_options(options))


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
