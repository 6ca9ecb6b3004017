"""The options of a task that reads each sequence as a symbol or as a text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.options import RandomSplit, check_fractions
from keras_seq.tasks.recurrent_options import RecurrentOptions

FROM_LABELS = "labels"
PARTS = {"test": "test", "val": "validation"}  # each held-out part's option, in the order taken

Mode = Literal["symbol", "text"]


@dataclass(frozen=True, kw_only=True)
class RecognitionOptions(RecurrentOptions, RandomSplit):
    """A task declares the fields without a description again, in its own words."""

    FREE_ON_RESUME = (*RecurrentOptions.FREE_ON_RESUME, "language_model", "words")

    cell: str | Callable[..., Any] | None = None
    """gru (the default), lstm, elman, jordan or reservoir; in Python also a function of `units`."""
    patience: int | None = None
    """Stop after this many validations in a row without a new best. By default, never early."""
    mode: Literal["symbol", "text"] | None = None
    validation: Any = None
    test: Any = None
    """The same, but scored only once, at the end. By default none."""
    bidirectional: bool = True
    augment: float = 1.0
    language_model: str | Path | None = None
    """For text: a charlm run that guides a beam search, or labels to learn one from the labels."""
    words: str | Path | Sequence[str] | None = None
    """For text: a file of words that the search prefers. In Python, also a list of them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fractions(self.validation, self.test)
        check_choice("mode", self.mode, ("symbol", "text", None))
        check_number("augment", self.augment, least=0, most=3)
        self._check_path("language_model")
        if not isinstance(self.words, list | tuple):
            self._check_path("words")
        if self.cell == "window" or self.truncation is not None:
            name = "truncation" if self.truncation else "cell='window'"
            raise InputError(
                f"{name} is for next-step tasks. A recogniser learns from whole sequences; leave "
                "it out."
            )

    def _check_parts(self, items: str, people: str, *others: str) -> None:
        """A part is chosen by its own option, by `PART_people`, or by one of `PART_others`."""
        for part in PARTS.values():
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
