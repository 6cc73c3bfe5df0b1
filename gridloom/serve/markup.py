"""The elements of `wire` as XML, and back."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, TypeVar
from xml.etree import ElementTree

import msgspec
from defusedxml import ElementTree as SafeTree
from msgspec import inspect

from gridloom.serve import wire

MAX_BODY_BYTES = 32_000_000
"""Of a scheduler request or reply. Most of a large request is what applications wrote to their standard error."""
MAX_XML_BYTES = 4_000_000
"""Of the rest."""
MAX_ELEMENTS = 100_000
STDERR_KEPT = 2000

E = TypeVar("E", bound=wire.Element)

_STDERR = b"<stderr_out>"
_STDERR_END = re.compile(rb"</stderr_out>")
_RAW_END = re.compile(rb"</stderr_out>(?=\s{0,100}(?:<file_info>|</result>))")
_STDERR_FRAME = re.compile(rb"<core_client_version>[^<]*</core_client_version>|<!\[CDATA\[|\]\]>\s*$|</?\w+_txt>")
_ESCAPE = re.compile(rb"&#(\d{1,3});|&(lt|gt|amp);")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONE_AMPERSAND = re.compile(r"&(?!#?\w{1,20};)")


class Malformed(ValueError):
    pass


class TooLarge(Malformed):
    pass


def write(value: wire.Element) -> bytes:
    root = _element(_tag(type(value)), value)
    ElementTree.indent(root, space="")  # The stock client reads some replies a line at a time.
    return ElementTree.tostring(root, encoding="unicode").encode() + b"\n"


def read(kind: type[E], body: bytes) -> E:
    """The stock client escapes little of what it quotes, such as the name of a processor, so that is mended."""
    if len(body) > MAX_XML_BYTES:
        raise TooLarge(f"it has over {MAX_XML_BYTES:,} bytes of XML")
    if body.count(b"<") > 2 * MAX_ELEMENTS or body.count(b"=") + body.count(b"&") > MAX_ELEMENTS:
        raise TooLarge(f"it has over {MAX_ELEMENTS:,} elements, attributes or escapes")
    text = _LONE_AMPERSAND.sub("&amp;", _NOT_XML.sub("", body.decode(errors="replace")))
    try:
        root = SafeTree.fromstring(text, forbid_dtd=True)
        if root.tag != _tag(kind):
            raise Malformed(f"<{_tag(kind)}> is expected")
        return msgspec.convert(_plain(root, _layout(kind)), kind, strict=False)
    except (ElementTree.ParseError, ValueError, msgspec.ValidationError) as error:
        raise Malformed(f"{error!s:.200}") from None


def read_request(body: bytes) -> wire.SchedulerRequest:
    """What an application wrote to its standard error comes raw, and so is cut out before the rest is parsed."""
    parts: list[bytes] = []
    at = 0
    while (start := body.find(_STDERR, at)) >= 0 and (end := _end_of_stderr(body, start)):
        if len(parts) > MAX_ELEMENTS // 10:
            raise TooLarge("it reports too many tasks")
        start += len(_STDERR)
        parts += [body[at:start], _readable(body[max(start, end.start() - 6 * STDERR_KEPT) : end.start()]), end[0]]
        at = end.end()
    said = iter(parts[1::3])
    parts[1::3] = [b"said"] * (len(parts) // 3)
    request = read(wire.SchedulerRequest, b"".join([*parts, body[at:]]))
    reports = [
        msgspec.structs.replace(report, stderr_out=next(said, b"").decode(errors="replace"))
        if report.stderr_out
        else report
        for report in request.result
    ]
    return msgspec.structs.replace(request, result=reports)


def read_upload(head: bytes) -> wire.DataServerRequest:
    """What comes before the data, whose elements the client leaves open."""
    closing = b"</file_upload></data_server_request>" if b"<file_upload>" in head else b""
    return read(wire.DataServerRequest, head + closing)


def write_upload(upload: wire.FileUpload) -> bytes:
    return write(wire.DataServerRequest(file_upload=upload)).partition(b"</file_upload>")[0] + wire.DATA_MARK


def _end_of_stderr(body: bytes, start: int) -> re.Match[bytes] | None:
    """From the stock client, whose version comes first, the text may hold the end tag itself."""
    is_raw = b"<core_client_version>" in body[start : start + 50]
    return (_RAW_END if is_raw else _STDERR_END).search(body, start)


def _readable(stderr: bytes) -> bytes:
    def unescaped(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1]) % 256]) if found[1] else {b"lt": b"<", b"gt": b">", b"amp": b"&"}[found[2]]

    bare = _STDERR_FRAME.sub(b"", stderr).replace(b"<message>", b"").replace(b"</message>", b"")
    return _ESCAPE.sub(unescaped, bare).strip()[-STDERR_KEPT:]


def _tag(kind: type) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", kind.__name__).lower()


def _element(tag: str, value: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(value, wire.Element):
        for name, field in msgspec.structs.asdict(value).items():
            items = field if isinstance(field, list) else [] if field is None or field is False else [field]
            element.extend(_element(name, item) for item in items)
    elif value is not True:
        element.text = _NOT_XML.sub("", str(value))
    if tag == "message":
        element.set("priority", "high")
    return element


@cache
def _layout(kind: type) -> inspect.Type:
    return inspect.type_info(kind)


def _plain(element: ElementTree.Element, layout: inspect.Type) -> Any:
    if isinstance(layout, inspect.UnionType):
        layout = layout.types[0]
    if not isinstance(layout, inspect.StructType):
        text = (element.text or "").strip()
        return text != "0" if isinstance(layout, inspect.BoolType) else text
    values = {}
    for field in layout.fields:
        if found := element.findall(field.name):
            if isinstance(field.type, inspect.ListType):
                values[field.name] = [_plain(item, field.type.item_type) for item in found]
            else:
                values[field.name] = _plain(found[0], field.type)
    return values
