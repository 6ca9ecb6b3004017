"""Keeps `import keras_seq` instant, and loads Keras and its backend without their chatter."""

import gc
import importlib
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import IO, Any

import wrapt

# Lines that TensorFlow's C++ code prints whatever its log level is.
_CHATTER = re.compile(rb"[IWE]\d{4} \d\d:\d\d:|WARNING: All log messages before absl")
# The modules that define what a `.keras` file may name. They can be loaded from the first line of
# `cells` or `layers`, so they take each name from its own file, and not from those two packages.
_SERIALISABLE = (
    "keras_seq.cells",
    "keras_seq.layers",
    "keras_seq.embeddings.model",
    "keras_seq.tasks.charlm.model",
    "keras_seq.tasks.classify.model",
    "keras_seq.tasks.forecast.model",
    "keras_seq.tasks.handwriting.model",
    "keras_seq.tasks.irregular.model",
    "keras_seq.tasks.speech.model",
    "keras_seq.tasks.translate.model",
)
_skipped: list[str] = []  # see `skip_in_keras`


def lazy(
    package: str, submodules: Sequence[str], names: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `names` maps a name to the submodule that has it."""

    def find(name: str) -> Any:
        if name in submodules:
            return importlib.import_module(f"{package}.{name}")
        if name in names:
            return getattr(importlib.import_module(f"{package}.{names[name]}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*vars(sys.modules[package]), *submodules, *names})


def register_with_keras() -> None:
    """Make our classes known to `keras.saving.load_model`, now or whenever Keras is imported."""

    def register(_: object) -> None:
        _stop_skipping()  # these modules may need what Keras does not
        for module in _SERIALISABLE:
            importlib.import_module(module)

    wrapt.register_post_import_hook(register, "keras")


def load_keras() -> None:
    """Import Keras quietly, unless the user has set a lower `TF_CPP_MIN_LOG_LEVEL`."""
    if "keras" in sys.modules:
        return
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    if platform.machine() == "x86_64":
        # TensorFlow leaves oneDNN off without AVX-512, where its products are also much faster.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with _without_chatter() if quiet else nullcontext(), _without_collecting():
        try:
            for name in _skipped:
                sys.modules.setdefault(name, None)  # type: ignore[arg-type]
            importlib.import_module("keras")
        finally:
            _stop_skipping()


def skip_in_keras(*modules: str) -> None:
    """Let `load_keras` load Keras and TensorFlow as if these were not installed.

    Both then lack the features that need them for good, so a library call must not do this.
    """
    _skipped.extend(modules)


def _stop_skipping() -> None:
    while _skipped:
        if sys.modules.get(name := _skipped.pop(), True) is None:
            del sys.modules[name]


@contextmanager
def _without_collecting() -> Iterator[None]:
    """An import makes many objects and little garbage, so the collector's passes are wasted."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def stderr_into(file: IO[bytes]) -> Iterator[None]:
    """By its descriptor, which is what C++ code writes to."""
    original = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


@contextmanager
def _without_chatter() -> Iterator[None]:
    with tempfile.TemporaryFile() as captured:
        try:
            with stderr_into(captured):
                yield
        finally:
            captured.seek(0)
            os.write(2, b"".join(line for line in captured if not _CHATTER.match(line)))
