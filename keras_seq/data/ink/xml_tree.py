"""Parses XML into elements that know their lines. Entities are refused, never expanded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from keras_seq.errors import InputError

MAX_DEPTH, MAX_ELEMENTS = 100, 2_000_000


@dataclass(eq=False, slots=True)
class Element:
    tag: str  # without its namespace, as are the attributes' names
    attributes: dict[str, str]
    file: str
    line: int
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def descendants(self, *tags: str) -> Iterator["Element"]:
        for child in self.children:
            if child.tag in tags:
                yield child
            if child.children:
                yield from child.descendants(*tags)


class _Builder:
    def __init__(self, file: str) -> None:
        self._open = [Element("", {}, file, 0)]
        self._texts: list[list[str]] = [[]]
        self._count = 0
        self.parser = DefusedXMLParser(target=self)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self._open[-1]
        plain = {name.rpartition("}")[2]: value for name, value in attributes.items()}
        line = self.parser.parser.CurrentLineNumber
        element = Element(tag.rpartition("}")[2], plain, parent.file, line)
        self._count += 1
        if len(self._open) > MAX_DEPTH or self._count > MAX_ELEMENTS:
            raise InputError(
                f"{element.place}: the XML is past the limit of {MAX_DEPTH} levels or "
                f"{MAX_ELEMENTS:,} elements. Flatten it, or split the file."
            )
        parent.children.append(element)
        self._open.append(element)
        self._texts.append([])

    def data(self, text: str) -> None:
        self._texts[-1].append(text)

    def end(self, _: str) -> None:
        self._open.pop().text = "".join(self._texts.pop())

    def close(self) -> Element:
        return self._open[0].children[0]


def parse_xml(file: str, raw: bytes) -> Element:
    parser = _Builder(file).parser
    expat = parser.parser
    try:
        parser.feed(raw)
        return parser.close()
    except DefusedXmlException as error:
        raise InputError(
            f"{file}, line {expat.CurrentLineNumber}: this declares an XML entity, and entities "
            "are not expanded. Write its text in place, and remove the DOCTYPE."
        ) from error
    except ParseError as error:
        raise InputError(
            f"{file}, line {error.position[0]}: the XML is broken ({ErrorString(error.code)}). "
            "Check that the file is whole, and in UTF-8 or the encoding that its first line names."
        ) from error
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{file}, line 1: the encoding named here cannot be read ({error}). Save it as UTF-8."
        ) from error
