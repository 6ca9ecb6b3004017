"""ID3v2 tags, which may come before the sound of any file, and between the frames of MP3."""

import re
from typing import IO

_HEADER = re.compile(rb"ID3[\x02-\x04][^\xff](.)([\x00-\x7f]{4})", re.DOTALL)
_HEADER_BYTES = 10  # and those of the footer, which is optional
_SHIFTS = (21, 14, 7, 0)  # each byte of the size has seven bits


def tag_size(data: bytes, start: int = 0) -> int:
    """The bytes of the tag at `start`, or 0 if there is none."""
    if not (tag := _HEADER.match(data, start)):
        return 0
    body = sum(byte << shift for byte, shift in zip(tag[2], _SHIFTS, strict=True))
    has_footer = tag[1][0] & 0x10
    return _HEADER_BYTES + body + (_HEADER_BYTES if has_footer else 0)


def skip_tag(stream: IO[bytes]) -> int:
    """Seeks to the start of the file's own format, and returns that position."""
    stream.seek(0)
    return stream.seek(tag_size(stream.read(_HEADER_BYTES)))


def empty_tag(body: int) -> bytes:
    """A tag that holds only `body` bytes of padding."""
    return b"ID3\3\0\0" + bytes(body >> shift & 0x7F for shift in _SHIFTS) + bytes(body)
