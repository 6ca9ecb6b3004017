"""How models of irregular series are compared and tuned."""

from operator import methodcaller
from typing import Any

from keras_seq.tasks.choosing.knobs import Around
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.yardstick import Metrics, Yardstick, reported
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.irregular.splits import read_parts


def measured(data: Any, options: Options) -> Yardstick:
    parts = read_parts(data, options)
    train = parts["train"]
    one = train.only(train.series == train.lengths.argsort()[len(train.ids) // 2])
    # With several targets, mse adds errors in different units. The last value has no nll.
    errors = ("relative_mse", "mse") if len(train.schema.targets) > 1 else ("mse", "relative_mse")
    return Yardstick(
        fingerprints={name: part.fingerprint for name, part in parts.items()},
        metrics=(*errors, "nll") * ("val" in parts),
        tuned_on="nll",
        shown=("nll",),
        prediction=f"one prediction from a series of {len(one.times):,} rows",
        predict=methodcaller("_answers", one, [0], [one.times[-1:] + 1]),
        baselines=_last_value,
        knobs={"jump_weight": Around(10)},
    )


def _last_value(metrics: Metrics) -> dict[str, Outcome]:
    found = reported(metrics, "last_value")
    found.metrics |= {name: 1.0 for name in metrics if name.endswith("relative_mse")}
    return {"last value": found}
