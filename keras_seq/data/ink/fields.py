"""The names that a column or a JSON field may have, best first, as `headers.folded` spells them."""

from collections.abc import Collection

STROKES = ("strokes", "ink", "points")
DRAWING = "drawing"  # Quick, Draw!'s layout: a row of x and a row of y for each stroke
LABEL = ("label", "truth", "transcription", "text", "word", "character", "char", "class", "symbol")
WRITER = ("writer", "writer_id", "user", "user_id", "author", "subject", "participant")
ID = ("ink_id", "sample_id", "drawing_id", "ink", "sample", "drawing", "id")
X, Y = ((axis, f"pos_{axis}", f"{axis}_pos", f"{axis}_coordinate") for axis in "xy")
STROKE = ("stroke", "stroke_id", "stroke_index", "stroke_number", "trace", "trace_id")
PEN_DOWN = ("pen_down", "pendown", "down")
PEN_UP = ("pen_up", "penup", "end_of_stroke", "eos")
PRESSURE = ("pressure",)

NAMES = {*STROKES, *LABEL, *WRITER, *ID, *X, *Y, *STROKE, *PEN_DOWN, *PEN_UP, *PRESSURE}


def first_of(names: tuple[str, ...], present: Collection[str]) -> str | None:
    return next((name for name in names if name in present), None)
