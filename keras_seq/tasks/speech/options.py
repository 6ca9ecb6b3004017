"""The options of `speech`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from keras_seq.data.audio import AudioReading
from keras_seq.errors import InputError
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.recognition.options import RecognitionOptions

_FILE_PATTERNS = ("validation_files", "test_files")


@dataclass(frozen=True, kw_only=True)
class Options(AudioReading, RecognitionOptions):
    """Train a speech recogniser. What is left unset follows from the cell and the data."""

    FIXED_BY_INIT = ("model_rate",)
    LISTS_OF_NAMES = ("validation_speakers", "test_speakers")
    FLAGS: ClassVar = {
        **dict.fromkeys(LISTS_OF_NAMES, Flag(list[str] | None, "SPEAKER ...")),
        **dict.fromkeys(("name_pattern", *_FILE_PATTERNS), Flag(str | None, "PATTERN")),
    }

    validation: Any = None
    """A fraction, taken by whole speakers if there are enough, or more data. By default a tenth."""
    test: Any = None
    """The same, but scored only once, at the end. By default a TFDS set's own, or none."""
    validation_speakers: Sequence[str] | None = None
    """Validate on the clips of these speakers, in place of `validation`."""
    test_speakers: Sequence[str] | None = None
    """Test on the clips of these speakers, in place of `test`."""
    validation_files: str | None = None
    """Validate on the files that match, such as dev/*, in place of `validation`."""
    test_files: str | None = None
    """Test on the files that match, such as *_[0-4].wav, in place of `test`."""
    bidirectional: bool = True
    """Read each clip in both directions. Turn it off for a model that can stream."""
    augment: float = 1.0
    """How strongly speed, voice, microphone, room and noise vary in training. 0 turns it off."""
    model_rate: int | None = None
    """The rate that all sound is resampled to. By default the data's, and at most 16,000."""

    def __post_init__(self) -> None:
        RecognitionOptions.__post_init__(self)
        AudioReading.__post_init__(self)
        self._check("model_rate", at_least=1000, at_most=48_000, whole=True)
        for name in _FILE_PATTERNS:
            if not isinstance(pattern := getattr(self, name), str | None) or pattern == "":
                raise InputError(f"{name}={pattern!r} cannot be used. Give a pattern, like dev/*.")
        self._check_parts("clips", "speakers", "files")
