"""Keeps `import keras_seq` instant, and loads Keras and its backend for the tasks."""

import gc
import importlib
import platform
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import wrapt

from keras_seq._process import environment_defaults, preserve_random_state
from keras_seq._tensorflow_log import filter_tensorflow_log

# These and each task's `model.py` define what a `.keras` file may name. They can be loaded from the
# first line of `cells` or `layers`, so they take each name from its own file, not from the package.
_SERIALISABLE = ("keras_seq.cells", "keras_seq.layers", "keras_seq.embeddings.model")
_skipped: list[str] = []  # see `skip_in_keras`


def lazy(
    package: str, submodules: Sequence[str], names: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `names` maps a name to the module that has it."""

    def find(name: str) -> Any:
        if name in submodules:
            return importlib.import_module(f"{package}.{name}")
        if name in names:
            return getattr(importlib.import_module(names[name], package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*vars(sys.modules[package]), *submodules, *names})


def register_with_keras() -> None:
    """Make our classes known to `keras.saving.load_model`, now or whenever Keras is imported."""

    def register(_: object) -> None:
        _stop_skipping()  # these modules may need what Keras does not
        for module in _SERIALISABLE:
            importlib.import_module(module)
        for model in sorted(Path(__file__).parent.glob("tasks/*/model.py")):
            importlib.import_module(f"keras_seq.tasks.{model.parent.name}.model")

    wrapt.register_post_import_hook(register, "keras")


def load_keras() -> None:
    """Import Keras as suits the tasks, unless the program has loaded it already.

    TensorFlow reads these settings once, as it loads, and they then hold for all its work. So what
    a user's own model is made of (`cells`, `layers`, `losses`) imports Keras without this.
    """
    if "keras" in sys.modules:
        return
    settings = {"TF_CPP_MIN_LOG_LEVEL": "1"}  # warnings and errors
    if platform.machine() == "x86_64":
        # TensorFlow leaves oneDNN off without AVX-512, where its products are also much faster.
        settings["TF_ENABLE_ONEDNN_OPTS"] = "1"
    with (
        environment_defaults(settings),
        preserve_random_state(),  # some of the modules draw from them as they load
        filter_tensorflow_log(),
        _without_collecting(),
    ):
        try:
            for name in _skipped:
                sys.modules.setdefault(name, None)  # type: ignore[arg-type]
            importlib.import_module("keras")
        finally:
            _stop_skipping()
        if tensorflow := sys.modules.get("tensorflow"):
            tensorflow.config.list_physical_devices()  # logs the lack of a GPU as an error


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
