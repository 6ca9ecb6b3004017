"""Counts the frames of MPEG audio, to tell whether a file is whole and how long it is.

libsndfile takes the length from the first Xing header, or else guesses it from the size of the
first frame, and reads no further. So it loses the end of joined files, and of files with a
variable bit rate and no such header.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from keras_seq.data.audio import id3
from keras_seq.data.audio.integrity import CONVERT_IT, truncation_error
from keras_seq.data.checks import check_limit
from keras_seq.errors import InputError

MAX_FRAMES, MAX_PARTS = 1_000_000, 1000
MAX_FALSE_HEADERS = 100_000  # in what lies between frames
_HEADER = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff][\x00-\xef].", re.DOTALL)
_RATES = (44_100, 48_000, 32_000)
_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # by the bits for MPEG 1, 2 and 2.5
_KILOBITS = {  # by whether it is MPEG 1, and the layer
    (True, 1): (0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448),
    (True, 2): (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_MAX_FREE_BYTES = 3460  # in a frame whose header states no bit rate
_MAX_PADDING = 4  # bytes by which frames of one bit rate differ
_ID3V1_BYTES, _APE_FOOTER_BYTES = 128, 32


class Coding(NamedTuple):
    """What the frames of one recording share."""

    layer: int
    rate: int
    channels: int
    samples: int  # in a frame


class _Frame(NamedTuple):
    coding: Coding
    data: bytes


class _InfoHeader(NamedTuple):
    """A Xing or VBRI header, in a first frame that holds no sound. 0 means not stated."""

    frames: int
    size: int
    is_xing: bool


@dataclass
class Part:
    """One of the files that were joined, or the only one."""

    coding: Coding
    frames: list[bytes]
    has_header: bool = False  # a Xing header that gives libsndfile the length

    @property
    def samples(self) -> int:
        """An upper bound for each channel. The decoder trims what the encoder added."""
        return len(self.frames) * self.coding.samples

    def to_padded_bytes(self) -> bytes:
        """The frames, padded with a tag so that libsndfile's guess of the length covers all."""
        sound = b"".join(self.frames)
        needed = (len(self.frames) + 1) * (len(self.frames[0]) + _MAX_PADDING)
        if self.has_header or needed <= len(sound):
            return sound
        return sound + id3.empty_tag(needed - len(sound))


def is_frame_header(data: bytes) -> bool:
    return bool(_HEADER.match(data))


def split_parts(data: bytes, place: str) -> list[Part]:
    parts: list[Part] = []
    for count, frame in enumerate(_read_frames(_strip_end_tags(data), place)):
        check_limit(place, count + 1, MAX_FRAMES, "MP3 frames", CONVERT_IT)
        check_limit(place, len(parts), MAX_PARTS, "joined files", CONVERT_IT)
        if not parts or frame.coding != parts[-1].coding or _read_info_header(frame):
            parts.append(Part(frame.coding, []))
        parts[-1].frames.append(frame.data)
    for part in parts:
        if not (stated := _read_info_header(_Frame(part.coding, part.frames[0]))):
            continue
        # Encoders differ on whether the header's own frame counts. The size settles it.
        present, size = len(part.frames) - 1, sum(map(len, part.frames))
        if present + 1 < stated.frames or (present < stated.frames and size < stated.size):
            raise truncation_error(place, f"it has {present:,} of its {stated.frames:,} frames")
        if stated.frames and present > stated.frames + 1:
            del part.frames[0]  # more was appended, and the header would hide it
        else:
            part.has_header = stated.is_xing and stated.frames > 0
    return parts


def _read_frames(data: bytes, place: str) -> Iterator[_Frame]:
    position, false_headers = 0, 0
    expected = True  # whether the file starts here, or a frame or a tag ends here
    while position < len(data):
        frame = _frame_at(data, position)
        if frame and (expected or _starts_run(data, position)):
            coding, size = frame
            if position + size > len(data):
                raise truncation_error(place, "it ends inside a frame")
            yield _Frame(coding, data[position : position + size])
            position, expected = position + size, True
            continue
        if expected and data[position] == 0xFF and len(data) - position < 4:
            raise truncation_error(place, "it ends inside a frame")
        if (false_headers := false_headers + 1) > MAX_FALSE_HEADERS:
            raise InputError(f"{place} is damaged: much of it is not MP3. Copy it again.")
        if tag := id3.tag_size(data, position):
            if (position := position + tag) > len(data):
                raise truncation_error(place, "it ends inside a tag")
        elif data.startswith(b"TAG", position):
            position += _ID3V1_BYTES
        elif following := _HEADER.search(data, position + 1):
            position = following.start()
        else:
            return
        expected = tag > 0


def _frame_at(data: bytes, start: int) -> tuple[Coding, int] | None:
    """The coding and the size of the frame, if one starts there."""
    if not _HEADER.match(data, start):
        return None
    _, second, third, fourth = data[start : start + 4]
    version, layer = second >> 3 & 3, 4 - (second >> 1 & 3)
    if (rate_index := third >> 2 & 3) >= len(_RATES):
        return None
    rate, is_mpeg1 = _RATES[rate_index] // _RATE_DIVISORS[version], version == 3
    samples = 384 if layer == 1 else 1152 if layer == 2 or is_mpeg1 else 576
    coding = Coding(layer, rate, 1 if fourth >> 6 == 3 else 2, samples)
    if not (bits := 1000 * _KILOBITS[is_mpeg1, layer][third >> 4]):
        return (coding, size) if (size := _free_size(data, start)) else None
    slot, padding = 4 if layer == 1 else 1, third >> 1 & 1
    return coding, (samples * bits // (8 * slot * rate) + padding) * slot


def _free_size(data: bytes, start: int) -> int:
    """The size of a free-format frame: the distance to the nearest header like its own."""
    padding = data[start + 2] >> 1 & 1
    alike = [data[start : start + 2] + bytes([data[start + 2] & ~2 | bit]) for bit in (0, 2)]
    ahead = [data.find(header, start + 4, start + _MAX_FREE_BYTES) for header in alike]
    if max(ahead) >= 0:
        return min(offset for offset in ahead if offset >= 0) - start
    behind = max(data.rfind(header, max(start - _MAX_FREE_BYTES, 0), start) for header in alike)
    return start - behind - (data[behind + 2] >> 1 & 1) + padding if behind >= 0 else 0


def _starts_run(data: bytes, position: int) -> bool:
    """Whether three frames follow each other here. One header may be chance bytes in a tag."""
    codings = set()
    for count in range(3):
        if not (frame := _frame_at(data, position)):
            return position == len(data) or (count > 1 and position + 4 > len(data))
        codings.add(frame[0])
        if len(codings) > 1:
            return False
        position += frame[1]
    return True


def _read_info_header(frame: _Frame) -> _InfoHeader | None:
    def number(start: int) -> int:
        return int.from_bytes(frame.data[start : start + 4], "big")

    if frame.coding.layer != 3:
        return None
    if frame.data.startswith(b"VBRI", 36):
        return _InfoHeader(number(50), number(46), is_xing=False)
    is_mpeg1, is_mono = frame.coding.samples == 1152, frame.coding.channels == 1
    start = 4 + ((17 if is_mono else 32) if is_mpeg1 else (9 if is_mono else 17))
    if not frame.data.startswith((b"Xing", b"Info"), start):
        return None
    has_frames, has_size = number(start + 4) & 1, number(start + 4) & 2
    size = number(start + (12 if has_frames else 8)) if has_size else 0
    return _InfoHeader(number(start + 8) if has_frames else 0, size, is_xing=True)


def _strip_end_tags(data: bytes) -> bytes:
    """Remove ID3v1 and APE tags, which could make a truncated last frame look complete."""
    if data[-_ID3V1_BYTES:].startswith(b"TAG"):
        data = data[:-_ID3V1_BYTES]
    if (footer := data[-_APE_FOOTER_BYTES:]).startswith(b"APETAGEX"):
        has_header = int.from_bytes(footer[20:24], "little") >> 31
        size = int.from_bytes(footer[12:16], "little") + (_APE_FOOTER_BYTES if has_header else 0)
        data = data[: len(data) - size] if size <= len(data) else data
    return data
