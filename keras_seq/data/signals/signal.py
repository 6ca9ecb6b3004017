"""Sequences of numbers with their targets, as every format gives them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from keras_seq.data.splits import array_key

_FOR_EACH_SEQUENCE = "values", "targets", "ids", "groups", "places", "lines", "times"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Signals:
    """A target is a float if it is sure to be a quantity, and otherwise a label as written.

    So a file's whole numbers are strings, unless `mode` is "regress". With `per_step`, each target
    is an array [time]: float64 with NaN where a row has none, or objects with None.
    """

    name: str
    channels: list[str]  # "0", "1" and so on if they have no names
    values: list[np.ndarray]  # [time, channels], float64, NaN where missing
    targets: list[Any] | None = None
    per_step: bool = False
    ids: list[str]
    groups: list[str] | None = None
    places: list[str]
    mode: Literal["classify", "regress"] | None = None  # if the file or the option says so
    lines: list[np.ndarray] | None = None  # in a long table, each step's line
    times: list[np.ndarray] | None = None  # and its time, for `format_times`
    zone: str | None = None
    roles: dict[str, list[str]] = field(default_factory=dict)  # a table's other columns

    def __len__(self) -> int:
        return len(self.values)

    def part(self, rows: Iterable[int] | np.ndarray) -> "Signals":
        """The sequences at these positions, or those of a mask."""
        chosen = np.array(list(rows))
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        lists = {name: getattr(self, name) for name in _FOR_EACH_SEQUENCE}
        kept: dict[str, Any] = {x: y and [y[at] for at in chosen] for x, y in lists.items()}
        return replace(self, **kept)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(ascii((self.channels, self.groups)).encode())
        for values in self.values:
            digest.update(array_key(np.where(np.isnan(values), np.inf, values)))
        for target in self.targets or ():
            digest.update(ascii(target.tolist() if self.per_step else target).encode())
        return digest.hexdigest()

    def describe(self) -> dict[str, Any]:
        """The facts that `keras-seq inspect` prints."""
        lengths = list(map(len, self.values))
        shortest, longest = min(lengths), max(lengths)
        each = "one for each step" if self.per_step else "one for each sequence"
        return {
            "Channels": self.channels,
            **self.roles,
            "Sequences": len(self),
            "Steps": shortest if shortest == longest else f"{shortest:,} to {longest:,}",
            "Missing values": sum(int(np.isnan(x).sum()) for x in self.values),
            "Targets": each if self.targets else "",
            "Groups": len(set(self.groups)) if self.groups else "",
        }
