"""The options of `tag`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from keras_seq.data.tagged.reading import TaggedReading
from keras_seq.errors import InputError
from keras_seq.tasks.base.cell_options import CellOptions
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import Flag, make_held_out_flags
from keras_seq.tasks.base.options import AlignedOptions


@dataclass(frozen=True, kw_only=True)
class Options(TaggedReading, CellOptions, AlignedOptions, InitOptions):
    """Train a tagger of tokens or spans. What is left unset follows from the cell and the data."""

    PATHS = (*CellOptions.PATHS, "vectors")
    FIXED_BY_INIT = ("dim", "bidirectional")
    DEFAULTS_FROM_INIT = ("token_column", "tag_column", "sentence_column", "tag_names", "scheme")
    FLAGS: ClassVar = {
        **make_held_out_flags("FRACTION|PATH|WORDS TAGS"),
        "vectors": Flag(str | None, "FILE|RUN"),
    }

    patience: int | None = None
    """Stop after this many validations in a row without a new best. None never stops early."""
    refit: bool = True
    """If the validation sentences are a fraction of the data, train on them at the end."""
    vectors: Any = None
    """Word vectors to read besides the learned ones: a file, a glove run or a WordVectors."""
    dim: int = 96
    """The width of the vectors that are learned for words and their characters."""
    adversarial: float | None = None
    """How far adversarial training moves a sentence's vectors. 0 is faster, but worse."""
    bidirectional: bool = True
    """Read each sentence in both directions. Without it the model is causal, and can stream."""

    def __post_init__(self) -> None:
        CellOptions.__post_init__(self)
        TaggedReading.__post_init__(self)
        self._check("dim", at_least=1, at_most=1000, whole=True)
        self._check("adversarial", at_least=0)
        if self.init and self.vectors is not None:
            raise InputError("The run to fine-tune has its word vectors. Leave vectors out.")
