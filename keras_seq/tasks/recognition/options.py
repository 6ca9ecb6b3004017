"""The options that `handwriting` and `speech` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.cell_options import RidgeOptions
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.options import RandomSplitOptions

FROM_LABELS = "labels"  # a value of `language_model`
HELD_OUT_PARTS = {"test": "test", "val": "validation"}  # their options, in the order of splitting

Mode = Literal["symbol", "text"]


@dataclass(frozen=True, kw_only=True)
class RecognitionOptions(RidgeOptions, RandomSplitOptions, InitOptions):
    """A subclass declares `bidirectional` and `augment` again, to describe them for its data."""

    FREE_ON_RESUME = (*RidgeOptions.FREE_ON_RESUME, "language_model", "words")
    FIXED_BY_INIT: ClassVar[tuple[str, ...]] = ("mode", "bidirectional")
    FINE_TUNING_RATE = 0.1
    PATHS = (*RidgeOptions.PATHS, "language_model", "words")
    LISTS_OF_PATHS = ("data", "validation", "test")
    FLAGS: ClassVar = {
        "language_model": Flag(str | None, "RUN|labels"),
        "words": Flag(str | None, "FILE"),
    }

    patience: int | None = None
    """Stop after this many validations in a row without a new best. By default, never early."""
    mode: Literal["symbol", "text"] | None = None
    """symbol picks one class, and text spells words and lines. By default inferred from labels."""
    bidirectional: bool = True
    augment: float = 1.0
    junk: float | None = None
    """For symbols: the share of each batch that is made-up input of no class. 0 turns it off."""
    language_model: str | Path | None = None
    """For text: a charlm run that guides a beam search, or "labels" to train one on the labels."""
    words: str | Path | Sequence[str] | None = None
    """For text: a file of words that the search prefers. In Python, also a list of them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("augment", self.augment, at_least=0, at_most=3)
        self._check("junk", at_least=0, at_most=0.5)
        self._check_path("language_model")
        if not isinstance(self.words, list | tuple):
            self._check_path("words")

    @property
    def requested_mode(self) -> Mode | None:
        """The mode that the options ask for. Without one, it is inferred from the labels."""
        return self.mode

    def _check_parts(self, items: str, people: str, *others: str) -> None:
        """Only one option may choose a part: `test`, `test_PEOPLE` or `test_OTHER`, for example."""
        for part in HELD_OUT_PARTS.values():
            name = f"{part}_{people}"
            if (listed := getattr(self, name)) is not None:
                if not isinstance(listed, list | tuple | set) or not listed:
                    raise InputError(f"{name}={listed!r} cannot be used. Give a list of {people}.")
                object.__setattr__(self, name, sorted(map(str, listed)))
            names = part, name, *(f"{part}_{other}" for other in others)
            if len(given := [x for x in names if getattr(self, x) is not None]) > 1:
                raise InputError(
                    f"{given[0]} and {given[1]} both choose the {part} {items}. Set only one."
                )
