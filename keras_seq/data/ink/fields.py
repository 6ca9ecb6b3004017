"""The names that a column or a JSON field may have, best first, as `headers.folded` spells them."""

import re
from collections.abc import Iterable

from keras_seq.data.tables.headers import normalize_name

# Each tuple has the best name first.
STROKES = ("strokes", "ink", "points")
DRAWING = "drawing"  # Quick, Draw!'s layout: a row of x and a row of y for each stroke
LABEL = ("label", "truth", "transcription", "text", "word", "character", "char", "class", "symbol")
WRITER = ("writer", "writer_id", "user", "user_id", "author", "subject", "participant")
ID = ("ink_id", "sample_id", "drawing_id", "ink", "sample", "drawing", "id")
X, Y = ((axis, f"pos_{axis}", f"{axis}_pos", f"{axis}_coordinate") for axis in "xy")
STROKE = ("stroke", "stroke_id", "stroke_index", "stroke_number", "trace", "trace_id")
PEN_DOWN = ("pen_down", "down", "is_down", "tip_switch", "contact", "touching", "on_surface")
HOVER = ("hover", "hovering", "is_hovering", "in_air")
STATE = ("pen_state", "pen_status", "pen", "state", "status")  # if it holds words such as down
END_OF_STROKE = ("end_of_stroke", "eos")
PEN_UP = ("pen_up", *END_OF_STROKE)
PRESSURE = ("pressure", "force")

NAMES = {*STROKES, *LABEL, *WRITER, *ID, *X, *Y, *STROKE, *PEN_DOWN, *HOVER, *PEN_UP, *PRESSURE}
NAMES |= {name.replace("_", "") for name in NAMES}
_UNIT = re.compile(r"[(\[](\w{1,12})[)\]]$")


def find_name(names: tuple[str, ...], present: Iterable[str]) -> str | None:
    """The first of `names` in `present`, as spelled there. strokeId and X (mm) also match."""
    spelled = {_bare_name(name): name for name in reversed(list(present))}
    return next((spelled[x] for x in map(_bare_name, names) if x in spelled), None)


def parse_unit(name: str) -> str:
    """The unit in a column's name: mm for X (mm)."""
    return match[1] if (match := _UNIT.search(normalize_name(name))) else ""


def _bare_name(name: str) -> str:
    return _UNIT.sub("", normalize_name(name)).replace("_", "")
