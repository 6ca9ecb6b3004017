"""The options of `keras_seq.train`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.options import NOT_STORED, check_fractions
from keras_seq.tasks.base.training_options import TruncationOptions

METRIC_OPTIONS = ("metrics", "weighted_metrics")


@dataclass(frozen=True, kw_only=True)
class Options(TruncationOptions, InitOptions):
    """Train a Keras model of one's own on sequences."""

    FREE_ON_RESUME = (*TruncationOptions.FREE_ON_RESUME, *METRIC_OPTIONS, "callbacks")
    FLAGS: ClassVar = {}  # `train` has no command

    loss: str | Callable[..., Any] | None = None
    """A Keras loss, or its name. By default the one that the model was compiled with."""
    init: str | Path | None = None
    """An earlier run of `train`, whose weights the model starts from."""
    metrics: Any = None
    """A list of Keras metrics, their names, or functions. By default the compiled model's."""
    weighted_metrics: Any = None
    """The same, for metrics that use the sample weights."""
    sample_weight: Any = None
    """A factor on the loss of each sequence, or of each timestep."""
    class_weight: Any = None
    """A factor on the training loss of each class: a dict such as {0: 1, 1: 5}, or "balanced"."""
    callbacks: Any = None
    """A list of Keras callbacks."""
    validation: Any = 0.1
    """A fraction of the sequences, drawn at random, or more data. 0 for none."""
    test: Any = None
    """The same, but scored only once, at the end."""
    group_duplicates: bool = True
    """Keep sequences with equal inputs on one side of a split."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fractions(self.validation, self.test)
        if self.class_weight is not None and str(self.class_weight) != "balanced":
            object.__setattr__(self, "class_weight", _read_class_weight(self.class_weight))

    def stored(self) -> dict[str, Any]:
        stored = super().stored()
        if self.sample_weight is not None:
            stored["sample_weight"] = NOT_STORED
        if isinstance(self.class_weight, dict):  # the keys of JSON are strings
            stored["class_weight"] = {str(x): y for x, y in self.class_weight.items()}
        for name in METRIC_OPTIONS:
            if stored[name]:
                from keras_seq.tasks.custom.metrics import serialize_metrics

                stored[name] = serialize_metrics(getattr(self, name))
        return stored


def _read_class_weight(given: Any) -> dict[int, float]:
    if not isinstance(given, Mapping) or not all(
        re.fullmatch(r"-?\d+(\.0)?", str(x)) for x in given
    ):
        raise InputError(
            f"class_weight={given!r} cannot be used. Give 'balanced', or a dict from the numbers "
            "of classes to their weights, such as {0: 1, 1: 5}."
        )
    for label, weight in given.items():
        check_number(f"class_weight[{label}]", weight, at_least=0)
    return dict(sorted({int(float(label)): float(x) for label, x in given.items()}.items()))
