"""Finds clips' transcripts in the text files that come with them."""

import posixpath
from collections import Counter

from keras_seq.data.files import uncompressed_name
from keras_seq.data.lines import read_lines
from keras_seq.data.source import Source

_ENDINGS = (".txt", ".lab")
_MOST_NAME = 512  # bytes


def transcripts(source: Source, clips: list[str], encoding: str) -> dict[str, str]:
    """Each clip's text, from a file of its name or a line that opens with it; or none if few have.

    A name is without its ending. If another clip has the same, the file must be beside the clip.
    """
    paths = {str(uncompressed_name(clip).with_suffix("")): clip for clip in clips}
    counts = Counter(map(posixpath.basename, paths))
    stems = {stem: y for x, y in paths.items() if counts[stem := posixpath.basename(x)] == 1}
    files = [name for name in source.names if name.lower().endswith(_ENDINGS)]
    if len(source.names) == 1:  # the path is the clip itself
        files = [x + ending for x in paths for ending in _ENDINGS if source.has(x + ending)]

    def lines(name: str) -> list[str]:
        with source.open(name) as stream:
            return [line for _, line in read_lines(source.place(name), stream, encoding)]

    found = {}
    for name in files:
        path = posixpath.splitext(name)[0]
        if clip := paths.get(path) or stems.get(posixpath.basename(path)):
            found[clip] = " ".join(lines(name))
            continue
        opening = source.head(name, _MOST_NAME).decode(encoding, "ignore").lstrip("\ufeff").split()
        if opening and opening[0] in stems:
            rows = (line.split(None, 1) for line in lines(name))
            found |= {stems[row[0]]: row[1] for row in rows if len(row) == 2 and row[0] in stems}
    return found if 2 * len(found) > len(clips) else {}
