"""GloVe word vectors, from text or from a co-occurrence matrix."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.glove.options import Options
from keras_seq.tasks.glove.task import Glove

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any = None, **options: Any) -> Result:
    """Train word vectors. `run("corpus.txt", dim=100).model.most_similar("frog")`.

    Args:
        data: Text: a file, a folder or an archive, compressed or not; a list of strings; or
            "tfds:NAME". Or counts: a `Counts`, a folder of saved ones, Stanford's .bin file, or a
            sparse or dense matrix or its .npz or .npy. By default, the Python reference.
        **options: The fields of `Options`.
    """
    return Glove().run(data, **options)
