"""How recognisers of handwriting are compared and tuned."""

from typing import Any

from keras_seq.tasks.choosing.yardstick import Yardstick
from keras_seq.tasks.handwriting.inputs import read_inputs
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.recognition.yardstick import recognising


def measured(data: Any, options: Options) -> Yardstick:
    return recognising(read_inputs(data, options), lambda ink: sum(map(len, ink.strokes)))
