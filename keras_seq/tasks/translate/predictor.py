"""A trained translator, for use from Python."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import tensorflow as tf

from keras_seq.data.text.pairs import Pair, PairReading, read_sources
from keras_seq.data.text.unicode import to_nfc
from keras_seq.decoding.beam import END
from keras_seq.embeddings.unigram import Unigram
from keras_seq.errors import InputError
from keras_seq.tasks.base.predictions import PredictionSource, in_chunks
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.translate import sentences
from keras_seq.tasks.translate.batches import pad
from keras_seq.tasks.translate.data import read_usable_pairs
from keras_seq.tasks.translate.graphs import TranslationGraphs
from keras_seq.tasks.translate.model import TranslationModel
from keras_seq.tasks.translate.options import MAX_CHARACTERS, check_search
from keras_seq.tasks.translate.report import TranslationReport
from keras_seq.training.bucketing import bucket_by_length

_PIECES_AT_ONCE = 4096  # in all beams
_LINES_AT_ONCE = 2048  # of a file: enough to make batches of similar lengths


class Search(NamedTuple):
    beam: int
    length_penalty: float

    def override(self, beam: int | None, length_penalty: float | None) -> "Search":
        beam = self.beam if beam is None else beam
        length_penalty = self.length_penalty if length_penalty is None else length_penalty
        check_search(beam, length_penalty)
        return Search(int(beam), float(length_penalty))


class Alignment(NamedTuple):
    translation: str
    source: list[str]  # pieces; ▁ starts a word
    target: list[str]
    weights: np.ndarray  # [target, source], each row summing to 1


class Translator(Predictor[list[Pair]]):
    """`keras_seq.load(run).predict(["Ein Hund läuft."])`.

    `beam` and `length_penalty` are the run's unless given.

    Attributes:
        keras_model: The network itself, which works on the ids of pieces.
    """

    READING = PairReading
    REMEMBERED = ("source_column", "target_column")

    def __init__(
        self,
        keras_model: TranslationModel,
        options: Mapping[str, Any],
        vocabularies: Sequence[Unigram] = (),
    ) -> None:
        super().__init__(keras_model, options)
        self.graphs = TranslationGraphs(keras_model, vocabularies)
        self.default_search = Search(int(options["beam"]), float(options["length_penalty"]))

    def predict(
        self, texts: Iterable[str], beam: int | None = None, length_penalty: float | None = None
    ) -> list[str]:
        """Each text's translation. An empty one stays empty."""
        search = self.default_search.override(beam, length_penalty)
        split = self.graphs.split_sentences(tf.constant(_check_texts(texts), tf.string))
        sources = self.graphs.encode_sentences(split)
        translations = np.full(len(sources), b"", object)
        lengths = np.array([len(source) for source in sources])
        for rows in bucket_by_length(lengths, _PIECES_AT_ONCE // search.beam):
            batch = pad([sources[row] for row in rows])
            translations[rows] = self.graphs.translate(batch, *search)[0].numpy()
        joined = sentences.join(split.with_values(tf.constant(translations, tf.string)))
        return [text.decode() for text in joined.numpy()]

    def attention(
        self, text: str, beam: int | None = None, length_penalty: float | None = None
    ) -> Alignment:
        """A translation, and the source pieces that the decoder attended to for each of its own."""
        split = self.graphs.split_sentences(tf.constant(_check_texts([text])))
        search = self.default_search.override(beam, length_penalty)
        parts = [self._align(source, search) for source in self.graphs.encode_sentences(split)]
        joined = sentences.join(split.with_values(tf.constant([x.translation for x in parts])))
        return Alignment(
            joined.numpy()[0].decode(),
            [piece for part in parts for piece in part.source],
            [piece for part in parts for piece in part.target],
            scipy.linalg.block_diag(*(part.weights for part in parts)),
        )

    def evaluate(
        self,
        data: Any,
        beam: int | None = None,
        length_penalty: float | None = None,
        **reading: Any,
    ) -> dict[str, float]:
        """`bleu`, `bleu_lowercase` and `chrf`, and the teacher-forced and free-running scores.

        `data` is as for `run`, and so are the options for reading it. `source_column` and
        `target_column` are the run's unless given.
        """
        return self.make_report(self.read(data, **reading), beam, length_penalty).metrics()

    def report(
        self,
        data: Any,
        beam: int | None = None,
        length_penalty: float | None = None,
        **reading: Any,
    ) -> str:
        """BLEU and chrF with sacrebleu's signatures, and the worst translations."""
        pairs = self.read(data, **reading)
        translations = self.predict([pair.source for pair in pairs], beam, length_penalty)
        return TranslationReport(pairs, translations).text()

    def read(self, data: Any, **reading: Any) -> list[Pair]:
        return read_usable_pairs(data, self.reading_options(**reading))[0]

    def make_report(
        self, data: list[Pair], beam: int | None = None, length_penalty: float | None = None
    ) -> TranslationReport:
        translations = self.predict([pair.source for pair in data], beam, length_penalty)
        exposure = self.graphs.score_exposure_bias(self.graphs.encode_pairs(data))
        return TranslationReport(data, translations, exposure)

    def predict_file(
        self,
        source: PredictionSource,
        beam: int | None = None,
        length_penalty: float | None = None,
        **given: Any,
    ) -> Iterator[tuple[int, str, str, dict[str, Any]]]:
        """Yield the number, the text, the translation and the other cells of each line or row."""
        reading = PairReading(**given)
        with source.open() as (name, file):
            interactive = file.isatty()  # then each line is answered as soon as it is typed
            stream = getattr(file, "raw", file) if interactive else file
            rows = read_sources(name, stream, reading, self.reading_options())
            for chunk in in_chunks(rows, 1 if interactive else _LINES_AT_ONCE):
                for row in chunk:
                    if len(to_nfc(row.text)) > MAX_CHARACTERS:
                        raise InputError(
                            f"{row.place}: this text is past the limit of {MAX_CHARACTERS:,} "
                            "characters. Put each sentence on a line of its own."
                        )
                translations = self.predict([row.text for row in chunk], beam, length_penalty)
                for row, translation in zip(chunk, translations, strict=True):
                    yield row.number, row.text, translation, row.row.without("source")

    def _align(self, sentence: np.ndarray, search: Search) -> Alignment:
        source, graphs = pad([sentence]), self.graphs
        texts, tokens, _ = graphs.translate(source, *search)
        target = [*(x for x in tokens.numpy()[0] if x > END), END]
        weights = graphs.attend(source, np.array([[END, *target[:-1]]], np.int32))
        return Alignment(
            texts.numpy()[0].decode(),
            [graphs.source_vocabulary.pieces[x] for x in source[0]],
            [graphs.target_vocabulary.pieces[x] for x in target],
            weights.numpy()[0],
        )


def _check_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes | os.PathLike | Mapping) or not isinstance(texts, Iterable):
        raise InputError(f"Give a list of sentences, and not {texts!r:.60}. One is [text].")
    checked = []
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise InputError(f"Sentence {number:,} is {text!r:.60}. Give strings, '' for none.")
        checked.append(to_nfc(text.encode(errors="replace").decode()))
        if len(checked[-1]) > MAX_CHARACTERS:
            raise InputError(
                f"Sentence {number:,} has {len(text):,} characters, and the limit is "
                f"{MAX_CHARACTERS:,}. Split it into sentences, one in each line."
            )
    return checked
