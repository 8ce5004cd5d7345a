"""XML elements whose bad values raise errors that give the file and line."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from ..errors import AssetError


@dataclass(frozen=True)
class Element:
    node: Any
    path: Path

    @staticmethod
    def parse(path: Path) -> Element:
        """The root element. Entities are not expanded, and nothing else is fetched."""
        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
        try:
            data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
            text = data.lstrip()
            if not text.startswith(b"<?xml"):
                text = data  # blank lines matter only before a declaration; keep the line numbers
            return Element(etree.fromstring(text, parser), path)
        except etree.XMLSyntaxError as error:
            raise AssetError(f"{path} is not well-formed XML: {error.msg}. Correct it.") from None
        except OSError as error:
            raise AssetError(f"{path} cannot be read: {error.strerror}.") from None

    @property
    def tag(self) -> str:
        return str(self.node.tag)

    def error(self, message: str) -> AssetError:
        return AssetError(f"{self.path}, line {self.node.sourceline}: {message}")

    def all(self, tag: str) -> list[Element]:
        return [Element(node, self.path) for node in self.node.findall(tag)]

    def optional(self, tag: str) -> Element:
        """The first such child, or else an empty one, which gives every default."""
        return next(iter(self.all(tag)), Element(etree.Element(tag), self.path))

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

    def numbers(self, attribute: str, count: int, default: Any = None) -> np.ndarray:
        if default is not None and not self.has(attribute):
            return np.array(default, float).reshape(count)
        text = self.text(attribute)
        try:
            values = np.array([float(word) for word in text.split()])
        except ValueError:
            values = np.array([])
        if len(values) != count or not np.isfinite(values).all():
            raise self.error(
                f'<{self.tag} {attribute}="{text}"> needs {count} finite number(s), with decimal '
                "points, separated by spaces."
            )
        return values

    def number(self, attribute: str, default: float | None = None) -> float:
        return float(self.numbers(attribute, 1, default)[0])

    def sizes(self, attribute: str, count: int = 1) -> np.ndarray:
        values = self.numbers(attribute, count)
        if (values <= 0).any():
            raise self.error(f"<{self.tag} {attribute}> must be positive.")
        return values

    def amount(self, attribute: str, default: float | None = None) -> float:
        if (value := self.number(attribute, default)) < 0:
            raise self.error(f'<{self.tag} {attribute}="{value:g}"> must not be negative.')
        return value
