"""A co-occurrence matrix with its vocabulary."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from keras_seq.data.io.storage import atomic_write
from keras_seq.embeddings.tiles import Tiles
from keras_seq.errors import InputError

VOCABULARY_FILE, RECORDS_FILE = "vocab.txt", "cooccurrence.bin"
# Stanford's format has no header, so a file cut between two records would otherwise look whole.
SIZE_FILE = "pairs.txt"


class Counts:
    """What `count` returns and `glove.run` takes. The pairs stay on disk.

    Attributes:
        words: The vocabulary. Row and column i of the matrix belong to `words[i]`.
        frequencies: How often each word occurs.
    """

    def __init__(
        self, words: list[str], frequencies: np.ndarray, tiles: Tiles, fingerprint: str
    ) -> None:
        self.words = words
        self.frequencies = frequencies
        self.tiles = tiles
        self.fingerprint = fingerprint

    def __len__(self) -> int:
        """The number of pairs that are not zero."""
        return len(self.tiles)

    def matrix(self) -> Any:
        """All the counts in memory, as a SciPy `csr_array`."""
        import scipy.sparse

        records = self.tiles.read(0, len(self))
        places = records["word"] - 1, records["context"] - 1
        return scipy.sparse.csr_array((records["count"], places), shape=(len(self.words),) * 2)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write Stanford's `vocab.txt` and `cooccurrence.bin`, already shuffled, into `folder`."""
        path = Path(folder).expanduser()
        check_replaceable(path)
        if broken := next((word for word in self.words if {"\n", "\r"} & set(word)), None):
            raise InputError(f"The word {broken!r} holds a line break, so it cannot be saved.")
        rows = zip(self.words, self.frequencies, strict=True)
        with (
            atomic_write(path / SIZE_FILE) as size,
            atomic_write(path / VOCABULARY_FILE) as vocabulary,
            atomic_write(path / RECORDS_FILE) as records,
        ):
            size.write_bytes(b"%d\n" % len(self))
            vocabulary.write_bytes("".join(f"{word} {total}\n" for word, total in rows).encode())
            with records.open("wb") as file:
                for block in self.tiles.blocks():
                    file.write(block.data)


def check_replaceable(folder: Path) -> None:
    """Only counts that `save` wrote may be written over."""
    there = [x for x in (VOCABULARY_FILE, RECORDS_FILE, SIZE_FILE) if (folder / x).exists()]
    if 0 < len(there) < 3:
        raise InputError(
            f"Saving counts would replace {folder / there[0]}, which is not from an earlier save. "
            "Choose another folder."
        )
