"""What TensorFlow's string ops know of Unicode, as the tables of `standalone.unicode`.

RE2, ICU and Python each have their own version of Unicode. So TensorFlow is asked about every
code point, and the answers are stored.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq.embeddings.normalization import list_mappings
from keras_seq.standalone.unicode import HANGUL_ENDINGS, LAST_CHARACTERS

# The part of RE2's syntax that the tokenizers use.
_PART = re.compile(
    r"""\(\?(?P<flags>[is]*)(?P<end>[:)])
    | (?P<operator>[()|*+?^] | \{[\d,]+\} | \\[bB])
    | \[\^?(?:\\.|[^]\\])+\] | \\[pPx]\{\w+\} | \\[pP]?. | [^$]""",
    re.VERBOSE | re.DOTALL,
)
_NEWLINE = ord("\n")


def translate_pattern(pattern: str) -> list[str]:
    """The versions of an RE2 pattern for Python's `re`, with each class written out."""
    parts: list[str | np.ndarray] = []
    flags = [""]  # of each open group
    if _PART.sub("", pattern):
        raise NotImplementedError(pattern)
    for match in _PART.finditer(pattern):
        part, is_operator = match[0], bool(match["operator"])
        if match["end"] == ")":
            flags[-1] += match["flags"]
        elif match["end"] or part == "(":
            flags.append(flags[-1] + (match["flags"] or ""))
            parts.append("(?:" if match["end"] else "(")
        elif part == ")":
            flags.pop()
            parts.append(part)
        elif is_operator or (len(part) == 1 and part != "." and "i" not in flags[-1]):
            parts.append(part)
        else:
            parts.append(_find_members(f"(?{flags[-1]}:{part})"))
    return _write_versions(parts)


def translate_rules(rules: Iterable[tuple[str, str]]) -> list[tuple[list[str], str]]:
    """The patterns and replacements of `tf.strings.regex_replace`, for `re.sub`."""
    return [(translate_pattern(old), new.replace(r"\0", r"\g<0>")) for old, new in rules]


@cache
def derive_case_tables() -> tuple[dict[str, str], list[str]]:
    """Each capital in lower case; and the pattern of a sigma that ends a word, after group 1."""
    points = _list_points()
    points = points[(points != 0) & (points != _NEWLINE)]

    def lower(before: str, after: str) -> tuple[np.ndarray, np.ndarray]:
        """A line for each code point, and where each line ends."""
        columns = np.broadcast_arrays(*map(ord, before), points, *map(ord, after), _NEWLINE)
        text = tf.strings.lower(_to_text(np.column_stack(columns)), "utf-8")
        lowered = _to_points(text.numpy())
        return lowered, np.flatnonzero(lowered == _NEWLINE)

    def makes_sigma_final(before: str) -> np.ndarray:
        lowered, ends = lower(before, "Σ")
        return lowered[ends - 1] == ord("ς")

    lowered, ends = lower("", "")
    starts = np.append(0, ends[:-1] + 1)
    changed = np.flatnonzero(lowered[starts] != points)
    mapping = {chr(points[i]): _to_text(lowered[starts[i] : ends[i]]) for i in changed}
    is_cased = makes_sigma_final("")
    cased, ignored = points[is_cased], points[makes_sigma_final("A") & ~is_cased]
    return mapping, _write_versions(["(", cased, ignored, "*)Σ(?!", ignored, "*", cased, ")"])


@cache
def derive_nfc_tables() -> tuple[dict[str, Any], list[str]]:
    """The mappings, and the pattern of the runs that NFC may change."""
    decompositions, classes, compositions = list_mappings()
    joining = {*classes, *(second for _, second in compositions), *HANGUL_ENDINGS}
    kept = set(compositions.values())
    unstable = joining | {x for x, y in decompositions.items() if x not in kept or y[0] in joining}
    tables = {
        "decompositions": {chr(x): "".join(map(chr, y)) for x, y in decompositions.items()},
        "combining_classes": {chr(x): y for x, y in classes.items()},
        "compositions": {chr(x) + chr(y): chr(z) for (x, y), z in compositions.items()},
    }
    return tables, _write_versions(["(?s).?", np.array(sorted(unstable)), "+"])


@cache
def _find_members(character_class: str) -> np.ndarray:
    points = _list_points()
    others = tf.strings.regex_replace(_to_text(points), f"{character_class}+", "")
    return points[np.isin(points, _to_points(others.numpy()), invert=True, kind="table")]


def _write_versions(parts: Sequence[str | np.ndarray]) -> list[str]:
    """An array is a class, as its sorted code points."""
    return [
        "".join(x if isinstance(x, str) else _write_class(x[x <= ord(last)]) for x in parts)
        for last in LAST_CHARACTERS
    ]


def _write_class(points: np.ndarray) -> str:
    if not len(points):
        return r"[^\s\S]"
    runs = np.split(points, np.flatnonzero(np.diff(points) > 1) + 1)
    ranges = (f"{re.escape(chr(x[0]))}-{re.escape(chr(x[-1]))}" for x in runs)
    return f"[{''.join(ranges)}]"


def _list_points() -> np.ndarray:
    """All but the surrogates."""
    return np.r_[:0xD800, 0xE000:0x110000].astype(np.uint32)


def _to_text(points: np.ndarray) -> str:
    return points.astype("<u4").tobytes().decode("utf-32-le")


def _to_points(text: bytes) -> np.ndarray:
    return np.frombuffer(text.decode().encode("utf-32-le"), "<u4")
