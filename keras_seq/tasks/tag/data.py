"""Reads all that a `tag` run learns from, and holds out validation and test sentences."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

from keras_seq._formatting import format_count, shorten
from keras_seq.data.splits import text_key
from keras_seq.data.tagged.reading import read_tagged
from keras_seq.data.tagged.schemes import detect_scheme
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.embeddings.vectors import WordVectors
from keras_seq.errors import InputError
from keras_seq.tasks.base.inspection import FIRST_ROWS, Inspection
from keras_seq.tasks.base.splits import Splits, split_examples
from keras_seq.tasks.base.vectors import fingerprint_vectors, load_vectors
from keras_seq.tasks.tag.options import Options
from keras_seq.tasks.tag.tag_set import TagSet

MAX_TAGS = 2000  # the CRF takes time in proportion to their square
_PIECE = 150  # tokens


@dataclass(frozen=True, kw_only=True)
class TagSplits(Splits[list[Sentence]]):
    tag_set: TagSet
    vectors: WordVectors | None


def read_splits(source: Any, options: Options) -> TagSplits:
    read = partial(read_tagged, reading=options)
    # The content has no place, so that a run resumes after its data has moved.
    splits = split_examples(source, options, read, make_key, "sentences", content=lambda x: x[:2])
    vectors = None if options.vectors is None else load_vectors(options.vectors)
    if vectors is not None:
        splits.fingerprints["vectors"] = fingerprint_vectors(vectors)
    return TagSplits(**vars(splits), tag_set=_find_tag_set(splits, options), vectors=vectors)


def _find_tag_set(splits: Splits[list[Sentence]], options: Options) -> TagSet:
    own = splits.train + (splits.val if splits.val and splits.val_from_train else [])
    tag_set = TagSet([], detect_scheme(own, options.scheme))
    if design := options.init and options.read_earlier_config().get("design"):
        if design["scheme"] == "plain" and tag_set.has_spans:
            raise InputError(
                f"{own[0].place}: these tags mark spans, and those of the run to fine-tune do not. "
                "Train a new model without init."
            )
        tag_set = TagSet(design["tags"], design["scheme"])
    for part in splits.parts.values():
        tag_set.check(part, options.scheme)
    tag_set = tag_set.extend(sentence.tags for sentence in own)
    if not 1 < len(tag_set.tags) <= MAX_TAGS:
        names = shorten(", ".join(map(repr, tag_set.tags)), 80)
        raise InputError(
            f"The data has {format_count(len(tag_set.tags), 'distinct tag')} ({names}), as from "
            f"{own[0].place}. A tagger needs from 2 to {MAX_TAGS:,}. If these are not the tags, "
            "set tag_column."
        )
    return tag_set


def cut_long_sentences(sentences: list[Sentence], tag_set: TagSet) -> list[Sentence]:
    """For training, since a document as one sentence would give few and huge steps."""
    pieces = []
    for sentence in sentences:
        tags, start = tag_set.to_bio(sentence.tags), 0
        for cut in range(len(tags) - _PIECE // 2):
            is_in_span = tag_set.has_spans and tags[cut].startswith("I")
            if cut - start >= _PIECE and not is_in_span:
                pieces.append(Sentence(sentence.tokens[start:cut], tuple(tags[start:cut])))
                start = cut
        pieces.append(Sentence(sentence.tokens[start:], tuple(tags[start:])))
    return pieces


def make_key(sentence: Sentence) -> bytes:
    return text_key(" ".join(sentence.tokens))


def format_sentence(sentence: Sentence) -> str:
    return " ".join(map("/".join, zip(sentence.tokens, sentence.tags, strict=True)))


def inspect_sentences(data: TagSplits) -> Inspection:
    facts = {
        "Sentences": data.describe(),
        "Tokens": data.describe(lambda part: sum(len(x.tokens) for x in part)),
        "Scheme": data.tag_set.scheme,
        "Most frequent": Counter(tag for sentence in data.train for tag in sentence.tags),
    }
    rows = [(x.place, format_sentence(x)) for x in data.train[:FIRST_ROWS]]
    return Inspection(facts, ("place", "sentence"), rows)
