"""Notices a file that has less sound than its header states. libsndfile reads what there is."""

import io
import re
import struct
from typing import IO, Any

from keras_seq.data.audio import id3
from keras_seq.errors import InputError

MAX_CHUNKS = 10_000  # before the sound
CONVERT_IT = "Cut it, and save it as WAV or FLAC."
_UNKNOWN_BYTES = 0x7F00_0000  # a file written to a pipe claims at least this many
_HEADER_BYTES = 64  # a few programs count their header into the length
_SPHERE_HEADER = 1024  # bytes
_SPHERE_COUNT = re.compile(rb"NIST_1A.*?\nsample_count -i (\d+)", re.DOTALL)

# By a file's first bytes: where its chunks start, the header of each, and what pads them.
_CHUNKED = {
    b"RIFF": (12, struct.Struct("<4sI"), 2),
    b"RIFX": (12, struct.Struct(">4sI"), 2),
    b"FORM": (12, struct.Struct(">4sI"), 2),
    b"caff": (8, struct.Struct(">4sQ"), 1),
}
_FORM = re.compile(rb"(.{8})(?:WAVE|AIF[FC])", re.DOTALL)  # the chunk that holds all others
_SOUND_CHUNKS = (b"data", b"SSND", b"BODY")

# What libsndfile logs of the other formats. It would serve for chunks too, but the log is short,
# and tags before the sound can fill it.
_LOGGED_BYTES = re.compile(
    r"^ *(?:Data Size|riff|Riff size|Data length)[ :]*(\d+) \(?should be (\d+)", re.MULTILINE
)
_LOGGED_FRAMES = re.compile(r"(?:Frames|Cols) *: (\d+)")
_LOGS_FRAMES = ("AVR", "MAT4", "MAT5", "MPC2K")


def truncation_error(place: str, sign: str) -> InputError:
    return InputError(f"{place} is cut short: {sign}. Copy it again, or remove it.")


def check_chunks(stream: IO[bytes], place: str) -> None:
    """For WAV, AIFF and CAF. Other files pass."""
    end = stream.seek(0, io.SEEK_END)
    start = id3.skip_tag(stream)
    if not (layout := _CHUNKED.get(magic := _bytes_at(stream, start, 4))):
        return
    first, header, alignment = layout
    position, slack = start + first, 0 if magic == b"caff" else _HEADER_BYTES
    for _ in range(MAX_CHUNKS):
        if position + header.size > end:
            if form := _FORM.match(_bytes_at(stream, start, first)):
                _, size = header.unpack(form[1])
                if end - start + slack < size < _UNKNOWN_BYTES:
                    raise truncation_error(place, "it ends before its sound starts")
            return
        name, size = header.unpack(_bytes_at(stream, position, header.size))
        position += header.size
        if name in _SOUND_CHUNKS:
            _check_bytes(end - position, size, slack, place)
            return
        position += size + -size % alignment


def check_stated_length(file: Any, stream: IO[bytes], place: str) -> None:
    """For the formats without chunks. `file` is the `SoundFile` that is open on `stream`."""
    log, stated = file.extra_info, 0
    if match := _LOGGED_BYTES.search(log):
        _check_bytes(int(match[2]), int(match[1]), _HEADER_BYTES, place)
    if file.format == "VOC" and "truncated" in log:
        raise truncation_error(place, "it ends inside a block of sound")
    if file.format in _LOGS_FRAMES:
        stated = int([0, *_LOGGED_FRAMES.findall(log)][-1])
    elif file.format == "NIST":
        position = stream.tell()
        count = _SPHERE_COUNT.match(_bytes_at(stream, 0, _SPHERE_HEADER))
        stream.seek(position)
        stated = int(count[1]) if count else 0
    # Some programs count the samples of one channel, and some those of all.
    if file.frames < stated != file.frames * file.channels:
        raise truncation_error(place, f"it has {file.frames:,} of its {stated:,} samples")


def _check_bytes(present: int, stated: int, slack: int, place: str) -> None:
    if present + slack < stated < _UNKNOWN_BYTES:
        raise truncation_error(place, f"it has {present:,} of its {stated:,} bytes of sound")


def _bytes_at(stream: IO[bytes], position: int, count: int) -> bytes:
    stream.seek(position)
    return stream.read(count)
