"""How forecasters are compared and tuned."""

from dataclasses import replace
from operator import methodcaller
from typing import Any

from keras_seq.tasks.choosing.knobs import OneOf
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.yardstick import Metrics, Yardstick, reported
from keras_seq.tasks.forecast.inputs import read_inputs
from keras_seq.tasks.forecast.options import Options

_HISTORY = 256  # steps


def measured(data: Any, options: Options) -> Yardstick:
    inputs = read_inputs(data, options)
    longest = max(inputs.series, key=len)
    history = replace(longest, values=longest.values[-_HISTORY:].copy())
    several = len(inputs.schema.targets) > 1  # whose errors are in different units
    return Yardstick(
        fingerprints=inputs.fingerprints,
        metrics=("scaled_mse",) * several + ("mse", "mae", "mase", "nrmse"),
        prediction=f"one forecast from a history of {len(history):,} steps",
        predict=methodcaller("_outlook", [history], None, None),
        baselines=_baselines,
        knobs={"scaling": OneOf(("local", "global"))},
    )


def _baselines(metrics: Metrics) -> dict[str, Outcome]:
    from keras_seq.tasks.forecast.backtest import BASELINES

    return {name.replace("_", " "): reported(metrics, name) for name in BASELINES}
