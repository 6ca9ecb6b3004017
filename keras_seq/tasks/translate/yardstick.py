"""How translators are compared and tuned."""

from operator import methodcaller
from typing import Any

from keras_seq.tasks.choosing.knobs import Between
from keras_seq.tasks.choosing.yardstick import Yardstick, fixed_window
from keras_seq.tasks.translate.inputs import read_inputs
from keras_seq.tasks.translate.options import Options


def measured(data: Any, options: Options) -> Yardstick:
    inputs = read_inputs(data, options)
    sources = sorted((pair.source for pair in inputs.parts["train"]), key=len)
    source = sources[len(sources) // 2]
    return Yardstick(
        fingerprints=inputs.fingerprints,
        metrics=("bleu", "chrf", "teacher_forced_loss") * ("val" in inputs.parts),
        shown=("chrf",),
        prediction="translating one sentence of median length",
        predict=methodcaller("predict", [source]),
        window=fixed_window,
        knobs={"label_smoothing": Between(0.0, 0.2)},
    )
