"""Whole tasks, each a `run(data, **options)` from a file of sequences to a run folder."""

from typing import TYPE_CHECKING

from keras_seq import _startup
from keras_seq._process import python_generators_kept

with python_generators_kept():
    import rich.style  # noqa: F401, which draws from `random` as it loads

if TYPE_CHECKING:
    from keras_seq.tasks import (
        charlm,
        classify,
        forecast,
        glove,
        handwriting,
        irregular,
        speech,
        translate,
    )

__all__ = [
    "charlm",
    "classify",
    "forecast",
    "glove",
    "handwriting",
    "irregular",
    "speech",
    "translate",
]

__getattr__, __dir__ = _startup.lazy(__name__, submodules=__all__, names={})
