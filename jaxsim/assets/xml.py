"""XML elements whose bad values raise errors that give the file and line."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from ..errors import AssetError

MOST_BYTES = 32 << 20
LARGEST = 1e12  # of any number but a limit; products of a few still fit in float32
USE_XACRO = "To expand it, end the file's name in .xacro, or pass xacro_args={} to the morph."

# Comments, which may hold "--"; declarations, which are often false or misplaced; and the
# DOCTYPE, without which there is no entity to expand.
_UNREAD = re.compile(
    r"<!--.*?(?:-->|\Z)|<\?xml\s.*?(?:\?>|\Z)|<!DOCTYPE[^\[>]*(?:\[.*?(?:\]\s*>|\Z)|>|\Z)", re.S
)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf|ucs)([\w.-]+)""", re.I)


def _as_text(data: bytes) -> str:
    """As Unicode if it is that, or else as it declares, or else as Latin-1."""
    unicode = json.detect_encoding(data)  # its test of the first bytes suits any text
    try:
        return data.decode(unicode, "strict" if unicode.startswith("utf-8") else "replace")
    except UnicodeError:
        declared = _DECLARED.match(data)
    try:
        return data.decode(declared[1].decode() if declared else "cp1252")
    except (UnicodeError, LookupError):
        return data.decode("latin-1")


def decoded(data: bytes) -> str:
    """The text of a file, whatever its encoding, line ends and padding."""
    text = _as_text(data).replace("\r\n", "\n").replace("\r", "\n")
    return text.rstrip("\0\x1a\ufffd \t\n").lstrip("\ufeff")


def elements_only(text: str) -> str:
    """Each stays on the line where it was."""
    return _UNREAD.sub(lambda match: "\n" * match[0].count("\n"), text)


def read_xml(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise AssetError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MOST_BYTES:
        line = data.count(b"\n") + 1
        raise AssetError(
            f"{path}, line {line}: the file goes on past the limit of {MOST_BYTES >> 20} MiB. "
            "Divide it into several robots."
        )
    return elements_only(decoded(data))


class DecimalComma(AssetError):
    """It refuses a file wherever it is, since the file's other numbers are then in doubt."""


@dataclass(frozen=True)
class Element:
    node: Any
    source: str  # names its file in messages

    @staticmethod
    def parse(text: str, source: str) -> Element:
        """The root of what `read_xml` gives. Prefixes need not be bound, and nothing is fetched."""
        parser = etree.XMLParser(
            resolve_entities=False, recover=True, remove_comments=True, remove_pis=True
        )
        try:
            root = etree.fromstring(text.encode(errors="replace") or b" ", parser)
        except etree.XMLSyntaxError:
            root = None
        for fault in parser.error_log.filter_from_errors():
            if fault.domain != etree.ErrorDomains.NAMESPACE:
                entity = "UNDECLARED_ENTITY" in fault.type_name
                remedy = "Entities are not expanded: write the value" if entity else "Correct it"
                raise AssetError(
                    f"{source}, line {fault.line}: this is not well-formed XML "
                    f"({fault.message.strip()}). {remedy}."
                )
        if root is None:
            raise AssetError(f"{source}, line 1: there is no XML element. Is it the right file?")
        if default := root.nsmap.get(None):
            for node in root.iter(etree.Element):
                if node.tag.startswith(f"{{{default}}}") and ":" not in node.tag.partition("}")[2]:
                    node.tag = node.tag.partition("}")[2]
        return Element(root, source)

    @property
    def tag(self) -> str:
        """With its prefix, as it is written."""
        name = str(self.node.tag).rpartition("}")[2]
        return f"{self.node.prefix}:{name}" if self.node.prefix else name

    @property
    def line(self) -> int:
        return int(self.node.sourceline or 1)

    def error(self, message: str) -> AssetError:
        owners = [n for n in self.node.iterancestors("link", "joint") if n.get("name")]
        owner = f", in {owners[0].tag} {owners[0].get('name')!r}" if owners else ""
        return AssetError(f"{self.source}, line {self.line}{owner}: {message}")

    def all(self, tag: str) -> list[Element]:
        return [Element(node, self.source) for node in self.node.findall(tag)]

    def optional(self, tag: str) -> Element:
        """The first such child, or else an empty one, which gives every default."""
        return next(iter(self.all(tag)), Element(etree.Element(tag), self.source))

    def required(self, tag: str) -> Element:
        if not (found := self.all(tag)):
            raise self.error(f"<{self.tag}> needs a {'shape' if tag == '*' else f'<{tag}>'}.")
        return found[0]

    def has(self, attribute: str) -> bool:
        return attribute in self.node.attrib

    def text(self, attribute: str) -> str:
        if not (value := self.node.get(attribute, "").strip()):
            raise self.error(f"<{self.tag}> needs the attribute {attribute}.")
        return str(value)

    def numbers(
        self, attribute: str, count: int, default: Any = None, largest: float = LARGEST
    ) -> np.ndarray:
        if default is not None and not self.node.get(attribute, "").strip():
            return np.array(default, float).reshape(count)
        text = self.text(attribute)
        try:
            values = np.array([float(word) for word in text.replace("_", "?").split()])
        except ValueError:
            values = np.array([])
        written = f"<{self.tag} {attribute}={text[:80]!r}>"
        if "$" in text:
            raise self.error(f"{written} holds a xacro expression. {USE_XACRO}")
        if len(values) != count or np.isnan(values).any():
            error = self.error(
                f"{written} needs {count} finite number(s), with decimal points"
                f"{' and no commas' * (',' in text)}, separated by spaces."
            )
            raise DecimalComma(*error.args) if re.search(r"\d,\d", text) else error
        if np.abs(values).max() > largest:
            raise self.error(f"{written} is past the limit of {largest:g}. Give finite SI values.")
        return values

    def number(
        self, attribute: str, default: float | None = None, largest: float = LARGEST
    ) -> float:
        return float(self.numbers(attribute, 1, default, largest)[0])

    def amount(self, attribute: str, default: float | None = None) -> float:
        if (value := self.number(attribute, default)) < 0:
            raise self.error(f'<{self.tag} {attribute}="{value:g}"> must not be negative.')
        return value
