"""The options of `translate`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from keras_seq.data.text.pairs import PairReading
from keras_seq.errors import check_number
from keras_seq.tasks.base.cell_options import CellOptions
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import make_held_out_flags
from keras_seq.tasks.base.options import AlignedOptions

MAX_CHARACTERS = 2000  # in a sentence
MAX_BEAM = 64
MAX_LENGTH_PENALTY = 5


@dataclass(frozen=True, kw_only=True)
class Options(PairReading, CellOptions, AlignedOptions, InitOptions):
    """Train a translator. What is left unset follows from the cell, the data and the budget."""

    FREE_ON_RESUME = (*CellOptions.FREE_ON_RESUME, "beam", "length_penalty")
    FIXED_BY_INIT = ("decoder_layers", "vocab_size")
    DEFAULTS_FROM_INIT = ("source_column", "target_column", "max_length", "beam", "length_penalty")
    FINE_TUNING_RATE = 0.1  # it learns as much as at 0.3, and forgets less
    FLAGS: ClassVar = make_held_out_flags("FRACTION|TABLE|SOURCES TARGETS")

    units: int | None = None
    """The width of the embeddings and the decoder. Each direction of the encoder has half."""
    layers: int | None = None
    """How many layers the encoder has."""
    decoder_layers: int = 1
    """How many layers the decoder has, each with its own attention."""
    patience: int | None = None
    """Stop after this many validations in a row without a new best. By default, never early."""
    validation: Any = None
    """A fraction, or more data. By default a TFDS set's own, or a twentieth up to 1,000."""
    test: Any = None
    """The same, but scored only once, at the end. By default a TFDS set's own, or none."""
    vocab_size: int | None = None
    """The largest size of each language's SentencePiece vocabulary."""
    max_length: int = 128
    """Training skips the pairs with more pieces than this on either side, and warns of them."""
    label_smoothing: float = 0.1
    """The share of each target's probability that is spread over all pieces."""
    scheduled_sampling: float = 0.0
    """The share of the decoder's inputs that are its own predictions. 0 is teacher forcing."""
    beam: int = 5
    """How many hypotheses the beam search keeps. 1 is greedy."""
    length_penalty: float = 1.0
    """Higher favours longer translations. 0 ranks by probability alone."""

    def __post_init__(self) -> None:
        CellOptions.__post_init__(self)
        PairReading.__post_init__(self)
        check_search(self.beam, self.length_penalty)
        self._check("units", at_least=2)
        self._check("vocab_size", at_least=8, at_most=64_000, whole=True)
        check_number("decoder_layers", self.decoder_layers, at_least=1, at_most=16, whole=True)
        check_number("max_length", self.max_length, at_least=1, at_most=MAX_CHARACTERS, whole=True)
        check_number("label_smoothing", self.label_smoothing, at_least=0, below=1)
        check_number("scheduled_sampling", self.scheduled_sampling, at_least=0, at_most=1)


def check_search(beam: object, length_penalty: object) -> None:
    check_number("beam", beam, at_least=1, at_most=MAX_BEAM, whole=True)
    check_number("length_penalty", length_penalty, at_least=0, at_most=MAX_LENGTH_PENALTY)
