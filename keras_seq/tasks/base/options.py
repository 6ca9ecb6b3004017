"""The options that every task shares, and how they are checked, stored and resumed."""

import difflib
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from types import NoneType
from typing import Any, ClassVar, Literal, Self, get_args, get_origin, get_type_hints

import numpy as np

from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.base.flags import FRACTION_OR_PATH, Flag

BUDGETS = ("epochs", "steps", "minutes")
# Stands in `run.json` for a value that is code or data, and has to be given again on resuming.
NOT_STORED = "<not stored>"
_HELD_OUT = ("validation", "test")
LISTS_OF_STRINGS = (list[str], list[str] | None)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    NOT_OF_THE_RUN: ClassVar[tuple[str, ...]] = (
        *("device", "out", "resume", "overwrite"),
        *("verbose", "log_examples"),
    )
    # The stored options that a resumed run may set anew. Any other would make it a different run.
    FREE_ON_RESUME: ClassVar[tuple[str, ...]] = (*BUDGETS, "patience", "recompute")
    # `run.json` holds a list of strings only if its option is typed `list[str]`, or is named here.
    # Any other may be the user's data.
    LISTS_OF_NAMES: ClassVar[tuple[str, ...]] = ()
    # Options that may name a file or a folder, and those of them where a list has paths, not texts.
    PATHS: ClassVar[tuple[str, ...]] = ("data", "validation", "test", "out", "init")
    LISTS_OF_PATHS: ClassVar[tuple[str, ...]] = ()
    # Options that write further files. The trials of a search leave them out.
    OUTPUTS: ClassVar[tuple[str, ...]] = ()
    # A subclass lists only its own, which add to those of its bases.
    FLAGS: ClassVar[Mapping[str, Flag]] = {
        "out": Flag(str | None, "PATH"),
        "validation": FRACTION_OR_PATH,
        "test": FRACTION_OR_PATH,
    }

    epochs: float | None = None
    """Train for this many passes over the data. If steps or minutes run out first, they end it."""
    steps: int | None = None
    """Train for this many steps. A step is one update of the weights."""
    minutes: float | None = None
    """Train for this long, not counting compilation. The learning rate's schedule adapts to it."""
    batch_size: int | None = None
    """How many sequences one step learns from."""
    learning_rate: float | None = None
    """The peak learning rate. It warms up to this, and then falls linearly to zero."""
    device: Literal["auto", "cpu", "gpu", "all"] = "auto"
    """auto takes a GPU if there is one, and else the CPU. all shares each batch among all GPUs."""
    seed: int = 0
    """Fixes the initial weights, the order of the data and dropout."""
    out: str | Path | None = None
    """The run folder. By default a new one, saved_models/TASK-TIME."""
    resume: bool = False
    """Go on with the run in `out` from its last checkpoint, or start it if there is none."""
    overwrite: bool = False
    """Replace the run in `out`."""
    verbose: bool = True
    """Show a progress bar and a summary."""
    log_examples: bool = False
    """Show examples of your data in TensorBoard, which stores them in the run folder."""

    def __post_init__(self) -> None:
        for name in ("epochs", "minutes", "learning_rate"):
            self._check(name, above=0)
        for name in ("steps", "batch_size"):
            self._check(name, at_least=1, whole=True)
        check_number("seed", self.seed, at_least=0, below=2**31, whole=True)
        for name, annotation in self._types.items():
            if choices := _list_choices(annotation):
                check_choice(name, getattr(self, name), choices)
        self._check_path("out")
        if self.resume and self.out is None:
            raise InputError("resume needs out, the folder of the run to go on with.")
        if self.resume and self.overwrite:
            raise InputError("resume keeps the run in out and overwrite replaces it. Set only one.")

    @property
    def _types(self) -> dict[str, Any]:
        kind: type = type(self)
        return option_types(kind)

    def _check(self, name: str, **bounds: Any) -> None:
        if getattr(self, name) is not None:
            check_number(name, getattr(self, name), **bounds)

    def _check_path(self, name: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, str | os.PathLike | None) or value == "":
            raise InputError(f"{name}={value!r} is not a path. Give a file's or a folder's name.")

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]
        for name in given:
            if name not in names:
                close = difflib.get_close_matches(name.lower(), names, n=1)
                hint = f"Did you mean {close[0]!r}? " if close else ""
                raise InputError(
                    f"{name!r} is not an option. {hint}The options are {', '.join(sorted(names))}."
                )
        return cls(**given)

    @classmethod
    def for_resuming(cls, given: Mapping[str, Any], stored: Mapping[str, Any]) -> Self:
        """The stored options, with what may change taken from `given`."""
        given = {name: x for name, x in given.items() if x is not None or name == "patience"}
        wanted = cls.from_dict(given).stored()
        if given.keys() & set(BUDGETS):
            stored = {name: value for name, value in stored.items() if name not in BUDGETS}
        for name, value in stored.items():
            if name in given and name not in cls.FREE_ON_RESUME:
                # Held-out data from memory is compared by its fingerprint.
                is_data = name in _HELD_OUT and wanted[name] == NOT_STORED
                if not is_data and not agrees(new := wanted[name], value):
                    raise InputError(
                        f"The run to resume has {name}={value!r}, not {new!r}. "
                        f"Leave {name} out, or train into another out."
                    )
                if isinstance(given[name], dict):
                    given[name] = value | given[name]
            elif name not in given and NOT_STORED in str(value):
                raise InputError(
                    f"The run to resume was given {name} from memory, which is not stored. "
                    f"Pass the same {name} again."
                )
        return cls.from_dict({**stored, **given})

    @classmethod
    def paths_in(cls, name: str, value: Any) -> str | list[str] | None:
        """The path or the paths that "data" or an option names, if it names any."""
        if name in cls.PATHS and isinstance(value, str | os.PathLike):
            return os.fspath(value)
        listed = name in cls.LISTS_OF_PATHS and isinstance(value, list | tuple)
        if listed and all(isinstance(item, str | os.PathLike) for item in value):
            return list(map(os.fspath, value))
        return None

    def inherit(self, task: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """The options that come from another run. These options were made from `given`."""
        return {}

    def release_seen(self, held_out: np.ndarray, keys: Iterable[Hashable]) -> np.ndarray:
        """The mask `held_out`, without the examples that the starting model has seen."""
        return held_out

    def with_defaults(self, **defaults: Any) -> Self:
        """These options, with `defaults` wherever they are None."""
        return replace(self, **{x: y for x, y in defaults.items() if getattr(self, x) is None})

    def stored(self) -> dict[str, Any]:
        """The options that define the run, as JSON."""
        names = [field.name for field in fields(self) if field.name not in self.NOT_OF_THE_RUN]
        typed = [name for name in names if self._types[name] in LISTS_OF_STRINGS]
        listed = {name: getattr(self, name) for name in (*self.LISTS_OF_NAMES, *typed)}
        stored = {name: storable(getattr(self, name)) for name in names} | listed
        examples = [name for name in _HELD_OUT if isinstance(stored.get(name), list | dict)]
        return stored | dict.fromkeys(examples, NOT_STORED)

    @property
    def has_budget(self) -> bool:
        return any(getattr(self, name) is not None for name in BUDGETS)

    @property
    def seconds(self) -> float | None:
        return self.minutes and 60 * self.minutes

    def max_steps(self, steps_per_epoch: int) -> int | None:
        by_epochs = self.epochs and max(1, round(self.epochs * steps_per_epoch))
        return min((int(limit) for limit in (self.steps, by_epochs) if limit), default=None)


@dataclass(frozen=True, kw_only=True)
class RandomSplitOptions(RunOptions):
    """The options of a task that draws its held-out fractions at random."""

    validation: Any = None
    """A fraction of the data, or more data. By default a tenth; 0 for none."""
    test: Any = None
    """The same, but scored only once, at the end."""
    split_seed: int | None = None
    """Fixes which data a fraction holds out, so that runs can differ in `seed`. By default seed."""
    group_duplicates: bool = True
    """Keep equal examples on one side of a split."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fractions(self.validation, self.test)
        self._check("split_seed", at_least=0, below=2**31, whole=True)

    @property
    def seed_of_split(self) -> int:
        return self.seed if self.split_seed is None else self.split_seed


@dataclass(frozen=True, kw_only=True)
class AlignedOptions(RandomSplitOptions):
    """The options of a task whose data, validation and test may each be two aligned files."""

    LISTS_OF_PATHS = ("data", "validation", "test")

    def stored(self) -> dict[str, Any]:
        paths = {name: self.paths_in(name, getattr(self, name)) for name in _HELD_OUT}
        return super().stored() | {name: x for name, x in paths.items() if x}


@cache
def option_types(options: Any) -> dict[str, Any]:
    """Each field's type, even in a module whose annotations are strings."""
    hints = get_type_hints(options)
    return {field.name: hints[field.name] for field in fields(options)}


def is_fraction(value: object) -> bool:
    return isinstance(value, Real)


def check_fractions(validation: object, test: object) -> None:
    shares = {"validation": validation, "test": test}
    fractions = {name: value for name, value in shares.items() if isinstance(value, Real)}
    for name, value in fractions.items():
        check_number(name, value, at_least=0, below=1)
    if sum(map(float, fractions.values())) >= 1:
        raise InputError("validation and test leave nothing to train on. Make their sum below 1.")


def _list_choices(annotation: Any) -> tuple[Any, ...]:
    """The values of a `bool` or a `Literal`, optional or not. Empty for any other type."""
    if annotation is bool:
        return True, False
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if get_args(annotation)[1:] == (NoneType,) and (own := _list_choices(get_args(annotation)[0])):
        return *own, None
    return ()


def agrees(new: Any, stored: Any) -> bool:
    if isinstance(new, dict) and isinstance(stored, dict):
        return all(name in stored and stored[name] == value for name, value in new.items())
    return bool(new == stored)


def storable(value: Any) -> Any:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {name: storable(item) for name, item in value.items()}
    if isinstance(value, list | tuple) and all(isinstance(item, Integral) for item in value):
        return [int(item) for item in value]
    if type(value).__module__.startswith("keras.") and hasattr(value, "get_config"):
        import keras  # loaded already, since this is one of its losses or initialisers

        return storable(keras.saving.serialize_keras_object(value))
    return NOT_STORED
