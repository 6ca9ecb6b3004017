"""A trained tagger, as `keras_seq.load` gives it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq.data.tagged.reading import TaggedReading, read_tagged, read_untagged
from keras_seq.data.tagged.sentence import MAX_LENGTH, Sentence
from keras_seq.errors import InputError
from keras_seq.standalone.inputs import check_sentences
from keras_seq.standalone.tag import TextSpan, locate_spans
from keras_seq.tasks.base.predictions import Predictions, PredictionSource, in_chunks
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.tag.graphs import Graphs
from keras_seq.tasks.tag.model import TaggerModel
from keras_seq.tasks.tag.report import TagReport
from keras_seq.training.bucketing import map_by_length
from keras_seq.training.model_device import model_device_scope

_SCORES_AT_ONCE = 1 << 19  # tokens times tags
_check_sentences = partial(check_sentences, error=InputError)


class Tagged(NamedTuple):
    tags: list[str]
    probabilities: list[float]


class Tagger(Predictor[list[Sentence]]):
    """`keras_seq.load(run).predict([["to", "Boston"], "Fly me to Boston."])`.

    Attributes:
        labels: The types of span, or the tags if they mark no spans.
        scheme: That of the training data, in which `predict` writes its tags.
        keras_model: The network itself.
    """

    READING = TaggedReading
    REMEMBERED = ("token_column", "tag_column", "sentence_column", "tag_names", "scheme")

    def __init__(self, keras_model: TaggerModel, options: Mapping[str, Any]) -> None:
        super().__init__(keras_model, options)
        self.graphs = Graphs(keras_model)
        self.labels, self.scheme = list(self.graphs.tag_set.labels), self.graphs.tag_set.scheme

    def predict(self, sentences: Iterable[Sequence[str]]) -> list[list[Any]]:
        """For a list of tokens, their tags. For a string, a `TextSpan` for each span or token."""
        items = _check_sentences(sentences, str, list)
        texts = iter(self.tokenize([x for x in items if isinstance(x, str)]))
        offsets = [next(texts) if isinstance(x, str) else None for x in items]
        tokens = [
            item if found is None else [item[start:end] for start, end in found]
            for item, found in zip(items, offsets, strict=True)
        ]
        has_spans = self.graphs.tag_set.has_spans
        return [
            tagged.tags if found is None else locate_spans(item, found, *tagged, has_spans)
            for item, found, tagged in zip(items, offsets, self.tag(tokens), strict=True)
        ]

    def tokenize(self, texts: Sequence[str]) -> list[list[tuple[int, int]]]:
        """Where each token of each text starts and ends."""
        if not (texts := _check_sentences(texts, str)):
            return []
        _, starts, ends = self.graphs.tokenize(tf.constant(_to_bytes(texts)))
        pairs = zip(starts.to_list(), ends.to_list(), strict=True)
        return [list(zip(*pair, strict=True)) for pair in pairs]

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[Tagged]:
        """The tags of each list of tokens, and their probabilities."""
        sentences = _check_sentences(sentences, list)
        if (longest := max(map(len, sentences), default=0)) > MAX_LENGTH:
            raise InputError(
                f"A sentence has {longest:,} tokens, and the limit is {MAX_LENGTH:,}. Split it "
                "into sentences."
            )
        return map_by_length(
            lambda batch: _unpad(self.graphs.tag_tokens(pad_tokens(batch)), map(len, batch)),
            sentences,
            _SCORES_AT_ONCE // max(32, 2 * len(self.labels)),
        )

    def stream(self) -> "Stream":
        """Tag one sentence as its tokens arrive."""
        if not self.keras_model.causal:
            raise InputError(
                "This model reads each sentence in both directions, so it cannot stream. Train "
                "with bidirectional=False."
            )
        return Stream(self)

    def read(self, data: Any, **reading: Any) -> list[Sentence]:
        options = self.reading_options(**reading)
        sentences = read_tagged(data, options)
        self.graphs.tag_set.check(sentences, options.scheme)
        return sentences

    def make_report(self, data: list[Sentence], baseline: Any = None) -> TagReport:
        predicted = [x.tags for x in self.tag([sentence.tokens for sentence in data])]
        words = np.array(list({x.lower() for sentence in data for x in sentence.tokens}), object)
        known = set(words[self.graphs.is_known(tf.constant(_to_bytes(words))).numpy()])
        return TagReport(data, predicted, known, baseline, self.scheme)

    def predict_file(self, source: PredictionSource, **given: Any) -> Predictions:
        """A row for each span of raw text, or for each token."""
        rows = self._predict_rows(source, self.reading_options(**given))
        return Predictions(next(rows), rows)

    def _predict_rows(self, source: PredictionSource, reading: TaggedReading) -> Iterator[Any]:
        """The names of the columns, and then the rows."""
        with source.open() as file:
            items = read_untagged(*file, reading)
            first = list(islice(items, 1))
            is_raw = all(isinstance(x.sentence, str) for x in first)
            yield ("line", *(TextSpan._fields if is_raw else ("token", "tag", "probability")))
            for chunk in in_chunks(chain(first, items), 1024, 1 << 16, lambda x: len(x.sentence)):
                if other := [x for x in chunk if isinstance(x.sentence, str) != is_raw]:
                    raise InputError(f"{other[0].place}: give raw texts or tokens, and not both.")
                sentences = [x.sentence for x in chunk]
                found = self.predict(sentences) if is_raw else self.tag(sentences)
                for item, own in zip(chunk, found, strict=True):
                    cells = own if is_raw else zip(item.sentence, *own, strict=True)
                    yield from ([item.number, *x[:-1], round(x[-1], 4)] for x in cells)


class Stream:
    """Each tag is final when it is given. Spans are in BIO, which needs no later token."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger
        self.reset()

    def reset(self) -> None:
        """Begin a new sentence."""
        self._state = tf.zeros((1, self._tagger.graphs.state.shape[1]))

    def feed(self, tokens: Sequence[str]) -> list[str]:
        """The tags of the next tokens."""
        (tokens,) = _check_sentences([tokens], list)
        with model_device_scope(self._tagger.keras_model):
            outputs = self._tagger.graphs.step(pad_tokens([tokens]), self._state)
        self._state = outputs["state"]
        return _unpad(outputs, [len(tokens)])[0].tags


def pad_tokens(sentences: Sequence[Sequence[str]]) -> np.ndarray:
    padded = np.full((len(sentences), max(map(len, sentences))), b"", object)
    for row, tokens in zip(padded, sentences, strict=True):
        row[: len(tokens)] = _to_bytes(tokens)
    return padded


def _to_bytes(texts: Iterable[str]) -> list[bytes]:
    return [text.encode(errors="replace") for text in texts]  # a lone surrogate keeps its place


def _unpad(outputs: Mapping[str, Any], lengths: Iterable[int]) -> list[Tagged]:
    rows = zip(outputs["tags"].numpy(), outputs["probabilities"].numpy(), lengths, strict=True)
    return [Tagged([x.decode() for x in tags[:n]], p[:n].tolist()) for tags, p, n in rows]
