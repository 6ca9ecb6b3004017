"""How recognisers are compared and tuned."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any

from keras_seq.tasks.choosing.knobs import Between
from keras_seq.tasks.choosing.yardstick import Yardstick, fixed_window
from keras_seq.tasks.recognition.inputs import Inputs


def recognising(inputs: Inputs, length: Callable[[Any], float]) -> Yardstick:
    record = sorted(inputs.parts["train"], key=length)[len(inputs.parts["train"]) // 2]
    metrics = ("cer", "wer", "accuracy") if inputs.mode == "text" else ("accuracy",)
    return Yardstick(
        fingerprints=inputs.fingerprints,
        metrics=metrics * ("val" in inputs.parts),
        prediction=f"reading one {inputs.kind.item} of median length",
        predict=methodcaller("predict", [record]),
        window=fixed_window,
        knobs={"augment": Between(0.0, 2.0)},
    )
