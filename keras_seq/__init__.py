"""Fast recurrent layers for Keras, and whole tasks built on them.

    import keras_seq

    result = keras_seq.tasks.charlm.run("book.txt", minutes=1)
    print(result.model.generate("Once upon"))

Importing the package is instant: TensorFlow loads when something first needs it.
"""

from typing import TYPE_CHECKING

from keras_seq import _startup
from keras_seq.errors import DivergedError, InputError

if TYPE_CHECKING:
    from keras_seq import cells, embeddings, layers, losses, tasks
    from keras_seq.tasks.comparing import compare
    from keras_seq.tasks.custom import train
    from keras_seq.tasks.exporting import export
    from keras_seq.tasks.loading import load
    from keras_seq.tasks.result import Result
    from keras_seq.tasks.tuning import tune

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
    submodules=("cells", "data", "embeddings", "layers", "losses", "tasks"),
    names={
        "Result": "tasks.result",
        "compare": "tasks.comparing",
        "export": "tasks.exporting",
        "load": "tasks.loading",
        "train": "tasks.custom",
        "tune": "tasks.tuning",
    },
)
_startup.register_with_keras()
