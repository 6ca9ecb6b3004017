"""The options of reading audio."""

from dataclasses import dataclass

from keras_seq.data.audio.clip import check_rate
from keras_seq.data.audio.names import compiled
from keras_seq.data.records import check_columns, check_strings
from keras_seq.data.text import check_encoding
from keras_seq.errors import check_choice


@dataclass(frozen=True, kw_only=True)
class AudioReading:
    name_pattern: str | None = None
    """Where a file's name has its label and speaker: {label}_{speaker}_* reads 7_anna_0.wav."""
    files: str | None = None
    """The files to read in a folder or an archive, such as train/*. A * also crosses folders."""
    path_column: str | int | None = None
    """A table's column of audio files: a name, or a number from 0. Inferred where plain."""
    label_column: str | int | None = None
    """Its column of labels or transcripts. Inferred likewise."""
    speaker_column: str | int | None = None
    """Its column of speakers. Inferred from the usual names."""
    sample_rate: int | None = None
    """Samples a second in arrays that come without a rate. By default 16,000."""
    header: bool | None = None
    """Whether a table's first row names its columns. By default, if it has names such as path."""
    encoding: str = "utf-8"
    """How tables and transcripts are encoded."""

    def __post_init__(self) -> None:
        check_choice("header", self.header, (True, False, None))
        check_encoding(self.encoding)
        check_columns(self, "path_column", "label_column", "speaker_column")
        check_strings(self, "name_pattern", "files")
        if self.name_pattern is not None:
            compiled(self.name_pattern)
        if self.sample_rate is not None:
            check_rate(self.sample_rate, "sample_rate")
