"""Notices ink that is upside down. No format but InkML says which way y grows in a file."""

import warnings
from collections.abc import Iterable, Iterator

from keras_seq.data.ink.record import Found, Ink

_LEAST_INKS, _MOST_INKS = 50, 2000
# Writers pull most strokes downward. In upright digits, letters, words and formulae, the strokes
# that end above their start make about a fifth of the vertical travel or less.
_MOST_RISING = 0.75


def warn_if_upside_down(name: str, records: Iterable[Found]) -> Iterator[Found]:
    """Passes the records on. This is a sign and no proof, so nothing is turned over."""
    count, rise, travel = 0, 0.0, 0.0
    for record in records:
        if isinstance(record, Ink) and (count := count + 1) <= _MOST_INKS:
            drops = [stroke[-1, 1] - stroke[0, 1] for stroke in record.strokes]
            rise -= sum(drop for drop in drops if drop < 0)
            travel += sum(map(abs, drops))
        yield record
    if count >= _LEAST_INKS and rise > _MOST_RISING * travel:
        warnings.warn(
            f"{name} looks upside down, as most of its strokes run upward. Set y_up to False if y "
            "grows downward in it, or to True if upward. By default only UNIPEN's grows upward.",
            stacklevel=2,
        )
