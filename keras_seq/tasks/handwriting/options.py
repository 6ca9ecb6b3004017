"""The options of `handwriting`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from keras_seq.data.ink import InkReading
from keras_seq.errors import InputError
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.recognition.options import Mode, RecognitionOptions

_SYMBOL_LEVELS = ("symbol", "character", "digit")


@dataclass(frozen=True, kw_only=True)
class Options(InkReading, RecognitionOptions):
    """Train a handwriting recogniser. What is left unset follows from the cell and the data."""

    FIXED_BY_INIT = ("residual",)
    LISTS_OF_NAMES = ("validation_writers", "test_writers")
    FLAGS: ClassVar = dict.fromkeys(LISTS_OF_NAMES, Flag(list[str] | None, "WRITER ..."))

    validation: Any = None
    """A fraction, taken by whole writers where they are known, or more data. By default a tenth."""
    test: Any = None
    """The same, but scored only once, at the end. By default none."""
    validation_writers: Sequence[str] | None = None
    """Validate on the inks of these writers, in place of `validation`."""
    test_writers: Sequence[str] | None = None
    """Test on the inks of these writers, in place of `test`."""
    bidirectional: bool = True
    """Read each ink in both directions."""
    augment: float = 1.0
    """How much training slants, rotates, stretches and jitters the inks. 0 turns it off."""
    residual: bool | None = None
    """Add a convolution, residual connections and normalisation. By default only for symbols."""

    def __post_init__(self) -> None:
        RecognitionOptions.__post_init__(self)
        InkReading.__post_init__(self)
        self._check_parts("inks", "writers")
        if self.residual and self.cell == "reservoir":
            raise InputError("A reservoir learns only its output layer. Leave residual out.")

    @property
    def requested_mode(self) -> Mode | None:
        return self.mode or ("symbol" if (self.level or "").lower() in _SYMBOL_LEVELS else None)
