"""Every reader on damaged files. `faults_fuzz.py [files for each format] [first seed]`."""

import contextlib
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from hypothesis import settings
from timing import print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.faults.reader_fuzz import FUZZED, damaged, fuzz, stretched


def properties(count: int) -> int:
    """Runs the property tests with that many examples each, and returns how many there are."""
    settings.register_profile("long", max_examples=count)
    settings.load_profile("long")  # before the tests are defined
    from tests.faults import test_fuzz_properties as module

    tests = [test for name, test in vars(module).items() if name.startswith("test_")]
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        warnings.catch_warnings(action="ignore"),
    ):
        for test in tests:
            test()
    return len(tests)


def main(count: int = 1000, first: int = 0) -> int:
    rows, faults = [], []
    for change, files in (damaged, count), (stretched, count // 50):
        total, before = Counter(), len(faults)
        for name in FUZZED:
            tally, found = fuzz(name, change, range(first, first + files))
            total += tally
            faults += found
        outcomes = total["read"], total["refused"], len(faults) - before
        rows.append((change.__name__, len(FUZZED), sum(outcomes), *outcomes))
    print_table(["Change", "Formats", "Files", "Read", "InputError", "Other, or a hang"], rows)
    print(*faults, sep="\n")
    print(f"{properties(count)} properties held, for up to {count:,} examples each.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
