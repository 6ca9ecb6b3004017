"""Every reader on files that differ from a clean one in one way, and in two."""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from timing import print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.faults.reader_samples import SAMPLES, outcome
from tests.faults.reader_variants import doubles, judged, singles

VERDICTS = ("same", "refused", "warned", "misread")


def main() -> int:
    tallies: dict[str, Counter] = defaultdict(Counter)
    for name, sample in SAMPLES.items():
        clean = outcome(sample)
        for changes in singles(sample) + doubles(sample):
            verdict, message = judged(sample, clean, changes)
            tallies[name.partition(",")[0]][verdict] += 1
            if verdict in ("warned", "misread"):
                print(f"{verdict}: {name} with {' and '.join(changes)}: {message}")
    tallies[f"All {len(SAMPLES)} formats"] = total = sum(tallies.values(), Counter())
    rows = [(x, tally.total(), *(tally[y] for y in VERDICTS)) for x, tally in tallies.items()]
    print_table(["Reader", "Files", "Same", "InputError", "Other, with a warning", "Misread"], rows)
    return bool(total["misread"])


if __name__ == "__main__":
    sys.exit(main())
