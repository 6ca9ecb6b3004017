"""How inks are sampled, and the size of network that suits an amount of ink."""

import math

import numpy as np

from keras_seq.tasks.handwriting.frames import Sampling
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.recognition.defaults import Size
from keras_seq.training.devices import Hardware

SAMPLING = {
    "symbol": Sampling(points=3, frames=16, spacing=0.0, column=0.6, row=0.55),
    "text": Sampling(points=4, frames=0, spacing=0.45, column=1.0, row=0.9),
}


def size(hardware: Hardware, options: Options, frames: np.ndarray) -> Size:
    """`frames` has a count for each training ink."""
    units = 128 if frames.sum() > (50_000 if options.readout == "ridge" else 400_000) else 64
    rows = np.clip(2 ** round(math.log2(min(math.sqrt(len(frames)), 2500 / frames.mean()))), 8, 64)
    return Size(units, 3 if options.mode == "text" else 2, hardware.divisible(int(rows)))
