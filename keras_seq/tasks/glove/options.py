"""The options of `glove`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from keras_seq.data.text import check_encoding
from keras_seq.embeddings.questions import QuestionFiles
from keras_seq.embeddings.settings import Counting
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.options import RunOptions

MOST_DIM = 2000


@dataclass(frozen=True, kw_only=True)
class Options(Counting, RunOptions):
    """Train GloVe word vectors on text, or on a co-occurrence matrix."""

    NOT_OF_THE_RUN: ClassVar = (
        *RunOptions.NOT_OF_THE_RUN,
        *("memory", "threads", "vocabulary", "validation", "test", "save_counts", "save_vectors"),
    )

    group_duplicates: bool = True
    """A repeated line counts once towards min_count. Not with the whitespace tokenizer."""
    normalize_unicode: bool = True
    """Compose the text (NFC), so that both ways of encoding an accent or Hangul read alike."""
    dim: int = 50
    """The width of a vector."""
    x_max: float | None = None
    """Counts from here up have full weight. By default 10, and 100 from 500 million pairs."""
    alpha: float = 0.75
    """A smaller count x has the weight (x / x_max) ** alpha."""
    learning_rate: float | None = None
    """AdaGrad's rate, by default 0.05. It follows no schedule."""
    optimizer: Literal["numba", "keras"] | None = None
    """By default numba on a CPU, and keras on a GPU or under a strategy."""
    threads: int | None = None
    """For numba. By default one a core. The result does not depend on it."""
    batch_size: int | None = None
    """Pairs in one update of keras. By default 8 times the pairs a word."""
    vocabulary: Any = None
    """The words of a matrix's rows: a list, a file with one a line, or Stanford's vocab.txt."""
    validation: QuestionFiles | None = None
    """Files of analogies or rated pairs, scored at the end as val_*."""
    test: QuestionFiles | None = None
    """The same, as test_*."""
    save_counts: str | Path | None = None
    """A folder for the counts in Stanford's format, to use as data again."""
    save_vectors: str | Path | None = None
    """A file for the vectors: .bin is word2vec's binary, .vec its text, and others GloVe's."""
    encoding: str = "utf-8"
    """How the files are encoded."""

    def __post_init__(self) -> None:
        RunOptions.__post_init__(self)
        Counting.__post_init__(self)
        check_number("dim", self.dim, least=1, most=MOST_DIM, whole=True)
        check_number("alpha", self.alpha, least=0, most=10)
        self._check("x_max", above=0)
        self._check("threads", least=1, most=1024, whole=True)
        check_choice("optimizer", self.optimizer, ("numba", "keras", None))
        check_encoding(self.encoding)
        for name in ("save_counts", "save_vectors"):
            self._check_path(name)
        for name in ("validation", "test"):
            if (share := getattr(self, name)) and isinstance(share, int | float):
                raise InputError(
                    f"{name}={share!r}: GloVe learns from all the text and holds none out. "
                    "Give a file of analogies or rated pairs."
                )
