"""Equal examples stay on one side of a split, and a given split's overlap is counted."""

import json
import random
import string
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from keras_seq import tasks
from keras_seq.data.splits import draw_groups, find_first_copies, text_key
from keras_seq.data.text.corpus import Corpus
from keras_seq.data.text.passages import count_repeated_characters, split_off_unseen
from keras_seq.tasks.base.sequences import Sequences
from tests.cases import CASES
from tests.support import logged, prose, scribbles, whistles

SHARES = {"validation": 0.1, "test": 0.2}


def read(name, source, **options):
    task = tasks.get(name)
    return task.read(source, task.options(**options))


def random_lines(count, seed=0):
    draw = random.Random(seed)
    words = ["".join(draw.choices(string.ascii_lowercase + "é", k=5)) for _ in range(500)]
    return [" ".join(draw.choices(words, k=6)) for _ in range(count)]


def spellings(text):
    return text, f" {text.upper()}!  ", unicodedata.normalize("NFD", text).replace(" ", "<br />")


def assert_apart(parts, total):
    """Each part lists its examples' originals."""
    train, val, test = (parts[name] for name in ("train", "val", "test"))
    assert not ({*train} & {*val} or {*train} & {*test} or {*val} & {*test})
    assert len(train) + len(val) + len(test) == total
    assert len(test) / total == pytest.approx(SHARES["test"], abs=0.05)


def test_random_labels_written_three_times_score_as_chance(training_only):
    draw = random.Random(0)
    data = [(text, draw.choice("ab")) for text in random_lines(300)] * 3
    result = CASES["classify"].run(data, test=0.3)
    assert result.metrics["test_accuracy"] == pytest.approx(0.5, abs=0.15)
    assert json.loads((result.path / "run.json").read_bytes())["overlap"] == {"val": 0, "test": 0}


def test_texts_stay_together_in_any_spelling_and_with_any_label():
    original = {x: number for number, text in enumerate(random_lines(100)) for x in spellings(text)}
    data = [(text, "ab"[row % 2]) for row, text in enumerate(original)]
    found = read("classify", data, **SHARES).parts
    assert_apart({x: [original[text] for text in y.texts] for x, y in found.items()}, 300)

    original = {text.strip(): number for text, number in original.items()}
    found = read("translate", data, **SHARES).parts
    assert_apart({x: [original[pair.source] for pair in y] for x, y in found.items()}, 300)


@pytest.mark.parametrize("writers", [False, True])
def test_inks_stay_together_at_any_place_and_size_and_under_any_writer(writers):
    data = [
        (
            [scale * x + 7 * scale for x in strokes],
            f"{number}",
            f"{scale}{writer}" if writers else None,
        )
        for scale in (1, 3, 10)
        for number, (strokes, _, writer) in enumerate(scribbles(100, text=True))
    ]
    found = read("handwriting", data, mode="text", **SHARES).parts
    assert_apart({name: [x.label for x in inks] for name, inks in found.items()}, 300)


def test_clips_stay_together_at_any_loudness():
    data = [
        ((gain * samples, rate), f"{number}")
        for gain in (1, 0.5)
        for number, ((samples, rate), *_) in enumerate(whistles(50))
    ]
    found = read("speech", data, mode="text", **SHARES).parts
    assert_apart({name: [x.label for x in clips] for name, clips in found.items()}, 100)


def test_series_stay_together_under_any_id():
    values = np.random.default_rng(0).normal(size=(40, 3))
    table = {"id": np.repeat(np.arange(80), 3), "day": [0, 1, 3] * 80}
    table["level"] = np.tile(values.ravel(), 2)
    found = read("irregular", table, **SHARES).parts
    assert_apart({name: [int(x) % 40 for x in part.ids] for name, part in found.items()}, 80)
    assert read("irregular", table, test=table).overlaps["test"][:2] == (80, 80)


def test_sequences_stay_together():
    inputs = np.tile(np.random.default_rng(0).normal(size=(50, 4, 2)), (3, 1, 1))
    rest, test = Sequences.from_data((inputs, np.arange(150) % 50), "data").split_off(30, 0, True)
    train, val = rest.split_off(15, 0, True)
    parts = {"train": train, "val": val, "test": test}
    assert_apart({name: list(map(int, part.targets)) for name, part in parts.items()}, 150)


def lines_of(text):
    return "".join(map(chr, text.read(0, len(text)))).splitlines()


@pytest.mark.parametrize("shuffled", [False, True])
def test_repeated_passages_are_not_held_out(shuffled):
    distinct = random_lines(300)
    lines = random.Random(0).sample(distinct * 3, 900) if shuffled else distinct * 3
    found = read("charlm", ["\n".join(lines) + "\n"], **SHARES)
    train, val, test = (set(lines_of(text)) for text in found.parts.values())
    assert not (train & val or train & test or val & test)
    assert train | val | test == set(distinct) and min(len(val), len(test)) >= 15
    assert sum(map(len, found.parts.values())) + found.left_out == len("\n".join(lines)) + 1
    assert [x.repeated for x in found.overlaps.values()] == [0, 0]


def test_a_list_of_short_lines_holds_out_new_ones():
    names = [line[:11] for line in random_lines(400)]
    lines = random.Random(0).sample(names * 10, 4000)
    found = read("charlm", ["\n".join(lines) + "\n"])
    train, val = (set(lines_of(text)) for text in found.parts.values())
    assert not train & val and train | val == set(names) and len(val) >= 20


def test_a_text_without_copies_is_cut_at_its_end():
    text = Corpus.load(["".join(f"ROMEO:\n{line}\n\n" for line in random_lines(300))])
    assert split_off_unseen(text, 1000) == text.split_off(1000)


def test_a_text_with_too_little_to_spare_is_cut_at_its_end_and_counted():
    text = Corpus.load([prose()])  # 45 distinct lines
    train, held = split_off_unseen(text, 3000)
    assert (train, held) == text.split_off(3000) and count_repeated_characters(held, train) > 2950


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_whole_and_leave_something(seed):
    draw = np.random.default_rng(seed)
    firsts = find_first_copies([0, 1, *draw.integers(draw.integers(2, 30), size=40)])
    held = draw_groups(firsts, draw.integers(1, 42), seed)
    assert (held == held[firsts]).all() and 0 < held.sum() < len(held)


def test_different_texts_have_different_keys():
    assert len(set(map(text_key, ["cafe", "café", "cafe:)", "1.5", "15", "猫", "犬"]))) == 7


def test_the_overlap_of_a_given_split_is_in_the_report(training_only, capsys):
    data = [(text, "ab"[row % 2]) for row, text in enumerate(random_lines(60))]
    test = [(text.upper(), label) for text, label in data[37:]]
    CASES["classify"].run(data[:40], test=test, out="run", verbose=True)
    words = "3 of the 23 test texts are also in the training or validation data"
    assert words in capsys.readouterr().err and words in str(logged("run", "report/overlap"))
    assert json.loads(Path("run/run.json").read_bytes())["overlap"] == {"val": 0, "test": 3}
