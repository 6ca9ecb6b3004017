"""Reads and writes word vectors as GloVe text, word2vec text and word2vec binary."""

import codecs
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO

import numpy as np

from keras_seq.data.io.files import open_for_writing, open_single_file, uncompressed_name
from keras_seq.data.io.lines import check_encoding, read_lines
from keras_seq.errors import InputError, check_choice

FORMATS = ("glove", "word2vec", "word2vec-binary")
MAX_DIM, MAX_NUMBERS = 10_000, 2_000_000_000
_FORMAT_BY_SUFFIX = {".bin": "word2vec-binary", ".vec": "word2vec", ".w2v": "word2vec"}
_HEADER = re.compile(r"\s*(\d{1,12})[ \t]+(\d{1,12})\s*", re.ASCII)
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_MAX_WORD = 10_000  # bytes
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_CUT = "\udc80"  # stands for a part of a character; no decoded text has it
_CUT_ERRORS = "keras_seq.mark_cut"
_LONG_WORD = 45  # characters; word2vec's releases cut words at about 50 or 100 bytes

Row = tuple[str, str, np.ndarray]  # where it is, the word and its vector


def _mark_cut(error: UnicodeError) -> tuple[str, int]:
    """A decoder's error handler that allows only the start of a UTF-8 character before a blank."""
    if (
        isinstance(error, UnicodeDecodeError)
        and (error.encoding, error.reason) == ("utf-8", "invalid continuation byte")
        and error.object[error.end] in b" \t"
    ):
        return _CUT, error.end
    raise error


codecs.register_error(_CUT_ERRORS, _mark_cut)


def read_vectors(
    path: str | os.PathLike[str], encoding: str, limit: int | None
) -> tuple[list[str], np.ndarray]:
    check_encoding(encoding)
    with open_single_file(path) as (_, stream):
        binary = _is_binary(start := stream.read(1 << 16))
    if re.match(rb"\x80[\2-\5]", start):
        raise InputError(
            f"{path} is a pickle, as gensim's own files are, and reading one would run its code. "
            "Write the vectors with gensim's save_word2vec_format."
        )
    if start.startswith(_FASTTEXT_MAGIC):
        raise InputError(
            f"{path} is a model in fastText's own binary format (.bin or .ftz). Give the .vec file "
            "that comes with it, or write one with `fasttext print-word-vectors`."
        )
    words: dict[str, None] = {}
    cut: dict[str, str] = {}  # the words that end inside a character, by place
    numbers, repeats = bytearray(), 0
    first_repeat = ""
    with open_single_file(path) as (name, stream):
        rows = (_read_binary if binary else _read_text)(name, stream, encoding)
        for place, word, vector in islice(rows, limit):
            if not np.isfinite(vector).all():
                raise InputError(f"{name}, {place}: a number is not finite. Remove this word.")
            if _CUT in word:
                cut[place] = word.replace(_CUT, "")
                continue
            if word in words:
                repeats, first_repeat = repeats + 1, first_repeat or place
                continue
            words[word] = None
            numbers += vector.tobytes()
            if len(numbers) > 4 * MAX_NUMBERS:
                raise InputError(f"{name} is past the limit of {MAX_NUMBERS:,} numbers. Cut it.")
    if cut:
        _report_cut_words(name, cut, words)
    if not words:
        raise InputError(f"{path} holds no vectors. Give a GloVe or word2vec file.")
    if repeats:
        warnings.warn(
            f"{path}: {repeats:,} words are repeats, the first at {first_repeat}. "
            "Each word keeps its first vector.",
            stacklevel=3,
        )
    return list(words), np.frombuffer(numbers, np.float32).reshape(len(words), -1)


def write_vectors(
    path: Path, words: Sequence[str], vectors: np.ndarray, format: str | None
) -> None:
    format = format or _FORMAT_BY_SUFFIX.get(uncompressed_name(path.name).suffix.lower(), "glove")
    check_choice("format", format, FORMATS)
    written = [re.sub(r"[ \t\r\n]", "_", word) for word in words]
    if changed := sum(new != old for new, old in zip(written, words, strict=True)):
        warnings.warn(
            f"{path}: {changed:,} words have blanks, which other programs cannot read. "
            "These are written as underscores.",
            stacklevel=3,
        )
    # Nine digits give each float32 back. A lone number keeps its point, or "5 1" would be a header.
    line = b"%s" + (b" %.9g" * vectors.shape[1] if vectors.shape[1] > 1 else b" %#.9g") + b"\n"
    with open_for_writing(path) as file:
        if format != "glove":
            file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(map(str.encode, written), vectors, strict=True):
            if format == "word2vec-binary":
                file.write(b"%s %s\n" % (word, vector.astype("<f4").tobytes()))
            else:
                file.write(line % (word, *vector.tolist()))


def _report_cut_words(name: str, cut: dict[str, str], whole: Iterable[str]) -> None:
    """Latin-1's "café" also looks cut, but it is short, and its file has no UTF-8 character."""
    place, word = next(iter(cut.items()))
    if all(map(str.isascii, chain(cut.values(), whole))) and len(word) < _LONG_WORD:
        raise _encoding_error(f"{name}, {place}", "utf-8")
    warnings.warn(
        f"{name}: words that are cut inside a character are left out: {len(cut):,}, first "
        f"{word[:100]!r} at {place}. word2vec cuts long words in this way.",
        stacklevel=4,
    )


def _encoding_error(place: str, encoding: str) -> InputError:
    return InputError(
        f"{place}: this is not {encoding} text. Set encoding to how the words were saved, such as "
        "'latin-1', or else the file is damaged."
    )


def _is_binary(start: bytes) -> bool:
    """After a header, the first vector is not written in digits."""
    header, _, rest = start.partition(b"\n")
    if not (sizes := _HEADER.fullmatch(header.decode("latin-1"))):
        return False
    dim, line = int(sizes[2]), rest.lstrip(b"\r\n \t").partition(b"\n")[0]
    digits = re.search(rb"[ \t][-+.,eE]*\d[-+.,\deE \t\r]*$", line[-200:])
    if digits and len(line.split()) > dim:
        return False
    vector = rest.partition(b" ")[2]
    fits = not digits and vector[4 * dim : 4 * dim + 1] == b"\n"  # a few bytes may all be letters
    return fits or bool(re.search(rb"[^ -~\t\r\n]", vector[: 4 * dim]))


def _read_binary(name: str, stream: IO[bytes], encoding: str) -> Iterator[Row]:
    count, dim = map(int, stream.readline().split())
    _check_dim(name, dim)
    buffer, offset = b"", 0
    for number in range(1, count + 1):
        if len(buffer) - offset < _MAX_WORD + 4 * dim:
            buffer, offset = buffer[offset:] + stream.read(1 << 20), 0
        space = buffer.find(b" ", offset, offset + _MAX_WORD)
        if space < 0 or space + 1 + 4 * dim > len(buffer):
            raise _count_error(name, count, f"it breaks off in word {number:,}")
        try:
            word = buffer[offset : space + 1].lstrip(b"\n").decode(encoding, _CUT_ERRORS)[:-1]
        except UnicodeError as error:
            raise _encoding_error(f"{name}, word {number:,}", encoding) from error
        offset = space + 1 + 4 * dim
        yield f"word {number:,}", word, np.frombuffer(buffer[space + 1 : offset], "<f4").astype("f")
    if (buffer[offset:] + stream.read(16)).strip():
        raise _count_error(name, count, "more follows them")


def _read_text(name: str, stream: IO[bytes], encoding: str) -> Iterator[Row]:
    all_lines = read_lines(name, stream, encoding, errors=_CUT_ERRORS)
    lines = (pair for pair in all_lines if pair[1].strip(" \t"))
    start, count = list(islice(lines, 50)), None
    if not start:
        return
    widths = Counter(_count_numbers(_split_fields(line)) for _, line in start)
    # Two whole numbers are a header, unless the vectors have one dimension and these do not say so.
    sizes = _HEADER.fullmatch(start[0][1])
    if sizes and (set(widths) != {1} or sizes[2] == "1" or len(start) == 1):
        count, dim, start = int(sizes[1]), int(sizes[2]), start[1:]
    else:
        dim = widths.most_common(1)[0][0]
    _check_dim(name, dim)
    total = 0
    for number, line in chain(start, lines):
        total += 1
        yield f"line {number}", *_parse_row(f"{name}, line {number}", _split_fields(line), dim)
    if count not in (None, total):
        raise _count_error(name, count, f"it has {total:,}")


def _split_fields(line: str) -> list[str]:
    """Not `line.split()`, which would also cut at a no-break space inside a word."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _count_numbers(fields: list[str]) -> int:
    """The fields after the word, which may hold spaces."""
    return len(list(dropwhile(lambda x: not re.search(r"\d|^-?(nan|inf)$", x), fields[1:])))


def _parse_row(place: str, fields: list[str], dim: int) -> tuple[str, np.ndarray]:
    word, numbers = fields[:-dim], fields[-dim:]
    # "route 66" is a word before decimals, but "cat 0.25" is a line with a number too many.
    spare = len(word) > 1 and _NUMBER.fullmatch(word[-1][:50])
    if not word or (spare and (not word[-1].isdigit() or _has_integer(numbers))):
        raise InputError(
            f"{place}: a word and {dim:,} numbers are expected, and the line has "
            f"{len(fields):,} fields. If the file is truncated, copy it again; else mend the line."
        )
    try:
        with np.errstate(over="ignore"):
            return " ".join(word), np.array(numbers, np.float32)
    except ValueError as error:
        raise InputError(
            f"{place}: a word and {dim:,} numbers are expected: {str(error)[:100]}. "
            "Write the numbers with decimal points, and with spaces between them."
        ) from error


def _has_integer(numbers: Iterable[str]) -> bool:
    return any(number.lstrip("-").isdigit() for number in numbers)


def _check_dim(name: str, dim: int) -> None:
    if not 1 <= dim <= MAX_DIM:
        raise InputError(
            f"{name}, line 1: the vectors would have {dim:,} dimensions, and 1 to {MAX_DIM:,} can "
            "be used. Give a file with a word and its numbers on each line, split by spaces."
        )


def _count_error(name: str, count: int | None, problem: str) -> InputError:
    return InputError(
        f"{name}, line 1: the header promises {count:,} vectors, and {problem}. The file is "
        "truncated or was edited. Copy it again, or correct the header."
    )
