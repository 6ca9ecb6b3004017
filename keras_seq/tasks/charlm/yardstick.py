"""How character models are compared and tuned."""

from operator import methodcaller
from typing import Any

from keras_seq.tasks.charlm.options import Options
from keras_seq.tasks.charlm.splits import read_splits
from keras_seq.tasks.choosing.knobs import OneOf
from keras_seq.tasks.choosing.yardstick import Yardstick


def measured(data: Any, options: Options) -> Yardstick:
    splits = read_splits(data, options)
    return Yardstick(
        fingerprints=splits.fingerprints,
        metrics=("bpc", "loss") if splits.validation else (),
        prediction="generating 100 characters",
        predict=methodcaller("generate", length=100, seed=0),
        window="window",
        knobs={"truncation": OneOf((32, 64, 128))},
    )
