"""The command that scores a run on more data."""

import json
import math
from pathlib import Path
from typing import Annotated, Literal

import tyro

from keras_seq.cli.runs import FLAGS, model_of, own_flags
from keras_seq.errors import InputError


def evaluate(
    run: Annotated[Path, tyro.conf.arg(metavar="RUN")],
    data: Annotated[str, tyro.conf.arg(metavar="DATA")],
    targets: Annotated[str | None, tyro.conf.arg(metavar="[TARGETS]")] = None,
    /,
    encoding: str = "utf-8",
    strip_lines: bool = False,
    dynamic: bool = False,
    text_column: str | None = None,
    label_column: str | None = None,
    format: Literal["table", "json", "fasttext", "label-first"] | None = None,
    header: bool | None = None,
    report: bool = False,
    level: str | None = None,
    files: str | None = None,
    y_up: bool | None = None,
    id_column: str | None = None,
    time_column: list[str] | None = None,
    day_first: bool | None = None,
    time_format: str | None = None,
    decimal: Literal[".", ","] | None = None,
    last: float | None = None,
    stride: int | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    beam: int | None = None,
    length_penalty: float | None = None,
    name_pattern: str | None = None,
    path_column: str | None = None,
    speaker_column: str | None = None,
) -> None:
    """Print a run's metrics on more data, as JSON.

    Args:
        run: The run folder.
        data: A file, a folder, an archive or tfds:NAME. For glove, analogies or rated pairs.
        targets: translate: the translations, if data is the first of two aligned files.
        encoding: How the files are encoded.
        strip_lines: charlm: remove the spaces and tabs at both ends of each line.
        dynamic: charlm: also score a copy of the model that learns from the text as it reads.
        text_column: classify: the column of texts. By default the run's, or else inferred.
        label_column: classify, handwriting and speech: the same for the labels.
        format: classify: by default it follows from the ending and the lines.
        header: Whether a table's first row names its columns.
        report: Print a report instead: confusions and mistakes, or a series' baselines.
        level: handwriting: what one ink is. By default as in the run.
        files: handwriting and speech: the files to read in a folder or an archive.
        y_up: handwriting: whether y grows upward in the data. By default as in the run.
        id_column: handwriting and series: the column that tells them apart. By default the run's.
        time_column: series: the column or columns of times. By default as in the run.
        day_first: series: whether 01/02/2020 is in February. By default as in the run.
        time_format: series: a strftime pattern for the times.
        decimal: series: the decimal mark.
        last: forecast: score only this fraction of each series' end, or this many steps.
        stride: forecast: the steps between the origins of the backtest.
        source_column: translate: the column to translate from. By default as in the run.
        target_column: translate: the column of translations. By default as in the run.
        beam: translate: how many hypotheses the search keeps. By default the run's.
        length_penalty: translate: higher favours longer translations. By default the run's.
        name_pattern: speech: where a name has its label. By default the run's, if it fits.
        path_column: speech: a table's column of audio files.
        speaker_column: speech: its column of speakers.
    """
    task, given = own_flags(run, locals())
    if targets is not None and task != "translate":
        raise InputError(f"Two files are for a translate run, and {run} is not. Give one.")
    source = data if targets is None else [data, targets]
    model = model_of(run, *FLAGS)
    if given.pop("report", False):
        print(model.report(source, encoding=encoding, **given))
        return
    metrics = model.evaluate(source, encoding=encoding, **given)
    print(json.dumps({name: None if math.isnan(x) else x for name, x in metrics.items()}))
