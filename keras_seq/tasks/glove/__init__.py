"""GloVe word vectors, from text or from a co-occurrence matrix."""

from typing import Any

from keras_seq.tasks.glove.options import Options
from keras_seq.tasks.result import Result

__all__ = ["Options", "run"]


def run(data: Any = None, **options: Any) -> Result:
    """Train word vectors. `run("corpus.txt", dim=100).model.most_similar("frog")`.

    Args:
        data: Text: a file, a folder or an archive, compressed or not; a list of strings; or
            "tfds:NAME". Or counts: a `Counts`, a folder of saved ones, Stanford's .bin file, or a
            sparse or dense matrix or its .npz or .npy. By default, the Python reference.
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The cost was not finite. The run holds the last good vectors.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq.tasks.glove.inputs import read_inputs
    from keras_seq.tasks.running import Run

    with Run("glove", Options, options) as started:
        inputs = read_inputs(data, started.options)
        started.use_data({"train": inputs.counts._fingerprint})
        hardware = started.hardware()
        from keras_seq.tasks.glove.planning import plan

        result = started.execute(plan(inputs, hardware))
        if started.options.save_vectors and started.chief:
            result.model.save(started.options.save_vectors)
        return result
