"""Builds the model and the batches of a `handwriting` run."""

from functools import partial

from keras_seq.tasks.handwriting import defaults
from keras_seq.tasks.handwriting.examples import InkExamples
from keras_seq.tasks.handwriting.exporting import Exporter
from keras_seq.tasks.handwriting.model import Design, InkModel
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.handwriting.predictor import Recogniser
from keras_seq.tasks.recognition.defaults import tuned
from keras_seq.tasks.recognition.inputs import Inputs
from keras_seq.tasks.recognition.planning import Pieces, planned, recurrent_layers
from keras_seq.tasks.running import Plan
from keras_seq.training.devices import Hardware


def plan(inputs: Inputs, options: Options, hardware: Hardware) -> Plan:
    examples, size = partial(InkExamples, inputs.mode), partial(defaults.size, hardware)
    pieces = Pieces(examples, size, network, Recogniser, Exporter)
    return planned(inputs, options, pieces, hardware.gpu)


def network(options: Options, labels: list[str]) -> InkModel:
    """The options' defaults must be filled in."""
    assert options.mode and options.units and options.dropout is not None
    front = min(options.units, 256) * tuned(options).learns
    sampling = defaults.SAMPLING[options.mode]._asdict()
    design = Design(
        labels, sampling, int(front), float(options.dropout), options.readout == "ridge"
    )
    model = InkModel(design._asdict(), recurrent_layers(options))
    model.build((None, None, 3))
    return model
