"""The peak memory of a run on a 500 MB corpus."""

import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from runs import run
from timing import machine, print_table

MEGABYTES = 500


def main() -> None:
    # Enough Chinese characters that the alphabet does not fit in a byte.
    piece = ("".join(topics.values()) + "".join(map(chr, range(0x4E00, 0x5000)))).encode()
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.txt")
        with corpus.open("wb") as file:
            file.writelines([piece] * -(-MEGABYTES * 10**6 // len(piece)))
        done = run("charlm", corpus, "--steps", 100, "--units", 384, "--no-verbose")
    figures = MEGABYTES, round(done.megabytes), round(done.seconds)
    print_table(["Corpus, MB", "Peak memory, MB", "Seconds"], [figures])


if __name__ == "__main__":
    print(machine())
    main()
