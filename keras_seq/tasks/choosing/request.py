"""The task, the data and the options that many runs are to share."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from keras_seq import tasks
from keras_seq.data.pairs import is_aligned
from keras_seq.errors import InputError, check_choice
from keras_seq.tasks.options import RunOptions
from keras_seq.training.cluster import read_cluster

_OF_THE_WHOLE = "out", "resume", "overwrite", "verbose"


class Request:
    def __init__(self, task: str, data: Any, options: Mapping[str, Any]) -> None:
        self.task, self.module = task, module_of(task)
        if read_cluster().workers > 1:
            raise InputError("TF_CONFIG lists several workers, and this runs on one. Unset it.")
        if data is None and task not in ("charlm", "glove"):
            raise InputError(f"{task} has no built-in data. Give data, such as a file's name.")
        self.data = _reusable(data)
        given = {name: _reusable(value) for name, value in options.items()}
        checked = self.module.Options.of(given)
        self.out, self.resume, self.overwrite, self.verbose = (
            getattr(checked, name) for name in _OF_THE_WHOLE
        )
        self.options = {
            name: value
            for name, value in given.items()
            if name not in _OF_THE_WHOLE
            and (
                value is not None
                or name == "patience"
                or getattr(self.module.Options, name) is not None
            )
        }

    def checked(self, **changes: Any) -> Any:
        return self.module.Options.of(self.options | changes | {"verbose": False})

    def say(self, text: str) -> None:
        if self.verbose:
            print(text, file=sys.stderr, flush=True)

    def has(self, option: str) -> bool:
        return option in self.module.Options.__dataclass_fields__

    def stored(self) -> dict[str, Any]:
        """The given options that bear on a result, as JSON."""
        options: RunOptions = self.checked()
        found = options.stored()
        for name in {"validation", "test", "vocabulary"} & self.options.keys():
            if paths := self.paths(name, self.options[name]):
                found[name] = paths
        return {name: found[name] for name in self.options if name in found}

    def paths(self, name: str, value: Any) -> str | list[str] | None:
        """The path or the paths that the data or an option names. Some lists hold texts."""
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        listed = isinstance(value, list | tuple) and all(
            isinstance(x, str | os.PathLike) for x in value
        )
        of_paths = {
            "glove": name in ("validation", "test"),
            "handwriting": name in ("data", "validation", "test"),
            "speech": name in ("data", "validation", "test"),
            "translate": is_aligned(value),
        }
        return list(map(os.fspath, value)) if listed and of_paths.get(self.task) else None


def module_of(task: str) -> Any:
    check_choice("task", task, tasks.__all__)
    return getattr(tasks, task)


def _reusable(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Every run reads the data anew, and would warn of the same rows."""
    with warnings.catch_warnings():
        show, seen = warnings.showwarning, set()

        def once(message: Any, *args: Any, **kwargs: Any) -> None:
            if str(message) not in seen:
                seen.add(str(message))
                show(message, *args, **kwargs)

        warnings.showwarning = once
        yield
