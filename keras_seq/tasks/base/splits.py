"""A task's training, validation and test data, and the one rule for dividing it."""

import hashlib
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any, Generic, TypeVar

import numpy as np

from keras_seq.data.io import tfds
from keras_seq.data.splits import Overlap, count_overlaps, draw_groups, draw_held_out
from keras_seq.errors import InputError
from keras_seq.tasks.base.options import RandomSplitOptions, is_fraction

DataT = TypeVar("DataT")
Example = TypeVar("Example")

# The prefix of each part's metrics, and the word for it in options and messages.
PART_NAMES = {"train": "train", "val": "validation", "test": "test"}


@dataclass(frozen=True, kw_only=True)
class Splits(Generic[DataT]):
    """What `Task.read` gives. A task that reads more than its parts adds fields in a subclass."""

    parts: Mapping[str, DataT]  # "train", and then "val" and "test" if there are any
    fingerprints: dict[str, str]  # a run resumes only on data that gives the same
    overlaps: Mapping[str, Overlap] = field(default_factory=dict)  # of "val" and "test"
    keys: Mapping[str, Sequence[Hashable]] = field(default_factory=dict)  # of each part's examples
    val_from_train: bool = False  # it was held out of the training data, so a refit may use it

    @property
    def train(self) -> DataT:
        return self.parts["train"]

    @property
    def val(self) -> DataT | None:
        return self.parts.get("val")

    @property
    def held_out(self) -> dict[str, DataT]:
        return {name: part for name, part in self.parts.items() if name != "train"}

    @property
    def export_examples(self) -> DataT:
        """The data on which a run's export is compared with its model. Never the test data."""
        return self.parts.get("val", self.train)

    def describe(self, count: Callable[[DataT], int] = len) -> str:  # type: ignore[assignment]
        """Such as "train 900, validation 100"."""
        return ", ".join(f"{PART_NAMES[name]} {count(x):,}" for name, x in self.parts.items())


def split(
    train: DataT,
    source: Any,
    options: Any,
    *,
    read: Callable[[Any], DataT],
    hold_out: Callable[[DataT, float], tuple[DataT, DataT]],
    default_validation: float,
    chosen: Mapping[str, DataT] | None = None,
) -> dict[str, DataT]:
    """The parts that the options `test` and `validation` ask for. Empty parts are left out.

    Each option is a fraction or more data. Left unset, it is a TFDS set's own split if there is
    one. Otherwise there is no test data, and `default_validation` is held out.

    Args:
        train: All of `source`, as `read` gives it.
        source: The data that the user named.
        options: Have `validation` and `test`.
        read: Reads more data.
        hold_out: Takes a fraction of the whole off what is left, and gives the rest and the part.
        default_validation: A fraction.
        chosen: Parts that the task has already taken off `train`, such as by writer.
    """
    held = dict(chosen or {})
    for name, default in (("test", None), ("val", default_validation)):
        if name in held:
            continue
        wanted = getattr(options, PART_NAMES[name])
        if wanted is None:
            if (own := _read_own_split(source, PART_NAMES[name], read)) is not None:
                held[name] = own
                continue
            wanted = default
        if wanted is not None and not is_fraction(wanted):
            held[name] = read(wanted)
        elif wanted:
            train, held[name] = hold_out(train, wanted)
    return {"train": train} | {name: held[name] for name in ("val", "test") if held.get(name)}


def is_validation_drawn(source: Any, options: Any) -> bool:
    """Whether `split` takes the validation data off the training data."""
    if options.validation is None:
        return not tfds.find_split(source, "validation")
    return is_fraction(options.validation)


def _read_own_split(source: Any, name: str, read: Callable[[Any], DataT]) -> DataT | None:
    if not (own := tfds.find_split(source, name)):
        return None
    try:
        return read(own)
    except InputError as error:
        if name != "test":
            raise
        # Many sets, such as GLUE's, keep their test labels secret.
        warnings.warn(f"The set's own test split is not used. {error}", stacklevel=2)
        return None


def split_examples(
    source: Any,
    options: Any,
    read: Callable[[Any], Sequence[Example]],
    key: Callable[[Example], Hashable] = repr,
    unit: str = "examples",
    content: Callable[[Example], Any] = lambda example: example,
) -> Splits[list[Example]]:
    """Read a list of examples and split it at random, by default with a tenth for validation.

    Examples with an equal `key` stay on one side. Their fingerprint is that of the `repr` of
    their `content`.
    """

    if not isinstance(options, RandomSplitOptions):
        raise InputError("split_examples needs options that subclass RandomSplitOptions.")

    def read_some(data: Any) -> list[Example]:
        if not (found := list(read(data))):
            raise InputError(f"{data!s:.200} has no {unit}. Give other data.")
        return found

    examples = read_some(source)

    def hold_out(rest: list[Example], fraction: float) -> tuple[list[Example], list[Example]]:
        size = round(fraction * len(examples))
        draw = partial(draw_groups, size=size, seed=options.seed_of_split)
        held = draw_held_out(draw, map(key, rest), options.group_duplicates)
        held = options.release_seen(held, map(key, rest))
        return list(compress(rest, ~held)), list(compress(rest, held))

    parts = split(
        examples,
        source,
        options,
        read=read_some,
        hold_out=hold_out,
        default_validation=0.1,
    )
    keys = {name: list(map(key, part)) for name, part in parts.items()}
    return Splits(
        parts=parts,
        fingerprints={name: fingerprint(map(content, part)) for name, part in parts.items()},
        overlaps=count_overlaps(keys, unit),
        keys=keys,
        val_from_train=is_validation_drawn(source, options),
    )


def fingerprint(examples: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    with np.printoptions(threshold=2**62, floatmode="unique"):  # or an array's repr is cut short
        for example in examples:
            digest.update(ascii(example).encode())
    return digest.hexdigest()
