"""The run folder: its layout, its record, and who may write to it."""

import json
import os
import platform
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import filelock

from keras_seq import __version__
from keras_seq.data.io.storage import atomic_write, check_writable, remove, report_write_errors
from keras_seq.errors import InputError
from keras_seq.runs.migrations import migrate_options

FORMAT = 3
DEFAULT_PARENT = Path("saved_models")


def _get_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("keras", "numpy", "tensorflow")}
    return {"keras_seq": __version__, "python": platform.python_version(), **libraries}


def newer_format_error(path: Path, stored_format: int, newest_format: int) -> InputError:
    return InputError(
        f"{path} has format {stored_format}, and this keras_seq reads formats up to "
        f"{newest_format}. Upgrade keras_seq."
    )


def format_resume_hint(path: Path) -> str:
    return f"To go on, add --resume --out {path} (in Python, resume and out)."


@dataclass
class Record:
    """The contents of `run.json`."""

    task: str
    options: dict[str, Any]  # as used, with every default filled in
    data: dict[str, str]  # a fingerprint of each part
    status: str = "running"
    metrics: dict[str, float] = field(default_factory=dict)
    overlap: dict[str, int] = field(default_factory=dict)  # held-out examples that repeat others
    training: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_get_versions)
    format: int = FORMAT


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.record = self.path / "run.json"
        self.model = self.path / "model.keras"
        self.checkpoint = self.path / "checkpoints" / "latest.npz"
        self.seen = self.path / "checkpoints" / "seen.npz"
        self.logs = self.path / "logs"
        self.export = self.path / "export" / "1"
        self.onnx = self.path / "onnx"
        self.language = self.path / "beam_search"  # a recogniser's language model and words
        self._lock = self.path / ".lock"
        folders = self.checkpoint.parent, self.logs, self.export.parent, self.language
        self._contents = (self.model, *folders)

    @classmethod
    def create_unique(cls, task: str) -> "RunFolder":
        """Create a new folder with a unique name under `saved_models`."""
        stem = f"{task}-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        while True:
            folder = cls(DEFAULT_PARENT / next(names))
            folder.check_free(reuse=True)
            with suppress(FileExistsError):
                folder.path.mkdir(parents=True)
                return folder

    def read(self) -> Record:
        if not self.record.is_file():
            raise InputError(f"{self.path} is not a run: {self._explain_not_a_run()}.")
        try:
            stored = json.loads(self.record.read_bytes())
            if stored["format"] <= FORMAT:
                return Record(**stored | {"options": migrate_options(stored), "format": FORMAT})
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot read {self.record}: {error}. Restore it from a copy, or open "
                "model.keras with keras.saving.load_model."
            ) from error
        raise newer_format_error(self.path, stored["format"], FORMAT)

    def read_model_config(self) -> dict[str, Any]:
        """Without Keras. Empty if the model is missing or damaged, which loading it reports."""
        faults = OSError, ValueError, LookupError, zipfile.BadZipFile
        with suppress(*faults), zipfile.ZipFile(self.model) as model:
            return json.loads(model.read("config.json"))["config"]
        return {}

    def _explain_not_a_run(self) -> str:
        if not os.path.lexists(self.path):
            return "there is no such folder. Check the path"
        if os.path.isfile(recipe := self.path / "best.toml"):  # noqa: PTH113 - Path may raise
            return f"it is a search, which keeps no weights. First run keras-seq recipe {recipe}"
        if inner_record := min(self.path.glob("*/run.json"), default=None):
            has_ranking = (self.path / "table.md").exists()
            ranked = ", or the best, which table.md names" if has_ranking else ""
            return f"it holds runs. Give one of them, such as {inner_record.parent}{ranked}"
        return "it has no run.json. Give the folder that a run wrote"

    def write(self, record: Record) -> None:
        with atomic_write(self.record) as temporary:
            temporary.write_text(json.dumps(asdict(record), indent=2) + "\n", encoding="utf-8")

    def check_free(self, reuse: bool) -> None:
        """Raise unless a run may be written here. With `reuse`, an earlier run may be there."""
        check_writable("out", self.path, folder=True)
        if self.record.exists():
            if not reuse:
                raise InputError(
                    f"{self.path} already holds a run. Choose another out, set resume to go on "
                    "with that run, or set overwrite to replace it."
                )
            self.read()  # raises if another program wrote this run.json
        elif existing := [path.name for path in self._contents if path.exists()]:
            raise InputError(
                f"{self.path} is not a run, but has {', '.join(existing)}, which a run would "
                "replace. Choose another out."
            )

    def check_idle(self) -> None:
        """Raise early if another run holds the lock."""
        if self._lock.exists():
            with self.locked():
                pass

    def get_modification_times(self) -> list[int]:
        """The modification times of the record and the checkpoint."""
        return [x.stat().st_mtime_ns for x in (self.record, self.checkpoint) if x.exists()]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder, and keep other runs out of it."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self._lock, blocking=False).acquire()
        except filelock.Timeout as error:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another out."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot create {self.path}: {error}. Choose another out.") from error
        with lock, report_write_errors(self.path):
            yield

    def start(self, record: Record) -> None:
        """Replace any earlier run with a new one. Files that no run wrote are kept."""
        if self.record.exists() and (self.onnx / "model.json").exists():  # else it is the user's
            remove(self.onnx)
        # In this order, a kill never leaves one run's checkpoint under the other's record.
        remove(self.checkpoint.parent)
        self.write(record)
        for path in self._contents:
            remove(path)
