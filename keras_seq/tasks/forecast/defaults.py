"""What a user leaves unset, from the cell and the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from keras_seq.errors import InputError
from keras_seq.tasks.base.presets import SMALL_ORTHOGONAL, Preset
from keras_seq.tasks.forecast import seasons
from keras_seq.tasks.forecast.data import SeriesSplits
from keras_seq.tasks.forecast.options import Options
from keras_seq.training.devices import Hardware

_MAX_JOINT_TARGETS, _MAX_WINDOW = 4, 1100
_SHORT_SERIES = 200  # rows
_INTERMITTENT = 0.2  # a share of zeros
_CYCLES = {"day": 1, "week": 7, "year": 365}  # in days


@dataclass(frozen=True, kw_only=True)
class ForecastPreset(Preset):
    units: int = 64
    learning_rate: float = 0.005
    dropout: float = 0.1
    weight_decay: float = 0.1


PRESETS = {
    "own": ForecastPreset(),
    "lstm": ForecastPreset(),
    "gru": ForecastPreset(),
    "elman": ForecastPreset(
        units=128, learning_rate=0.003, cell_options={"recurrent_initializer": SMALL_ORTHOGONAL}
    ),
    "jordan": ForecastPreset(units=96, learning_rate=0.003),
    "window": ForecastPreset(
        units=128, learning_rate=0.003, cell_options={"window": 32, "features": 8}
    ),
    "reservoir": ForecastPreset(
        units=500, dropout=0.0, cell_options={"input_scale": 0.5, "bias_scale": 0.5}
    ),
}


def fill_data_defaults(data: SeriesSplits, options: Options) -> tuple[Options, list[int]]:
    """The options with the season and the scaling, and the sizes of ridge window to try."""
    targets = data.schema.target_indices
    training = [values[:, targets] for values in data.train.values]
    sample = seasons.sample_targets(training)
    periods = seasons.find_periods(sample, data.schema.clock.seasons)
    options = options.with_defaults(
        horizon=data.horizon,
        season=seasons.choose_season(sample, periods, data.horizon),
        scaling="global" if seasons.is_stationary(training) else "local",
        loss=_choose_loss(training),
        joint=len(targets) <= _MAX_JOINT_TARGETS,
    )
    season, lengths = options.season or 1, np.array(list(map(len, training)))
    if season >= lengths.max():
        raise InputError(
            f"season={season} is no shorter than the {lengths.max():,} training rows. Count it in "
            "rows, or leave it out."
        )
    if not options.window:
        return options, _list_windows(lengths - data.horizon, periods, season)
    if options.window + data.horizon > lengths.max():
        raise InputError(
            f"window={options.window} and horizon={data.horizon} do not fit in the "
            f"{lengths.max():,} training rows. Lower window, or leave it out."
        )
    return options, [options.window]


def _choose_loss(training: list[np.ndarray]) -> str:
    """An absolute error leads to the median, which for intermittent demand is mostly zero."""
    values = np.concatenate(training)
    if ((values == 0).sum(axis=0) > _INTERMITTENT * np.isfinite(values).sum(axis=0)).any():
        return "mse"
    return "mase" if len(training) > 1 else "huber"


def _list_windows(lengths: np.ndarray, periods: list[int], season: int) -> list[int]:
    """`lengths` are those of the training series, less the horizon."""
    # With two rows more than whole seasons, a window sees the change at this point of each season.
    seasonal = {count * period + 2 for period in (*periods, season) for count in (1, 2, 3)}
    windows = sorted(seasonal | {2**power for power in range(2, 10)})

    def has_enough_examples(window: int) -> bool:
        """The validation rows are too few to show reliably that a window overfits."""
        needed = window / 2 if window == season + 2 else 2 * window
        return window <= _MAX_WINDOW and np.maximum(lengths - window + 1, 0).sum() >= needed

    return [2, *filter(has_enough_examples, windows)]


def choose_calendar(data: SeriesSplits) -> list[str]:
    """The cycles that are longer than a step, and that the training rows repeat."""
    clock, longest = data.schema.clock, max(data.series, key=lambda x: len(x.parts["train"]))
    if clock.unit in ("row", "number"):
        return []
    days = np.diff(longest.list_times(clock)[longest.parts["train"]]) / np.timedelta64(1, "D")
    return [x for x, y in _CYCLES.items() if 1.9 * np.median(days) < y < days.sum() / 1.9]


def fill_training_defaults(data: SeriesSplits, options: Options, hardware: Hardware) -> Options:
    preset = options.preset(PRESETS)
    options = options.with_defaults(readout="gradient") if options.future_covariates else options
    options = options.with_readout((options.units or preset.units) * (options.layers or 1), {})
    ridge = options.readout == "ridge"
    options = options.with_preset(preset, hardware.gpu).with_defaults(
        truncation=min(64, max(map(len, data.train.values))),
        batch_size=hardware.round_batch_size(8 if ridge else 32),
    )
    if not options.has_budget and not ridge:
        rows = len(data.train) * (1 if options.joint else len(data.schema.targets))
        steps = 6 * rows**0.5
        if len(data.series) > 1 and np.median(list(map(len, data.train.rows))) < _SHORT_SERIES:
            steps /= 2  # short series are soon learned by heart
        options = replace(options, steps=int(np.clip(steps, 200, 10_000)))
    return options
