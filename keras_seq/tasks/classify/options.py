"""The options of `classify`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from keras_seq.data.text.reading import TextSource
from keras_seq.data.text.text_rows import TextReading
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.base.cell_options import RidgeOptions
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import COLUMNS, Flag, make_held_out_flags, unwrap_single
from keras_seq.tasks.base.options import AlignedOptions

POOLINGS = ("last", "mean", "max", "attention")


@dataclass(frozen=True, kw_only=True)
class Options(TextReading, RidgeOptions, AlignedOptions, InitOptions):
    """Train a text classifier. What is left unset follows from the cell and the data."""

    LISTS_OF_NAMES = ("label_column",)
    PATHS = (*RidgeOptions.PATHS, "vectors", "unlabelled")
    FREE_ON_RESUME = (*RidgeOptions.FREE_ON_RESUME, "threshold")
    FIXED_BY_INIT = (
        *("tokenizer", "normalize_unicode", "use_case", "dim"),
        *("bidirectional", "pooling", "ngrams"),
    )
    DEFAULTS_FROM_INIT = (
        *("text_column", "label_column", "label_separator", "label_pattern"),
        *("freeze_vectors", "max_tokens", "class_weight", "threshold"),
    )
    FLAGS: ClassVar = {
        **make_held_out_flags("FRACTION|PATH|TEXTS LABELS"),
        "label_column": COLUMNS._replace(parse=unwrap_single),
        "vectors": Flag(str | None, "FILE|RUN"),
        "freeze_vectors": Flag(bool),
        "class_weight": Flag(str | None, "balanced"),
    }

    validation: Any = None
    """A fraction of each class, or more data. By default a tenth, up to 2,000 texts; 0 for none."""
    test: Any = None
    """As validation, but scored only once, at the end. By default a TFDS set's own, or none."""
    refit: bool = True
    """If the validation texts are a fraction of the data, train the network on them at the end."""
    group_duplicates: bool = True
    """Keep equal texts on one side of a split, and count a word once in each distinct text."""
    normalize_unicode: bool = True
    """Normalise the text to NFC, so that both ways of encoding an accent are the same."""
    use_case: bool = True
    """Tell the network which words have capitals. It needs tuned vectors and whole words."""
    vectors: Any = None
    """Word vectors: a file, a glove run or a WordVectors. By default GloVe learns them here."""
    freeze_vectors: bool | None = None
    """Keep the vectors as they are. By default only a reservoir does."""
    vector_optimizer: Literal["adagrad", "adamw"] = "adagrad"
    """How the vectors are tuned. adagrad moves those of rare words less."""
    adversarial: float | None = None
    """How far adversarial training moves a text's vectors, as a norm. 0 is faster, but worse."""
    unlabelled: TextSource | None = None
    """More text to learn the vectors from."""
    dim: int | None = None
    """The width of vectors that are learned here."""
    tokenizer: Literal["prose", "sentencepiece"] = "prose"
    """prose gives words (characters in scripts without spaces); sentencepiece learns subwords."""
    vocab_size: int | None = None
    """The most words to tune (30,000 by default), or the most pieces to learn (8,000)."""
    max_tokens: int = 600
    """The cell reads at most this many tokens, half from each end. The n-grams read them all."""
    bidirectional: bool = True
    """Read each text in both directions."""
    pooling: Literal["last", "mean", "max", "attention"] | None = None
    """How the cell's outputs become one vector."""
    ngrams: int = 3
    """Blend the network with a linear model of word n-grams up to this length. 0 leaves it out."""
    class_weight: str | Mapping[Any, float] | None = None
    """balanced makes every class count alike. In Python, also a dict from label to weight."""
    threshold: float | None = None
    """With several labels per text, the probability that a label must exceed. By default 0.5."""

    def __post_init__(self) -> None:
        RidgeOptions.__post_init__(self)
        TextReading.__post_init__(self)
        self._check("dim", at_least=1, at_most=1000, whole=True)
        self._check("adversarial", at_least=0)
        self._check("threshold", above=0, below=1)
        self._check("vocab_size", at_least=8, whole=True)
        check_number("max_tokens", self.max_tokens, at_least=1, at_most=100_000, whole=True)
        check_number("ngrams", self.ngrams, at_least=0, at_most=5, whole=True)
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                check_number(f"class_weight[{label!r}]", weight, above=0)
            weights = {str(label): weight for label, weight in self.class_weight.items()}
            object.__setattr__(self, "class_weight", weights)
        else:
            check_choice("class_weight", self.class_weight, ("balanced", None))
        self._check_conflicts()

    def _check_conflicts(self) -> None:
        for name in ("vectors", "unlabelled"):
            if self.init and getattr(self, name) is not None:
                raise InputError(f"The run to fine-tune has its word vectors. Leave {name} out.")
        learning = {
            "unlabelled": self.unlabelled is not None,
            "dim": self.dim is not None,
            "tokenizer='sentencepiece'": self.tokenizer == "sentencepiece",
        }
        for name, given in learning.items():
            if given and self.vectors is not None:
                raise InputError(f"{name} is for vectors that are learned here. Leave vectors out.")
