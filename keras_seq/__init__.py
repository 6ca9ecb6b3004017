"""Fast recurrent layers for Keras, and whole tasks built on them.

    import keras_seq

    result = keras_seq.tasks.charlm.run("book.txt", minutes=1)
    print(result.model.generate("Once upon"))

Importing the package is instant: TensorFlow loads when something first needs it.
"""

import importlib
from typing import TYPE_CHECKING

from keras_seq import _startup
from keras_seq.errors import DivergedError, InputError

if TYPE_CHECKING:
    from keras_seq import cells, embeddings, layers, losses, tasks
    from keras_seq import data as data
    from keras_seq import sklearn as sklearn
    from keras_seq.model_selection.comparison import compare
    from keras_seq.model_selection.tuning import tune
    from keras_seq.tasks.base.exporting import export
    from keras_seq.tasks.base.loading import load
    from keras_seq.tasks.base.result import Result
    from keras_seq.tasks.custom import train

__version__ = "0.2.0.dev0"
__all__ = [
    "DivergedError",
    "InputError",
    "Result",
    "cells",
    "compare",
    "embeddings",
    "export",
    "layers",
    "load",
    "losses",
    "tasks",
    "train",
    "tune",
]

__getattr__, __dir__ = _startup.lazy(
    __name__,
    submodules=("cells", "data", "embeddings", "layers", "losses", "sklearn", "tasks"),
    names={
        "Result": ".tasks.base.result",
        "compare": ".model_selection.comparison",
        "export": ".tasks.base.exporting",
        "load": ".tasks.base.loading",
        "train": ".tasks.custom",
        "tune": ".model_selection.tuning",
    },
)
# `keras_seq.export` is the function. Python binds a subpackage's name only at its first import.
importlib.import_module("keras_seq.export")
del globals()["export"]
_startup.register_with_keras()
