"""Streams XML elements with their line numbers. It never fetches a DTD or expands a declared entity."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from pathlib import Path
from xml.parsers import expat

import msgspec

from gridloom.model.errors import InputError

MAX_DEPTH = 64
MAX_TAG_BYTES = 32_000_000

_BLOCK, _LARGEST_BLOCK = 1 << 16, 1 << 20
"""A block's elements are in memory together, so it is small. It grows in a long tag, which expat rereads."""
_DECLARATION = re.compile(r"\s*<\?xml\s[^<>]*\?>")
# Unless a document stands alone, expat drops an unknown &entity; in silence: the DOCTYPE might have defined it.
_STANDALONE = '<?xml version="1.0" standalone="yes"?>'


class Element(msgspec.Struct, eq=False):
    tag: str
    attributes: dict[str, str]
    line: int
    children: list[Element] = []
    text: list[str] = []
    """Its text in chunks, from the first character that is not blank. That one is on `text_line`."""
    text_line: int = 0


def stream(text: str, file: Path, containers: Container[str]) -> Iterator[tuple[Element, bool]]:
    """Yields (element, ended) in the document's order, so that a large document is never held as a tree.

    The root and the containers in it come twice, as they start and as they end, without their children. Every
    other element in them comes once, whole.
    """
    declaration = _DECLARATION.match(text)
    start = declaration.end() if declaration else 0
    prolog = _STANDALONE + "\n" * text.count("\n", 0, start)
    reader = _Reader(file, containers)
    reader.parser.Parse(prolog)
    end, given_bytes, unparsed, is_last = start, len(prolog), 0, False
    while not is_last:
        offset, end = end, end + (_LARGEST_BLOCK if unparsed > _BLOCK else _BLOCK)
        block, is_last = text[offset:end].encode(), end >= len(text)
        try:
            reader.parser.Parse(block, is_last)
        except expat.ExpatError as error:
            data = (prolog + text[start:]).encode()
            problem, remedy = _cause(error, data, reader.parser.ErrorByteIndex, reader.open)
            raise InputError(f"the XML is malformed: {problem}", remedy, file, f"line {error.lineno}") from None
        if (unparsed := given_bytes - reader.parser.CurrentByteIndex) > MAX_TAG_BYTES:
            raise reader.error(f"a tag or comment is over {MAX_TAG_BYTES:,} bytes long", "Close it.")
        given_bytes += len(block)
        yield from reader.ready
        reader.ready.clear()


class _Reader:
    def __init__(self, file: Path, containers: Container[str]) -> None:
        self.open: list[Element] = []
        self.ready: list[tuple[Element, bool]] = []
        self._file = file
        self._containers = containers
        self._streamed = 0
        """How many of the open elements, counted from the root, are containers whose children are yielded singly."""
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._characters
        self.parser.CommentHandler = self._comment
        self.parser.EntityDeclHandler = self._declaration
        self.parser.AttlistDeclHandler = self._declaration

    def error(self, problem: str, remedy: str) -> InputError:
        return InputError(problem, remedy, self._file, f"line {self.parser.CurrentLineNumber}")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.open) >= MAX_DEPTH:
            raise self.error(f"elements are nested over {MAX_DEPTH} deep", "Flatten them, or close those left open.")
        element = Element(tag, attributes, self.parser.CurrentLineNumber)
        if len(self.open) > self._streamed:
            self.open[-1].children.append(element)
        elif not self.open or tag in self._containers:
            self._streamed += 1
            self.ready.append((element, False))
        self.open.append(element)

    def _end(self, tag: str) -> None:
        element = self.open.pop()
        if len(self.open) <= self._streamed:
            self._streamed = len(self.open)
            self.ready.append((element, True))

    def _characters(self, text: str) -> None:
        element = self.open[-1]
        if element.text:
            element.text.append(text)
        elif not text.isspace():
            element.text.append(text.lstrip())
            element.text_line = self.parser.CurrentLineNumber - element.text[0].count("\n")  # The parser is at its end.

    def _comment(self, text: str) -> None:
        if self.open and self.open[-1].text:
            self.open[-1].text.append("\n" * text.count("\n"))

    def _declaration(self, *details: object) -> None:
        raise self.error("entity and attribute declarations are not read", "Remove them, and write out each value.")


def _cause(error: expat.ExpatError, data: bytes, at: int, still_open: list[Element]) -> tuple[str, str]:
    """The problem and the remedy. For most typos, expat says only 'invalid token'."""
    message = expat.errors.messages[error.code]
    before = data[max(len(_STANDALONE), at - 200) : at].decode(errors="ignore")
    after = data[at : at + 200].decode(errors="ignore")
    innermost = f"<{still_open[-1].tag}> from line {still_open[-1].line}" if still_open else ""
    if message == expat.errors.XML_ERROR_TAG_MISMATCH:
        return f"an end tag does not match {innermost}", "Close that element first, with /> or its own end tag."
    if message == expat.errors.XML_ERROR_NO_ELEMENTS:
        return (f"the file ends inside {innermost}", "Close it.") if innermost else ("it is empty", "Check the file.")
    if message == expat.errors.XML_ERROR_MISPLACED_XML_PI:
        return "something stands before the <?xml ...?> declaration", "Move the declaration to the top."
    if not (still_open or "<" in before or after.startswith("<")):
        return "text stands above the first tag", "Remove it, or make it a <!-- comment --> below the declaration."
    if message == expat.errors.XML_ERROR_INVALID_TOKEN:
        if after.startswith("\N{NO-BREAK SPACE}"):
            return "a no-break space stands in a tag", "Replace it with a plain space."
        if (name := re.match(r"[\w:-]+(?=\s*=)", after)) and before.endswith(("'", '"')):
            return f"there is no space before the attribute '{name[0]}'", "Add one."
        if re.search(r"=\s*$", before):
            return f"the value {after.split()[0]!r:.40} is not in straight quotes", 'Write it like name="value".'
        if re.search(r"&\w*$", before):
            return "an & stands alone", "Write it as &amp;."
        if before.endswith("--"):
            return "a comment has -- inside it", "Remove one hyphen."
        if after.startswith("<"):
            return "a < stands inside a tag or a value", "Add the missing quote or > before it, or write it as &lt;."
    near = before.rpartition("\n")[2][-30:] + after.partition("\n")[0][:30]
    return f"{message}, near {near.strip()!r}", "Correct the text there."
