"""Reads the training, validation and test text."""

from dataclasses import dataclass
from functools import partial

from keras_seq.data.splits import Overlap
from keras_seq.data.text.corpus import Corpus
from keras_seq.data.text.passages import count_repeated_characters, split_off_unseen
from keras_seq.data.text.reading import TextSource, describe_text, python_reference
from keras_seq.errors import InputError
from keras_seq.tasks.base.splits import PART_NAMES, Splits, split
from keras_seq.tasks.charlm.options import Options

MIN_CHARACTERS = 100  # to train on
_MAX_DEFAULT_VALIDATION = 500_000  # characters; more would only take longer to score


@dataclass(frozen=True, kw_only=True)
class CorpusSplits(Splits[Corpus]):
    left_out: int  # characters, in later copies of held-out passages


def read_splits(source: TextSource | None, options: Options) -> CorpusSplits:
    source = python_reference() if source is None else source
    read = partial(
        Corpus.load,
        encoding=options.encoding,
        strip_lines=options.strip_lines,
        normalize_unicode=options.normalize_unicode,
    )
    whole = read(source)
    size, left_out = len(whole), 0
    split_off = split_off_unseen if options.group_duplicates else Corpus.split_off

    def hold_out(text: Corpus, fraction: float) -> tuple[Corpus, Corpus]:
        nonlocal left_out
        rest, part = split_off(text, min(len(text), size - int(size * (1 - fraction))))
        left_out += len(text) - len(rest) - len(part)
        return rest, part

    default = min(0.1, _MAX_DEFAULT_VALIDATION / size)
    parts = split(whole, source, options, read=read, hold_out=hold_out, default_validation=default)
    if (remaining := len(parts["train"])) < MIN_CHARACTERS:
        hint = " In a list, a string is the text itself, and a file is a pathlib.Path."
        raise InputError(
            f"Too little text: {describe_text(source)} has {size:,} characters, which leaves "
            f"{remaining:,} to train on, and the minimum is {MIN_CHARACTERS}. Give more text, "
            f"or hold less out with validation and test.{hint if isinstance(source, list) else ''}"
        )
    return CorpusSplits(
        parts=parts,
        fingerprints={PART_NAMES[name]: text.fingerprint for name, text in parts.items()},
        overlaps=_count_overlaps(parts),
        left_out=left_out,
    )


def _count_overlaps(parts: dict[str, Corpus]) -> dict[str, Overlap]:
    """How much of each held-out text is also in the parts before it."""
    earlier: list[Corpus] = []
    overlaps = {}
    for name, text in parts.items():
        if earlier:
            overlaps[name] = Overlap(
                count_repeated_characters(text, *earlier), len(text), "characters"
            )
        earlier.append(text)
    return overlaps
