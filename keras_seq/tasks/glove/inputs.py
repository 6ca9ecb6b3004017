"""Reads or makes the counts of a `glove` run, and reads the questions that score it."""

import os
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from keras_seq.data.files import uncompressed_name
from keras_seq.data.storage import check_writable
from keras_seq.data.text import python_reference
from keras_seq.embeddings.count_files import is_counts, read_counts
from keras_seq.embeddings.counting import counted, read_tokens
from keras_seq.embeddings.counts import Counts, check_replaceable
from keras_seq.embeddings.questions import Questions
from keras_seq.embeddings.settings import Counting
from keras_seq.errors import InputError
from keras_seq.tasks.glove.options import Options


@dataclass(frozen=True)
class Inputs:
    options: Options  # with the minimum count filled in
    counts: Counts
    questions: dict[str, Questions]  # by the metrics' prefix


def read_inputs(data: Any, options: Options) -> Inputs:
    files = {"val": options.validation, "test": options.test}
    questions = {name: Questions.read(x, options.encoding) for name, x in files.items() if x}
    _check_outputs(data, options)
    if is_counts(data) or options.vocabulary is not None:
        _check_nothing_to_count(data, options)
        counts = read_counts(data, options.vocabulary, options.memory, options.encoding)
    else:
        text = python_reference() if data is None else data
        tokens = read_tokens(
            text, options.encoding, options, options.group_duplicates, options.normalize_unicode
        )
        if options.verbose:
            print(f"Counting the pairs of {tokens.count:,} tokens", file=sys.stderr, flush=True)
        options = options.filled(min_count=options.least_count(tokens.distinct_count))
        counts = counted(tokens, options)
    if options.save_counts:
        counts.save(options.save_counts)
    return Inputs(options, counts, questions)


def _check_outputs(data: Any, options: Options) -> None:
    if options.save_counts:
        check_writable("save_counts", Path(options.save_counts).expanduser(), folder=True)
        check_replaceable(Path(options.save_counts).expanduser())
    if not options.save_vectors:
        return
    check_writable("save_vectors", path := Path(options.save_vectors).expanduser(), folder=False)
    given = data, options.vocabulary, options.validation, options.test
    items = (x for one in given for x in (one if isinstance(one, list | tuple) else [one]))
    names = (os.path.expanduser(x) for x in items if isinstance(x, str | os.PathLike))  # noqa: PTH111
    inputs = map(os.path.realpath, filter(os.path.exists, names))  # Path raises on a listed text
    if path.exists() and any(map(path.resolve().is_relative_to, inputs)):
        raise InputError(f"save_vectors={path} is an input of this run. Choose another file.")


def _check_nothing_to_count(data: Any, options: Options) -> None:
    for option in fields(Counting):
        if option.name != "memory" and getattr(options, option.name) != option.default:
            raise InputError(
                f"{option.name} applies when text is counted, and this data is counts already. "
                f"Leave {option.name} out, or give the text."
            )
    listed = isinstance(data, list | tuple) and any(isinstance(x, str | os.PathLike) for x in data)
    named = isinstance(data, str | os.PathLike) and uncompressed_name(str(data)).suffix == ".txt"
    if data is None or listed or named:
        raise InputError("vocabulary names the rows of a matrix. With text, leave it out.")
