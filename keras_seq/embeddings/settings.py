"""The settings of counting and of GloVe's loss, and the defaults that depend on the data."""

from dataclasses import dataclass

import numpy as np

from keras_seq.embeddings.frequencies import LARGE_TEXT, SMALL_TEXT, DistinctLines
from keras_seq.embeddings.vocabulary import TOKENIZERS
from keras_seq.errors import check_choice, check_number

MAX_WINDOW = 1000
LEARNING_RATE = 0.05


@dataclass(frozen=True, kw_only=True)
class CountingOptions:
    window: int = 15
    """How many words on each side count as a word's context. A line's end closes the window."""
    symmetric: bool = True
    """Count both sides. False counts the left side alone."""
    distance_weighting: bool = True
    """A pair at distance d counts 1/d. False counts each pair as 1."""
    min_count: int | None = None
    """Drop rarer words. By default 5, or 2 below a million tokens, or 1 below 20,000."""
    max_vocab: int | None = None
    """Keep only this many of the most frequent words."""
    tokenizer: str = "prose"
    """prose lowercases and splits off punctuation. whitespace only splits, as Stanford's does."""
    memory: float = 1.0
    """The gigabytes that counting may use, besides the vocabulary. The rest goes to disk."""

    def __post_init__(self) -> None:
        check_number("window", self.window, at_least=1, at_most=MAX_WINDOW, whole=True)
        for name in ("min_count", "max_vocab"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), at_least=1, whole=True)
        for name in ("symmetric", "distance_weighting"):
            check_choice(name, getattr(self, name), (True, False))
        check_choice("tokenizer", self.tokenizer, TOKENIZERS)
        check_number("memory", self.memory, at_least=0.001)

    def choose_min_count(self, tokens: int) -> int:
        return self.min_count or (1 if tokens < SMALL_TEXT else 2 if tokens < LARGE_TEXT else 5)

    def make_line_counter(self, once_per_line: bool = False) -> DistinctLines:
        return DistinctLines(self.choose_min_count(LARGE_TEXT), once_per_line)


@dataclass(frozen=True)
class GloveLoss:
    """J = 1/2 sum f(x) (w . c + b_w + b_c - ln x)^2, with f(x) = min(1, (x / x_max)^alpha)."""

    x_max: float
    alpha: float

    def compute_terms(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each record's ln x and f(x)."""
        logs = np.log(records["count"].astype(np.float32))
        weights = logs - np.float32(np.log(self.x_max))
        np.minimum(weights, 0, out=weights)
        weights *= np.float32(self.alpha)
        return logs, np.exp(weights, out=weights)


def choose_epochs(pairs: int) -> int:
    """A small corpus makes few updates in an epoch, and more epochs cost it little."""
    return int(np.clip(round(1e8 / pairs), 15, 100))


def choose_x_max(pairs: int) -> float:
    """Stanford's 100 is for billions of tokens. In less text, most pairs would hardly count."""
    return 10.0 if pairs < 500_000_000 else 100.0
