"""`glove` on generated text of 10 and of 100 million tokens: its time and its peak memory."""

import tempfile
from pathlib import Path

import numpy as np
from runs import run
from timing import print_table

from keras_seq.embeddings.counts import SIZE_FILE

WORDS, LINE = 300_000, 1000


def generate(path: Path, tokens: int) -> None:
    """Independent draws from Zipf's law, which make more distinct pairs than prose does."""
    random, ranks = np.random.default_rng(0), np.arange(WORDS)
    shares = np.cumsum((ranks + 2.7) ** -1.15)
    names = np.array([f"w{rank:x}" for rank in ranks], object)
    with path.open("w") as file:
        for _ in range(tokens // LINE):
            print(*names[np.searchsorted(shares, random.random(LINE) * shares[-1])], file=file)


rows = []
for tokens in (10**7, 10**8):
    with tempfile.TemporaryDirectory() as scratch:
        text, counts = Path(scratch, "text"), Path(scratch, "counts")
        generate(text, tokens)
        done = run("glove", text, "--epochs", 3, "--save-counts", counts)
        pairs, training = int((counts / SIZE_FILE).read_text()), done.record["training"]["seconds"]
    times = f"{done.seconds:.0f}", f"{training:.0f}", f"{1e9 * done.seconds / pairs:.0f}"
    rows.append([f"{tokens:,}", f"{pairs:,}", *times, f"{done.megabytes:,.0f}"])
print_table(["Tokens", "Pairs", "Seconds", "Of them training", "ns a pair", "Peak MB"], rows)
