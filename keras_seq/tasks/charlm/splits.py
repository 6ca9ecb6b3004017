"""Reads the training, validation and test text."""

from dataclasses import dataclass
from typing import Any

from keras_seq.data import tfds
from keras_seq.data.corpus import Corpus
from keras_seq.data.duplicates import Overlap
from keras_seq.data.passages import repeated_characters, split_off_new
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
    left_out: int  # characters, in later copies of held-out passages

    @property
    def texts(self) -> dict[str, Corpus]:
        parts = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: text for name, text in parts.items() if text}

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: text.fingerprint for name, text in self.texts.items()}

    @property
    def overlaps(self) -> dict[str, Overlap]:
        seen, found = [self.train], {}
        for name, text in (("val", self.validation), ("test", self.test)):
            if text:
                found[name] = Overlap(repeated_characters(text, *seen), len(text), "characters")
                seen.append(text)
        return found


def read_splits(data: TextSource | None, options: Options) -> Splits:
    source = python_reference() if data is None else data
    reading = options.encoding, options.strip_lines, options.normalize_unicode
    train = Corpus.of(source, *reading)
    size, left_out = len(train), 0
    split_off = split_off_new if options.group_duplicates else Corpus.split_off
    validation = options.validation
    if validation is None:
        validation = tfds.own_split(data, "validation") or min(0.1, _MOST_DEFAULT_VALIDATION / size)

    def held_out(wanted: Any) -> Corpus | None:
        nonlocal train, left_out
        if not is_fraction(wanted):
            return None if wanted is None else Corpus.of(wanted, *reading)
        before = len(train)
        train, part = split_off(train, min(before, size - int(size * (1 - wanted))))
        left_out += before - len(train) - len(part)
        return part or None

    test, validation_text = held_out(options.test), held_out(validation)
    if len(train) < LEAST_CHARACTERS:
        listed = " In a list, a string is the text itself, and a file is a pathlib.Path."
        raise InputError(
            f"Too little text: {describe(source)} has {size:,} characters, which leaves "
            f"{len(train):,} to train on, and the minimum is {LEAST_CHARACTERS}. Give more text, "
            f"or hold less out with validation and test.{listed * isinstance(source, list)}"
        )
    return Splits(train, validation_text, test, left_out)
