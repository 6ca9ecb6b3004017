"""GRU-ODE-Bayes, from a table of series observed at irregular times to predictions at any time."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.irregular.task import Irregular

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any, **options: Any) -> Result:
    """Train a model. `run("visits.csv", id_column="id").model.predict(visits, times)`.

    Args:
        data: A table of id, time and values, any of which may be missing, or of id, time,
            variable and value: a file, a DataFrame or an array.
        **options: The fields of `Options`.
    """
    return Irregular().run(data, **options)
