"""The options for reading audio."""

from dataclasses import dataclass

from keras_seq.data.audio.clip import check_rate
from keras_seq.data.audio.labels import compile_pattern
from keras_seq.data.options import TableReading, check_options


@dataclass(frozen=True, kw_only=True)
class AudioReading(TableReading):
    name_pattern: str | None = None
    """Where file names hold the label and speaker: {label}_{speaker}_* matches 7_anna_0.wav."""
    files: str | None = None
    """A pattern for the files to read in a folder or archive, such as train/*. * matches / too."""
    path_column: str | int | None = None
    """A table's column of audio files: a name, or a number from 0. Inferred by default."""
    label_column: str | int | None = None
    """A table's column of labels or transcripts. Inferred by default."""
    speaker_column: str | int | None = None
    """A table's column of speakers. Inferred from common names."""
    sample_rate: int | None = None
    """The sample rate of arrays that are given without one. By default 16,000."""

    def __post_init__(self) -> None:
        columns = "path_column", "label_column", "speaker_column"
        check_options(self, flags=["header"], columns=columns, strings=["name_pattern", "files"])
        if self.name_pattern is not None:
            compile_pattern(self.name_pattern)
        if self.sample_rate is not None:
            check_rate(self.sample_rate, "sample_rate")
