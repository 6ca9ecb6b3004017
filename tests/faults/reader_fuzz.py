"""Damages valid files at random. A reader must give a result or an `InputError`, and must end."""

import random
import re
import signal
import traceback
from collections import Counter
from contextlib import contextmanager

from tests.faults.reader_samples import SAMPLES, outcome
from tests.faults.reader_variants import ARCHIVED, PACKED, tarred

MAX_SECONDS = 10  # of CPU, for a file of under 1 MB
LONG = 50_000  # repeats, at which work that grows with their square takes longer than that

_MARKS = [*"\"'\\,;|\t \n\r#:.-+*?/<>[]{}()=&%\0", "\ufeff", "\xa0", "\u2028", "²", "٣", "İ", "😀"]
_WORDS = ['""', "null", "true", "NaN", "NA", "[]", "{}", "[[]]", '"\\ud800"', "__label__", "sep=;"]
_WORDS += ["text", "id", "x", "time", "year", "0001-01-01", "9999-12-31", "24:00", "+18:00", "Q1"]
_NUMBERS = ["", "0", "-0", "-1", "1e308", "1e999", "1e-320", "inf", "nan", "1_0", "0x1", "1,5"]
_NUMBERS += ["99", "9999", "2147483648", "9" * 19, "9" * 400, "9" * 5000]
_FIELDS = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\1\0\0\0"]
TOKENS = [x.encode() for x in _MARKS + _WORDS]


def _packed(name, pack):
    sample = SAMPLES[name]
    file, content = pack(sample.file, sample.content)
    return sample._replace(file=file, content=content, binary=True)


FUZZED = (
    SAMPLES
    | {x: _packed("labelled, CSV", PACKED[x]) for x in ("gz", "bz2", "xz")}
    | {x: _packed("ink, points", lambda *file, x=x: ARCHIVED[x]([file])) for x in ARCHIVED}
    | {"tar": _packed("text", lambda x, y: ("all.tar", tarred([("é" + x, y)])[:2560]))}
)


class Hang(BaseException):
    """No `Exception`, so that no reader can catch it."""


@contextmanager
def guard():
    def stop(*_):
        raise Hang

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def _mutated(data, draw, binary):
    at = draw.randrange(len(data) + 1)
    end = at + draw.choice((1, 1, 2, 4, 16, 64))

    def swapped(pattern, others):
        found = draw.choice(list(re.finditer(pattern, data)) or [None])
        return data[: found.start()] + draw.choice(others) + data[found.end() :] if found else data

    def everywhere():
        return data.replace(
            draw.choice(re.findall(rb"\w+|\W", data) or [b"a"]), draw.choice(TOKENS)
        )

    lines = data.splitlines(keepends=True) or [b""]
    changes = [
        lambda: data[:at],
        lambda: data[:at] + data[end:],
        lambda: data[:end] + data[at:],
        lambda: data[:at] + draw.choice(TOKENS) + data[at:],
        lambda: swapped(rb"\d+", [x.encode() for x in _NUMBERS]),
    ]
    if binary:
        changes += [lambda: data[:at] + draw.randbytes(1) + data[at + 1 :]] * 4
        changes += [lambda: data[:at] + draw.choice(_FIELDS) + data[at + 4 :]] * 4
    else:
        changes += [
            everywhere,
            lambda: swapped(rb"\w+", TOKENS + re.findall(rb"\w+", data)),
            lambda: swapped(rb'"[^"]*"|\[[^][]*\]', TOKENS),
            lambda: swapped(rb".*\n", [*lines, b""]),
            lambda: b"".join(draw.sample(lines, draw.randint(1, len(lines)))),
            lambda: data[:at] + draw.choice(list(SAMPLES.values())).content[at:],
        ]
    return draw.choice(changes)()


def damaged(name, seed):
    """One to four small changes."""
    draw, sample = random.Random(f"{name} {seed}"), FUZZED[name]
    data = sample.content
    for _ in range(draw.choice((1, 1, 2, 4))):
        data = _mutated(data, draw, sample.binary)
    return data


def stretched(name, seed):
    """A long run of one mark or of a few of the file's own bytes, as trips a regular expression."""
    draw, data = random.Random(f"{name} {seed}"), FUZZED[name].content
    at = draw.randrange(len(data))
    unit = draw.choice([draw.choice(TOKENS), data[at : at + draw.choice((1, 1, 2, 3, 10))]])
    return data[:at] + unit * LONG + data[at:]


def fuzz(name, change, seeds):
    """How many files were read and refused, and a line for each that did something else."""
    tally, faults = Counter(), []
    for seed in seeds:
        try:
            with guard():
                found = outcome(FUZZED[name], change(name, seed))
            tally["refused" if found.refusal else "read"] += 1
        except (Exception, Hang) as error:
            ours = [
                x for x in traceback.extract_tb(error.__traceback__) if "keras_seq" in x.filename
            ]
            place = f"{ours[-1].filename}:{ours[-1].lineno}" if ours else "the test"
            faults.append(f"{change.__name__}({name!r}, {seed}): {error!r:.100} at {place}")
    return tally, faults
