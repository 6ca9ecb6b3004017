"""Every reader on damaged files. `faults_fuzz.py [files for each format] [first seed]`."""

import sys
from collections import Counter
from pathlib import Path

from timing import print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.faults.reader_fuzz import FUZZED, damaged, fuzz, stretched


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
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
