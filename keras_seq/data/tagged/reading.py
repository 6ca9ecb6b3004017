"""Reads tagged sentences from a file, a folder, two aligned files or memory."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, cast

from keras_seq.data.checks import check_limit, warn
from keras_seq.data.examples import ExampleForm
from keras_seq.data.io import files
from keras_seq.data.tables.memory import read_in_memory
from keras_seq.data.tables.table import Table
from keras_seq.data.tagged.formats import read_file
from keras_seq.data.tagged.offsets import are_offsets, tag_text
from keras_seq.data.tagged.options import TaggedReading
from keras_seq.data.tagged.schemes import IO_OUTSIDE, are_span_tags, has_spans, respell_tags
from keras_seq.data.tagged.sentence import (
    LISTS,
    Sentence,
    Untagged,
    check_tag_count,
    make_sentence,
    split_words,
)
from keras_seq.data.tagged.tables import read_table
from keras_seq.data.text.aligned import describe_pairs, is_aligned, read_aligned
from keras_seq.errors import InputError

__all__ = ["TaggedReading", "Untagged", "read_tagged", "read_untagged"]

MAX_TOKENS = 50_000_000
_LONG_SENTENCE = 200  # tokens
_FORMS = (
    "Give a path, two aligned files as (words_path, tags_path), a list of (tokens, tags) pairs, "
    "a tuple (all_tokens, all_tags) or a DataFrame."
)
_WORDS_FILE = re.compile(r"(?<=seq\.)in\b|(?<![a-z])(words|tokens|sentences|text)(?![a-z])")
_TAGS_FILES = ("out", "tags", "labels")


def read_tagged(source: Any, reading: TaggedReading) -> list[Sentence]:
    """At least one sentence. Each has at least one token, and a tag for each."""
    sentences, size = [], 0
    for sentence in cast(Iterator[Sentence], _read_source(source, reading)):
        check_tag_count(sentence)
        check_limit(sentence.place, size := size + len(sentence.tokens), MAX_TOKENS, "tokens")
        if sentence.tokens:
            sentences.append(_name_tags(sentence, reading.tag_names))
    if not sentences:
        raise InputError(f"{describe_pairs(source)} holds no sentences. Give at least one.")
    sentences = respell_tags(_drop_intents(sentences), reading.scheme)
    _check_plausible(describe_pairs(source), sentences, reading)
    return sentences


def read_untagged(name: str, stream: IO[bytes], reading: TaggedReading) -> Iterator[Untagged]:
    """Stream the sentences of one file, and ignore any tags. A blank line of raw text counts."""
    for x in read_file(name, stream, reading, tagged=False):
        yield x if isinstance(x, Untagged) else Untagged(x.place, x.lines[0], list(x.tokens))


def _name_tags(sentence: Sentence, names: list[str] | None) -> Sentence:
    if not names or not any(map(str.isdecimal, sentence.tags)):
        return sentence
    by_number = {str(number): name for number, name in enumerate(names) if name}
    for index, tag in enumerate(sentence.tags):
        if tag not in by_number:
            raise InputError(
                f"{sentence.place_of(index)}: the tag {tag:.60} has no name. Give tag_names one "
                "for each number, from 0."
            )
    return sentence._replace(tags=tuple(by_number[tag] for tag in sentence.tags))


def _drop_intents(sentences: list[Sentence]) -> list[Sentence]:
    """ATIS is often written as BOS ... EOS, with the sentence's intent as the tag of EOS."""
    is_framed = all(x.tokens[0] == "BOS" and x.tokens[2:][-1:] == ("EOS",) for x in sentences)
    if not is_framed or any(x.tags[-1] == x.tags[0] for x in sentences):
        return sentences
    warn(
        f"{sentences[0].place}: BOS and EOS are left out of each sentence, and so is the tag of "
        f"EOS, such as {sentences[0].tags[-1]!r:.60}. To learn intents, use the task classify."
    )
    return [Sentence(x.tokens[1:-1], x.tags[1:-1], x.place, x.lines[1:-1]) for x in sentences]


def _check_plausible(name: str, sentences: list[Sentence], reading: TaggedReading) -> None:
    """Catch data that was read without an error, but hardly as it was meant."""
    words = {word for sentence in sentences for word in sentence.tokens}
    if are_span_tags(words) and any(word.startswith("B-") for word in words):
        raise InputError(
            f"{sentences[0].place}: the words look like tags. Give the words first, or set "
            "token_column and tag_column."
        )
    longest = max(len(x.tokens) for x in sentences)
    if longest == 1 and len(sentences) > 1:
        warn(f"{name}: each sentence has one word. Check what separates the sentences.")
    if longest > _LONG_SENTENCE and len(sentences) == 1 and sentences[0].lines[1:]:
        warn(
            f"{name} is read as one sentence of {longest:,} words. Put a blank line between "
            "sentences or, in a table, set sentence_column."
        )
    counts = Counter(tag for x in sentences for tag in x.tags)
    if reading.scheme or has_spans(set(counts)):
        return
    if all(map(str.isdecimal, counts)):
        warn(
            f"{name}: the tags are numbers, which show no spans. Set tag_names to what they stand "
            "for, such as O, B-PER and I-PER. Set scheme to 'plain' to keep them."
        )
        return
    has_names = any(len(tag) > 1 for tag in counts)  # among single letters, O is just one more
    if has_names and max(counts[x] for x in IO_OUTSIDE) == max(counts.values()):
        warn(
            f"{name}: the commonest tag is O, but the others have no B- or I-, so they are read as "
            "marking no spans. Set scheme to 'io' to read each run of a tag as a span, or to "
            "'plain' to keep them."
        )


def _read_source(source: Any, reading: TaggedReading) -> Iterator[Sentence | Untagged]:
    if is_aligned(source):
        for line in read_aligned(source, reading.encoding):
            yield make_sentence(*line)
    elif isinstance(source, str | os.PathLike):
        yield from _read_path(files.require_path(source), reading)
    elif isinstance(
        items := read_in_memory(_EXAMPLE.zip_columns(source), "tagged sentences", _FORMS), Table
    ):
        yield from read_table([items], reading, tagged=True)
    else:
        yield from _read_items([item for _, item in items])


def _are_tagged(words: Any, tags: Any) -> bool:
    if isinstance(words, str) and (isinstance(tags, Mapping) or are_offsets(words, tags)):
        return True
    words, tags = (split_words(x) if isinstance(x, str) else x for x in (words, tags))
    return isinstance(words, LISTS) and isinstance(tags, LISTS) and len(words) == len(tags)


_EXAMPLE = ExampleForm(_are_tagged, types=(tuple,))


def _read_items(items: list[Any]) -> Iterator[Sentence]:
    def has_word_pairs(item: Any) -> bool:  # a sentence as NLTK gives it
        return isinstance(item, list) and all(
            isinstance(x, tuple) and len(x) == 2 and isinstance(x[0], str) for x in item
        )

    by_word = all(map(has_word_pairs, items))
    warned: list[str] = []
    for index, item in enumerate(items):
        place = f"the list, item {index}"
        if by_word:
            yield make_sentence([x for x, _ in item], [x for _, x in item], place)
        elif isinstance(item, Sentence):
            yield item._replace(place=item.place or place)
        elif not isinstance(item, LISTS) or len(item) != 2:
            raise InputError(f"Item {index} of the list is {item!r:.60}. {_FORMS}")
        else:
            words, tags = item
            tags = tags.get("entities", tags) if isinstance(tags, Mapping) else tags  # as in spaCy
            if are_offsets(words, tags):
                yield tag_text(words, tags, place, warned)
            else:
                yield make_sentence(words, tags, place)


def _read_path(path: Path, reading: TaggedReading) -> Iterator[Sentence | Untagged]:
    names = files.list_data_files(path)
    root = os.path.commonpath(names) if names else ""
    parts = sorted({Path(x).relative_to(root).parts[0] for x in names if x != root})
    if files.are_split_names(parts):
        raise InputError(
            f"{path} holds {', '.join(parts[:8])}, which look like splits. Give the training data "
            "itself, and the rest as validation and test."
        )
    if pairs := _pair_files(names):
        if not path.is_dir():
            raise InputError(f"{path} holds aligned files. Unpack it, and give the folder.")
        paired = {name for pair in pairs for name in pair}
        # ATIS and its like have each sentence's intent in a file named label.
        if others := [x for x in names if x not in paired and Path(x).name != "label"]:
            warn(f"{path} holds aligned files, so {others[0]} and any other files are left out.")
        for pair in pairs:
            yield from _read_source(pair, reading)
        return
    wanted = set(names)
    for name, stream in files.open_files(path):
        if name in wanted:
            yield from read_file(name, stream, reading, tagged=True)


def _pair_files(names: list[str]) -> list[tuple[str, str]]:
    """Such as seq.in with seq.out, or a.words.txt with a.tags.txt."""
    known = {Path(name): name for name in names}
    return [
        (name, known[other])
        for path, name in known.items()
        for word in _TAGS_FILES
        if (other := path.with_name(_WORDS_FILE.sub(word, path.name))) != path and other in known
    ]
