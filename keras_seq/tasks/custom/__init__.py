"""`keras_seq.train`: the tasks' loop and run folder, for a Keras model of one's own."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import train_signature
from keras_seq.tasks.custom.options import METRIC_OPTIONS, Options
from keras_seq.tasks.custom.task import Custom

if TYPE_CHECKING:
    import keras

__all__ = ["Options", "train"]


@train_signature(Options)
def train(model: "keras.Model", data: Any, **options: Any) -> Result:
    """Train `model` in place. `train(model, (x, y), loss="mse", epochs=20, truncation=50)`.

    Args:
        model: Takes [batch, time, ...], and gives one output per timestep or per sequence.
        data: A tuple `(inputs, targets)`, or a list of `(input, target)` pairs. Inputs are an array
            [sequences, time, ...] or a list of sequences of any lengths, or a tuple or a dict of
            those for a model with several inputs. Sample weights may be a third member.
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The loss was not finite. The run holds the last good weights.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq._compat import get_compiled_metrics

    for name, compiled in zip(METRIC_OPTIONS, get_compiled_metrics(model), strict=True):
        if options.get(name) is None:
            options[name] = compiled
    with Custom().start(**options) as run:
        run.choose_devices()
        from keras_seq.training.model_device import on_current_device

        with on_current_device(model) as moved:
            result = run.execute((model, data))
    # The run's predictor was traced with the copied variables, so make a new one.
    return replace(result, model=result.model.copy()) if moved else result
