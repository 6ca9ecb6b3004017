"""Imports a library that only an extra installs."""

from importlib import import_module
from types import ModuleType

from keras_seq.errors import InputError


def optional(module: str, extra: str, purpose: str) -> ModuleType:
    """`module`, or an `InputError` that says how to install it for `purpose`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise InputError(
            f"{purpose} needs {error.name}, which is not installed. "
            f"Install it with: pip install 'keras-seq[{extra}]'"
        ) from error
