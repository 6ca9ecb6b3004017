"""Reads the training, validation and test text."""

from dataclasses import dataclass
from typing import Any

from keras_seq.data import tfds
from keras_seq.data.corpus import Corpus
from keras_seq.data.text import TextSource, describe, python_reference
from keras_seq.errors import InputError
from keras_seq.tasks.charlm.options import Options
from keras_seq.tasks.options import is_fraction

LEAST_CHARACTERS = 100  # to train on
_MOST_DEFAULT_VALIDATION = 500_000  # characters; more would only take longer to score


@dataclass(frozen=True)
class Splits:
    train: Corpus
    validation: Corpus | None
    test: Corpus | None

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: text.fingerprint for name, text in vars(self).items() if text}


def read_splits(data: TextSource | None, options: Options) -> Splits:
    source = python_reference() if data is None else data
    train = Corpus.of(source, options.encoding, options.strip_lines)
    size = len(train)
    validation = options.validation
    if validation is None:
        validation = tfds.own_split(data, "validation") or min(0.1, _MOST_DEFAULT_VALIDATION / size)

    def held_out(wanted: Any) -> Corpus | None:
        nonlocal train
        if not is_fraction(wanted):
            return (
                None if wanted is None else Corpus.of(wanted, options.encoding, options.strip_lines)
            )
        length = min(len(train), size - int(size * (1 - wanted)))
        train, part = train.split_off(length)
        return part or None

    test, validation_text = held_out(options.test), held_out(validation)
    if len(train) < LEAST_CHARACTERS:
        listed = " In a list, a string is the text itself, and a file is a pathlib.Path."
        raise InputError(
            f"Too little text: {describe(source)} has {size:,} characters, which leaves "
            f"{len(train):,} to train on, and the minimum is {LEAST_CHARACTERS}. Give more text, "
            f"or hold less out with validation and test.{listed * isinstance(source, list)}"
        )
    return Splits(train, validation_text, test)
