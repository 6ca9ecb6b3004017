"""How recognisers of speech are compared and tuned."""

from typing import Any

from keras_seq.tasks.choosing.yardstick import Yardstick
from keras_seq.tasks.recognition.yardstick import recognising
from keras_seq.tasks.speech.inputs import read_inputs
from keras_seq.tasks.speech.options import Options


def measured(data: Any, options: Options) -> Yardstick:
    return recognising(read_inputs(data, options), lambda clip: clip.seconds)
