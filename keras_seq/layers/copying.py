"""Copies layers attribute by attribute, since a constructor may not make the same layer again."""

import dis
import gc
import inspect
from collections.abc import Iterable, Iterator
from copy import deepcopy
from types import CodeType, FunctionType, ModuleType
from typing import Any

import keras

from keras_seq import _compat
from keras_seq.errors import InputError
from keras_seq.layers.recurrent import RecurrenceCache

# `deepcopy` would save and load these, and so call their constructors.
_SAVED = keras.Layer | keras.Metric | keras.Loss | keras.Optimizer


def is_from_keras(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("keras.")


class Copier:
    """Copies each layer and variable once, so that what is shared stays shared."""

    def __init__(self) -> None:
        self.memo: dict[Any, Any] = {}  # `deepcopy`'s: the copies by the ids of their originals
        self._functions: list[tuple[Any, FunctionType]] = []  # each with the object that has it

    def copy(self, original: Any) -> Any:
        """The copy of a layer, a metric, a loss or an optimiser."""
        if id(original) not in self.memo:
            try:
                self.memo[id(original)] = self.make(original)
            except InputError:
                raise
            except Exception as error:  # an attribute's own code may raise anything
                raise _refusal(original, f"{str(error).rstrip('.')}.") from error
        return self.memo[id(original)]

    def make(self, original: Any, copy_class: type | None = None) -> Any:
        if isinstance(original, keras.Optimizer):  # its slots are for the original's weights
            return original.from_config(original.get_config())
        copy = self.memo[id(original)] = _compat.new_instance(copy_class or type(original))
        attributes = self.copy_values(original, _compat.get_attributes(original))
        _compat.set_attributes(copy, attributes, original)
        return copy

    def copy_values(self, owner: Any, values: dict[str, Any]) -> dict[str, Any]:
        """A deep copy of some attributes of `owner`."""
        self.memo.setdefault(id(self.memo), []).append(values)  # so that no id is used again
        for part in _find_parts([values, *_list_methods(owner)]):
            if isinstance(part, _SAVED):
                self.copy(part)
            elif isinstance(part, FunctionType):
                self._functions.append((owner, part))
            elif isinstance(part, RecurrenceCache):
                self.memo[id(part)] = RecurrenceCache()
            elif _compat.is_mutable_table(part, owner):
                raise _refusal(owner, f"the copy would share its {type(part).__name__}.")
            elif _compat.is_shared_by_copies(part):
                self.memo[id(part)] = part
        with _compat.DotNotTrackScope():
            return deepcopy(values, self.memo)

    def check_functions(self) -> None:
        """A copy has the same functions as its original, so none may use the original's state."""
        seen: set[int] = set()
        pending = list(self._functions)
        while pending:
            owner, function = pending.pop()
            for part in _find_parts(_list_outer_values(function), seen):
                if isinstance(part, FunctionType):
                    pending.append((owner, part))
                elif self.memo.get(id(part), part) is not part and hasattr(part, "name"):
                    raise _refusal(
                        owner,
                        f"{function.__qualname__} refers to the original's {part.name} by a "
                        "closure or a global name. Make it a method that goes through self.",
                    )


def _refusal(original: Any, cause: str) -> InputError:
    return InputError(
        f"Cannot copy {original.name} ({type(original).__name__}): {cause} You can also convert "
        "its parts one by one, or build it on keras_seq's layers and call set_weights."
    )


def _is_from_library(thing: object) -> bool:
    package = str(getattr(thing, "__module__", "")).partition(".")[0]
    return package in ("keras", "keras_seq", "tensorflow", "jax")


def _list_methods(owner: Any) -> list[FunctionType]:
    """The user's methods that a copy may run, which are all but the constructor."""
    classes = [x for x in type(owner).__mro__ if not _is_from_library(x)]
    members = [x for own in classes for name, x in vars(own).items() if name != "__init__"]
    return [x for x in map(inspect.unwrap, filter(callable, members)) if inspect.isfunction(x)]


def _find_parts(values: Iterable[Any], seen: set[int] | None = None) -> Iterator[Any]:
    """The layers, tensors, functions and so on inside any containers and objects."""
    pending, seen = list(values), set() if seen is None else seen
    kinds = _SAVED | keras.Variable | FunctionType | ModuleType | type | RecurrenceCache
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        is_part = isinstance(value, kinds) or _compat.is_shared_by_copies(value)
        if is_part or keras.ops.is_tensor(value):
            yield value
        else:
            pending += gc.get_referents(value)


def _list_outer_values(function: FunctionType) -> list[Any]:
    """What a function can read besides its arguments."""
    names = () if _is_from_library(function) else _list_global_names(function.__code__)
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__closure__, *defaults, *map(function.__globals__.get, names)]


def _list_global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _list_global_names(instruction.argval)
