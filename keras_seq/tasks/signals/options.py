"""The options of `signals`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from keras_seq.data.signals import SignalReading
from keras_seq.tasks.base.cell_options import RidgeOptions
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import COLUMNS
from keras_seq.tasks.base.options import RandomSplitOptions
from keras_seq.tasks.base.training_options import TruncationOptions

# The options of reading that a run remembers for later files.
REMEMBERED = (
    *("target", "id_column", "group_column", "time_column", "day_first", "time_format"),
    *("missing_values", "timezone", "channels", "channels_first"),
)


@dataclass(frozen=True, kw_only=True)
class Options(SignalReading, RidgeOptions, TruncationOptions, RandomSplitOptions, InitOptions):
    """Train a model that gives a sequence of readings, or each step of it, a class or a number."""

    FIXED_BY_INIT = ("mode", "per_step", "channels", "blend")
    DEFAULTS_FROM_INIT = tuple(name for name in REMEMBERED if name != "channels")
    LISTS_OF_NAMES = ("id_column", "time_column", "channels", "missing_values")
    FLAGS: ClassVar = dict.fromkeys(("id_column", "time_column", "channels"), COLUMNS)

    validation: Any = None
    """A fraction of the data, or more data. By default a fifth, up to 2,000 sequences."""
    refit: bool = True
    """Learn from the held-out validation fraction too, once it has been scored."""
    blend: bool = True
    """Blend the trained network with a reservoir that has a ridge readout."""
    patience: int | None = None
    """Stop after this many validations in a row without a new best. By default, never."""
    ridge: float | None = None
    """The penalty λ of a ridge readout. By default the best by leave-one-out, or on validation."""

    def __post_init__(self) -> None:
        RidgeOptions.__post_init__(self)
        SignalReading.__post_init__(self)
