"""Builds the model and the batches of a `speech` run."""

import math
import statistics
from dataclasses import replace
from functools import partial

import numpy as np

from keras_seq.tasks.recognition.defaults import Size, tuned
from keras_seq.tasks.recognition.inputs import Inputs
from keras_seq.tasks.recognition.options import PARTS
from keras_seq.tasks.recognition.planning import Pieces, planned, recurrent_layers
from keras_seq.tasks.running import Plan
from keras_seq.tasks.speech.examples import SoundExamples
from keras_seq.tasks.speech.exporting import Exporter
from keras_seq.tasks.speech.model import Design, SoundModel
from keras_seq.tasks.speech.options import Options
from keras_seq.tasks.speech.predictor import Listener
from keras_seq.training.devices import Hardware

_MOST_USUAL_RATE = 16_000  # speech has little above half of it


def plan(inputs: Inputs, options: Options, hardware: Hardware) -> Plan:
    rates = sorted(clip.rate for clip in inputs.parts["train"])
    # Nearly all clips should fill the bands, but a few poor ones must not narrow them for the rest.
    rate = int(options.model_rate or min(rates[len(rates) // 10], _MOST_USUAL_RATE))
    pieces = Pieces(
        partial(SoundExamples, rate, not options.bidirectional),
        partial(_size, hardware),
        partial(network, given_rate=statistics.mode(rates)),
        Listener,
        Exporter,
    )
    found = planned(inputs, replace(options, model_rate=rate), pieces, hardware.gpu)
    seconds = sum(clip.seconds for clip in inputs.parts["train"])
    sound = f"Sound: {seconds / 60:,.1f} minutes to train on, heard at {rate:,} samples a second"
    return replace(found, notes=[sound, *found.notes, *_familiar(inputs)])


def network(options: Options, labels: list[str], given_rate: int) -> SoundModel:
    """The options' defaults must be filled in."""
    assert options.units and options.model_rate and options.dropout is not None
    design = Design(
        labels,
        text=options.mode == "text",
        rate=options.model_rate,
        given_rate=given_rate,
        causal=not options.bidirectional,
        front=int(min(options.units, 256) * tuned(options).learns),
        dropout=float(options.dropout),
        ridge=options.readout == "ridge",
    )
    model = SoundModel(design._asdict(), recurrent_layers(options))
    model.build((None, None))
    return model


def _size(hardware: Hardware, options: Options, frames: np.ndarray) -> Size:
    """`frames` has a count for each training clip. An hour has 120,000."""
    large = frames.sum() > 1_000_000
    units = 192 if large else 96 if options.bidirectional else 128
    rows = np.clip(2 ** round(math.log2(min(math.sqrt(len(frames)), 1200 / frames.mean()))), 8, 32)
    return Size(units, 3 if large and options.mode == "text" else 2, hardware.divisible(int(rows)))


def _familiar(inputs: Inputs) -> list[str]:
    known = inputs.kind.people(inputs.parts["train"])
    return [
        f"The {part} clips share speakers with training, so a new voice will score lower. "
        f"{part}_speakers measures that."
        for name, part in PARTS.items()
        if known & inputs.kind.people(inputs.parts.get(name, []))
    ]
