"""A tagger, from tagged sentences to a SavedModel that takes tokens or raw text."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.tag.options import Options
from keras_seq.tasks.tag.task import Tag

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any, **options: Any) -> Result:
    """Train a tagger. `run("train.conll").model.predict(["Fly me to Boston"])`.

    Args:
        data: CoNLL columns, CoNLL-U, JSON lines or a table with a token a row; a folder of such
            files; two aligned files as (words_path, tags_path); (tokens, tags) pairs of lists; or
            a tuple (all_tokens, all_tags).
        **options: The fields of `Options`.
    """
    return Tag().run(data, **options)
