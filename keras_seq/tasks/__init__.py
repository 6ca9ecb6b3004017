"""Whole tasks, each a `run(data, **options)` from a file of sequences to a run folder."""

from typing import TYPE_CHECKING

from keras_seq import _startup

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
