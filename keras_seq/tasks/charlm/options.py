"""The options of `charlm`."""

import os
from dataclasses import dataclass
from pathlib import Path

from keras_seq.data.text import TextSource, check_encoding
from keras_seq.errors import InputError
from keras_seq.tasks.options import check_fractions
from keras_seq.tasks.recurrent_options import RecurrentOptions


@dataclass(frozen=True, kw_only=True)
class Options(RecurrentOptions):
    """Train a character language model. What is left unset follows from cell, data and budget."""

    validation: float | TextSource | None = None
    """A fraction from the end of the text, or more text. By default a tenth; 0 for none."""
    test: float | TextSource | None = None
    """The same, but scored only once, at the end. A fraction comes after the validation text."""
    group_duplicates: bool = True
    """Do not hold out a passage that the training text also has."""
    normalize_unicode: bool = True
    """Compose the text (NFC), so that both ways of encoding an accent or Hangul read alike."""
    encoding: str = "utf-8"
    """How the files are encoded."""
    strip_lines: bool = False
    """Remove the spaces and tabs at both ends of each line."""
    init: str | Path | None = None
    """An earlier run to fine-tune. It fixes the cell and the size; new characters are added."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_ridge("a language model needs probabilities, which least squares does not give")
        check_fractions(self.validation, self.test)
        check_encoding(self.encoding)
        if not isinstance(self.init, str | os.PathLike | None):
            raise InputError("init must be the path of an earlier run, such as result.path.")
