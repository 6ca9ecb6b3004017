"""The settings of counting and of GloVe's cost, and the defaults that follow from the data."""

from dataclasses import dataclass

import numpy as np

from keras_seq.embeddings.frequencies import LARGE_TEXT, SMALL_TEXT, DistinctLines
from keras_seq.embeddings.vocabulary import TOKENIZERS
from keras_seq.errors import check_choice, check_number

MOST_WINDOW = 1000
RATE = 0.05


@dataclass(frozen=True, kw_only=True)
class Counting:
    window: int = 15
    """How many words on each side count as a word's context. A line's end closes the window."""
    symmetric: bool = True
    """Count both sides. False counts the left side alone."""
    distance_weighting: bool = True
    """A pair at distance d counts 1/d. False counts each pair as 1."""
    min_count: int | None = None
    """Rarer words are dropped. By default 5; 2 under a million tokens, and 1 under 20,000."""
    max_vocab: int | None = None
    """Keep only this many of the most frequent words."""
    tokenizer: str = "prose"
    """prose lowers the case and sets punctuation apart. whitespace is Stanford's."""
    memory: float = 1.0
    """The gigabytes that counting may use, besides the vocabulary. The rest goes to disk."""

    def __post_init__(self) -> None:
        check_number("window", self.window, least=1, most=MOST_WINDOW, whole=True)
        for name in ("min_count", "max_vocab"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least=1, whole=True)
        for name in ("symmetric", "distance_weighting"):
            check_choice(name, getattr(self, name), (True, False))
        check_choice("tokenizer", self.tokenizer, TOKENIZERS)
        check_number("memory", self.memory, least=0.001)

    def least_count(self, tokens: int) -> int:
        return self.min_count or (1 if tokens < SMALL_TEXT else 2 if tokens < LARGE_TEXT else 5)

    def distinct_lines(self, once_a_line: bool = False) -> DistinctLines:
        return DistinctLines(self.least_count(LARGE_TEXT), once_a_line)


@dataclass(frozen=True)
class Cost:
    """J = 1/2 sum f(x) (w . c + b_w + b_c - ln x)^2, with f(x) = min(1, (x / x_max)^alpha)."""

    x_max: float
    alpha: float

    def terms(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each record's ln x and f(x)."""
        logs = np.log(records["count"].astype(np.float32))
        weights = logs - np.float32(np.log(self.x_max))
        np.minimum(weights, 0, out=weights)
        weights *= np.float32(self.alpha)
        return logs, np.exp(weights, out=weights)


def default_epochs(pairs: int) -> int:
    """A small corpus makes few updates in an epoch, and more epochs cost it little."""
    return int(np.clip(round(1e8 / pairs), 15, 100))


def default_x_max(pairs: int) -> float:
    """Stanford's 100 is for billions of tokens. In less text, it leaves most pairs no weight."""
    return 10.0 if pairs < 500_000_000 else 100.0
