"""Word vectors, and the co-occurrence counts that GloVe learns them from."""

from typing import TYPE_CHECKING

from keras_seq import _startup

if TYPE_CHECKING:
    from keras_seq.embeddings.counting import count
    from keras_seq.embeddings.counts import Counts
    from keras_seq.embeddings.vectors import WordVectors

__all__ = ["Counts", "WordVectors", "count"]

__getattr__, __dir__ = _startup.lazy(
    __name__,
    submodules=(),
    names={"count": ".counting", "Counts": ".counts", "WordVectors": ".vectors"},
)
