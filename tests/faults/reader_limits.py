"""A file past each limit of the readers, read in a child process with capped memory and CPU time.

`python -m tests.faults.reader_limits CASE ...` prints a line of JSON for each case.
"""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import resource
import signal
import sys
import tarfile
import tempfile
import traceback
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from keras_seq.data.ink import InkReading, load_inks, read_ink
from keras_seq.data.text.corpus import Corpus
from keras_seq.data.text.reading import read_text
from keras_seq.embeddings.vocabulary import Tokens
from tests.data.audio_support import encoded
from tests.faults import reader_samples as read
from tests.faults.reader_samples import SAMPLES, attempt
from tests.faults.reader_variants import tarred, zipped

MAX_MEMORY, MAX_SECONDS = 2 << 30, 30  # bytes, and seconds of CPU
_MAX_WAIT = 300  # seconds, for a reader that blocks
_MIB = 1 << 20


class Case(NamedTuple):
    file: str
    content: Callable[[], bytes | str | int]  # a number is the size of a file of zeros
    read: Callable[[Path], object]
    cause: str
    lowered: tuple[str, int] | None = None  # a limit that only gigabytes would reach
    slow: bool = False


def _swollen(compress, row, start=b""):
    """2 GiB. Each of the three formats lets whole streams follow each other."""
    return compress(start) + compress(row * (_MIB // len(row))) * 2048


def _tar_header(size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("a.csv")
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def _npy(shape, kind="<f8"):
    header = {"descr": kind, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


def _npz(shape):
    return zipped([("a.npy", _npy(shape, "|u1") + bytes(np.prod(shape)))])


def _lying_zip(method, packed):
    """Its directory says that the file has ten bytes."""
    whole = bytearray(zipped([("a.npy", packed)], zipfile.ZIP_STORED))
    for start in 8, whole.rindex(b"PK\1\2") + 10:  # the file's header, and the directory's entry
        whole[start], whole[start + 14 : start + 18] = method, (10).to_bytes(4, "little")
    return bytes(whole)


def _deflated_zeros():
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(bytes(_MIB)) + packer.flush(zlib.Z_FULL_FLUSH)) * 4096


def _flac(frames, rate, channels):
    """It is short, and its header says otherwise."""
    whole = encoded(np.zeros((100, channels)), rate, "FLAC")
    return whole[:22] + frames.to_bytes(4) + whole[26:]


def _inkml(body):
    return f"<ink>{body}</ink>"


def _doubling_views():
    views = ('<traceView traceDataRef="#{0}"/>' * 2).format
    groups = "".join(f'<traceGroup id="{n + 1}">{views(n)}</traceGroup>' for n in range(40))
    return _inkml(f'<definitions><trace id="0">1 1</trace>{groups}</definitions>{views(40)}')


def _entities():
    chain = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    return f'<!DOCTYPE ink [<!ENTITY e0 "1 1,">{chain}]>' + _inkml("<trace>&e12;</trace>")


def _includes(times):
    """Each of 70 files includes the next, so many times."""
    return zipped((f"{n}.dat", f".INCLUDE {n + 1}.dat\n" * times) for n in range(70))


def _columns(count, separator=","):
    names = separator.join(f"c{n}" for n in range(count))
    return f"{names}\n" + f"{separator.join('1' * count)}\n" * 3


def _nested(depth):
    return '{"text": "a", "label": "b", "strokes": ' + "[" * depth + "]" * depth + "}\n"


def _unaligned():
    channels = (",".join(f"({x}{y:02},1)" for y in range(50)) for x in range(500))
    return "@timeStamps true\n@targetLabel true\n@data\n" + ":".join([*channels, "1"])


def _counts(path):
    return read.counts(path, ["a", "b"])


def _symbols(path):
    return list(read_ink(path, level="symbol"))


def _tokens(path):
    return Tokens(read_text(path), "whitespace", path.name)


def _with_a_pipe(path):
    os.mkfifo(path.with_name("pipe"))
    return read.text(path.parent)


def _lowered(sample, limit, value, reader=None):
    found = SAMPLES[sample]

    def with_the_rest(path):
        for name, content in found.beside:
            path.with_name(name).write_bytes(content)
        return (reader or found.read)(path)

    return Case(found.file, lambda: found.content, with_the_rest, "past the limit", (limit, value))


_RATIO = "250 times its size"
_ROWS = {  # a reader, a file's name, its first line, and a row that is valid over and over
    "text": (Corpus.load, "a.txt", b"", b"a\n"),
    "labelled": (read.labelled, "a.csv", b"text,label\n", b"a,b\n"),
    "pairs": (read.pairs, "a.tsv", b"", b"a\tb\n"),
    "tagged": (read.tagged, "a.conll", b"", b"a" * 1020 + b" O\n\n"),
    "series": (read.series, "a.csv", b"y\n", b"1\n"),
    "series, NumPy": (read.series, "a.npy", _npy((1 << 28,)), b"\0"),
    "irregular": (read.irregular, "a.csv", b"t,y\n", b"1,1\n"),
    "signals": (read.signals, "a.ts", b"@targetLabel true\n@data\n", b"0" * 1000 + b":1\n"),
    "signals, no ending": (read.signals, "a", b"", b"1,1\n"),
    "signals, NumPy": (read.signals, "a.npy", _npy((1 << 28,)), b"\0"),
    "ink": (read.inks, "a.jsonl", b"", b"[[[1, 1]]]\n"),
    "ink, XML": (read.inks, "a.inkml", b"<ink>", b" "),
    "audio": (read.clips, "a.wav", encoded()[:44], b"\0"),
    "audio, table": (read.clips, "a.csv", b"", b"a.wav,b\n"),
    "vectors": (read.vectors, "a.txt", b"", b"a 1\n"),
    "questions": (read.questions, "a.txt", b"", b"a b c d\n"),
    "counts": (_counts, "a.bin", b"", b"\1\0\0\0" * 2 + bytes(8)),
    "vocabulary": (lambda x: read.counts(np.eye(2), x), "a.txt", b"", b"a\n"),
}
_COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": partial(lzma.compress, preset=1)}
_LINES = {x: _ROWS[x][:2] for x in ("labelled", "pairs", "series", "ink", "vectors", "questions")}
_LINES["tagged"] = _ROWS["tagged"][:2]
_TABLES = {"labelled": read.labelled, "pairs": read.pairs, "series": read.series, "ink": read.inks}
_TABLES |= {"signals": read.signals, "audio": read.clips, "tagged": read.tagged}
_MANY = 100_001  # points
_POINTS = {
    "a.jsonl": lambda: json.dumps([[[1, 2]] * _MANY]),
    "a.csv": lambda: "stroke,x,y\n" + "0,1,2\n" * _MANY,
    "a.inkml": lambda: _inkml(f"<trace>{'1 2,' * _MANY}</trace>"),
    "a.dat": lambda: ".PEN_DOWN\n" + "1 2\n" * _MANY,
    "a.npy": lambda: read.saved(np.save, np.ones((_MANY, 3))),
}
_SYMBOL = '<traceGroup><annotation type="truth">a</annotation><traceView traceDataRef="#t"/>'

CASES = {
    f"{kind} of {name}": Case(
        f"{file}.{kind}",
        partial(_swollen, compress, row, start),
        reader,
        _RATIO,
        slow=kind != "gz" and name != "text",
    )
    for name, (reader, file, start, row) in _ROWS.items()
    for kind, compress in _COMPRESSORS.items()
}
CASES |= {
    f"a line of {name}": Case(file, lambda: "a" * 10_000_001, reader, "10,000,000 characters")
    for name, (reader, file) in _LINES.items()
}
CASES |= {
    f"columns of {name}": Case("a.csv", partial(_columns, 10_001), reader, "limit of 10,000")
    for name, reader in _TABLES.items()
}
CASES |= {
    f"{depth:,} levels of JSON, {name}": Case("a.jsonl", partial(_nested, depth), reader, "100 lev")
    for name, reader in _TABLES.items()
    for depth in (100, 950, 1_000_000)
}
CASES |= {
    f"points in {file}": Case(file, content, read.inks, "100,000 points")
    for file, content in _POINTS.items()
}
CASES |= {
    f"a NumPy header of {shape}, {name}": Case("a.npy", partial(_npy, shape, kind), reader, cause)
    for name, reader, cause in (
        ("series", read.series, "not a whole NumPy file"),
        ("ink", read.inks, "not a whole NumPy file"),
        ("counts", _counts, "truncated|must be 2 x 2"),
    )
    for shape, kind in (((10**6, 10**6), "<f8"), ((10**12,), "|S0"))
}
CASES |= {
    "zip": Case("a.zip", lambda: zipped([("a.csv", b"a,b\n" * (10 * _MIB))]), read.pairs, _RATIO),
    "zip of bz2": Case(
        "a.zip", lambda: zipped([("a", bytes(40 * _MIB))], zipfile.ZIP_BZIP2), Corpus.load, _RATIO
    ),
    "zip of bz2 that lies": Case(
        "a.zip",
        lambda: _lying_zip(zipfile.ZIP_BZIP2, _swollen(bz2.compress, b"a")),
        Corpus.load,
        _RATIO,
    ),
    "npz that lies": Case(
        "a.npz", lambda: _lying_zip(zipfile.ZIP_DEFLATED, _deflated_zeros()), read.inks, "Bad CRC"
    ),
    "gz in a zip": Case(
        "a.zip", lambda: zipped([("a.gz", _swollen(gzip.compress, b"a\n"))]), Corpus.load, _RATIO
    ),
    "gz in a tar": Case(
        "a.tar", lambda: tarred([("a.gz", _swollen(gzip.compress, b" "))]), read.inks, _RATIO
    ),
    "gz in a gz": Case(
        "a.gz.gz",
        lambda: gzip.compress(_swollen(gzip.compress, b"a")),
        Corpus.load,
        "not utf-8 text",
    ),
    "zip in a zip": Case(
        "a.zip", lambda: zipped([("b.zip", zipped([("c", bytes(_MIB))]))]), Corpus.load, "inside"
    ),
    "tar.gz": Case(
        "a.tgz", lambda: _swollen(gzip.compress, b"a,b\n", _tar_header(1 << 31)), read.pairs, _RATIO
    ),
    "a name in a tar.gz": Case(
        "a.tgz",
        lambda: _swollen(gzip.compress, b"a", _tar_header(1 << 30, tarfile.GNUTYPE_LONGNAME)),
        Corpus.load,
        _RATIO,
    ),
    "a name in a tar": Case(
        "a.tar", lambda: _tar_header(1 << 60, tarfile.GNUTYPE_LONGNAME), Corpus.load, "Cannot read"
    ),
    "empty files in a tar.xz": Case(
        "a.tar.xz", lambda: _swollen(_COMPRESSORS["xz"], _tar_header(0)), read.labelled, _RATIO
    ),
    "npz of ink": Case("a.npz", lambda: _npz((12 * _MIB, 3)), read.inks, _RATIO),
    "npz of counts": Case("a.npz", lambda: _npz((6000, 6000)), _counts, _RATIO),
    "a pipe in a folder": Case("a.txt", lambda: "a", _with_a_pipe, "no ordinary file"),
    "a quoted cell": Case(
        "a.csv", lambda: 'text,label\n"' + f"{'a' * 99}\n" * 100_001, read.labelled, "10,000,000"
    ),
    "fields of JSON": Case(
        "a.jsonl", lambda: json.dumps(dict.fromkeys(range(10_001), "a")), read.pairs, "of 10,000"
    ),
    "distinct characters": Case(
        "a.txt", lambda: "".join(map(chr, range(0x30000, 0x40001))), Corpus.load, "65,536"
    ),
    "characters without a blank": Case("a.txt", lambda: "a" * (11 * _MIB), _tokens, "10,000,000"),
    "lines of a sentence": Case("a.conll", lambda: "a O\n" * _MANY, read.tagged, "100,000 tokens"),
    "rows of a sentence": Case(
        "a.csv", lambda: "word,tag\n" + "a,O\n" * _MANY, read.tagged, "100,000 tokens"
    ),
    "gaps": Case("a.csv", lambda: "t,y\n1,1\n2,1\n3,1\n1e12,1\n", read.series, "past the limit"),
    "a time": Case("a.csv", lambda: "t,y\n-1e308,1\n1e308,2\n", read.series, "beyond 1e"),
    "variables": Case(
        "a.csv",
        lambda: "t,variable,value\n" + "".join(f"1,v{n},1\n" for n in range(1001)),
        read.irregular,
        "the most is 1,000",
    ),
    "a measurement": Case("a.csv", lambda: "t,y\n1,1e101\n2,1\n", read.irregular, "beyond 1e"),
    "a signal's value": Case("a.csv", lambda: "x,label\n1e31,a\n", read.signals, r"past 1e\+30"),
    "channels": Case(
        "a.ts", lambda: "@targetLabel true\n@data\n" + "1:" * 10_001 + "1", read.signals, "10,000"
    ),
    "channels with their own times": Case("a.ts", _unaligned, read.signals, "past the limit"),
    "a coordinate": Case("a.jsonl", lambda: "[[[1e16, 0]]]", read.inks, r"past 1e\+15"),
    "a file of ink": Case("a.inkml", lambda: 257 * _MIB, read.inks, "256 MiB"),
    "levels of XML": Case("a.inkml", lambda: "<ink>" * _MIB, read.inks, "100 levels"),
    "elements of XML": Case(
        "a.inkml", lambda: _inkml("<a/>" * 2_000_000), read.inks, "2,000,000 elements", slow=True
    ),
    "XML entities": Case("a.inkml", _entities, read.inks, "entities are not expanded"),
    "views of views": Case("a.inkml", _doubling_views, read.inks, "1,000,000 ref", slow=True),
    "one trace in many symbols": Case(
        "a.inkml",
        lambda: _inkml(
            f'<trace id="t">{"1 2," * 100_000}</trace>' + f"{_SYMBOL}</traceGroup>" * 9999
        ),
        _symbols,
        "again and again",
    ),
    "one component in many segments": Case(
        "a.dat",
        lambda: ".PEN_DOWN\n" + "1 2\n" * 100_000 + '.SEGMENT WORD 0 OK "a"\n' * 9999,
        lambda path: list(read_ink(path)),
        "again and again",
    ),
    "includes in a chain": Case("a.zip", partial(_includes, 1), read.inks, "limit of 64"),
    "includes that double": Case("a.zip", partial(_includes, 2), read.inks, "limit of 64"),
    "includes in a circle": Case("a.dat", lambda: ".INCLUDE a.dat\n", read.inks, "in a circle"),
    "seconds of FLAC": Case(
        "a.flac", lambda: encoded(np.zeros(601_000), 1000, "FLAC"), read.clips, "limit of 600"
    ),
    "samples of FLAC": Case(
        "a.flac", lambda: _flac(1 << 26, 192_000, 8), read.clips, "268,435,456 samples"
    ),
    "the rate of a WAV": Case("a.wav", lambda: encoded(rate=384_001), read.clips, "384,000"),
    "dimensions": Case("a.txt", lambda: "a" + " 1" * 10_001, read.vectors, "1 to 10,000"),
    "dimensions of a binary": Case(
        "a.bin", lambda: b"1 999999999\na \0\0\0\0", read.vectors, "1 to 10,000"
    ),
    "a word list": Case(
        "a.txt", lambda: "\n".join(map(str, range(2_000_001))), read.words, "2,000,000", slow=True
    ),
    "characters of text": _lowered("text", "data.text.corpus.MAX_CHARACTERS", 50, Corpus.load),
    "labelled texts": _lowered("labelled, CSV", "data.text.labelled.MAX_TEXTS", 5),
    "their characters": _lowered("labelled, CSV", "data.text.labelled.MAX_CHARACTERS", 50),
    "pairs": _lowered("pairs, CSV", "data.text.pairs.MAX_PAIRS", 2),
    "tagged tokens": _lowered("tagged, CoNLL", "data.tagged.reading.MAX_TOKENS", 10),
    "a file of pairs": _lowered("pairs, aligned", "data.io.lines.MAX_HELD", 200),
    "a file of questions": _lowered("rated pairs", "data.io.lines.MAX_HELD", 200),
    "an array of JSON": _lowered("labelled, JSON", "data.io.lines.MAX_HELD", 200),
    "cells": _lowered("series, days", "data.tables.table.MAX_CELLS", 20),
    "values of signals": _lowered("signals, ts", "data.signals.ts.MAX_CELLS", 5),
    "cells of JSON": _lowered("series, JSON lines", "data.tables.table.MAX_CELLS", 20),
    "points of a set": _lowered(
        "ink, points", "data.ink.loading.MAX_SET_POINTS", 5, lambda x: load_inks(x, InkReading())
    ),
    "samples of a set": _lowered("audio, CSV", "data.audio.loading.MAX_SET_SAMPLES", 50),
    "numbers of vectors": _lowered("vectors, GloVe", "embeddings.vector_files.MAX_NUMBERS", 5),
    "distinct words": _lowered("text", "embeddings.vocabulary.MAX_WORDS", 5, _tokens),
    "a vocabulary": _lowered("counts, vocabulary", "embeddings.count_files.MAX_WORDS", 2),
}
CASES |= {
    f"{what} an archive": Case(
        f"a.{kind}", partial(pack, [("a", b"abc"), ("b", b"d")]), read.inks, "past the limit", limit
    )
    for what, kind, pack, limit in (
        ("bytes of", "zip", zipped, ("data.io.source.MAX_ARCHIVE", 3)),
        ("files in", "tar", tarred, ("data.io.archives.MAX_FILES", 1)),
    )
}


def _write(case, path):
    content = case.content()
    with path.open("wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(content.encode() if isinstance(content, str) else content)


def _read(case, path):
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))
    signal.alarm(_MAX_WAIT)
    if case.lowered:
        mock.patch(f"keras_seq.{case.lowered[0]}", case.lowered[1]).start()
    return attempt(case.read, path).refusal or "It was read."


def _in_a_child(work, *arguments):
    """What it returned or raised, as text, and the resources that it used."""
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        try:
            said = work(*arguments) or ""
        except BaseException:
            said = traceback.format_exc(-2)
        os.write(theirs, said[-2000:].encode(errors="replace"))
        os._exit(0)
    os.close(theirs)
    with os.fdopen(ours) as pipe:
        said = pipe.read()
    _, status, usage = os.wait4(child, 0)
    return f"It was stopped by signal {os.WTERMSIG(status)}." if status else said, usage


def measured(name):
    case = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, case.file)
        said, usage = _in_a_child(_write, case, path)  # so that this memory is not counted
        if not said:
            said, usage = _in_a_child(_read, case, path)
    return {
        "case": name,
        "refused": bool(re.search(case.cause, said)) and not said.startswith("Traceback"),
        "said": said,
        "seconds": usage.ru_utime + usage.ru_stime,
        "megabytes": usage.ru_maxrss / 1024,
    }


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(json.dumps(measured(name)), flush=True)
