"""The options of `handwriting`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from keras_seq.data.ink import InkReading
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.options import check_fractions
from keras_seq.tasks.recurrent_options import RecurrentOptions

FROM_LABELS = "labels"


@dataclass(frozen=True, kw_only=True)
class Options(InkReading, RecurrentOptions):
    """Train a handwriting recogniser. What is left unset follows from the cell and the data."""

    FREE_ON_RESUME = (*RecurrentOptions.FREE_ON_RESUME, "language_model", "words")
    LISTS_OF_NAMES = ("validation_writers", "test_writers")

    cell: str | Callable[..., Any] | None = None
    """gru (the default), lstm, elman, jordan or reservoir; in Python also a function of `units`."""
    patience: int | None = None
    """Stop after this many validations in a row without a new best. By default, never early."""
    mode: Literal["symbol", "text"] | None = None
    """symbol gives one label an ink, and text spells words and lines. By default the labels say."""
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
    """How strongly inks are slanted, rotated, stretched and jittered in training; 0 for not."""
    language_model: str | Path | None = None
    """For text: a charlm run that guides a beam search, or labels to learn one from the labels."""
    words: str | Path | Sequence[str] | None = None
    """For text: a file of words that the search prefers. In Python, also a list of them."""

    def __post_init__(self) -> None:
        RecurrentOptions.__post_init__(self)
        InkReading.__post_init__(self)
        check_fractions(self.validation, self.test)
        check_choice("mode", self.mode, ("symbol", "text", None))
        check_choice("bidirectional", self.bidirectional, (True, False))
        check_number("augment", self.augment, least=0, most=3)
        self._check_path("language_model")
        if not isinstance(self.words, list | tuple):
            self._check_path("words")
        if self.cell == "window" or self.truncation is not None:
            name = "truncation" if self.truncation else "cell='window'"
            raise InputError(f"{name} is for next-step tasks. An ink is read whole; leave it out.")
        for part in ("validation", "test"):
            self._check_writers(part, f"{part}_writers")

    def _check_writers(self, part: str, name: str) -> None:
        if (writers := getattr(self, name)) is None:
            return
        if not isinstance(writers, list | tuple | set) or not writers:
            raise InputError(f"{name}={writers!r} cannot be used. Give a list of writers.")
        if getattr(self, part) is not None:
            raise InputError(f"{part} and {name} both choose the {part} inks. Set only one.")
        object.__setattr__(self, name, sorted(map(str, writers)))
