"""From raw readings to the ridge window's forecast and the network's features, in stock ops.

Each step depends on the past alone, so a series read in pieces gives what it gives whole. Training,
the predictor and the export all run this code, in float64. Arrays are [series, targets, time, ...].
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.forecast.model import Design, ForecastModel

_MOST_FEATURE = 8.0
_SHORTER = 5, 20  # times than the window
_FEW_MOVES = 8  # with fewer, the training steps' usual move has a say in the interval


class Past(NamedTuple):
    """Zeros before the first reading."""

    values: Tensor  # [series, targets, reach], the latest last, with the missing ones filled in
    moves: Tensor  # the same shape, the size of the change at each of the last real readings
    covariates: Tensor  # [series, covariates, 1], the last known of each, scaled
    seen: Tensor  # [series, targets, 1], the steps since the first reading, that one included
    stale: Tensor  # the same shape, the steps since the last reading
    moved: Tensor  # and the readings since the first

    @staticmethod
    def shapes(design: Design) -> list[tuple[int, int]]:
        targets = len(design.targets)
        return [*[(targets, design.reach)] * 2, (len(design.covariates), 1), *[(targets, 1)] * 3]


class Described(NamedTuple):
    features: Tensor  # [series * targets / group, time, width], in float32
    window: Tensor  # [series, targets, time, horizon], the ridge window's forecast
    # [series, targets, time, directions, block]: the scale, the shape of that forecast about its
    # mean, and the way to those of two shorter windows.
    directions: Tensor
    scale: Tensor  # [series, targets, time], of the features
    move: Tensor  # the mean size of a recent change, which is the unit of the interval
    seen: Tensor
    stale: Tensor


def described(model: ForecastModel, readings: Tensor, past: Past) -> tuple[Described, Past]:
    """`readings` are [series, time, columns], with NaN for what is missing."""
    design, reach = model.design, model.design.reach
    columns = tf.transpose(readings, [0, 2, 1])
    values = tf.gather(columns, design.targets, axis=1)
    known = _number(tf.math.is_finite(values))
    seen = past.seen + tf.cumsum(_number(past.seen + tf.cumsum(known, 2) > 0), 2)
    steps = tf.cumsum(tf.ones_like(values), 2)
    stale = (steps - _carried(tf.where(known > 0, steps, np.nan), -past.stale)) * tf.sign(seen)
    line = _filled(model, tf.concat([past.values, tf.where(known > 0, values, 0)], 2), seen, stale)

    mean, deviation, usual_move = (
        np.take(x, design.targets)[:, None] for x in (design.means, design.deviations, design.moves)
    )
    last = tf.where(seen > 0, line[..., reach:], mean)
    places = tf.range(tf.shape(values)[2])[:, None] + tf.range(reach, 0, -1)
    lags = _lags(tf.gather(line, places, axis=2), seen)
    change = _window_change(model, lags, seen)
    count = tf.clip_by_value(seen, 1, reach)
    if design.local:
        above = -tf.reduce_sum(lags, 3) / count  # the last reading, over the recent mean
        scale = tf.sqrt(tf.maximum(tf.reduce_sum(lags * lags, 3) / count - above**2, 0))
    else:
        above, scale = last - mean, deviation + 0 * last

    outline = tf.tensordot(change[..., : design.block], _outline(design), 1)
    scaled = tf.math.divide_no_nan(
        tf.concat([tf.stack([above, lags[..., 0]], 3), outline], 3), scale[..., None]
    )
    own = tf.concat([scaled, tf.stack([1 - known, 1 / count], 3)], 3) * tf.sign(seen)[..., None]
    shared, covariates = _covariates(design, columns, past.covariates)
    features = _features(design, tf.clip_by_value(own, -_MOST_FEATURE, _MOST_FEATURE), shared)

    recent, moves = _recent_moves(past.moves, lags[..., 0], known * _number(seen > 1))
    moved = past.moved + tf.cumsum(known * _number(seen > 1), 2)
    own_share = tf.minimum(moved / _FEW_MOVES, 1) * tf.sign(recent)
    proportional = np.take(design.positive, design.targets)[:, None] & design.local
    usual_move *= tf.where(proportional & (last > 0), tf.math.divide_no_nan(last, mean), 1)
    move = own_share * recent / tf.clip_by_value(moved, 1, reach) + (1 - own_share) * usual_move

    counts = (x[..., -1:] for x in (seen, stale, moved))
    after = Past(line[..., -reach:], moves, covariates, *counts)
    directions = _directions(model, lags, change[..., : design.block], scale, seen)
    window = last[..., None] + change
    return Described(features, window, directions, scale, move, seen, stale), after


def by_row(design: Design, values: Tensor) -> Tensor:
    """[series, targets, time, ...] to the network's [rows, time, group, ...]."""
    time, rest = tf.shape(values)[2], values.shape[3:]
    grouped = tf.reshape(values, (-1, design.group, time, *rest))
    return tf.transpose(grouped, [0, 2, 1, *range(3, 3 + len(rest))])


def by_target(design: Design, values: Tensor) -> Tensor:
    """[rows, time, group, n] to [series, targets, time, n]."""
    shape = -1, len(design.targets), tf.shape(values)[1], values.shape[3]
    return tf.reshape(tf.transpose(values, [0, 2, 1, 3]), shape)


def _number(flags: Tensor) -> Tensor:
    return tf.cast(flags, tf.float64)


def _carried(values: Tensor, before: Tensor) -> Tensor:
    """With the last finite value, or else `before`, in place of each NaN."""
    line = tf.concat([before, values], 2)
    counts = tf.cumsum(tf.cast(tf.math.is_finite(line), tf.int32), 2)
    return tf.gather(line, tf.searchsorted(counts, counts), batch_dims=2)[..., 1:]


def _recent_moves(before: Tensor, changes: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """At each step the sum of as many sizes as `before` has, and then the last so many.

    Filled steps are skipped. They are smooth, and would narrow the interval after a gap.
    """
    size = before.shape[2]
    sizes = tf.concat([before, tf.abs(changes) * real], 2)
    counts = tf.cumsum(tf.concat([tf.ones_like(before), real], 2), 2)
    sums = tf.pad(tf.cumsum(sizes, 2), [[0, 0], [0, 0], [1, 0]])
    firsts = tf.searchsorted(counts, counts[..., size:] - size + 1)
    kept = tf.searchsorted(counts, counts[..., -1:] + np.arange(1.0 - size, 1))
    recent = sums[..., size + 1 :] - tf.gather(sums, firsts, batch_dims=2)
    return recent, tf.gather(sizes, kept, batch_dims=2)


def _lags(latest_first: Tensor, seen: Tensor) -> Tensor:
    """Each earlier value less the latest, and zero before the first reading."""
    present = np.arange(1.0, latest_first.shape[-1]) < seen[..., None]
    return tf.where(present, latest_first[..., 1:] - latest_first[..., :1], 0)


def _window_change(model: ForecastModel, lags: Tensor, seen: Tensor) -> Tensor:
    """The ridge window's forecast, less the last reading, from as many lags as there are."""
    size = model.design.window
    lags = lags[..., : size - 1]

    def shortened() -> Tensor:
        white = tf.tensordot(lags, model.whitening.value, 1)
        present = np.arange(1.0, size) < seen[..., None]
        return tf.tensordot(tf.where(present, white, 0), model.white_kernel.value, 1)

    whole = tf.reduce_all((seen >= size) | (seen == 0))
    return tf.cond(whole, lambda: tf.tensordot(lags, model.window_kernel.value, 1), shortened)


def _directions(
    model: ForecastModel, lags: Tensor, change: Tensor, scale: Tensor, seen: Tensor
) -> Tensor:
    design, found = model.design, [scale[..., None] + 0 * change]
    if design.directions > 1:
        found.append(change - tf.reduce_mean(change, 3, keepdims=True))
        for size in ((design.window - 1) // part for part in _SHORTER):
            kernel = model.whitening.value[:size, :size] @ model.white_kernel.value[:size]
            shorter = tf.tensordot(lags[..., :size], kernel, 1)
            found.append(tf.where(seen[..., None] > size, shorter - change, 0))
    return tf.stack(found, 3)


def _filled(model: ForecastModel, line: Tensor, seen: Tensor, stale: Tensor) -> Tensor:
    """With the ridge window's next step in place of each missing reading, which is zero so far."""
    reach = model.design.reach
    times = tf.cast(tf.where(tf.reduce_any(stale > 0, [0, 1]))[:, 0], tf.int32)

    def fill(index: Tensor, line: Tensor) -> tuple[Tensor, Tensor]:
        time = times[index]
        recent = tf.gather(line, time + tf.range(reach - 1, -1, -1), axis=2)
        before, gap = seen[..., time] - 1, stale[..., time]
        change = _window_change(model, _lags(recent, before), tf.maximum(before, 0))[..., 0]
        # Once the window holds nothing but its own forecasts, these could grow without bound.
        guess = tf.where(gap > 0, recent[..., 0] + tf.where(gap <= reach, change, 0), 0)
        place = tf.one_hot(time + reach, tf.shape(line)[2], dtype=tf.float64)
        return index + 1, tf.ensure_shape(line + guess[..., None] * place, line.shape)

    return tf.while_loop(lambda index, _: index < tf.size(times), fill, (0, line))[1]


def _outline(design: Design) -> np.ndarray:
    """[block, outline], which takes the mean of each part. The first part is the next step."""
    parts = np.ceil(np.linspace(0, design.outline - 1, design.block) - 1e-9).astype(int)
    member = np.eye(design.outline)[parts]
    return member / member.sum(axis=0)


def _covariates(design: Design, columns: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
    """Their features [series, time, n], and their last values. A missing one stays as it was."""
    features = [tf.transpose(columns[:, :0], [0, 2, 1])]
    if not design.covariates:
        return features[0], before
    places, categories = map(np.array, zip(*design.covariates.items(), strict=True))
    mean, deviation, move = (
        np.take(x, places) for x in (design.means, design.deviations, design.moves)
    )
    # A category counts from 1 here, so that the first state holds none.
    mean, deviation = np.where(categories, -1, mean), np.where(categories, 1, deviation)
    raw = tf.gather(columns, places, axis=1)
    scaled = tf.math.divide_no_nan(raw - mean[:, None], deviation[:, None])
    # LiteRT's arithmetic can turn a NaN into a number.
    values = _carried(tf.where(tf.math.is_nan(raw), raw, scaled), before)
    changes = values - tf.concat([before, values[..., :-1]], 2)
    for index, count in enumerate(categories):
        if count:
            codes = tf.cast(values[:, index], tf.int32) - 1
            features.append(tf.one_hot(codes, count, dtype=tf.float64))
        else:
            pace = 0.5 * deviation[index] / (move[index] or np.inf)
            features.append(tf.asinh(tf.stack([values[:, index], pace * changes[:, index]], 2)))
    return tf.concat(features, 2), values[..., -1:]


def _features(design: Design, own: Tensor, shared: Tensor) -> Tensor:
    """The scaled readings, the covariates, which target a row is, and then the rest."""
    own, rows = by_row(design, own), design.rows
    parts = [own[..., 0], tf.repeat(shared, rows, axis=0)]
    if rows > 1:
        which = tf.one_hot(tf.range(tf.shape(own)[0]) % rows, rows, dtype=tf.float64)
        parts.append(which[:, None] + 0 * parts[0])
    features = tf.cast(tf.concat([*parts, *tf.unstack(own[..., 1:], axis=2)], 2), tf.float32)
    return tf.ensure_shape(features, (None, None, design.width))
