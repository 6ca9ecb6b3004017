"""What the tests of the ink readers share."""

import random

from keras_seq.data.ink import read_ink


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def plain(inks):
    return [([stroke.tolist() for stroke in ink.strokes], ink.label, ink.writer) for ink in inks]


def read(folder, name, content, **options):
    return plain(read_ink(write(folder, name, content), **options))


def random_strokes(seed):
    number = random.Random(seed).randint
    return [
        [[number(-999, 999), number(-999, 999)] for _ in range(number(1, 9))]
        for _ in range(number(1, 5))
    ]
