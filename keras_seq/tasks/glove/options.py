"""The options of `glove`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from keras_seq.data.io.lines import check_encoding
from keras_seq.embeddings.evaluation import QuestionFiles
from keras_seq.embeddings.settings import CountingOptions
from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import Flag

MAX_DIM = 2000


@dataclass(frozen=True, kw_only=True)
class Options(CountingOptions, InitOptions):
    """Train GloVe word vectors on text, or on a co-occurrence matrix."""

    NOT_OF_THE_RUN: ClassVar = (
        *InitOptions.NOT_OF_THE_RUN,
        *("memory", "threads", "vocabulary", "validation", "test", "save_counts", "save_vectors"),
    )
    PATHS = (*InitOptions.PATHS, "vocabulary")
    LISTS_OF_PATHS = ("validation", "test")
    OUTPUTS = ("save_counts", "save_vectors")
    FIXED_BY_INIT = ("dim",)
    DEFAULTS_FROM_INIT = (
        *("tokenizer", "normalize_unicode"),
        *("window", "symmetric", "distance_weighting"),
    )
    FINE_TUNING_RATE = 1.0  # new words need it all, and `GloveLearner` slows the others
    FLAGS: ClassVar = {
        "validation": Flag(list[str] | None, "FILE ..."),
        "test": Flag(list[str] | None, "FILE ..."),
        "vocabulary": Flag(str | None, "FILE"),
        "save_counts": Flag(str | None, "FOLDER"),
        "save_vectors": Flag(str | None, "FILE"),
    }

    group_duplicates: bool = True
    """Count a repeated line only once towards min_count. The whitespace tokenizer ignores this."""
    normalize_unicode: bool = True
    """Normalise the text to NFC, so that both ways of encoding an accent are the same."""
    dim: int = 50
    """The width of a vector."""
    x_max: float | None = None
    """Counts of at least this get full weight. By default 10, or 100 from 500 million pairs."""
    alpha: float = 0.75
    """A smaller count x has the weight (x / x_max) ** alpha."""
    learning_rate: float | None = None
    """AdaGrad's learning rate, which stays constant. By default 0.05."""
    optimizer: Literal["numba", "keras"] | None = None
    """By default numba on a CPU, and keras on a GPU or under a strategy."""
    threads: int | None = None
    """Threads of the numba optimizer, by default one per core. They do not change the result."""
    batch_size: int | None = None
    """Pairs in one update of the keras optimizer. By default 8 times the mean pairs per word."""
    vocabulary: Any = None
    """The words of a matrix's rows: a list, a file with one per line, or Stanford's vocab.txt."""
    validation: QuestionFiles | None = None
    """Files of analogies or rated pairs, scored at the end as val_*."""
    test: QuestionFiles | None = None
    """Files of analogies or rated pairs, scored at the end as test_*."""
    save_counts: str | Path | None = None
    """Save the counts to this folder in Stanford's format. Later runs can take it as data."""
    save_vectors: str | Path | None = None
    """Save the vectors to this file: word2vec binary (.bin), word2vec text (.vec) or GloVe text."""
    encoding: str = "utf-8"
    """How the files are encoded."""

    def __post_init__(self) -> None:
        InitOptions.__post_init__(self)
        CountingOptions.__post_init__(self)
        check_number("dim", self.dim, at_least=1, at_most=MAX_DIM, whole=True)
        check_number("alpha", self.alpha, at_least=0, at_most=10)
        self._check("x_max", above=0)
        self._check("threads", at_least=1, at_most=1024, whole=True)
        check_encoding(self.encoding)
        for name in self.OUTPUTS:
            self._check_path(name)
        for name in ("validation", "test"):
            if (value := getattr(self, name)) and isinstance(value, int | float):
                raise InputError(
                    f"{name}={value!r}: GloVe learns from all the text and holds none out. "
                    "Give a file of analogies or rated pairs."
                )
