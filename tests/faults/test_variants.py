"""A file that differs from a clean one in one way is read alike, or its message names the cause."""

import re

import pytest

from tests.faults.reader_samples import SAMPLES, outcome
from tests.faults.reader_variants import judged, singles

# The formats, the changes and the message. Any other change must give the clean file's result.
TOLD = [
    ("InkML", "UTF-16|cp1252|first line|title", "the XML is broken"),
    ("IAM-OnDB$", "title", "line 1: the XML is broken"),
    ("", "UTF-16|cp1252", "[sS]et encoding"),
    ("JSON|Quick Draw", "title", "line 1: this is not JSON"),
    ("label first", "title", "line 1: 'Exported' is read as a label"),
    ("(pairs|tagged), aligned", "title|first line|double", "Aligned files need the same number"),
    ("CoNLL", "title", "line 1: this has 7 columns"),
    ("CoNLL", "double", "each sentence has one word"),
    ("pairs, no header", "commas and spaces", "has one column"),
    ("audio, no header", "commas and spaces|empty first column", r"Set \w+_column"),
    ("signals, ts", "title", "line 1: this is no header line"),
    ("signals, labels", "title", "2 sequences and 3 targets"),
    ("vectors", "title", "line 1: a word and 3 numbers"),
    ("analogies", "title", "line 1: this is neither an analogy"),
    ("vocabulary", "title", "line 1: the other lines have a word and its count"),
    ("vocabulary", "commas|semicolons|bars|quoted|sep=", "looks like a row of a table"),
    ("counts, (dense|sparse)", "gz|bz2|xz", "compressed NumPy file"),
]


@pytest.mark.parametrize("name", SAMPLES)
def test_another_spelling_gives_the_same_result_or_names_the_cause(name):
    sample = SAMPLES[name]
    clean = outcome(sample)
    assert clean.value and not clean.refusal and not clean.warnings
    wrong = {}
    for (change,) in singles(sample):
        verdict, message = judged(sample, clean, [change])
        causes = [z for x, y, z in TOLD if re.search(x, name) and re.search(y, change)]
        if verdict != "same" and not (causes and re.search(causes[0], message)):
            wrong[change] = verdict, message
    assert not wrong
