"""Writes a sample again as other people and programs would, and judges how it is then read."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from datetime import date
from itertools import product
from pathlib import PurePath

from tests.faults.reader_samples import delimited, outcome, text, words

TITLE = "Exported by the second floor on Monday"


def _cells(change):
    return lambda rows: [[change(cell) for cell in row] for row in rows]


def _names(change):
    return lambda rows: [list(map(change, rows[0])), *rows[1:]]


def _dates(pattern):
    def spelled(found):
        return date.fromisoformat(found[0]).strftime(pattern)

    return _cells(lambda cell: re.sub(r"^\d{4}-\d\d-\d\d", spelled, cell))


def _empty(rows):
    return [""] * len(rows[0])


NAMES = {
    "names in capitals": _names(str.upper),
    "names in title case": _names(str.title),
    "names with spaces around": _names(" {} ".format),
    "header repeated": lambda rows: [*rows[:3], rows[0], *rows[3:]],
}
ROWS = {
    "title": lambda rows: [[TITLE], *rows],
    "padded title": lambda rows: [[TITLE, *_empty(rows)[1:]], _empty(rows), *rows],
    "two titles": lambda rows: [[TITLE], ["March 2021"], [], *rows],
    "two padded titles": lambda rows: [
        *([x, *_empty(rows)[1:]] for x in (TITLE, "March 2021")),
        *rows,
    ],
    "empty rows": lambda rows: [*rows[:2], _empty(rows), *rows[2:], _empty(rows), _empty(rows)],
    "empty first row": lambda rows: [_empty(rows), *rows],
    "empty last column": lambda rows: [[*row, ""] for row in rows],
    "empty first column": lambda rows: [["", *row] for row in rows],
    "decimal commas": _cells(lambda cell: re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell)),
    "T before the time": _cells(lambda cell: re.sub(r"(?<=\d) (?=\d\d:)", "T", cell)),
} | {
    f"dates as {x}": _dates(x)
    for x in ("%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%B %d, %Y")
}
SEPARATORS = {
    "commas": lambda rows: delimited(rows, ","),
    "commas and spaces": lambda rows: delimited(rows, ", "),
    "semicolons": lambda rows: delimited(rows, ";"),
    "tabs": lambda rows: delimited(rows, "\t"),
    "bars": lambda rows: delimited(rows, "|"),
    "all quoted": lambda rows: delimited(rows, ",", quote_all=True),
    "sep=;": lambda rows: "sep=;\n" + delimited(rows, ";"),
}
LINES = {
    "title line": lambda text: f"{TITLE}\n{text}",
    "blank first line": lambda text: f"\n{text}",
    "blank last lines": lambda text: f"{text}\n \n\n",
    "double spacing": lambda text: text.replace("\n", "\n\n"),
    "spaces at line ends": lambda text: text.replace("\n", "  \n"),
    "no last line end": lambda text: text.removesuffix("\n"),
    "keys in capitals": lambda text: re.sub(r'"\w+":', lambda key: key[0].upper(), text),
    "keywords in lower case": lambda text: re.sub(
        r"(?m)^(\.[A-Z_]+|CSR:)", lambda word: word[0].lower(), text
    ),
}
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "CRLF and LF": lambda text: text.replace("\n", "\r\n", 2).encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files:
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        for name, content in files:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


PACKED = {
    "ending in capitals": lambda x, y: (PurePath(x).stem + PurePath(x).suffix.upper(), y),
    "gz": lambda name, content: (f"{name}.gz", gzip.compress(content, mtime=0)),
    "bz2": lambda name, content: (f"{name}.bz2", bz2.compress(content, 1)),
    "xz": lambda name, content: (f"{name}.xz", lzma.compress(content, preset=0)),
}
ARCHIVED = {
    "zip": lambda files: ("all.zip", zipped(files)),
    "zip of bz2": lambda files: ("all.zip", zipped(files, zipfile.ZIP_BZIP2)),
    "zip of LZMA": lambda files: ("all.zip", zipped(files, zipfile.ZIP_LZMA)),
    "tar.gz": lambda files: ("all.tar.gz", gzip.compress(tarred(files), mtime=0)),
}


def written(sample, changes):
    """The file's name and bytes, after those changes."""

    def chosen(kind):
        return [change for name, change in kind.items() if name in changes]

    name, content = sample.file, sample.content
    if not sample.binary:
        text = content.decode()
        if rows := sample.rows:
            for change in chosen(NAMES) + chosen(ROWS):
                rows = change(rows)
            usual = SEPARATORS["commas" if name.endswith(".csv") else "tabs"]
            text = (*chosen(SEPARATORS), usual)[0](rows)
        for change in chosen(LINES):
            text = change(text)
        content = (*chosen(SAVED), str.encode)[0](text)
    for change in chosen(PACKED):
        name, content = change(name, content)
    for change in chosen(ARCHIVED):
        name, content = change([(name, content)])
    return name, content


def kinds(sample):
    """The changes that alter this sample, in groups that exclude each other."""
    groups = [{*PACKED, *(() if sample.beside else ARCHIVED)}]
    if not sample.binary:
        groups += [LINES, SAVED]
    if sample.rows:
        groups += [ROWS, SEPARATORS, NAMES if sample.header else ()]
    if sample.read in (text, words):  # where a title is as good as any other line
        groups[1] = set(LINES) - {"title line"}
    same = sample.file, sample.content
    return [sorted(x for x in group if written(sample, [x]) != same) for group in groups]


def singles(sample):
    return [(change,) for group in kinds(sample) for change in group]


def doubles(sample):
    groups = kinds(sample)
    return [x for at, one in enumerate(groups) for two in groups[:at] for x in product(one, two)]


def judged(sample, clean, changes):
    """same, refused, warned or misread, with the message. A warning excuses another result."""
    name, content = written(sample, changes)
    found = outcome(sample, content, name)
    if found.refusal:
        return "refused", found.refusal
    if found.value == clean.value:
        return "same", found.warnings
    return ("warned", found.warnings) if found.warnings else ("misread", f"{found.value!r:.300}")
