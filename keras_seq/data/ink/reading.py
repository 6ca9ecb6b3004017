"""The options of reading ink."""

from dataclasses import dataclass

from keras_seq.data.records import check_strings
from keras_seq.data.text import check_encoding
from keras_seq.errors import check_choice


@dataclass(frozen=True, kw_only=True)
class InkReading:
    level: str | None = None
    """What one ink is: a UNIPEN level such as WORD, or symbol in InkML. By default the largest."""
    files: str | None = None
    """The files to read in a folder or an archive, such as data/6/*. A * also crosses folders."""
    y_up: bool | None = None
    """Whether y grows upward in the data. By default in UNIPEN, and where InkML says so."""
    id_column: str | None = None
    """In a table of points, the column that tells inks apart. Inferred from the usual names."""
    label_column: str | None = None
    """The column or JSON field of labels. Inferred from the usual names."""
    encoding: str = "utf-8"
    """How the files are encoded. XML names its own encoding."""

    def __post_init__(self) -> None:
        check_choice("y_up", self.y_up, (True, False, None))
        check_encoding(self.encoding)
        check_strings(self, "level", "files", "id_column", "label_column")
