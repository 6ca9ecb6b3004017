"""The option `init`: training that starts from the model of an earlier run."""

import os
import warnings
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from keras_seq.errors import InputError
from keras_seq.runs import seen
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.options import NOT_STORED, RunOptions, agrees


@dataclass(frozen=True, kw_only=True)
class InitOptions(RunOptions):
    """A task whose options have this base gets the earlier model as `setup.pretrained`."""

    # The options that come from the earlier run. Only the defaults may be given another value.
    # A subclass lists only its own, which add to those of its bases.
    FIXED_BY_INIT: ClassVar[tuple[str, ...]] = ()
    DEFAULTS_FROM_INIT: ClassVar[tuple[str, ...]] = ()
    FINE_TUNING_RATE: ClassVar[float] = 0.3  # times the default learning rate
    FLAGS: ClassVar[Mapping[str, Flag]] = {"init": Flag(str | None, "RUN")}

    init: str | Path | None = None
    """An earlier run to fine-tune. It fixes the model's size and how the data is prepared."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.init, str | os.PathLike | None) or self.init == "":
            raise InputError("init must be the path of an earlier run, such as result.path.")
        # A resumed run has its own model by now, and may have been moved to where `init` was.
        if self.init and self.out and not self.resume and _resolve(self.init) == _resolve(self.out):
            raise InputError(f"init={self.init} must be another folder than out.")

    def with_defaults(self, **defaults: Any) -> Self:
        if self.init and (rate := defaults.get("learning_rate")):
            defaults["learning_rate"] = float(f"{self.FINE_TUNING_RATE * rate:.2g}")
        return super().with_defaults(**defaults)

    def inherit(self, task: str, given: Mapping[str, Any]) -> dict[str, Any]:
        if not self.init:
            return {}
        earlier, wanted = self._read_earlier_options(self.init, task), self.stored()
        given = {name: getattr(self, name) for name, x in given.items() if x is not None}
        defaults = self._collect("DEFAULTS_FROM_INIT") - given.keys()
        inherited = {x: y for x, y in earlier.items() if x in defaults and y != NOT_STORED}
        for name in sorted(self._collect("FIXED_BY_INIT") & earlier.keys()):
            value = inherited[name] = earlier[name]
            if name in given:
                if not agrees(wanted[name], value):
                    had = f"left {name} unset" if value is None else f"has {name}={value!r}"
                    raise InputError(
                        f"The run to fine-tune {had}, so it cannot be {wanted[name]!r}. "
                        f"Leave {name} out, or train a new model without init."
                    )
                inherited[name] = value | given[name] if isinstance(value, dict) else given[name]
            elif value == NOT_STORED:
                # A task that rebuilds the model from its config has no need of the cell.
                inherited[name] = _ask_for_cell if name == "cell" else _ask_again(name)
        return inherited

    def read_earlier_config(self) -> dict[str, Any]:
        """For `read`: the config of the model that is resumed or fine-tuned, if there is one."""
        folders = filter(None, [self.out if self.resume else None, self.init])
        return next(filter(None, (RunFolder(x).read_model_config() for x in folders)), {})

    def read_seen_filters(self) -> list[np.ndarray]:
        """Those of the earlier runs. A resumed run has its own copy, before its own filter."""
        if not self.init:
            return []
        own = seen.load_filters(RunFolder(self.out).seen) if self.resume and self.out else []
        return own[:-1] if own else seen.load_filters(RunFolder(self.init).seen)

    def release_seen(self, held_out: np.ndarray, keys: Iterable[Hashable]) -> np.ndarray:
        if not (filters := self.read_seen_filters()) or not held_out.any():
            return held_out
        if (unseen := held_out & ~seen.find_seen(filters, keys)).any():
            return unseen
        warnings.warn(
            "The run to fine-tune seems to have seen all the held-out examples, so their scores "
            "are optimistic. Give new examples as validation and test.",
            stacklevel=2,
        )
        return held_out

    def _read_earlier_options(self, init: str | Path, task: str) -> dict[str, Any]:
        try:
            record = RunFolder(init).read()
        except InputError as error:
            raise InputError(f"init: {error}") from error
        if record.task != task:
            found, wanted = ("keras_seq.train" if x == "custom" else x for x in (record.task, task))
            raise InputError(f"init={init} is a run of {found}. Give a run of {wanted}.")
        if record.options.get("readout") == "ridge":
            raise InputError(
                f"init={init} has a ridge readout, which is solved for in one pass and would "
                "forget the earlier data. Train on the old and the new data together, without "
                "init, or train the first run with readout='gradient'."
            )
        return record.options

    def _collect(self, attribute: str) -> set[str]:
        return {name for base in type(self).__mro__ for name in vars(base).get(attribute, ())}


def load_pretrained(
    init: str | Path | None, resumed: RunFolder | None
) -> tuple[Any, RunFolder | None]:
    """The model to start from and its run, if there is one."""
    from keras_seq.runs.model_file import load_model

    if not init:
        return None, None
    if resumed:  # the run in `init` may be gone or replaced by now
        with suppress(InputError):  # resuming writes a missing or damaged model anew
            return load_model(resumed.model), resumed
    folder = RunFolder(init)
    return load_model(folder.model), folder


def copy_weights(source: Any, target: Any, skip: Iterable[Any] = ()) -> None:
    """Copy the weights of a Keras model or layer into one like it, but for those in `skip`.

    An axis of `target` may have grown at its end, by new words or labels. Those entries keep the
    values that they have.
    """
    skipped = set(map(id, skip))
    if len(source.weights) != len(target.weights):
        raise _misfit(f"it has {len(source.weights)} weights, not {len(target.weights)}")
    for old, new in zip(source.weights, target.weights, strict=True):
        if id(new) in skipped:
            continue
        if old.ndim != new.ndim or any(x > y for x, y in zip(old.shape, new.shape, strict=True)):
            raise _misfit(f"{old.path} has the shape {old.shape}, not {new.shape}")
        values = np.array(new.numpy())
        values[tuple(map(slice, old.shape))] = old.numpy()
        new.assign(values)


def _misfit(reason: str) -> InputError:
    return InputError(
        f"The model in init does not fit this one: {reason}. Give the options that it was trained "
        "with, or train a new model without init."
    )


def _ask_again(name: str) -> NoReturn:
    raise InputError(
        f"The run to fine-tune was given {name} from memory, which is not stored. "
        f"Pass the same {name} again."
    )


def _ask_for_cell(*_: Any, **__: Any) -> NoReturn:
    _ask_again("cell")


def _resolve(path: str | Path) -> Path:
    return RunFolder(path).path.resolve()
