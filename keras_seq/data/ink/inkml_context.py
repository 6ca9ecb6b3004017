"""What an InkML context says of its traces: their channels, units and canvas transform."""

from typing import NamedTuple

import numpy as np

from keras_seq.data.ink.channels import Resolution, as_number, unit_ratio
from keras_seq.data.ink.inkml_trace import Channel, TraceFormat
from keras_seq.data.ink.record import MAX_COORDINATE
from keras_seq.data.ink.xml_tree import Element
from keras_seq.errors import InputError

_BOOLEANS = {"t": 1.0, "true": 1.0, "f": 0.0, "false": 0.0}

_AXES = ("X", "Y")


class Context(NamedTuple):
    """The elements that apply to a trace. None stands for InkML's default."""

    trace_format: Element | None = None
    source: Element | None = None
    transform: Element | None = None
    canvas_format: Element | None = None


def make_trace_format(context: Context, use_resolution: bool) -> TraceFormat:
    declared = context.trace_format
    regular = declared.all("channel") if declared else []
    names = [_channel_name(channel) for channel in regular] if declared else ["X", "Y"]
    if declared and not {"X", "Y"} <= set(names):
        raise InputError(f"{declared.place}: this traceFormat lacks X or Y. Declare both channels.")
    all_channels = list(declared.descendants("channel")) if declared else []
    affine = read_affine(context.transform, names) if context.transform else None
    # A transform leads to the canvas, whose units and directions then hold.
    space, source = (declared, context.source) if affine is None else (context.canvas_format, None)
    x, y = (_find_axis(space, name) for name in "XY")
    source = source if use_resolution else None
    x_resolution, y_resolution = _read_resolution(x, source), _read_resolution(y, source)
    return TraceFormat(
        columns=(names.index("X"), names.index("Y")),
        width=len(all_channels) or None,
        switch=_find_channel(all_channels, "S", len(regular)),
        force=_find_channel(all_channels, "F", len(regular)),
        affine=affine,
        signs=(_sign(x), _sign(y)),
        resolution=x_resolution,
        y_scale=unit_ratio(y_resolution, x_resolution, space.place) if space else 1.0,
    )


def _channel_name(channel: Element) -> str:
    return channel.attributes.get("name", "").upper()


def _find_axis(trace_format: Element | None, name: str) -> Element | None:
    channels = trace_format.all("channel") if trace_format else []
    return next((channel for channel in channels if _channel_name(channel) == name), None)


def _sign(axis: Element | None) -> int:
    return -1 if axis and axis.attributes.get("orientation") == "-ve" else 1


def _find_channel(all_channels: list[Element], name: str, regular: int) -> Channel | None:
    for column, channel in enumerate(all_channels):
        if _channel_name(channel) == name:
            default = as_number(channel.attributes.get("default"), _BOOLEANS)
            return Channel(column, column >= regular, default)
    return None


def _read_resolution(axis: Element | None, source: Element | None) -> Resolution | None:
    if axis is None:
        return None
    unit = axis.attributes.get("units", "")
    # A channel with a mapping holds values that were derived from the device's.
    properties = source.descendants("channelProperty") if source and not axis.all("mapping") else []
    for stated in (element.attributes for element in properties):
        channel = stated.get("channel", "").upper()
        if stated.get("name") == "resolution" and channel == _channel_name(axis):
            if not 1 / MAX_COORDINATE < (value := as_number(stated.get("value"))) < MAX_COORDINATE:
                return None  # as devices write what they do not know
            # A resolution is either 1000 in the units 1/cm, or 0.01 in the units mm.
            own = stated.get("units", "").replace(" ", "") or f"1/{unit}"
            return Resolution(1 / value if own.startswith("1/") else value, own.removeprefix("1/"))
    return Resolution(1.0, unit) if unit not in ("", "dev") else None


def read_affine(transform: Element, channels: list[str]) -> np.ndarray | None:
    """`[2, 3]`, which takes (x, y, 1) to the canvas. None if the transform leaves them alone.

    `channels` are the names of the trace's regular channels.
    """
    # The second mapping, if there is one, leads from the canvas back to the trace.
    for index, mapping in enumerate(transform.all("mapping")[:2]):
        if mapping.attributes.get("type", "unknown") == "unknown":
            continue
        rows = _affine_rows(mapping, channels)
        matrix = np.array([rows.get("X", (1, 0, 0)), rows.get("Y", (0, 1, 0)), (0, 0, 1)], float)
        if np.array_equal(matrix, np.eye(3)):
            return None
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:2, :2]) < 2:
            raise _mapping_error(mapping)
        return (np.linalg.inv(matrix) if index else matrix)[:2]
    return None


def _affine_rows(mapping: Element, channels: list[str]) -> dict[str, list[float]]:
    """For each of X and Y that the mapping gives, its factors of x, y and 1."""
    kind = mapping.attributes.get("type", "unknown")
    sources, targets = _bound_channels(mapping, "source"), _bound_channels(mapping, "target")
    if kind == "product":
        parts = (_affine_rows(part, channels) for part in mapping.all("mapping"))
        return {axis: row for part in parts for axis, row in part.items()}
    if kind == "unknown" or (targets and not set(targets) & set(_AXES)):
        return {}
    if kind == "identity":
        if len(sources) != len(targets) or sources == targets:
            return {}
        matrix = np.eye(len(sources), len(sources) + 1)
    elif kind == "affine":
        matrix = _parse_matrix(mapping)
    else:
        raise _mapping_error(mapping)
    inputs = matrix.shape[1] - 1
    sources = sources or (channels if inputs == len(channels) else list(_AXES))
    targets = targets or (sources if len(matrix) == len(sources) else list(_AXES))
    if matrix.shape != (len(targets), len(sources) + 1):
        raise _mapping_error(mapping)
    rows = {}
    for target, (*factors, offset) in zip(targets, matrix, strict=True):
        if target in _AXES:
            by_source = dict(zip(sources, factors, strict=True))
            rows[target] = [by_source.pop("X", 0), by_source.pop("Y", 0), offset]
            if any(by_source.values()):
                raise _mapping_error(mapping)
    return rows


def _bound_channels(mapping: Element, side: str) -> list[str]:
    """The channels on one side of the mapping, in the order of their columns."""
    binds = [bind.attributes for bind in mapping.all("bind") if side in bind.attributes]
    binds.sort(key=lambda bind: bind.get("column", "").zfill(9))
    return [bind[side].upper() for bind in binds]


def _parse_matrix(mapping: Element) -> np.ndarray:
    text = "".join(x.text for x in mapping.all("affine", "matrix"))  # drafts said matrix
    try:
        return np.array([row.split() for row in text.strip().removesuffix(",").split(",")], float)
    except ValueError as error:
        raise _mapping_error(mapping) from error


def _mapping_error(mapping: Element) -> InputError:
    return InputError(
        f"{mapping.place}: this mapping cannot be applied, as it is not an invertible affine map "
        "of X and Y. Correct it, or remove it to read the ink as the device recorded it."
    )
