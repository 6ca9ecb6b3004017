"""A small valid file for each reader and format, with a call that reads it into plain values."""

import io
import json
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse

from keras_seq._startup import load_keras
from keras_seq.data import read_clips, read_ink, read_pairs
from keras_seq.data.series import SeriesReading, fit_grid, format_times, read_records
from keras_seq.data.signals import read_signals
from keras_seq.data.tagged.reading import TaggedReading, read_tagged
from keras_seq.data.tagged.schemes import detect_scheme
from keras_seq.data.text.labelled import read_labelled
from keras_seq.data.text.reading import read_text
from keras_seq.data.text.text_rows import TextReading
from keras_seq.embeddings import WordVectors
from keras_seq.embeddings.count_files import read_counts
from keras_seq.embeddings.evaluation import Questions
from keras_seq.embeddings.tiles import RECORD
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.irregular.reading import read_training_table
from tests.data.audio_support import SOUND, encoded


def text(path):
    return [line.strip() for line in "".join(read_text(path)).split("\n") if line.strip()]


def labelled(path):
    found = read_labelled(path, TextReading())
    return [(x.strip(), y) for x, y in zip(found.texts, found.labels, strict=True)]


def pairs(path):
    return [pair[:2] for pair in read_pairs(path) if all(pair[:2])]  # as translate keeps them


def tagged(path):
    found = read_tagged(path, TaggedReading())
    return [(x.tokens, x.tags) for x in found], detect_scheme(found)


def series(path):
    found = read_records(path, SeriesReading())
    numeric = [x for x in found.columns if found.is_numeric(x)]
    values = [repr(found.numbers(x).tolist()) for x in numeric]
    times = None if found.times is None else format_times(found.times, found.zone)
    return found.ids, times, values, fit_grid(found).positions.tolist()


def irregular(path):
    found = read_training_table(path, Options())
    return found.ids.tolist(), found.times.tolist(), repr(found.values.tolist())


def signals(path):
    found = read_signals(path)
    targets = [np.array(x).tolist() for x in found.targets]
    return repr([x.tolist() for x in found.values]), targets, found.per_step


def inks(path, **reading):
    found = read_ink(path, **reading)
    return [([x.tolist() for x in ink.strokes], ink.label, ink.writer) for ink in found]


def clips(path):
    return [(x.samples.tobytes(), x.rate, x.label, x.speaker) for x in read_clips(path)]


def vectors(path):
    found = WordVectors.load(path)
    return found.words, found.vectors.tolist()


def questions(path):
    found = Questions.read(path, "utf-8")
    return found.analogies, found.ratings


def counts(path, vocabulary=None):
    found = read_counts(path, vocabulary, 0.01, "utf-8")
    return found.words, found.frequencies.tolist(), found.matrix().toarray().tolist()


def words(path):
    load_keras()
    from keras_seq.tasks.recognition.language import read_words

    return read_words(path, "utf-8")


class Sample(NamedTuple):
    file: str
    content: bytes
    read: Callable[[Path], object]
    beside: tuple[tuple[str, bytes], ...] = ()  # files that it needs
    rows: list[list[str]] | None = None  # if it is a table
    header: bool = True
    binary: bool = False


class Outcome(NamedTuple):
    value: object = None
    refusal: str = ""
    warnings: str = ""


def attempt(read, *arguments):
    """Any exception but `InputError` passes through."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = read(*arguments)
        except InputError as error:
            return Outcome(refusal=str(error))
    return Outcome(value, "", " ".join(str(x.message) for x in caught if x.category is UserWarning))


def outcome(sample, content=None, file=None):
    """Of reading that content, under that name, in place of the sample's own."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file or sample.file)
        path.write_bytes(sample.content if content is None else content)
        for name, data in sample.beside:
            Path(folder, name).write_bytes(data)
        found = attempt(sample.read, path)
    return found._replace(refusal=found.refusal.replace(folder + os.sep, ""))


def delimited(rows, separator=",", quote_all=False):
    def cell(value):
        needed = quote_all or separator.strip(" ") in value or '"' in value
        return '"' + value.replace('"', '""') + '"' if needed else value

    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def _table(file, rows, read, header=True, beside=()):
    rows = [list(map(str, row)) for row in rows]
    content = delimited(rows, "," if file.endswith(".csv") else "\t")
    return Sample(file, content.encode(), read, beside, rows, header)


def _lines(file, lines, read, beside=()):
    return Sample(file, "".join(f"{line}\n" for line in lines).encode(), read, beside)


def _records(file, rows, read):
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    whole = file.endswith(".json")
    return _lines(
        file, [json.dumps(records, indent=1)] if whole else map(json.dumps, records), read
    )


def saved(save, *arrays, **named):
    save(stream := io.BytesIO(), *arrays, **named)
    return stream.getvalue()


_TEXTS = ["Fine, really fine", 'A 12" pizza for two', "Café was shut; sad", "Not my thing at all"]
_REVIEWS = [
    ("text", "label"),
    *((f"{x} {n}", ("good", "bad")[n % 2]) for n, x in enumerate(_TEXTS * 2)),
]
_PAIRS = [("de", "en"), ("Geh nach Hause.", "Go home."), ("Ja, gut; schön.", "Yes, good; nice.")]
_PAIRS += [('Er sagte "nein".', 'He said "no".'), ("Wo bist du?", "Where are you?")]
_TAGGED = [
    ("Ann Lee left the Café", "B-PER I-PER O O B-LOC"),
    ('# 1 , " NA " null', "O O O O B-ORG O O"),
    ("#now in Oslo", "O O B-LOC"),
]
_TAG_LISTS = [("tokens", "tags"), *((x.split(), y.split()) for x, y in _TAGGED)]
_WORDS = [list(enumerate(zip(*x, strict=True), 1)) for x in _TAG_LISTS[1:]]
_CONLL = [line for words in _WORDS for line in (*(f"{x} X {y}" for _, (x, y) in words), "")]
_CONLLU = [
    line
    for words in _WORDS
    for line in ("# id = 1", *(f"{n}\t{x}\t_\t{y[-1]}" + "\t_" * 6 for n, (x, y) in words), "")
]
_WORD_ROWS = [("Sentence #", "Word", "Tag")]
_WORD_ROWS += [
    (f"Sentence: {number}" if n == 1 else "", *word)
    for number, words in enumerate(_WORDS)
    for n, word in words
]
_OFFSETS = [("text", "spans"), ("Ann left the Café.", [[0, 3, "PER"], [13, 17, "LOC"]])]
_OFFSETS += [("Go now", []), ("In Oslo", [{"start": 3, "end": 7, "label": "LOC"}])]
_SALES = [("date", "sales", "price")]
_SALES += [(f"2021-03-{n + 8:02}", 1200 + 37 * n, 2.25 + n / 2) for n in range(9)]
_SHOPS = [("id", "time", "load")]
_SHOPS += [
    (x, f"2021-03-14 {n + 10}:30:00", n * 1.5 - 2) for x in ("north", "south") for n in range(5)
]
_WIDE = [("id", "day", "pulse", "glucose"), ("ann", 0, 71, 5.1), ("ann", 2.5, "", 6.4)]
_WIDE += [("ann", 7, 75, 5.5), ("bob", 1, 64, ""), ("bob", 3.25, 66, 4.9), ("bob", 4, 61, 5.2)]
_LONG = [("id", "date", "variable", "value")]
_LONG += [
    (x, f"2021-03-{n * n + 13}", name, n + size)
    for x in ("ann", "bob")
    for n in range(3)
    for name, size in (("pulse", 60), ("glucose", 5.5))
]
_T, _L = [[[0, 0], [0.5, 9]], [[-4, 0], [4, 0]]], [[[1, 1], [1, 8.5], [5, 8]]]
_INKS = [("strokes", "label", "writer"), (_T, "T", "ann"), (_L, "L", "bob")]
_POINTS = [("id", "label", "writer", "stroke", "x", "y")]
_POINTS += [
    (number, label, writer, index, *point)
    for number, (strokes, label, writer) in enumerate(_INKS[1:])
    for index, stroke in enumerate(strokes)
    for point in stroke
]
_DRAWINGS = [("word", "key_id", "drawing")]
_DRAWINGS += [(y, "5", [list(map(list, zip(*s, strict=True))) for s in x]) for x, y, _ in _INKS[1:]]
_INKML = """<?xml version="1.0" encoding="UTF-8"?>
<ink xmlns="http://www.w3.org/2003/InkML">
<annotation type="truth">Té</annotation>
<annotation type="writer">ann</annotation>
<definitions><context xml:id="c"><traceFormat>
<channel name="X"/><channel name="Y" orientation="-ve"/>
<intermittentChannels><channel name="F"/></intermittentChannels>
</traceFormat></context></definitions>
<trace xml:id="a" contextRef="#c">0 0 T, '1 '2, "1"-1, * *</trace>
<trace xml:id="b" priorRef="#a" continuation="end">5 5.5, 6 7</trace>
<trace xml:id="d">1 2, 3 4, #A 6</trace>
<traceGroup><annotation type="truth">T</annotation><traceView traceDataRef="#a"/></traceGroup>
<traceGroup><annotation type="truth">é</annotation>
<traceView traceDataRef="#d" from="2" to="3"/></traceGroup>
</ink>"""
_UNIPEN = [".VERSION 1.0", ".INCLUDE pad.doc", ".WRITER_ID ann", '.SEGMENT WORD 0-2 OK "it"']
_UNIPEN += [".PEN_DOWN", " 0 0 1", " 1 9 2", ".PEN_UP", " 2 2 3", ".PEN_DOWN", " 4 0 4", " 5 5 5"]
_UNIPEN += ['.SEGMENT WORD 3:1-3:2 ? "a\\"b"', ".PEN_DOWN", " 7 1 6", " 8 2 7", " 9 1 8"]
_PAD = b".COORD X Y T\n.HIERARCHY WORD\n.X_POINTS_PER_MM 10\n.Y_POINTS_PER_MM 20\n"
_IAM = ["<WhiteboardCaptureSession>", "<StrokeSet>", "<Stroke>", '<Point x="1" y="2" time="0.5"/>']
_IAM += ['<Point x="3" y="5"/>', "</Stroke>", "</StrokeSet>", "</WhiteboardCaptureSession>"]
_FORM = ["OCR:", "", "One two three", "", "CSR:", "", "One", "two three"]
STROKE3 = np.array([[[1, 2, 0], [2, 2, 1], [3, 1, 1]], [[5, 6, 1], [0, 0, 0], [0, 0, 0]]], "i2")
_WAVS = tuple((f"{name}.wav", encoded(SOUND[: 20 + n])) for n, name in enumerate("abcd"))
_CLIPS = [("path", "text", "speaker"), ("a.wav", "yes, now", "ann"), ("b.wav", "no", "bob")]
_CLIPS += [("c.wav", "go left", "ann"), ("d.wav", "stop it", "bob")]
_VECTORS = ["the 0.5 -1.25 3e-2", "café 1 2.5 -3", ", 0.125 0 7", "dog -0.5 0.25 1.5"]
_BINARY = b"2 3\n" + b"".join(
    x + b" " + np.float32([1, 0.3, -2]).tobytes() + b"\n" for x in (b"a", b"b")
)
_ANALOGIES = [("man", "king", "woman", "queen"), ("big", "bigger", "old", "older")]
_ANALOGIES += [("paris", "france", "rome", "italy"), ("go", "went", "see", "saw")]
_RATED = [("word1", "word2", "score"), ("cat", "dog", 7.35), ("cup", "mug", 9), ("sun", "tax", 0.5)]
_RATED += [("car", "bus", 6.25)]
_MATRIX = np.array([[0, 2, 1], [2, 0, 0.5], [1, 0.5, 0]])
_VOCABULARY = [("the", 7), ("café", 5), ("dog", 2)]
_BESIDE_COUNTS = (("vocab.txt", delimited([map(str, x) for x in _VOCABULARY], "\t").encode()),)
_STANFORD = np.array([(1, 2, 2), (2, 1, 2), (1, 3, 1), (3, 2, 0.5)], RECORD).tobytes()
_MOVES = [("id", "time", "x", "y", "label")]
_MOVES += [
    (x, n / 2, 1.25 * n * n - 3, len(y) + 0.5 - n, y)
    for x, y in (("a", "walk"), ("b", "café"), ("c", "run"))
    for n in range(3)
]
_LIVES = [("unit", "cycle", "heat", "rul")]
_LIVES += [(x, n + 1, 640.5 + n * x, 4 - n) for x in (1, 2) for n in range(4)]
_CURVES = [("label", *(f"t{n}" for n in range(8)))]
_CURVES += [(x % 2 + 1, *((x * x + 3 * n) % 7 - 2.25 for n in range(8))) for x in range(5)]
_TS = ["# Moves", "@dimensions 2", "@classLabel true walk café", "@data", "1.5,?,3:4,5,-6:walk"]
_TS += ["0.5,1:2,3e-2:café"]
_TIMED = ["@timeStamps true", "@targetLabel true", "@data", "(0,1.5),(2,3):(1,4),(2,?):0.5"]
_TIMED += ["(2021-03-14 10:30:00,1),(2021-03-14 10:31:00,2):(2021-03-14 10:30:00,7):2"]

SAMPLES = {
    "text": _lines("book.txt", _TEXTS, text),
    "labelled, CSV": _table("reviews.csv", _REVIEWS, labelled),
    "labelled, no header": _table("reviews.tsv", _REVIEWS[1:], labelled, header=False),
    "labelled, JSON lines": _records("reviews.jsonl", _REVIEWS, labelled),
    "labelled, JSON": _records("reviews.json", _REVIEWS, labelled),
    "labelled, fastText": _lines("a.txt", (f"__label__{y} {x}" for x, y in _REVIEWS[1:]), labelled),
    "labelled, label first": _lines("a.txt", (f"{y} {x}" for x, y in _REVIEWS[1:]), labelled),
    "pairs, CSV": _table("pairs.csv", _PAIRS, pairs),
    "pairs, no header": _table("pairs.tsv", _PAIRS[1:], pairs, header=False),
    "pairs, JSON lines": _records("pairs.jsonl", _PAIRS, pairs),
    "pairs, aligned": _lines(
        "a.de",
        (x for x, _ in _PAIRS[1:]),
        lambda path: pairs((path, path.with_name("a.en"))),
        (("a.en", "".join(f"{y}\n" for _, y in _PAIRS[1:]).encode()),),
    ),
    "tagged, CoNLL": _lines("a.txt", ["-DOCSTART- X O", "", *_CONLL], tagged),
    "tagged, CoNLL-U": _lines("a.conllu", _CONLLU, tagged),
    "tagged, aligned": _lines(
        "seq.in",
        (x for x, _ in _TAGGED),
        lambda path: tagged((path, path.with_name("seq.out"))),
        (("seq.out", "".join(f"{y}\n" for _, y in _TAGGED).encode()),),
    ),
    "tagged, JSON lines": _records("a.jsonl", _TAG_LISTS, tagged),
    "tagged, JSON offsets": _records("a.jsonl", _OFFSETS, tagged),
    "tagged, a word a row": _table("a.csv", _WORD_ROWS, tagged),
    "tagged, a sentence a row": _table("a.csv", _TAG_LISTS, tagged),
    "series, days": _table("sales.csv", _SALES, series),
    "series, hours and ids": _table("shops.csv", _SHOPS, series),
    "series, no header": _table("sales.csv", _SALES[1:], series, header=False),
    "series, blanks": _lines("sales.txt", (" ".join(map(str, x)) for x in _SALES), series),
    "series, JSON lines": _records("sales.jsonl", _SALES, series),
    "series, JSON columns": _lines("a.json", ['{"time": [1, 2, 3], "y": [0.5, null, 2]}'], series),
    "series, NumPy": Sample("a.npy", saved(np.save, _MATRIX), series, binary=True),
    "irregular, wide": _table("visits.csv", _WIDE, irregular),
    "irregular, long": _table("visits.csv", _LONG, irregular),
    "signals, long": _table("moves.csv", _MOVES, signals),
    "signals, per step": _table("lives.csv", _LIVES, signals),
    "signals, wide": _table("curves.csv", _CURVES, signals),
    "signals, UCR": _table("A_TRAIN.tsv", _CURVES[1:], signals, header=False),
    "signals, ts": _lines("a.ts", _TS, signals),
    "signals, ts with times": _lines("a.ts", _TIMED, signals),
    "signals, NumPy": Sample(
        "a.npz", saved(np.savez, X=STROKE3, y=["p", "q"]), signals, binary=True
    ),
    "signals, labels": _lines(
        "y.txt",
        ["café", "go left"],
        lambda path: signals(path.with_name("X.npy")),
        (("X.npy", saved(np.save, STROKE3)),),
    ),
    "ink, points": _table("pen.csv", _POINTS, inks),
    "ink, rows": _table("pen.csv", _INKS, inks),
    "ink, JSON lines": _records("pen.jsonl", _INKS, inks),
    "ink, JSON": _records("pen.json", _INKS, inks),
    "ink, Quick Draw": _records("cat.ndjson", _DRAWINGS, inks),
    "ink, InkML": _lines("a.inkml", [_INKML], lambda x: (inks(x), inks(x, level="symbol"))),
    "ink, UNIPEN": _lines("a.dat", _UNIPEN, inks, (("pad.doc", _PAD),)),
    "ink, IAM-OnDB": _lines("a01-02.xml", _IAM, inks, (("a01.txt", "\n".join(_FORM).encode()),)),
    "ink, IAM-OnDB's text": _lines(
        "a01.txt", _FORM, lambda x: inks(x.parent), (("a01-02.xml", "".join(_IAM).encode()),)
    ),
    "ink, stroke-3": Sample(
        "a.npz", saved(np.savez_compressed, a=STROKE3, labels=["p", "q"]), inks, binary=True
    ),
    "audio, CSV": _table("clips.csv", _CLIPS, clips, beside=_WAVS),
    "audio, no header": _table("clips.tsv", _CLIPS[1:], clips, header=False, beside=_WAVS),
    "audio, JSON lines": _records("clips.jsonl", _CLIPS, clips)._replace(beside=_WAVS),
    "audio, transcripts": _lines(
        "all.txt", (f"{x[0][0]} {x[1]}" for x in _CLIPS[1:]), lambda x: clips(x.parent), _WAVS
    ),
    "audio, WAV": Sample("a.wav", encoded(SOUND[:40]), clips, binary=True),
    "audio, FLAC": Sample("a.flac", encoded(SOUND[:40], format="FLAC"), clips, binary=True),
    "vectors, GloVe": _lines("vectors.txt", _VECTORS, vectors),
    "vectors, word2vec": _lines("vectors.vec", ["4 3", *_VECTORS], vectors),
    "vectors, binary": Sample("vectors.bin", _BINARY, vectors, binary=True),
    "analogies, sections": _lines("a.txt", [": all", *map(" ".join, _ANALOGIES)], questions),
    "analogies, CSV": _table("a.csv", _ANALOGIES, questions, header=False),
    "rated pairs": _table("rated.tsv", _RATED, questions),
    "counts, vocabulary": _table(
        "words.txt", _VOCABULARY, lambda x: counts(_MATRIX, x), header=False
    ),
    "counts, Stanford": Sample("a.bin", _STANFORD, counts, _BESIDE_COUNTS, binary=True),
    "counts, dense": Sample("a.npy", saved(np.save, _MATRIX), counts, _BESIDE_COUNTS, binary=True),
    "counts, sparse": Sample(
        "a.npz",
        saved(scipy.sparse.save_npz, scipy.sparse.csr_array(_MATRIX), compressed=False),
        counts,
        _BESIDE_COUNTS,
        binary=True,
    ),
    "word list": _lines("words.txt", ["the", "café", "o'clock", "dog"], words),
}
