"""Reads or makes the counts of a `glove` run, and reads the questions that score it."""

import os
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from keras_seq.data.io.files import uncompressed_name
from keras_seq.data.io.storage import check_writable
from keras_seq.data.text.reading import python_reference, read_text
from keras_seq.embeddings.count_files import is_counts, read_counts
from keras_seq.embeddings.counting import count_pairs, read_tokens
from keras_seq.embeddings.counts import Counts, check_replaceable
from keras_seq.embeddings.evaluation import Questions
from keras_seq.embeddings.settings import CountingOptions
from keras_seq.errors import InputError
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.splits import Splits
from keras_seq.tasks.glove.options import Options

_START_SHOWN = 100_000  # characters


@dataclass(frozen=True, kw_only=True)
class GloveSplits(Splits[Any]):
    """The training part is a `Counts`, and the other parts are `Questions`."""

    min_count: int | None  # that the text was counted with; None if the data was counts


def is_text(source: Any, options: Options) -> bool:
    return not is_counts(source) and options.vocabulary is None


def read_splits(source: Any, options: Options) -> GloveSplits:
    files = {"val": options.validation, "test": options.test}
    questions = {name: Questions.read(x, options.encoding) for name, x in files.items() if x}
    _check_outputs(source, options)
    min_count = None
    if is_text(source, options):
        counts, min_count = _count_text(python_reference() if source is None else source, options)
    else:
        _check_nothing_to_count(source, options)
        counts = read_counts(source, options.vocabulary, options.memory, options.encoding)
    if options.save_counts:
        counts.save(options.save_counts)
    return GloveSplits(
        parts={"train": counts, **questions},
        fingerprints={"train": counts.fingerprint},
        min_count=min_count,
    )


def inspect_words(source: Any, options: Options) -> Inspection:
    """A text is not split into tokens, since the prose tokeniser is made of TensorFlow's ops."""
    if not is_text(source, options):
        counts = read_splits(source, options).train
        rows = list(zip(counts.words, counts.frequencies, strict=True))
        return Inspection({"Words": len(rows), "Pairs": len(counts)}, ("word", "count"), rows)
    start, characters, lines = "", 0, 0
    for piece in read_text(python_reference() if source is None else source, options.encoding):
        start += piece[: _START_SHOWN - len(start)]
        characters, lines = characters + len(piece), lines + piece.count("\n")
    facts = {"Characters": characters, "Line ends": lines}
    return Inspection(facts, ("line", "text"), list(enumerate(start.split("\n"), 1)))


def _count_text(text: Any, options: Options) -> tuple[Counts, int]:
    """The counts, and the `min_count` that was used."""
    tokens = read_tokens(
        text, options.encoding, options, options.group_duplicates, options.normalize_unicode
    )
    if options.verbose:
        print(f"Counting the pairs of {tokens.count:,} tokens", file=sys.stderr, flush=True)
    return count_pairs(tokens, options), options.choose_min_count(tokens.distinct_count)


def _check_outputs(source: Any, options: Options) -> None:
    if options.save_counts:
        folder = Path(options.save_counts).expanduser()
        check_writable("save_counts", folder, folder=True)
        check_replaceable(folder)
    if options.save_vectors:
        path = Path(options.save_vectors).expanduser()
        check_writable("save_vectors", path, folder=False)
        inputs = _find_paths(source, options.vocabulary, options.validation, options.test)
        if path.exists() and any(map(path.resolve().is_relative_to, inputs)):
            raise InputError(f"save_vectors={path} is an input of this run. Choose another file.")


def _find_paths(*values: Any) -> list[str]:
    """The files and folders that exist among `values`, and in those that are lists."""
    items = (x for value in values for x in (value if isinstance(value, list | tuple) else [value]))
    # A list may hold long texts, on which Path would raise.
    names = (os.path.expanduser(x) for x in items if isinstance(x, str | os.PathLike))  # noqa: PTH111
    return list(map(os.path.realpath, filter(os.path.exists, names)))


def _check_nothing_to_count(source: Any, options: Options) -> None:
    exempt = ("memory", *(options.DEFAULTS_FROM_INIT if options.init else ()))
    for option in fields(CountingOptions):
        if option.name not in exempt and getattr(options, option.name) != option.default:
            raise InputError(
                f"{option.name} applies when text is counted, and this data is counts already. "
                f"Leave {option.name} out, or give the text."
            )
    if isinstance(source, list | tuple):
        looks_like_text = any(isinstance(item, str | os.PathLike) for item in source)
    elif isinstance(source, str | os.PathLike):
        looks_like_text = uncompressed_name(str(source)).suffix == ".txt"
    else:
        looks_like_text = source is None
    if looks_like_text:
        raise InputError("vocabulary names the rows of a matrix. With text, leave it out.")
