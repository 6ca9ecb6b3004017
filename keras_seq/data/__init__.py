"""Readers from users' files to plain arrays and records. Nothing here knows about models."""

from typing import TYPE_CHECKING

from keras_seq import _startup

if TYPE_CHECKING:
    from keras_seq.data.ink import Ink, read_ink

__all__ = ["Ink", "read_ink"]

__getattr__, __dir__ = _startup.lazy(
    __name__, submodules=("ink",), names={"Ink": "ink", "read_ink": "ink"}
)
