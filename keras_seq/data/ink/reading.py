"""The options for reading ink."""

from dataclasses import dataclass

from keras_seq.data.options import check_options


@dataclass(frozen=True, kw_only=True)
class InkReading:
    level: str | None = None
    """What counts as one ink: a UNIPEN level such as WORD, or symbol in InkML. Default: largest."""
    files: str | None = None
    """A pattern for the files to read in a folder or archive, such as data/6/*. * matches / too."""
    y_up: bool | None = None
    """Whether y grows upward in the data. By default it does in UNIPEN, and where InkML says so."""
    id_column: str | None = None
    """In a table of points, the column that identifies each ink. Inferred from common names."""
    label_column: str | None = None
    """The column or JSON field of labels. Inferred from common names."""
    sheet: str | int | None = None
    """The sheet of a workbook: a name, or a number from 0. By default the first that has cells."""
    encoding: str = "utf-8"
    """The text encoding of the files. An XML file states its own."""

    def __post_init__(self) -> None:
        check_options(self, flags=["y_up"], strings=["level", "files", "id_column", "label_column"])
