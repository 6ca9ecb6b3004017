"""The folder of a comparison or a search, and the JSON file in it from which that resumes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from keras_seq.data.io.storage import check_writable, remove
from keras_seq.errors import InputError
from keras_seq.model_selection.experiment import Experiment
from keras_seq.model_selection.output import write_text
from keras_seq.model_selection.trial_result import TrialResult
from keras_seq.runs.folder import (
    DEFAULT_PARENT,
    FORMAT,
    RunFolder,
    format_resume_hint,
    newer_format_error,
)
from keras_seq.runs.migrations import migrate_options
from keras_seq.tasks.base.options import NOT_STORED


class TrialLog:
    """Checks its folder at once, and writes nothing before `open`.

    On resuming, it gives the experiment the earlier options that were left out.
    """

    def __init__(
        self, kind: Literal["comparison", "search"], experiment: Experiment, outputs: list[str]
    ) -> None:
        """`outputs` are the files and folders that are written beside the runs' folders."""
        self._kind, self._experiment, self._outputs = kind, experiment, outputs
        self.settings: dict[str, Any] = {}  # the command's own, not the task's options
        self.results: dict[str, TrialResult] = {}  # by the name of the run's folder
        self.baselines: dict[str, TrialResult] = {}
        self._fingerprints: dict[str, str] | None = None
        self._options = experiment.stored_options()
        self.path = Path(experiment.out).expanduser() if experiment.out else DEFAULT_PARENT
        check_writable("out", self.path, folder=True)
        if experiment.out:
            self._check_free()
        self._resumed = experiment.resume and self._file.exists()
        if self._resumed:
            self._resume()

    @property
    def _file(self) -> Path:
        return self.path / f"{self._kind}.json"

    def fix_setting(self, name: str, value: Any) -> Any:
        """Store and return a setting that a resume may leave out as None, but not change."""
        if value is not None:
            if self._resumed and self.settings.get(name) != value:
                raise self._mismatch(name, self.settings.get(name), value)
            self.settings[name] = value
        return self.settings.get(name)

    @contextmanager
    def open(self, fingerprints: dict[str, str]) -> Iterator[None]:
        """Create or read the log, and lock its folder against other writers."""
        experiment = self._experiment
        if self._fingerprints not in (None, fingerprints):
            raise InputError(
                f"The {self._kind} in {self.path} was made on other data. Resume it with the same "
                "data, or choose another out."
            )
        if not experiment.out:
            self.path = RunFolder.create_unique(f"{experiment.task.name}-{self._kind}").path
        with RunFolder(self.path).locked():
            self._check_free()
            if self._file.exists():
                earlier = self._read()
                self.results, self.baselines = earlier["outcomes"], earlier["baselines"]
            if experiment.overwrite:
                for name in (*self.results, *self._outputs):
                    remove(self.path / name)
                self.results, self.baselines = {}, {}
            self._fingerprints = fingerprints
            self.save()
            if experiment.resume:
                experiment.print_status(self._describe_resume())
            experiment.print_status(f"Watch it: tensorboard --logdir {self.path}")
            try:
                yield
            except KeyboardInterrupt:
                experiment.print_status(format_resume_hint(self.path))
                raise

    def record(self, name: str, result: TrialResult) -> None:
        self.results[name] = result
        self.save()

    def save(self) -> None:
        stored = {
            "format": FORMAT,
            "task": self._experiment.task.name,
            "options": self._options,
            "data": self._fingerprints,
            "settings": self.settings,
            "baselines": {name: result.to_json() for name, result in self.baselines.items()},
            "outcomes": {name: result.to_json() for name, result in self.results.items()},
        }
        write_text(self._file, json.dumps(stored, indent=1))

    def _describe_resume(self) -> str:
        """A resume with a mistyped `out` starts afresh, which the user should notice."""
        if count := sum(result.finished for result in self.results.values()):
            return f"Resuming the {self._kind} in {self.path}. Finished until now: {count}"
        return f"{self.path} has no finished run to resume from, so this is the start"

    def _check_free(self) -> None:
        if self._file.exists():
            if not (self._experiment.resume or self._experiment.overwrite):
                raise InputError(
                    f"{self.path} already holds a {self._kind}. Choose another out, set resume to "
                    "go on with it, or set overwrite to replace it."
                )
        elif others := sorted(path.name for path in self.path.glob("[!.]*")):
            raise InputError(
                f"{self.path} is not a {self._kind}, and has other files, such as {others[0]}. "
                "Choose a new or an empty out."
            )

    def _read(self) -> dict[str, Any]:
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["format"] <= FORMAT:
                return self._parse(stored)
        except (AttributeError, KeyError, OSError, RecursionError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot read {self._file}: {error}. Restore it from a copy, or choose another out."
            ) from error
        raise newer_format_error(self.path, stored["format"], FORMAT)

    def _parse(self, stored: dict[str, Any]) -> dict[str, Any]:
        options = migrate_options(stored)
        if self._kind == "search" and "test" not in stored["options"]:
            # A migration's test=0 keeps test data unread, as trials do anyway. The recipe's run
            # should read it.
            options.pop("test", None)
        parsed = {"task": stored["task"], "options": options}
        parsed |= {key: dict(stored[key]) for key in ("data", "settings")}
        for key in ("outcomes", "baselines"):
            parsed[key] = {name: TrialResult(**fields) for name, fields in stored[key].items()}
        for name in parsed["outcomes"]:  # overwriting removes the folder of that name
            if not name[:1].isalnum() or os.path.basename(name) != name:  # noqa: PTH119
                raise ValueError(f"{name!r} is not the name of a run")
        return parsed

    def _resume(self) -> None:
        earlier, experiment = self._read(), self._experiment
        if earlier["task"] != experiment.task.name:
            raise self._mismatch("task", earlier["task"], experiment.task.name)
        for name, value in self._options.items():
            if value != (old := earlier["options"].get(name, experiment.default_of(name))):
                raise self._mismatch(name, old, value)
        for name, value in earlier["options"].items():
            if name not in experiment.options and NOT_STORED in str(value):
                raise InputError(
                    f"The {self._kind} to resume was given {name} from memory, which is not "
                    f"stored. Pass the same {name} again."
                )
        experiment.options = earlier["options"] | experiment.options
        self._options, self._fingerprints = earlier["options"], earlier["data"]
        self.settings = earlier["settings"]

    def _mismatch(self, name: str, old: Any, new: Any) -> InputError:
        has = f"left {name} unset, not at" if old is None else f"has {name}={old!r:.200}, not"
        return InputError(
            f"The {self._kind} to resume {has} {new!r:.200}. Keep {name} as it was, or choose "
            "another out."
        )
