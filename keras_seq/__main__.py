"""The `keras-seq` command as a process of its own. `python -m keras_seq` runs it too."""

import gc
import os

import wrapt

from keras_seq._startup import skip_in_keras

# Keras and TensorFlow import these if they are installed, for features that no command uses.
_OPTIONAL = "IPython", "cv2", "jax", "matplotlib", "pydot", "scipy.signal", "sklearn"


def main() -> int:
    """`cli.main`, with settings that start and end sooner but last for the whole process."""
    backend = os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    skip_in_keras(*(name for name in _OPTIONAL if name != backend))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # errors
    # NumPy and SciPy each have a pool of BLAS threads. By default an idle pool spins for 2²⁸
    # cycles, on the cores that the other one needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Modules and graphs are many small objects that stay, and each pass would visit them again.
    gc.set_threshold(20_000)
    wrapt.register_post_import_hook(lambda _: gc.freeze(), "keras")
    from keras_seq import cli

    try:
        return cli.main()
    finally:
        gc.freeze()  # or Python would free every graph and module, one object at a time


if __name__ == "__main__":
    raise SystemExit(main())
