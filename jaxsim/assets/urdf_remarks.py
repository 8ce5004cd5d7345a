"""What the URDF reader repaired and left out, and the warnings that tell of it."""

import collections
import warnings
from collections.abc import Iterator

from ..description import Remark
from ..errors import JaxsimWarning
from .xml import DecimalComma, Element

# For each element that is read: its attributes and children that are. "*" is judged by the reader.
_READ = {
    "robot": ("name version", "link joint material"),
    "link": ("name concave", "inertial collision visual contact"),
    "inertial": ("", "origin mass inertia"),
    "mass": ("value", ""),
    "inertia": ("ixx ixy ixz iyy iyz izz", ""),
    "collision": ("name concave", "origin geometry"),
    "visual": ("name", "origin geometry material"),
    "contact": ("", "*"),
    "geometry": ("name", "*"),
    "material": ("name", "color texture"),
    "joint": ("name type", "origin parent child axis limit dynamics mimic"),
    "limit": ("lower upper effort velocity", ""),
    "dynamics": ("damping friction", ""),
    "mimic": ("joint multiplier offset", ""),
    "axis": ("xyz", ""),
    "origin": ("xyz rpy", ""),
}
_SINGLE = {"inertial", "mass", "inertia", "origin", "geometry", "parent", "child", "axis", "limit"}
_SINGLE |= {"dynamics", "mimic"}


def _content(element: Element) -> list[object]:
    return [(node.tag, dict(node.attrib)) for node in element.node.iter()]


def _unread(element: Element) -> Iterator[tuple[Element, str, bool]]:
    """Each place, what is left out there, and whether that is physics."""
    attributes, children = (names.split() for names in _READ[element.tag])
    for name in element.node.attrib:
        if name not in attributes:
            yield element, f"the attribute {name.rpartition('}')[2]} of <{element.tag}>", False
    first: dict[str, Element] = {}
    for child in element.all("*") if children != ["*"] else ():
        if child.tag not in children:
            yield child, f"<{child.tag}> in <{element.tag}>", False
        elif first.setdefault(child.tag, child) is not child and child.tag in _SINGLE:
            differs = _content(child) != _content(first[child.tag])
            yield child, f"a second <{child.tag}> in <{element.tag}>", differs
        elif child.tag in _READ:
            yield from _unread(child)


def _where(elements: set[Element]) -> str:
    repeats = f"{len(elements)} times, from " * (len(elements) > 1)
    return f"{repeats}line {min(element.line for element in elements)}"


def _first_of(texts: list[str], most: int) -> str:
    return "; ".join(texts[:most]) + f"; and {len(texts) - most} more" * (len(texts) > most)


class Remarks:
    """Gathers them as a file is read. At most three warnings: of inertias, physics and looks."""

    def __init__(self, robot: Element) -> None:
        self._source = robot.source
        self._inertias: list[tuple[str, str, str]] = []
        self._physics: dict[Remark, None] = {}  # in order, and each once
        self._looks: list[str] = []
        self._places: dict[tuple[str, bool], set[Element]] = collections.defaultdict(set)
        for element, what, is_physics in _unread(robot):
            self.ignored(element, what, is_physics=is_physics)

    def inertia(self, link: str, fault: str, repair: str) -> None:
        self._inertias.append((link, fault, repair))

    def repaired(self, element: Element, text: str) -> None:
        self._physics[Remark(kind="repaired", text=f"{text} (line {element.line})")] = None

    def ignored(self, element: Element, what: str, *, is_physics: bool) -> None:
        """Repeats of `what` make one remark. Only physics that is left out warns."""
        self._places[what, is_physics].add(element)

    def unseen(self, problem: object) -> None:
        """A visual shape, material or texture cannot be read."""
        if isinstance(problem, DecimalComma):
            raise problem
        self._looks.append(str(problem))

    def _ignored(self, physics: bool) -> list[Remark]:
        return [
            Remark(kind="ignored", text=f"{what} ({_where(at)})")
            for (what, is_physics), at in self._places.items()
            if is_physics == physics
        ]

    def all(self) -> list[Remark]:
        inertias = [f"link {link!r} has {fault}: {cure}" for link, fault, cure in self._inertias]
        return [
            *(Remark(kind="repaired", text=text) for text in inertias),
            *self._physics,
            *self._ignored(True),
            *(Remark(kind="ignored", text=text) for text in dict.fromkeys(self._looks)),
            *self._ignored(False),
        ]

    def _warnings(self) -> Iterator[str]:
        if self._inertias:
            links = collections.defaultdict(list)
            for link, fault, _ in self._inertias:
                links[fault].append(repr(link))
            faults = "; ".join(f"{fault} in {', '.join(own)}" for fault, own in links.items())
            yield (
                f"{self._source}: impossible inertias were repaired: {faults}. Correct each "
                "<inertial>; `jaxsim check` lists what is used instead."
            )
        if changes := [f"{r.kind}: {r.text}" for r in (*self._physics, *self._ignored(True))]:
            yield (
                f"{self._source} is not simulated as it is written: {_first_of(changes, 6)}. Edit "
                "the file to choose otherwise; `jaxsim check` lists each change."
            )
        if self._looks:
            yield (
                f"{len(self._looks)} visual shapes or materials are left out, which does not "
                f"change the physics; `jaxsim check` lists them. The first: {self._looks[0]}"
            )

    def warn(self) -> None:
        for text in self._warnings():
            warnings.warn(text, JaxsimWarning, stacklevel=2)
