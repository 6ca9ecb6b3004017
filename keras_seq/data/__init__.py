"""Readers from users' files to plain arrays and records. Nothing here knows about models."""

from typing import TYPE_CHECKING

from keras_seq import _startup

if TYPE_CHECKING:
    from keras_seq.data.audio import Clip, read_clips
    from keras_seq.data.ink import Ink, read_ink
    from keras_seq.data.series import read_series
    from keras_seq.data.text.pairs import Pair, read_pairs

__all__ = ["Clip", "Ink", "Pair", "read_clips", "read_ink", "read_pairs", "read_series"]

__getattr__, __dir__ = _startup.lazy(
    __name__,
    submodules=("audio", "ink"),
    names={
        "Clip": ".audio",
        "read_clips": ".audio",
        "Ink": ".ink",
        "read_ink": ".ink",
        "read_series": ".series",
        "Pair": ".text.pairs",
        "read_pairs": ".text.pairs",
    },
)
