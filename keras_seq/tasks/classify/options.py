"""The options of `classify`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from keras_seq.data.text import TextSource
from keras_seq.data.text_rows import Reading
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.options import RandomSplit, check_fractions
from keras_seq.tasks.recurrent_options import RecurrentOptions

POOLINGS = ("last", "mean", "max", "attention")


@dataclass(frozen=True, kw_only=True)
class Options(Reading, RecurrentOptions, RandomSplit):
    """Train a text classifier. What is left unset follows from the cell and the data."""

    LISTS_OF_NAMES = ("label_column",)

    cell: str | Callable[..., Any] | None = None
    """gru (the default), lstm, elman, jordan or reservoir; in Python also a function of `units`."""
    validation: Any = None
    """A fraction of each class, or more data. By default a tenth, up to 2,000 texts; 0 for none."""
    test: Any = None
    """The same, but scored only once, at the end."""
    group_duplicates: bool = True
    """Keep equal texts on one side of a split, and count a word once in each distinct text."""
    normalize_unicode: bool = True
    """Compose the text (NFC), so that both ways of encoding an accent or Hangul read alike."""
    vectors: Any = None
    """Word vectors: a file, a glove run or a WordVectors. By default GloVe learns them here."""
    freeze_vectors: bool | None = None
    """Keep the vectors as they are. By default only a reservoir does."""
    unlabelled: TextSource | None = None
    """More text to learn the vectors from."""
    dim: int | None = None
    """The width of vectors that are learned here."""
    tokenizer: Literal["prose", "sentencepiece"] = "prose"
    """prose gives words, and characters where a script has no spaces. SentencePiece learns."""
    vocab_size: int | None = None
    """A ceiling on the words that are tuned, by default 30,000, or on the pieces, 8,000."""
    max_tokens: int = 600
    """The cell reads this much of a text, half from each end. The n-grams read all of it."""
    bidirectional: bool = True
    """Read each text in both directions."""
    pooling: Literal["last", "mean", "max", "attention"] | None = None
    """How the cell's outputs become one vector."""
    ngrams: int = 3
    """A linear model of word runs up to this length stands beside the network. 0 leaves it out."""
    class_weight: str | Mapping[Any, float] | None = None
    """balanced makes every class count alike. In Python, also a dict from label to weight."""

    def __post_init__(self) -> None:
        RecurrentOptions.__post_init__(self)
        Reading.__post_init__(self)
        check_fractions(self.validation, self.test)
        self._check("dim", least=1, most=1000, whole=True)
        self._check("vocab_size", least=8, whole=True)
        check_number("max_tokens", self.max_tokens, least=1, most=100_000, whole=True)
        check_number("ngrams", self.ngrams, least=0, most=5, whole=True)
        check_choice("tokenizer", self.tokenizer, ("prose", "sentencepiece"))
        check_choice("pooling", self.pooling, (*POOLINGS, None))
        check_choice("freeze_vectors", self.freeze_vectors, (True, False, None))
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                check_number(f"class_weight[{label!r}]", weight, above=0)
            weights = {str(label): weight for label, weight in self.class_weight.items()}
            object.__setattr__(self, "class_weight", weights)
        else:
            check_choice("class_weight", self.class_weight, ("balanced", None))
        self._check_conflicts()

    def _check_conflicts(self) -> None:
        if self.cell == "window" or self.truncation is not None:
            name = "truncation" if self.truncation else "cell='window'"
            raise InputError(f"{name} is for next-step tasks. Here, see max_tokens instead.")
        learning = {
            "unlabelled": self.unlabelled is not None,
            "dim": self.dim is not None,
            "tokenizer='sentencepiece'": self.tokenizer == "sentencepiece",
        }
        for name, given in learning.items():
            if given and self.vectors is not None:
                raise InputError(f"{name} is for vectors that are learned here. Leave vectors out.")
