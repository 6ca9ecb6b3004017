"""The names that a column or a JSON field may have, the best first."""

import re
from collections.abc import Collection

from keras_seq.data.tables.roles import Role
from keras_seq.data.tables.table import normalize_name

_UNIT = re.compile(r"[(\[](\w{1,12})[)\]]$")


def _bare_name(name: str) -> str:
    """So that strokeId and X (mm) match too."""
    return _UNIT.sub("", normalize_name(name)).replace("_", "")


def _field(names: str, option: str = "") -> Role:
    return Role(names.split()[0], option, names.split(), _bare_name)


STROKES = _field("strokes ink points")
DRAWING = _field("drawing")  # Quick, Draw!'s layout: a row of x and a row of y for each stroke
LABEL = _field("label truth transcription text word character char class symbol", "label_column")
WRITER = _field("writer writer_id user user_id author subject participant")
ID = _field("ink_id sample_id drawing_id ink sample drawing id", "id_column")
X, Y = (_field(f"{axis} pos_{axis} {axis}_pos {axis}_coordinate") for axis in "xy")
STROKE = _field("stroke stroke_id stroke_index stroke_number trace trace_id")
PEN_DOWN = _field("pen_down down is_down tip_switch contact touching on_surface")
HOVER = _field("hover hovering is_hovering in_air")
STATE = _field("pen_state pen_status pen state status")  # if it holds words such as down
END_OF_STROKE = _field("end_of_stroke eos")
PEN_UP = _field("pen_up end_of_stroke eos")
PRESSURE = _field("pressure force")
ALL = STROKES, LABEL, WRITER, ID, X, Y, STROKE, PEN_DOWN, HOVER, PEN_UP, PRESSURE


def find_name(field: Role, present: Collection[str]) -> str | None:
    return next(iter(field.find_named(present)), None)


def parse_unit(name: str) -> str:
    """The unit in a column's name: mm for X (mm)."""
    return match[1] if (match := _UNIT.search(normalize_name(name))) else ""
