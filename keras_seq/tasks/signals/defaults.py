"""Defaults for the options left unset, and the model's design, from the cell and the data."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from keras_seq.cells import ReservoirCell
from keras_seq.data.signals import Signals
from keras_seq.errors import InputError
from keras_seq.tasks.base.presets import SMALL_ORTHOGONAL, Preset, choose_power_of_two
from keras_seq.tasks.signals.baseline import scale_and_fill
from keras_seq.tasks.signals.data import SignalSplits
from keras_seq.tasks.signals.model import Design, SequenceModel, SignalModel, StepModel
from keras_seq.tasks.signals.options import Options
from keras_seq.tasks.signals.preprocessing import fit_scaling
from keras_seq.tasks.signals.relevance import weigh_channels
from keras_seq.tasks.signals.reservoir import STATISTICS, VIEWS
from keras_seq.tasks.signals.targets import count_rows, encode_targets
from keras_seq.training.devices import Hardware

_GATED = Preset(units=64, learning_rate=0.005, dropout=0.2, weight_decay=0.1)
_SIMPLE = replace(_GATED, units=96, learning_rate=0.003)
PRESETS = {
    **dict.fromkeys(("own", "gru", "lstm", "window"), _GATED),
    "elman": replace(_SIMPLE, cell_options={"recurrent_initializer": SMALL_ORTHOGONAL}),
    "jordan": _SIMPLE,
    "reservoir": replace(_GATED, units=256, cell_options={"leak_rate": 0.5, "input_scale": 0.2}),
}
_STEP_RESERVOIR = {
    "activation": "relu6",
    "leak_rate": 0.8,
    "min_leak_rate": 0.02,
    "bias_scale": 0.5,
}
_MAX_RESERVOIR_RATIO = (
    12  # its units over those of the cell beside it, so that a model can be small
)
_MAX_FRAMES = 48  # convolutions shorten a typical sequence to this, for a trained cell
_MIN_FRAMES = 4  # at the reservoir's lowest rate
_MAX_READ = 300  # steps that the reservoir reads at each lower rate
_MAX_WHOLE, _TRUNCATION = 512, 64  # longer recordings than the first are learned in windows
_MIN_STEPS, _MAX_STEPS, _EPOCHS = 300, 4000, 30
_MAX_WORK = 6e8  # steps times rows times timesteps times (channels + 16): about a minute


def fill_defaults(options: Options, train: Signals, hardware: Hardware) -> Options:
    options = replace(options, mode=train.mode, per_step=train.per_step)
    lengths, features = np.array(list(map(len, train.values))), options.units or 0
    rows, length = len(train), lengths.mean()
    if train.per_step:
        longest = int(lengths.max())
        options = options.with_defaults(
            truncation=longest if longest <= _MAX_WHOLE else _TRUNCATION
        )
        window = np.min(options.truncation or ())
        rows, length = np.ceil(lengths / window).sum(), min(window, length)
    elif options.truncation:
        raise InputError("truncation is for a target at each step. Leave it out.")
    else:
        features = min(features * _count_rates(train) * VIEWS * STATISTICS, len(train))
    options = options.with_readout(features, {})
    preset = _choose_reservoir(train) if options.readout == "ridge" else options.preset(PRESETS)
    size = choose_power_of_two(max(16, min(math.sqrt(rows), 16_000 / length)), 64)
    options = options.with_defaults(batch_size=hardware.round_batch_size(size))
    options = options.with_preset(preset, hardware.gpu)
    if options.has_budget or options.readout == "ridge":
        return options
    affordable = _MAX_WORK / (size * length * (len(train.channels) + 16))
    steps = min(
        max(_EPOCHS * rows / size, _MIN_STEPS * (1 + train.per_step)),
        _MAX_STEPS,
        max(affordable, 100),
    )
    return replace(options, steps=round(steps))


def build_model(data: SignalSplits, options: Options, earlier: Any) -> SignalModel:
    """With `earlier`, a model like that one but for new labels. It has no weights yet."""
    train, labels = data.train, list(data.classes.labels) if data.classes else []
    if earlier:
        return earlier.with_design(earlier.design._replace(labels=labels, dropout=options.dropout))
    targets, length = encode_targets(train, data.classes), _find_median_length(train)
    design = Design(
        train.channels,
        *fit_scaling(train.values),
        labels,
        target_mean=0.0 if labels else float(np.nanmean(targets)),
        target_scale=1.0 if labels else float(np.nanstd(targets)) or 1.0,
        per_step=train.per_step,
        dropout=options.dropout or 0.0,
    )
    cells, fixed_cells = options.make_cells(), []
    if options.readout == "ridge":
        cells, fixed_cells = [], cells
    elif options.blend:
        preset = _choose_reservoir(train)
        units = min(preset.units or 0, _MAX_RESERVOIR_RATIO * cells[0].units)
        fixed_cells = [ReservoirCell(units, **preset.cell_options)]
    if train.per_step:
        # Training cuts a few recordings into pieces, whose steps are not counted from the start.
        counts = not labels and len(train) >= (options.batch_size or 0)
        return StepModel(design._replace(lifetime=length * counts)._asdict(), cells, fixed_cells)
    columns = (
        targets[:, None] == range(len(labels)) if labels else targets[:, None] / design.target_scale
    )
    halvings = max(0, math.ceil(math.log2(length / _MAX_FRAMES)))
    design = design._replace(
        strides=[4] * (halvings // 2) + [2] * (halvings % 2) or [1],
        emphasis=weigh_channels(scale_and_fill(design, train.values), columns),
        rates=_count_rates(train),
        skips=max(0, math.ceil(math.log2(length / _MAX_READ))),
    )
    pairs = zip(cells, options.make_cells(), strict=False)
    return SequenceModel(design._asdict(), [cell for pair in pairs for cell in pair], fixed_cells)


def _find_median_length(train: Signals) -> float:
    return float(np.median(list(map(len, train.values))))


def _count_rates(train: Signals) -> int:
    return max(0, int(math.log2(_find_median_length(train) / _MIN_FRAMES))) + 1


def _choose_reservoir(train: Signals) -> Preset:
    arguments = {"input_scale": round(0.4 / math.sqrt(len(train.channels)), 3)}
    if train.per_step:
        units = 768 if count_rows(train).sum() < 200_000 else 384
        return Preset(units=units, cell_options=arguments | _STEP_RESERVOIR)
    # Solving takes the cube of the features or of the sequences, whichever are fewer.
    features = 9000 if len(train) <= 2500 else 3000
    units = min(features // (_count_rates(train) * VIEWS * STATISTICS), 256)
    return Preset(units=units, cell_options=arguments)
