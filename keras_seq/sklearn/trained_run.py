"""A run that was trained in memory, and that can become a run folder or a pickle."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from keras_seq.data.io.storage import atomic_write
from keras_seq.errors import InputError
from keras_seq.runs import seen
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.base.loading import Device, load


@dataclass(frozen=True, eq=False)
class TrainedRun:
    predictor: Any
    record: Record
    seen_filters: list[np.ndarray]
    device: Device  # to load a pickle on

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        folder = RunFolder(path)
        if folder.record.exists() and not overwrite:
            raise InputError(
                f"{folder.path} already holds a run. Choose another path, or set overwrite to "
                "replace it."
            )
        folder.check_free(overwrite)
        with folder.locked():
            folder.start(self.record)
            with atomic_write(folder.model) as temporary:
                self.predictor.keras_model.save(temporary)
            seen.save_filters(folder.seen, self.seen_filters)
        return folder.path

    def __reduce__(self) -> tuple[Any, ...]:
        """As the run's own files, which every later release opens."""
        with TemporaryDirectory() as scratch:
            folder = RunFolder(self.save(scratch))
            files = folder.record.read_bytes(), folder.model.read_bytes()
        return _unpickle, (*files, self.seen_filters, self.device)


def _unpickle(
    record: bytes, model: bytes, seen_filters: list[np.ndarray], device: Device
) -> TrainedRun:
    with TemporaryDirectory() as scratch:
        folder = RunFolder(scratch)
        folder.record.write_bytes(record)
        folder.model.write_bytes(model)
        return TrainedRun(load(scratch, device=device), folder.read(), seen_filters, device)
