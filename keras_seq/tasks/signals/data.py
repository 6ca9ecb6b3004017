"""Reads the signals of a run, and holds out validation and test data."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.signals import SignalReading, Signals, read_signals
from keras_seq.data.splits import array_key, count_overlaps, draw_groups, find_first_copies
from keras_seq.errors import InputError
from keras_seq.tasks.base.classes import draw_stratified
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.splits import Splits, is_validation_drawn, split
from keras_seq.tasks.signals.options import Options
from keras_seq.tasks.signals.targets import (
    Classes,
    Labels,
    choose_kind,
    count_rows,
    flatten_targets,
    infer_mode,
)

_VALIDATION, _MAX_VALIDATION = 0.2, 2000  # by default: a fraction, and sequences
_MIN_RECORDINGS = 5  # with a target at each step, fewer than this are split by time


@dataclass(frozen=True, kw_only=True)
class SignalSplits(Splits[Signals]):
    whole: Signals  # before the split
    classes: Classes | None  # None if the targets are numbers

    @property
    def baseline_name(self) -> str:
        is_nearest = self.classes and not self.train.per_step
        return "nearest neighbour" if is_nearest else "ridge on statistics"

    def describe_parts(self) -> str:
        unit = "Steps" if self.train.per_step else "Sequences"
        return f"{unit}: {self.describe(lambda part: int(count_rows(part).sum()))}"


def read_like(
    source: Any, reading: SignalReading, channels: list[str], known: Classes | None, per_step: bool
) -> Signals:
    """More data for a model with these channels and targets."""
    reading = replace(reading, mode="classify" if known else "regress", per_step=per_step)
    data = read_signals(source, reading, channels=channels)
    if known:
        known.warn_of_unseen(Labels.of(data))
    return data


def read_splits(source: Any, options: Options) -> SignalSplits:
    design = options.read_earlier_config().get("design", {}) if options.init else {}
    whole = infer_mode(read_signals(source, options, channels=design.get("channels")))
    kind = choose_kind(whole.per_step)
    earlier = kind(design["labels"], False, False) if design.get("labels") else None
    classes = kind.from_data(Labels.of(whole), earlier) if whole.mode == "classify" else None

    def hold_out(rest: Signals, fraction: float) -> tuple[Signals, Signals]:
        if not rest.per_step or rest.groups or len(whole) >= _MIN_RECORDINGS:
            held = _draw_sequences(rest, classes, fraction * len(whole), options)
            if held.any() or not rest.per_step:
                return rest.part(~held), rest.part(held)
        return _split_by_time(rest, fraction * count_rows(whole).sum() / count_rows(rest).sum())

    parts = split(
        whole,
        source,
        options,
        read=lambda more: read_like(more, options, whole.channels, classes, whole.per_step),
        hold_out=hold_out,
        default_validation=min(_VALIDATION, _MAX_VALIDATION / len(whole)),
    )
    keys = {name: _make_keys(part) for name, part in parts.items()}
    overlaps = count_overlaps(keys, "sequences")
    if whole.groups:  # separate data may have the same people
        groups = {name: part.groups for name, part in parts.items() if part.groups}
        shared = count_overlaps(groups, "sequences' groups")
        overlaps |= {x: y for x, y in shared.items() if y.repeated > overlaps[x].repeated}
    return SignalSplits(
        parts=parts,
        fingerprints={name: part.fingerprint() for name, part in parts.items()},
        overlaps=overlaps,
        keys=keys,
        val_from_train=is_validation_drawn(source, options),
        whole=whole,
        classes=classes,
    )


def inspect_signals(data: SignalSplits) -> Inspection:
    whole, targets = data.whole, pd.Series(flatten_targets(data.whole)).dropna()
    facts = whole.describe() | {"Mode": whole.mode, "Split": data.describe_parts()}
    if data.classes:
        facts["Classes"] = Counter(targets)
    else:
        facts["Range"] = f"{targets.astype(float).min():g} to {targets.astype(float).max():g}"
    firsts = (np.ravel(x)[0] for x in whole.targets or ())
    starts = (" ".join(f"{value:.4g}" for value in x[:5, 0]) for x in whole.values)
    rows = zip(whole.places[:5], whole.ids, map(len, whole.values), firsts, starts, strict=False)
    return Inspection(facts, ("place", "id", "steps", "target", "first values"), list(rows))


def _make_keys(data: Signals) -> list[bytes]:
    return [array_key(np.nan_to_num(x, nan=np.inf)) for x in data.values]


def _draw_sequences(
    data: Signals, classes: Classes | None, size: float, options: Options
) -> np.ndarray:
    """A mask of about `size` sequences, with their copies and the rest of their groups."""
    from scipy.sparse import coo_array, csgraph

    keys, rows = _make_keys(data), np.arange(len(data))
    copies = find_first_copies(keys if options.group_duplicates else rows)
    groups = find_first_copies(data.groups or rows)
    links = coo_array((np.ones(2 * len(rows)), (np.r_[rows, rows], np.r_[copies, groups])))
    links.resize(len(rows), len(rows))
    firsts = find_first_copies(csgraph.connected_components(links, directed=False)[1])
    draw = partial(draw_groups, size=max(1, round(size)), seed=options.seed_of_split)
    if classes:
        labels = [tuple(set(np.ravel(x).tolist()) - {None}) for x in data.targets or ()]
        labelled = Labels(data.name, labels, data.places)
        draw = partial(draw_stratified, labelled, classes, size, options.seed_of_split)
    if not (held := draw(firsts)).any() and data.groups:
        raise InputError(
            f"{data.name}: no group of {options.group_column!r} can be held out, since there are "
            "too few or they share sequences. Add groups, leave group_column out, or give "
            "validation and test as more data or as 0."
        )
    unseen = options.release_seen(held, keys)
    return held if data.groups else unseen  # releasing a sequence would divide its group


def _split_by_time(data: Signals, fraction: float) -> tuple[Signals, Signals]:
    cuts = [max(1, round((1 - fraction) * len(x))) for x in data.values]

    def take(spans: list[slice]) -> Signals:
        columns = {name: getattr(data, name) for name in ("values", "targets", "lines", "times")}
        cut: Any = {x: y and list(map(getitem, y, spans)) for x, y in columns.items()}
        part, targets = replace(data, **cut), cut["targets"]
        return part.part(np.array([not pd.isna(x).all() for x in targets]))

    if not (before := take([slice(cut) for cut in cuts])):
        raise InputError(
            f"{data.name} has targets only at its end, which is held out. Add targets, or give "
            "validation and test as more data or as 0."
        )
    return before, take([slice(cut, None) for cut in cuts])
