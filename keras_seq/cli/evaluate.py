"""The command that scores a run on more data."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from keras_seq.cli.runs import FLAGS, SharedFlags, model_of, own_flags
from keras_seq.cli.typed_flags import typed_fields
from keras_seq.errors import InputError


@dataclass(frozen=True)
class Flags(SharedFlags):
    report: bool = False
    """Print a report instead: confusions and mistakes, or a series' baselines."""
    strip_lines: bool = False
    """charlm: remove the spaces and tabs at both ends of each line."""
    dynamic: bool = False
    """charlm: also score a copy of the model that learns from the text as it reads."""
    format: Literal["table", "json", "fasttext", "label-first"] | None = None
    """classify: by default it follows from the ending and the lines."""
    label_column: str | None = None
    """classify, handwriting and speech: the column of labels. By default the run's."""
    last: float | None = None
    """forecast: score only this fraction of each series' end, or this many steps."""
    stride: int | None = None
    """forecast: the steps between the origins of the backtest."""
    name_pattern: str | None = None
    """speech: where a name has its label. By default the run's, if it fits."""
    speaker_column: str | None = None
    """speech: a table's column of speakers."""
    target_column: str | None = None
    """translate: the column of translations. By default as in the run."""


def evaluate(
    run: Annotated[Path, tyro.conf.arg(metavar="RUN")],
    data: Annotated[str, tyro.conf.arg(metavar="DATA")],
    targets: Annotated[str | None, tyro.conf.arg(metavar="[TARGETS]")] = None,
    /,
    *,
    flags: Annotated[dict[str, Any], typed_fields(Flags)],
) -> None:
    """Print a run's metrics on more data, as JSON.

    Args:
        run: The run folder.
        data: A file, a folder, an archive or tfds:NAME. For glove, analogies or rated pairs.
        targets: translate: the translations, if data is the first of two aligned files.
    """
    task, given = own_flags(run, flags)
    if targets is not None and task != "translate":
        raise InputError(f"Two files are for a translate run, and {run} is not. Give one.")
    source = data if targets is None else [data, targets]
    model = model_of(run, flags.get("device", Flags.device), *FLAGS)
    if given.pop("report", False):
        print(model.report(source, **given))
        return
    metrics = model.evaluate(source, **given)
    print(json.dumps({name: None if math.isnan(x) else x for name, x in metrics.items()}))
