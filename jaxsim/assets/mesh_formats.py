"""Each mesh format as it is really written, put into the form that trimesh reads rightly."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from lxml import etree

from .xml import decoded, elements_only


class Prepared(NamedTuple):
    data: bytes
    unit: float = 1.0  # in metres
    up: str = "Z"


def _counted_from_the_start(text: str) -> str:
    """A negative index counts back from its own line, and trimesh counts from the file's end."""
    counts, lines = dict.fromkeys(("v", "vt", "vn"), 0), []
    for line in text.split("\n"):
        kind, _, rest = line.partition(" ")
        if kind in counts:
            counts[kind] += 1
        elif kind == "f":
            corners = (zip(corner.split("/"), counts.values()) for corner in rest.split())
            line = "f " + " ".join(
                "/".join(str(n + 1 + int(i)) if i[:1] == "-" else i for i, n in corner)
                for corner in corners
            )
        lines.append(line)
    return "\n".join(lines)


def _obj(data: bytes, _: bool) -> Prepared:
    text = "\n" + decoded(data).replace("\t", " ").replace("\\\n", " ")
    text = re.sub(r"\n +", "\n", re.sub(r"([\n ])#.*", r"\1", text))
    if comma := re.search(r"\nv [^\n,]*,", text):
        line = text.count("\n", 0, comma.end())
        raise ValueError(f"line {line} has a comma, where a number needs a decimal point")
    return Prepared(
        (_counted_from_the_start(text) if re.search(r"\nf.*-", text) else text).encode()
    )


def _stl(data: bytes, _: bool) -> Prepared:
    """A binary one may begin with "solid", and be padded after its last triangle."""
    size = 84 + 50 * int.from_bytes(data[80:84], "little")
    if len(data) >= max(size, 84):  # the count that text spells is too large for this
        return Prepared(data[:size])
    if "facet" not in (text := decoded(data)).lower() and "\0" in text:
        raise ValueError(f"it is cut short, at {len(data):,} of the {size:,} bytes that it states")
    return Prepared(text.encode())


def _ply(data: bytes, _: bool) -> Prepared:
    header, end, rest = data.partition(b"end_header")
    if b"format binary" not in header:
        return Prepared(decoded(data).lstrip().encode())
    return Prepared(decoded(header).encode() + b"\n" + end + rest)


def _gltf(data: bytes, _: bool) -> Prepared:
    binary = data.startswith(b"glTF")
    text = decoded(data[20 : 20 + int.from_bytes(data[12:16], "little")] if binary else data)
    for extension in json.loads(text).get("extensionsRequired", ()):
        if "compression" in extension:  # trimesh would give a mesh of zeros
            raise ValueError(f"it is compressed, with {extension}")
    return Prepared(data if binary else text.encode(), up="Y")


def _collada(data: bytes, materials: bool) -> Prepared:
    """Without what is not wanted of it, so that a fault there does no harm."""
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    root = etree.fromstring(elements_only(decoded(data)).encode(), parser)
    unwanted = ["library_animations", "library_cameras", "library_lights", "extra"]
    unwanted += ["instance_camera", "instance_light"]
    if not materials:
        unwanted += ["library_images", "library_effects", "library_materials", "bind_material"]
    unit, up = root.find("{*}asset/{*}unit"), root.findtext("{*}asset/{*}up_axis", "").strip()
    metres = 1.0 if unit is None else float(unit.get("meter", 1))
    if not 0 < metres < float("inf") or up not in ("", "X_UP", "Y_UP", "Z_UP"):
        raise ValueError(f"its <asset> has a unit of {metres} m and the up axis {up!r}")
    etree.strip_elements(root, *(f"{{*}}{tag}" for tag in unwanted), with_tail=False)
    return Prepared(etree.tostring(root), metres, up[:1] or "Y")


_FORMATS: dict[str, Callable[[bytes, bool], Prepared]] = {
    "obj": _obj,
    "stl": _stl,
    "ply": _ply,
    "gltf": _gltf,
    "glb": _gltf,
    "dae": _collada,
}


def prepared(data: bytes, kind: str, materials: bool) -> Prepared:
    if data.startswith(b"version https://git-lfs"):
        raise ValueError("it is only a Git LFS pointer; `git lfs pull` fetches the mesh")
    return _FORMATS[kind](data, materials) if kind in _FORMATS else Prepared(data)
