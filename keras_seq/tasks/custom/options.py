"""The options of `keras_seq.train`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from keras_seq.tasks.base.options import check_fractions
from keras_seq.tasks.base.training_options import TruncationOptions


@dataclass(frozen=True, kw_only=True)
class Options(TruncationOptions):
    """Train a Keras model of one's own on sequences."""

    loss: str | Callable[..., Any] | None = None
    """A Keras loss, or its name. By default the one that the model was compiled with."""
    validation: Any = 0.1
    """A fraction of the sequences, drawn at random, or more data. 0 for none."""
    test: Any = None
    """The same, but scored only once, at the end."""
    group_duplicates: bool = True
    """Keep sequences with equal inputs on one side of a split."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fractions(self.validation, self.test)
