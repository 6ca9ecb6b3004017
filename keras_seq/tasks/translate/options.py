"""The options of `translate`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from keras_seq.data.pairs import PairReading, is_aligned
from keras_seq.errors import InputError, check_number
from keras_seq.tasks.options import RandomSplit, check_fractions
from keras_seq.tasks.recurrent_options import RecurrentOptions

MOST_CHARACTERS = 2000  # in a sentence
MOST_BEAM = 64
MOST_LENGTH_PENALTY = 5


@dataclass(frozen=True, kw_only=True)
class Options(PairReading, RecurrentOptions, RandomSplit):
    """Train a translator. What is left unset follows from the cell, the data and the budget."""

    FREE_ON_RESUME = (*RecurrentOptions.FREE_ON_RESUME, "beam", "length_penalty")

    cell: str | Callable[..., Any] | None = None
    """gru (the default), lstm, elman, jordan or reservoir; in Python also a function of `units`."""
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
    """The most SentencePiece pieces of each language."""
    max_length: int = 128
    """Leave out of training, and count, the pairs with more pieces than this on either side."""
    label_smoothing: float = 0.1
    """The share of each target's probability that is spread over all pieces."""
    scheduled_sampling: float = 0.0
    """The share of the decoder's inputs that come to be its own choices. 0 is teacher forcing."""
    beam: int = 5
    """The hypotheses that the search keeps. 1 is greedy."""
    length_penalty: float = 1.0
    """The larger, the more the search prefers long translations. 0 ranks by probability alone."""

    def __post_init__(self) -> None:
        RecurrentOptions.__post_init__(self)
        PairReading.__post_init__(self)
        check_fractions(self.validation, self.test)
        check_search(self.beam, self.length_penalty)
        self._check("units", least=2)
        self._check("vocab_size", least=8, most=64_000, whole=True)
        check_number("decoder_layers", self.decoder_layers, least=1, most=16, whole=True)
        check_number("max_length", self.max_length, least=1, most=MOST_CHARACTERS, whole=True)
        check_number("label_smoothing", self.label_smoothing, least=0, below=1)
        check_number("scheduled_sampling", self.scheduled_sampling, least=0, most=1)
        self.refuse_ridge("a translator's embeddings and attention learn by gradient descent")
        if self.cell == "window" or self.truncation is not None:
            name = "truncation" if self.truncation else "cell='window'"
            raise InputError(f"{name} is for next-step tasks, not for sentences. Leave it out.")

    def stored(self) -> dict[str, Any]:
        held = {"validation": self.validation, "test": self.test}
        files = {name: list(map(os.fspath, x)) for name, x in held.items() if is_aligned(x)}
        return super().stored() | files


def check_search(beam: object, length_penalty: object) -> None:
    check_number("beam", beam, least=1, most=MOST_BEAM, whole=True)
    check_number("length_penalty", length_penalty, least=0, most=MOST_LENGTH_PENALTY)
