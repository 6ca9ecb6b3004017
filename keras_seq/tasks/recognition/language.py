"""Makes the beam search's language model and word list, and stores them with the run."""

import json
import math
import os
import re
import string
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from keras_seq import tasks
from keras_seq.data.io.lines import file_lines
from keras_seq.data.io.storage import atomic_write, find_stored, remove
from keras_seq.data.text.unicode import to_nfc
from keras_seq.decoding.language import Decoder
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder
from keras_seq.runs.model_file import load_model
from keras_seq.tasks.recognition.options import FROM_LABELS

MAX_WORDS = 2_000_000
_BETWEEN_WORDS = re.compile(r"[;|]|(?<!\d),|,(?!\d)")  # 1,000 is one word
_MIN_CHARACTERS = 20_000  # labels are repeated up to this, which is enough for any `charlm` run


def make_decoder(options: Any, characters: Sequence[str], labels: list[str]) -> Decoder:
    """The decoder that `words` and `language_model` ask for. `labels` are the training labels."""
    words = read_words(options.words, options.encoding) if options.words is not None else []
    model, counts = None, {}
    if options.language_model == FROM_LABELS:
        model, counts = train_language_model(labels, options.seed), _count_words(labels)
    elif options.language_model:
        folder = RunFolder(options.language_model)
        if not folder.record.exists() or folder.read().task != "charlm":
            raise InputError(
                f"language_model is {folder.path}, which is not a charlm run. Give one, or "
                f"{FROM_LABELS!r} to learn one from the training labels."
            )
        model = load_model(folder.model)
    frequencies = _compute_frequencies(labels, characters) if model is not None else []
    return Decoder(characters, model, words, frequencies=frequencies, counts=counts)


def describe_words(decoder: Decoder, labels: list[str]) -> list[str]:
    if not decoder.words:
        return []
    listed = {word.casefold() for word in decoder.words}
    words = " ".join(labels).casefold().split()
    share = np.mean([word in listed or word.strip(string.punctuation) in listed for word in words])
    return [f"Words: {len(listed):,} listed, which cover {share:.0%} of the training labels' words"]


def save_decoder(decoder: Decoder, folder: RunFolder) -> None:
    if not decoder.has_language:
        remove(folder.language)
        return
    with atomic_write(folder.language) as partial:
        partial.mkdir()
        (partial / "search.json").write_text(decoder.to_json(), encoding="utf-8")
        if decoder.model is not None:
            decoder.model.save(partial / "model.keras")


def load_decoder(folder: RunFolder, characters: Sequence[str]) -> Decoder:
    if not (directory := find_stored(folder.language)).exists():
        return Decoder(characters)
    path, model_path = directory / "search.json", directory / "model.keras"
    model = load_model(model_path) if model_path.exists() else None
    try:
        return Decoder(characters, model, **json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Resume the run to write it again."
        ) from error


def read_words(source: Any, encoding: str) -> list[str]:
    is_path = isinstance(source, str | os.PathLike)
    if is_path and not Path(source).exists():
        raise InputError(f"words is {source}, and there is no such file. Give a file of words.")
    lines = (line for _, line in file_lines(source, encoding)) if is_path else map(str, source)
    name, words = str(source) if is_path else "The list of words", set()
    for line in lines:
        words.update(_BETWEEN_WORDS.sub(" ", to_nfc(line)).split())
        if len(words) > MAX_WORDS:
            raise InputError(f"{name} is past the limit of {MAX_WORDS:,} words. Give fewer.")
    if not words:
        raise InputError(f"{name} has no words. Write one on each line, or leave words out.")
    return sorted(words)


def _compute_frequencies(labels: list[str], characters: Sequence[str]) -> list[float]:
    counts = Counter("".join(label + "\n" for label in labels))
    counts.update(set(characters) - counts.keys())  # a fine-tuned model has others too
    return [counts[x] / counts.total() for x in ("\n", *characters)]


def _count_words(labels: list[str]) -> dict[str, float]:
    """Roots, as in `train_language_model`. They are stored, so a word of one label is left out."""
    counts = Counter(word for label in labels for word in set(label.split()))
    return {word: round(count**0.5, 2) for word, count in sorted(counts.items()) if count > 1}


def train_language_model(labels: list[str], seed: int) -> Any:
    """A small `charlm` network, trained on the labels."""
    # n copies of a label count as sqrt(n), since they are mostly one prompt given to many people.
    lines = [label for label, count in Counter(labels).items() for _ in range(round(count**0.5))]
    copies = math.ceil(_MIN_CHARACTERS / sum(len(line) + 1 for line in lines))
    text = "".join(line + "\n" for line in np.random.default_rng(seed).permutation(lines * copies))
    steps = int(np.clip(15 * len(text) / copies / 1024, 60, 4000))
    size = {"units": 192, "batch_size": 32, "truncation": 32, "steps": steps, "validation": 0}
    charlm = tasks.get("charlm")
    with (
        TemporaryDirectory() as out,
        charlm.start(out=out, seed=seed, verbose=False, **size) as run,
    ):
        plan = run.plan(run.read([text]))
        run.train(plan, previews=False)
    return plan.job.model
