"""Finds clips' transcripts in the text files that come with them."""

import posixpath
import re
import warnings
from collections import Counter

from keras_seq.data.files import uncompressed_name
from keras_seq.data.lines import held_lines, read_lines
from keras_seq.data.source import Source

_ENDINGS = (".txt", ".lab")
_HEAD, _TOP_LINES = 1024, 3  # bytes and lines, among which a title may come first
_ROW = re.compile(r'"?([^\s,;|"]+)"?[\s,;|]+\S')


def transcripts(source: Source, clips: list[str], encoding: str) -> dict[str, str]:
    """Each clip's text, from a file of its name or a line that opens with it; or none if few have.

    A name is without its ending. If another clip has the same, the file must be beside the clip.
    """
    paths = {str(uncompressed_name(clip).with_suffix("")): clip for clip in clips}
    counts = Counter(map(posixpath.basename, paths))
    stems = {stem: y for x, y in paths.items() if counts[stem := posixpath.basename(x)] == 1}
    files = [name for name in source.names if uncompressed_name(name).suffix.lower() in _ENDINGS]
    if len(source.names) == 1:  # the path is the clip itself
        files = [x + ending for x in paths for ending in _ENDINGS if source.has(x + ending)]

    def lines(name: str) -> list[str]:
        with source.open(name) as stream:
            place = source.place(name)
            return [line for _, line in held_lines(place, read_lines(place, stream, encoding))]

    found, tables = {}, []
    for name in files:
        path = str(uncompressed_name(name).with_suffix(""))
        if clip := paths.get(path) or stems.get(posixpath.basename(path)):
            found[clip] = " ".join(lines(name))
            continue
        # Without the NULs of UTF-16, so that such a file is recognised, and then refused by name.
        head = source.head(name, _HEAD).decode(encoding, "ignore").replace("\0", "")
        top = list(filter(str.strip, head.lstrip("\ufeff").splitlines()))[:_TOP_LINES]
        if any(line.split()[0] in stems for line in top):
            rows = (line.split(None, 1) for line in lines(name))
            found |= {stems[row[0]]: row[1] for row in rows if len(row) == 2 and row[0] in stems}
        elif any((row := _ROW.match(x)) and uncompressed_name(row[1]).stem in stems for x in top):
            tables.append(source.place(name))
    if 2 * len(found) > len(clips):
        return found
    for place in tables[:1]:
        warnings.warn(
            f"{place} seems to list the clips, and is not read. To read it as a table, give its "
            "path, or end its name in .csv.",
            stacklevel=2,
        )
    return {}
