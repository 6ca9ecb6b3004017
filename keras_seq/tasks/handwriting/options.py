"""The options of `handwriting`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from keras_seq.data.ink import InkReading
from keras_seq.tasks.recognition.options import RecognitionOptions


@dataclass(frozen=True, kw_only=True)
class Options(InkReading, RecognitionOptions):
    """Train a handwriting recogniser. What is left unset follows from the cell and the data."""

    LISTS_OF_NAMES = ("validation_writers", "test_writers")

    mode: Literal["symbol", "text"] | None = None
    """symbol gives one label an ink, and text spells words and lines. By default the labels say."""
    validation: Any = None
    """A fraction, taken by whole writers where they are known, or more data. By default a tenth."""
    validation_writers: Sequence[str] | None = None
    """Validate on the inks of these writers, in place of `validation`."""
    test_writers: Sequence[str] | None = None
    """Test on the inks of these writers, in place of `test`."""
    bidirectional: bool = True
    """Read each ink in both directions."""
    augment: float = 1.0
    """How strongly inks are slanted, rotated, stretched and jittered in training; 0 for not."""

    def __post_init__(self) -> None:
        RecognitionOptions.__post_init__(self)
        InkReading.__post_init__(self)
        self._check_parts("inks", "writers")
