"""The options of `charlm`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from keras_seq.data.io.lines import check_encoding
from keras_seq.data.text.reading import TextSource
from keras_seq.tasks.base.cell_options import CellOptions
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.options import check_fractions
from keras_seq.tasks.base.training_options import TruncationOptions


@dataclass(frozen=True, kw_only=True)
class Options(CellOptions, TruncationOptions, InitOptions):
    """Train a character language model. What is left unset follows from cell, data and budget."""

    DEFAULT_CELL = "lstm"
    DEFAULTS_FROM_INIT = ("normalize_unicode", "strip_lines")
    FLAGS: ClassVar = {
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

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fractions(self.validation, self.test)
        check_encoding(self.encoding)
