"""The folder of a comparison or a search, and the JSON file in it from which that resumes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from keras_seq.data.storage import check_writable, remove, replacing
from keras_seq.errors import InputError
from keras_seq.runs.folder import DEFAULT_PARENT, FORMAT, RunFolder, newer_format
from keras_seq.runs.migrations import migrated_options
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.request import Request
from keras_seq.tasks.options import NOT_STORED


class Ledger:
    """Checks its folder at once, and writes nothing before `opened`."""

    def __init__(self, kind: str, request: Request, products: tuple[str, ...]) -> None:
        """`products` are the files and folders that are written beside the runs' folders."""
        self._kind, self._request, self._products = kind, request, products
        self.settings: dict[str, Any] = {}  # the command's own, as against the task's options
        self.outcomes: dict[str, Outcome] = {}  # by the name of the run's folder
        self.baselines: dict[str, Outcome] = {}
        self._fingerprints: dict[str, str] | None = None
        self._stored = request.stored()
        self.path = Path(request.out).expanduser() if request.out else DEFAULT_PARENT
        check_writable("out", self.path, folder=True)
        if request.out:
            self._check_free()
        if request.resume and self._file.exists():
            self._resume()

    @property
    def _file(self) -> Path:
        return self.path / f"{self._kind}.json"

    def keeps(self, name: str, value: Any) -> Any:
        """A setting that a resume may leave out, but not change."""
        if value is not None and self.settings.setdefault(name, value) != value:
            raise self._differs(name, self.settings[name], value)
        return self.settings.get(name)

    @contextmanager
    def opened(self, fingerprints: dict[str, str]) -> Iterator[None]:
        """Holds the folder against other writers."""
        if self._fingerprints not in (None, fingerprints):
            raise InputError(
                f"The {self._kind} in {self.path} was made on other data. Resume it with the same "
                "data, or choose another out."
            )
        if not self._request.out:
            self.path = RunFolder.fresh(f"{self._request.task}-{self._kind}").path
        with RunFolder(self.path).locked():
            self._check_free()
            if self._file.exists():
                earlier = self._read()
                self.outcomes, self.baselines = earlier["outcomes"], earlier["baselines"]
            if self._request.overwrite:
                for name in (*self.outcomes, *self._products):
                    remove(self.path / name)
                self.outcomes, self.baselines = {}, {}
            self._fingerprints = fingerprints
            self.save()
            yield

    def greeting(self) -> str:
        """A line for a resume, since one with a mistyped `out` starts afresh."""
        if not self._request.resume:
            return ""
        if done := sum(x.finished for x in self.outcomes.values()):
            return f"Resuming the {self._kind} in {self.path}. Finished until now: {done}\n"
        return f"{self.path} has no finished run to resume from, so this is the start\n"

    def save(self) -> None:
        stored = {
            "format": FORMAT,
            "task": self._request.task,
            "options": self._stored,
            "data": self._fingerprints,
            "settings": self.settings,
            "baselines": {name: asdict(x) for name, x in self.baselines.items()},
            "outcomes": {name: asdict(x) for name, x in self.outcomes.items()},
        }
        with replacing(self._file) as partial:
            partial.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")

    def record(self, name: str, outcome: Outcome) -> None:
        self.outcomes[name] = outcome
        self.save()

    def _check_free(self) -> None:
        if self._file.exists():
            if not (self._request.resume or self._request.overwrite):
                raise InputError(
                    f"{self.path} already holds a {self._kind}. Choose another out, set resume to "
                    "go on with it, or set overwrite to replace it."
                )
        elif taken := sorted(x.name for x in self.path.glob("[!.]*")):
            raise InputError(
                f"{self.path} is not a {self._kind}, and has other files, such as {taken[0]}. "
                "Choose a new or an empty out."
            )

    def _read(self) -> dict[str, Any]:
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["format"] <= FORMAT:
                found = {x: dict(stored[x]) for x in ("data", "settings")}
                found["options"] = migrated_options(stored)
                for part in ("outcomes", "baselines"):
                    found[part] = {name: Outcome(**x) for name, x in stored[part].items()}
                for name in found["outcomes"]:  # overwriting removes the folder of that name
                    if not name[:1].isalnum() or os.path.basename(name) != name:  # noqa: PTH119
                        raise ValueError(f"{name!r} is not the name of a run")
                return found | {"task": stored["task"]}
        except (AttributeError, KeyError, OSError, RecursionError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot read {self._file}: {error}. Restore it from a copy, or choose another out."
            ) from error
        raise newer_format(self.path, stored["format"], FORMAT)

    def _resume(self) -> None:
        """Gives the request the earlier options that it leaves out."""
        earlier, request = self._read(), self._request
        if earlier["task"] != request.task:
            raise self._differs("task", earlier["task"], request.task)
        for name, value in self._stored.items():
            if name not in earlier["options"]:
                if value != (default := getattr(request.module.Options, name)):
                    raise self._differs(name, default, value)
            elif value != earlier["options"][name]:
                raise self._differs(name, earlier["options"][name], value)
        for name, value in earlier["options"].items():
            if name not in request.options and NOT_STORED in str(value):
                raise InputError(
                    f"The {self._kind} to resume was given {name} from memory, which is not "
                    f"stored. Pass the same {name} again."
                )
        request.options = {**earlier["options"], **request.options}
        self._stored, self._fingerprints = earlier["options"], earlier["data"]
        self.settings = earlier["settings"]

    def _differs(self, name: str, old: Any, new: Any) -> InputError:
        has = f"left {name} unset, not at" if old is None else f"has {name}={old!r:.200}, not"
        return InputError(
            f"The {self._kind} to resume {has} {new!r:.200}. Keep {name} as it was, or choose "
            "another out."
        )
