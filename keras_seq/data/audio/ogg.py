"""Checks that an Ogg file is whole, and splits a chain into its links (RFC 3533).

libsndfile reads the pages that there are, and of a chain only the first link.
"""

import struct
import zlib

from keras_seq.data.audio import id3
from keras_seq.data.audio.integrity import CONVERT_IT, truncation_error
from keras_seq.data.checks import check_limit
from keras_seq.errors import InputError

MAX_PAGES, MAX_LINKS = 1_000_000, 1000
MAGIC = b"OggS"
_PAGE = struct.Struct("<5xB8xII4xB")  # flags, stream, page number, segments
_FIRST_PAGE, _LAST_PAGE = 2, 4
_CHECKSUM = slice(22, 26)
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def split_links(data: bytes, place: str) -> list[bytes]:
    """Each link is an Ogg file of its own."""
    links: list[bytes] = []
    next_pages: dict[int, int] = {}  # of the streams that have not ended
    start = position = id3.tag_size(data)
    pages = 0
    while position >= 0:
        pages += 1
        check_limit(place, pages, MAX_PAGES, "Ogg pages", CONVERT_IT)
        check_limit(place, len(links) + 1, MAX_LINKS, "joined files", CONVERT_IT)
        flags, stream, number, end = _read_page(data, position, place)
        if flags & _FIRST_PAGE and stream in next_pages:
            break  # the next file of a chain starts before this one has ended
        if not flags & _FIRST_PAGE and next_pages.get(stream) != number:
            raise truncation_error(place, f"a page is missing before byte {position:,}")
        next_pages[stream] = number + 1
        position = data.find(MAGIC, end)  # tags may lie between links, and after the last
        if flags & _LAST_PAGE:
            del next_pages[stream]
        if not next_pages:
            links.append(data[start:end])
            start = position
    if next_pages:
        raise InputError(
            f"{place} is cut short: it lacks the page that ends an Ogg stream. Copy it again, or "
            "remove it. If all its sound is there, save it as WAV or FLAC."
        )
    return links


def _read_page(data: bytes, start: int, place: str) -> tuple[int, int, int, int]:
    """The page's flags, stream id, page number and end offset."""
    if (table := start + _PAGE.size) <= len(data):
        flags, stream, number, segments = _PAGE.unpack_from(data, start)
        if (end := table + segments + sum(data[table : table + segments])) <= len(data):
            if not _checksum_fits(data[start:end]):
                raise InputError(
                    f"{place} is cut short or damaged: the Ogg page at byte {start:,} fails its "
                    "checksum. Copy it again, or remove it."
                )
            return flags, stream, number, end
    raise truncation_error(place, "it ends inside an Ogg page")


def _checksum_fits(page: bytes) -> bool:
    """Ogg's CRC is zlib's with the bits in reverse order, and without its two inversions."""
    blanked = page[: _CHECKSUM.start] + bytes(4) + page[_CHECKSUM.stop :]
    crc = zlib.crc32(blanked.translate(_REVERSED_BITS), 0xFFFF_FFFF) ^ 0xFFFF_FFFF
    return crc.to_bytes(4, "big").translate(_REVERSED_BITS) == page[_CHECKSUM]
