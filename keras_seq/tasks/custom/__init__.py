"""`keras_seq.train`: the tasks' loop and run folder, for a Keras model of one's own."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from keras_seq.tasks.custom.options import Options
from keras_seq.tasks.result import Result

if TYPE_CHECKING:
    import keras

__all__ = ["Options", "train"]


def train(model: "keras.Model", data: Any, **options: Any) -> Result:
    """Train `model` in place. `train(model, (x, y), loss="mse", epochs=20, truncation=50)`.

    Args:
        model: Takes [batch, time, ...], and gives one output a step or one a sequence.
        data: A tuple `(inputs, targets)`, or a list of `(input, target)` pairs. Inputs are an array
            [sequences, time, ...] or a list of sequences of any lengths, or a tuple or a dict of
            those for a model with several inputs.
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The loss was not finite. The run holds the last good weights.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq.tasks.custom.planning import plan
    from keras_seq.tasks.custom.predictor import Predictor
    from keras_seq.tasks.running import Run
    from keras_seq.training.model_device import moved_here

    with Run("custom", Options, options, owns_model=False) as started:
        hardware = started.hardware()
        with moved_here(model) as moved:
            result = started.execute(plan(model, data, started, hardware))
    # The run's own predictor has traced the copies.
    return replace(result, model=Predictor(model, result.model._loss)) if moved else result
