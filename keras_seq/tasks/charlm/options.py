"""The options of `charlm`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from keras_seq.data.io.lines import check_encoding
from keras_seq.data.text.reading import TextSource
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.cell_options import CellOptions
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.options import check_fractions
from keras_seq.tasks.base.training_options import TruncationOptions


@dataclass(frozen=True, kw_only=True)
class Options(CellOptions, TruncationOptions):
    """Train a character language model. What is left unset follows from cell, data and budget."""

    DEFAULT_CELL = "lstm"
    PATHS = (*CellOptions.PATHS, "init")
    FLAGS: ClassVar = {
        "init": Flag(str | None, "RUN"),
        "dynamic": Flag(bool, help="Also score a copy of the model that learns as it reads."),
    }

    cell: str | Callable[..., Any] | None = None
    """lstm (default), gru, elman, jordan, reservoir or window; in Python also a cell's class."""
    validation: float | TextSource | None = None
    """A fraction from the end of the text, or more text. By default a tenth; 0 for none."""
    test: float | TextSource | None = None
    """The same, but scored only once, at the end. By default a TFDS set's own, or none."""
    group_duplicates: bool = True
    """Do not hold out a passage that the training text also has."""
    normalize_unicode: bool = True
    """Normalise the text to NFC, so that both ways of encoding an accent give one character."""
    encoding: str = "utf-8"
    """How the files are encoded."""
    strip_lines: bool = False
    """Remove the spaces and tabs at both ends of each line."""
    init: str | Path | None = None
    """An earlier run to fine-tune. It fixes the cell and the size; new characters are added."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fractions(self.validation, self.test)
        check_encoding(self.encoding)
        if not isinstance(self.init, str | os.PathLike | None):
            raise InputError("init must be the path of an earlier run, such as result.path.")
        # A resumed run has its own model by now, and may have been moved to where `init` was.
        if self.init and self.out and not self.resume and _is_same_folder(self.init, self.out):
            raise InputError(f"init={self.init} must be another folder than out.")


def _is_same_folder(one: str | Path, other: str | Path) -> bool:
    return RunFolder(one).path.resolve() == RunFolder(other).path.resolve()
