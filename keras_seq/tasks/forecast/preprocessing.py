"""From raw readings to the ridge window's forecast and the network's features, in stock ops.

Each row depends on the past alone, so a series may be read in chunks. Training, the predictor and
the export all run this code, in float64. Arrays are [series, targets, time, ...].
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.forecast.model import CALENDAR_WIDTHS, Design, ForecastModel

_MAX_FEATURE = 8.0
_SHORTER_WINDOWS = 5, 20  # two of the directions use a fifth and a twentieth of the window
_MIN_CHANGES = 8  # with fewer in a history, its volatility is blended with the training data's


class History(NamedTuple):
    """What is carried from one chunk to the next. Zeros before the first reading."""

    values: Tensor  # [series, targets, history_length], the latest last, with gaps filled in
    changes: Tensor  # the same shape: the size of the surprise at each of the last real readings
    covariates: Tensor  # [series, covariates, 1], the last known of each, scaled
    seen: Tensor  # [series, targets, 1], as in `Preprocessed`
    gap: Tensor  # the same
    num_changes: Tensor  # the same shape: the real readings after the first
    negatives: Tensor  # the same shape, as in `Preprocessed`
    expected: Tensor  # the same shape: the ridge window's forecast of the next reading
    recent: Tensor  # [series, targets, recent_length], the readings themselves, 0 where missing
    recent_known: Tensor  # the same shape, 0 where missing

    @staticmethod
    def shapes(design: Design) -> list[tuple[int, int]]:
        targets = len(design.target_indices)
        recent, counter = (targets, design.history_length), (targets, 1)
        covariates, raw = (len(design.covariates), 1), (targets, design.recent_length)
        return [recent, recent, covariates, *[counter] * 5, raw, raw]


class Preprocessed(NamedTuple):
    features: Tensor  # [sequences, time, width], in float32
    ridge: Tensor  # [series, targets, time, horizon], the ridge window's forecast
    directions: Tensor  # [..., num_directions, output_length]; see `_compute_directions`
    scale: Tensor  # [series, targets, time], which the features were divided by
    volatility: Tensor  # the same shape: the mean recent surprise, which scales the interval
    seen: Tensor  # the rows since the first reading, that one included
    gap: Tensor  # the rows since the last reading
    negatives: Tensor  # the negative readings so far
    is_steady: Tensor  # the ridge window has been exact for some time, as on a constant
    future: Tensor  # [sequences, time + lookahead, future_width], what is known in advance


def preprocess(
    model: ForecastModel, readings: Tensor, history: History
) -> tuple[Preprocessed, History]:
    """`readings` are [series, time, columns], with NaN for what is missing.

    A further column may hold each row's local time, in seconds since 1970. The last
    `design.lookahead` rows are the future, and the history does not move past them.
    """
    design, length = model.design, model.design.history_length
    columns = tf.transpose(readings, [0, 2, 1])
    time = tf.shape(readings)[1] - design.lookahead
    values = tf.gather(columns, design.target_indices, axis=1)[..., :time]
    known = to_float(tf.math.is_finite(values))
    seen = history.seen + tf.cumsum(to_float(history.seen + tf.cumsum(known, 2) > 0), 2)
    rows = tf.cumsum(tf.ones_like(values), 2)
    gap = (rows - forward_fill(tf.where(known > 0, rows, np.nan), -history.gap)) * tf.sign(seen)
    with_history = tf.concat([history.values, tf.where(known > 0, values, 0)], 2)
    filled = _fill_gaps(model, with_history, seen, gap)

    mean, std, training_volatility = (
        np.take(x, design.target_indices)[:, None]
        for x in (design.means, design.deviations, design.moves)
    )
    last = tf.where(seen > 0, filled[..., length:], mean)
    windows = tf.range(tf.shape(values)[2])[:, None] + tf.range(length, 0, -1)
    lags = _compute_lags(tf.gather(filled, windows, axis=2), seen)
    change = _predict_change(model, lags, seen)
    near_change = change[..., : design.output_length]
    count = tf.clip_by_value(seen, 1, length)
    if design.local:
        centred = -tf.reduce_sum(lags, 3) / count  # the last reading less the recent mean
        scale = tf.sqrt(tf.maximum(tf.reduce_sum(lags * lags, 3) / count - centred**2, 0))
    else:
        centred, scale = last - mean, std + 0 * last

    pooled = tf.tensordot(near_change, _make_pooling_matrix(design), 1)
    unscaled = tf.concat([tf.stack([centred, lags[..., 0]], 3), pooled], 3)
    scaled = tf.math.divide_no_nan(unscaled, scale[..., None])
    own = tf.concat([scaled, tf.stack([1 - known, 1 / count], 3)], 3) * tf.sign(seen)[..., None]
    is_change = known * to_float(seen > 1)
    ridge = last[..., None] + change
    expected = tf.concat([history.expected, ridge[..., 0]], 2)
    errors = tf.where(is_change > 0, values - expected[..., :-1], 0)
    # A surprise is the ridge window's error or, without a learned spread, the change itself.
    surprises = errors if design.spread else lags[..., 0]
    recent, changes = _sum_recent_changes(history.changes, surprises, is_change)
    num_changes = history.num_changes + tf.cumsum(is_change, 2)
    share = tf.minimum(num_changes / _MIN_CHANGES, 1) * tf.sign(recent)
    proportional = np.take(design.positive, design.target_indices)[:, None] & design.local
    training_volatility *= tf.where(proportional & (last > 0), tf.math.divide_no_nan(last, mean), 1)
    volatility = share * recent / tf.clip_by_value(num_changes, 1, length)
    volatility += (1 - share) * training_volatility

    if design.spread:  # what the size of the coming errors may depend on
        errors = tf.asinh(tf.math.divide_no_nan(errors, volatility))
        calm = tf.asinh(tf.math.divide_no_nan(scale, volatility))
        own = tf.concat([own, tf.stack([errors, tf.abs(errors), calm * tf.sign(seen)], 3)], 3)

    calendar = _encode_calendar(design, readings)
    encoded, covariates = _encode_covariates(design, columns, history.covariates)
    own = tf.clip_by_value(own, -_MAX_FEATURE, _MAX_FEATURE)
    shared = tf.concat([calendar[..., :0], *encoded.values()], 2)
    features = _join_features(design, calendar[:, :time], own, shared[:, :time])
    future = tf.concat([calendar, *(encoded[x] for x in design.future_indices)], 2)
    future = tf.repeat(future[..., : design.future_width], design.sequences_per_series, axis=0)

    negatives = history.negatives + tf.cumsum(to_float(tf.where(known > 0, values, 0) < 0), 2)
    latest = (x[..., -1:] for x in (seen, gap, num_changes, negatives, expected))
    raw = (history.recent, with_history[..., length:]), (history.recent_known, known)
    raw_after = (tf.concat(x, 2)[..., -design.recent_length :] for x in raw)
    covariates = covariates[..., :time][..., -1:]
    after = History(filled[..., -length:], changes, covariates, *latest, *raw_after)
    directions = _compute_directions(model, lags, near_change, scale, seen)
    if design.lookahead:  # away from the ridge window's forecast altogether, to the mean
        directions = tf.concat([directions, (near_change + centred[..., None])[..., None, :]], 3)
    sizes = scale, volatility, seen, gap, negatives, (recent == 0) & (num_changes >= _MIN_CHANGES)
    return Preprocessed(features, ridge, directions, *sizes, future), after


def to_sequences(design: Design, values: Tensor) -> Tensor:
    """[series, targets, time, ...] to [sequences, time, targets_per_sequence, ...]."""
    time, rest = tf.shape(values)[2], values.shape[3:]
    grouped = tf.reshape(values, (-1, design.targets_per_sequence, time, *rest))
    return tf.transpose(grouped, [0, 2, 1, *range(3, 3 + len(rest))])


def to_targets(design: Design, values: Tensor) -> Tensor:
    """The inverse of `to_sequences`."""
    shape = -1, len(design.target_indices), tf.shape(values)[1], *values.shape[3:]
    return tf.reshape(tf.transpose(values, [0, 2, 1, *range(3, len(shape))]), shape)


def to_float(flags: Tensor) -> Tensor:
    return tf.cast(flags, tf.float64)


def forward_fill(values: Tensor, before: Tensor) -> Tensor:
    """Replace each NaN with the last finite value, or else with `before`."""
    joined = tf.concat([before, values], 2)
    counts = tf.cumsum(tf.cast(tf.math.is_finite(joined), tf.int32), 2)
    return tf.gather(joined, tf.searchsorted(counts, counts), batch_dims=2)[..., 1:]


def _sum_recent_changes(before: Tensor, changes: Tensor, is_real: Tensor) -> tuple[Tensor, Tensor]:
    """A rolling sum of absolute changes over as many as `before` holds, and the next `before`.

    Filled rows are skipped. They are smooth, and would narrow the interval after a gap.
    """
    length = before.shape[2]
    sizes = tf.concat([before, tf.abs(changes) * is_real], 2)
    counts = tf.cumsum(tf.concat([tf.ones_like(before), is_real], 2), 2)
    sums = tf.pad(tf.cumsum(sizes, 2), [[0, 0], [0, 0], [1, 0]])
    firsts = tf.searchsorted(counts, counts[..., length:] - length + 1)
    kept = tf.searchsorted(counts, counts[..., -1:] + np.arange(1.0 - length, 1))
    recent = sums[..., length + 1 :] - tf.gather(sums, firsts, batch_dims=2)
    return recent, tf.gather(sizes, kept, batch_dims=2)


def _compute_lags(latest_first: Tensor, seen: Tensor) -> Tensor:
    """Each earlier value less the latest, and zero before the first reading."""
    present = np.arange(1.0, latest_first.shape[-1]) < seen[..., None]
    return tf.where(present, latest_first[..., 1:] - latest_first[..., :1], 0)


def _apply(values: Tensor, kernel: Tensor) -> Tensor:
    """Multiply by a matrix that all targets share, or by each target's own."""
    if len(kernel.shape) == 2:
        return tf.tensordot(values, kernel, 1)
    return tf.stack([tf.tensordot(values[:, x], kernel[x], 1) for x in range(kernel.shape[0])], 1)


def _predict_change(model: ForecastModel, lags: Tensor, seen: Tensor) -> Tensor:
    """The ridge window's forecast less the last reading, from as many lags as there are."""
    window = model.design.window
    lags = lags[..., : window - 1]

    def from_all_lags() -> Tensor:
        return _apply(lags, model.window_kernel.value)

    def from_present_lags() -> Tensor:
        whitened = _apply(lags, model.whitening.value)
        present = np.arange(1.0, window) < seen[..., None]
        return _apply(tf.where(present, whitened, 0), model.white_kernel.value)

    return tf.cond(tf.reduce_all((seen >= window) | (seen == 0)), from_all_lags, from_present_lags)


def _compute_directions(
    model: ForecastModel, lags: Tensor, change: Tensor, scale: Tensor, seen: Tensor
) -> Tensor:
    """The basis in which the network corrects the ridge window's forecast.

    The first vector is the local scale. The second is that forecast less its mean. The last two
    lead from it to the forecasts of two shorter windows.
    """
    design, directions = model.design, [scale[..., None] + 0 * change]
    if design.num_directions > 1:
        directions.append(change - tf.reduce_mean(change, 3, keepdims=True))
        for size in ((design.window - 1) // divisor for divisor in _SHORTER_WINDOWS):
            kernel = (
                model.whitening.value[..., :size, :size] @ model.white_kernel.value[..., :size, :]
            )
            shorter = _apply(lags[..., :size], kernel)
            directions.append(tf.where(seen[..., None] > size, shorter - change, 0))
    return tf.stack(directions, 3)


def _fill_gaps(model: ForecastModel, values: Tensor, seen: Tensor, gap: Tensor) -> Tensor:
    """Replace each missing reading, which is zero so far, with the ridge window's forecast."""
    length = model.design.history_length
    times = tf.cast(tf.where(tf.reduce_any(gap > 0, [0, 1]))[:, 0], tf.int32)

    def fill(index: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        time = times[index]
        recent = tf.gather(values, time + tf.range(length - 1, -1, -1), axis=2)
        before, missing = seen[..., time] - 1, gap[..., time]
        lags = _compute_lags(recent, before)
        change = _predict_change(model, lags, tf.maximum(before, 0))[..., 0]
        # Once the window holds nothing but its own forecasts, these could grow without bound.
        guess = tf.where(missing > 0, recent[..., 0] + tf.where(missing <= length, change, 0), 0)
        position = tf.one_hot(time + length, tf.shape(values)[2], dtype=tf.float64)
        return index + 1, tf.ensure_shape(values + guess[..., None] * position, values.shape)

    return tf.while_loop(lambda index, _: index < tf.size(times), fill, (0, values))[1]


def _make_pooling_matrix(design: Design) -> np.ndarray:
    """[output_length, pooled_length], to average in bins. The next period has a bin of its own."""
    bins = np.ceil(np.linspace(0, design.pooled_length - 1, design.output_length) - 1e-9)
    members = np.eye(design.pooled_length)[bins.astype(int)]
    return members / members.sum(axis=0)


def _encode_calendar(design: Design, readings: Tensor) -> Tensor:
    """[series, time, calendar_width]. Zeros where the time is unknown."""
    if readings.shape[2] == len(design.means):
        return tf.zeros((*tf.unstack(tf.shape(readings)[:2]), design.calendar_width), tf.float64)
    known = tf.math.is_finite(readings[..., -1:])
    days, features = tf.where(known, readings[..., -1:], 0) / 86_400, []
    for cycle in design.calendar:
        if cycle == "week":
            features.append(to_float(tf.floor(days) % 7 == np.arange(7.0)))
        else:
            harmonics = np.arange(1.0, CALENDAR_WIDTHS[cycle] // 2 + 1)
            angles = 2 * np.pi * harmonics * (days % 1 if cycle == "day" else days / 365.2425)
            features += [tf.sin(angles), tf.cos(angles)]
    return tf.where(known, tf.concat(features, 2), 0)


def _encode_covariates(
    design: Design, columns: Tensor, before: Tensor
) -> tuple[dict[int, Tensor], Tensor]:
    """Each one's features [series, time, n], and their scaled values. Gaps are forward-filled."""
    if not design.covariates:
        return {}, before
    indices, categories = map(np.array, zip(*design.covariates.items(), strict=True))
    mean, std, volatility = (
        np.take(x, indices) for x in (design.means, design.deviations, design.moves)
    )
    # A category counts from 1 here, so that the first state holds none.
    mean, std = np.where(categories, -1, mean), np.where(categories, 1, std)
    raw = tf.gather(columns, indices, axis=1)
    scaled = tf.math.divide_no_nan(raw - mean[:, None], std[:, None])
    # LiteRT's arithmetic can turn a NaN into a number.
    values = forward_fill(tf.where(tf.math.is_nan(raw), raw, scaled), before)
    changes = values - tf.concat([before, values[..., :-1]], 2)
    features = []
    for index, count in enumerate(categories):
        if count:
            codes = tf.cast(values[:, index], tf.int32) - 1
            features.append(tf.one_hot(codes, count, dtype=tf.float64))
        else:
            gain = 0.5 * std[index] / (volatility[index] or np.inf)
            features.append(tf.asinh(tf.stack([values[:, index], gain * changes[:, index]], 2)))
    return dict(zip(design.covariates, features, strict=True)), values


def _join_features(design: Design, calendar: Tensor, own: Tensor, shared: Tensor) -> Tensor:
    """The calendar, the scaled readings, the covariates, a sequence's target, and the rest."""
    own, sequences = to_sequences(design, own), design.sequences_per_series
    parts = [
        tf.repeat(calendar, sequences, axis=0),
        own[..., 0],
        tf.repeat(shared, sequences, axis=0),
    ]
    if sequences > 1:
        which = tf.one_hot(tf.range(tf.shape(own)[0]) % sequences, sequences, dtype=tf.float64)
        parts.append(which[:, None] + 0 * parts[1])
    features = tf.cast(tf.concat([*parts, *tf.unstack(own[..., 1:], axis=2)], 2), tf.float32)
    return tf.ensure_shape(features, (None, None, design.width))
