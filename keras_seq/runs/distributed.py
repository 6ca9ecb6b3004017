"""Only the chief writes the run folder. Each other worker trains in a temporary copy of it.

All workers thus take the same path through the code, as their collective operations require, and
they need no shared file system.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder

if TYPE_CHECKING:
    from keras_seq.training.workers import Workers


def copy_from_chief(folder: RunFolder, workers: "Workers") -> None:
    """Copy the files that resuming needs from the chief's folder to every other worker's."""
    for path in (folder.record, folder.model, folder.checkpoint, folder.seen):
        data = workers.broadcast_bytes(
            path.read_bytes() if workers.chief and path.is_file() else b""
        )
        if data and not workers.chief:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def broadcast_run_path(folder: RunFolder, workers: "Workers") -> Path:
    return Path(json.loads(workers.broadcast_bytes(json.dumps(str(folder.path)).encode())))


def check_workers_agree(settings: Mapping[str, Any], workers: "Workers") -> None:
    """Raise on every worker unless all have the same `settings`."""
    encoded = json.dumps(settings)
    own_settings = json.loads(encoded)
    chief_settings = json.loads(workers.broadcast_bytes(encoded.encode()))
    mismatches = workers.all_reduce_sum(
        [own_settings.get(name) != value for name, value in chief_settings.items()]
    )
    if mismatches.any():
        names = ", ".join(
            name for name, count in zip(chief_settings, mismatches, strict=True) if count
        )
        raise InputError(f"The workers differ in {names}. Give each the same data and options.")
