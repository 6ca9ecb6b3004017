"""What an InkML context says of its traces: their channels, their units and their transform."""

from typing import NamedTuple

from keras_seq.data.ink.contact import as_number
from keras_seq.data.ink.inkml_mapping import affine_of
from keras_seq.data.ink.inkml_trace import Channel, TraceFormat
from keras_seq.data.ink.record import MOST_COORDINATE
from keras_seq.data.ink.units import Step, ratio
from keras_seq.data.ink.xml_tree import Element
from keras_seq.errors import InputError

_BOOLEANS = {"t": 1.0, "true": 1.0, "f": 0.0, "false": 0.0}


class Context(NamedTuple):
    """The elements in force. None is InkML's default."""

    trace_format: Element | None = None
    source: Element | None = None
    transform: Element | None = None
    canvas_format: Element | None = None


def format_of(context: Context, use_resolution: bool) -> TraceFormat:
    declared = context.trace_format
    regular = declared.all("channel") if declared else []
    names = [_name(channel) for channel in regular] if declared else ["X", "Y"]
    if declared and not {"X", "Y"} <= set(names):
        raise InputError(f"{declared.place}: this traceFormat lacks X or Y. Declare both channels.")
    every = list(declared.descendants("channel")) if declared else []
    affine = affine_of(context.transform, names) if context.transform else None
    # A transform leads to the canvas, whose units and directions then hold.
    space, source = (declared, context.source) if affine is None else (context.canvas_format, None)
    x, y = (_axis(space, name) for name in "XY")
    x_step, y_step = (_step(axis, source if use_resolution else None) for axis in (x, y))
    return TraceFormat(
        columns=(names.index("X"), names.index("Y")),
        width=len(every) or None,
        switch=_channel(every, "S", len(regular)),
        force=_channel(every, "F", len(regular)),
        affine=affine,
        signs=(_sign(x), _sign(y)),
        step=x_step,
        y_scale=ratio(y_step, x_step, space.place) if space else 1.0,
    )


def _name(channel: Element) -> str:
    return channel.attributes.get("name", "").upper()


def _axis(trace_format: Element | None, name: str) -> Element | None:
    channels = trace_format.all("channel") if trace_format else []
    return next((channel for channel in channels if _name(channel) == name), None)


def _sign(axis: Element | None) -> int:
    return -1 if axis and axis.attributes.get("orientation") == "-ve" else 1


def _channel(every: list[Element], name: str, regular: int) -> Channel | None:
    for column, channel in enumerate(every):
        if _name(channel) == name:
            default = as_number(channel.attributes.get("default"), _BOOLEANS)
            return Channel(column, column >= regular, default)
    return None


def _step(axis: Element | None, source: Element | None) -> Step | None:
    if axis is None:
        return None
    unit = axis.attributes.get("units", "")
    # A channel with a mapping holds values that were derived from the device's.
    properties = source.descendants("channelProperty") if source and not axis.all("mapping") else []
    for found in (element.attributes for element in properties):
        if found.get("name") == "resolution" and found.get("channel", "").upper() == _name(axis):
            if not 1 / MOST_COORDINATE < (value := as_number(found.get("value"))) < MOST_COORDINATE:
                return None  # as devices write what they do not know
            # A resolution is either 1000 in the units 1/cm, or 0.01 in the units mm.
            own = found.get("units", "").replace(" ", "") or f"1/{unit}"
            return Step(1 / value, own[2:]) if own.startswith("1/") else Step(value, own)
    return Step(1.0, unit) if unit not in ("", "dev") else None
