"""Reads TensorBoard event files and report.html, with none of the trainer's code."""

import struct
from dataclasses import dataclass, field
from html.parser import HTMLParser


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    return crc ^ 0xFFFFFFFF


def checked(data, at, size):
    """Those bytes, which their masked checksum follows."""
    crc = crc32c(data[at : at + size])
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
    assert struct.unpack_from("<I", data, at + size) == (masked,)
    return data[at : at + size]


def varint(data, at):
    end = next(i for i in range(at, len(data)) if data[i] < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[at:end])), end


def fields(data):
    """A protobuf message's numbers and values. Those of fixed size are read as reals."""
    at = 0
    while at < len(data):
        key, at = varint(data, at)
        if key & 7 in (0, 2):
            value, at = varint(data, at)
            if key & 7 == 2:
                value, at = data[at : at + value], at + value
        else:
            kind = {1: "<d", 5: "<f"}[key & 7]
            value, at = struct.unpack_from(kind, data, at)[0], at + struct.calcsize(kind)
        yield key >> 3, value


def read_events(path):
    data, at = path.read_bytes(), 0
    while at < len(data):
        (size,) = struct.unpack("<Q", checked(data, at, 8))
        yield dict(fields(checked(data, at + 12, size)))
        at += size + 16


def read_scalars(folder):
    """(tag, step, value, wall time) of every scalar, in order."""
    scalars = []
    for path in sorted(folder.glob("*tfevents*")):
        for index, event in enumerate(read_events(path)):
            assert index > 0 or event[3] == b"brain.Event:2"
            for _, value in fields(event.get(5, b"")):
                value = dict(fields(value))
                scalars.append((value[1].decode(), event[2], value[2], event[1]))
    return scalars


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    def __getitem__(self, name):
        return self.attributes[name]

    @property
    def text(self):
        return "".join(c if isinstance(c, str) else c.text for c in self.children).strip("\n")

    def walk(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.walk()

    def all(self, selector):
        """By "tag", ".class" or "#id"."""
        return [element for element in self.walk() if selector in element.names()]

    def one(self, selector):
        (element,) = self.all(selector)
        return element

    def names(self):
        classes = self.attributes.get("class", "").split()
        return [self.tag, f"#{self.attributes.get('id')}", *(f".{name}" for name in classes)]


class Builder(HTMLParser):
    """Only a table's rows and cells may lack their end tags."""

    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def close_any(self, *tags):
        while self.open[-1].tag in tags:
            self.open.pop()

    def handle_starttag(self, tag, attrs):
        if tag in ("tr", "td", "th"):
            self.close_any("td", "th", tag)
        self.open[-1].children.append(Element(tag, dict(attrs)))
        if tag not in ("meta", "link", "img", "br"):
            self.open.append(self.open[-1].children[-1])

    def handle_endtag(self, tag):
        if tag == "table":
            self.close_any("td", "th", "tr")
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read_page(folder):
    """Fails unless the page is whole, valid UTF-8, and runs and fetches nothing."""
    builder = Builder()
    builder.feed((folder / "report.html").read_bytes().decode())
    (root,) = builder.open
    assert not root.all("script") and "url(" not in root.one("style").text
    for element in root.walk():
        for name, value in element.attributes.items():
            assert not name.startswith("on")
            assert name not in ("src", "href") or value.startswith("data:")
    return root
