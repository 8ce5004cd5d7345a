"""The <collision> and <visual> elements of a URDF file."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..description import Geom, Paint, Piece, VisualGeom
from ..errors import AssetError, JaxsimWarning, listing
from ..morphs import URDF
from ..solvers.geometry.shapes import ShapeType
from .packages import candidates
from .rotations import from_euler
from .xml import Element


def origin_of(element: Element) -> dict[str, Any]:
    origin, zero = element.optional("origin"), (0, 0, 0)
    return {
        "pos": origin.numbers("xyz", 3, zero),
        "quat": from_euler(origin.numbers("rpy", 3, zero)),
    }


def _shape(element: Element) -> tuple[Element, dict[str, Any]]:
    """The shape's element, and its type, pose and size. The size of a mesh is its scale."""
    shape = element.required("geometry").required("*")
    if shape.tag == "box":
        size = shape.sizes("size", 3) / 2
    elif shape.tag == "sphere":
        size = shape.sizes("radius").repeat(3)
    elif shape.tag in ("cylinder", "capsule"):
        size = np.append(shape.sizes("radius").repeat(2), shape.sizes("length") / 2)
    elif shape.tag == "mesh":
        size = shape.numbers("scale", 3, (1, 1, 1))
        if not size.all():
            raise shape.error(
                f"a scale of zero leaves nothing of {shape.text('filename')}. Give three nonzero "
                'numbers, such as scale="1 1 1".'
            )
    else:
        raise shape.error(
            f"jaxsim does not support <{shape.tag}>. Use a box, sphere, cylinder, capsule or mesh."
        )
    return shape, {"type": ShapeType[shape.tag.upper()], "size": size, **origin_of(element)}


def _file(element: Element, morph: URDF, what: str, switch: str) -> Path:
    filename = element.text("filename")
    places = list(dict.fromkeys(candidates(filename, element.path, morph.packages)))
    for place in places:
        if place.is_file():
            return place
    raise element.error(
        f"the {what} {filename} is not at {listing(map(str, places), most=20)}. "
        f"Correct the path, or pass packages={{name: folder}} or {switch}=False to the morph."
    )


def read_collision(
    collision: Element, name: str, link: int, morph: URDF, decompose: bool
) -> list[Geom]:
    shape, fields = _shape(collision)
    if shape.tag != "mesh":
        return [Geom(name=name, link=link, **fields)]
    from .mesh import read_surface  # trimesh is slow to import
    from .rigid_mesh import rigid_mesh

    path = _file(shape, morph, "collision mesh", "collision")
    mesh = rigid_mesh(*read_surface(path, fields["size"]), str(path), morph, decompose)
    return mesh.geoms(name, link=link, pos=fields["pos"], quat=fields["quat"])


class _Visuals:
    """Reads each file once, and notes what it cannot read."""

    def __init__(self, robot: Element, morph: URDF) -> None:
        self._morph = morph
        self._meshes: dict[Path, tuple[Piece, ...]] = {}
        self._paints: dict[Element, Paint] = {}
        defined = [
            m for m in robot.all("link/visual/material") + robot.all("material") if m.all("*")
        ]
        self._materials = {material.node.get("name"): material for material in defined}
        self.problems: list[str] = []

    def _paint(self, material: Element) -> Paint:
        rgba, texture = material.optional("color").numbers("rgba", 4, (1, 1, 1, 1)), None
        if material.optional("texture").has("filename"):
            from .appearance import read_texture

            path = _file(material.required("texture"), self._morph, "texture", "visualization")
            texture = read_texture(path)
        return Paint(rgba=rgba, texture=texture)

    def _paint_of(self, visual: Element) -> Paint | None:
        material = visual.optional("material")
        if not material.all("*"):
            material = self._materials.get(material.node.get("name"), material)
        if material.all("*") and material not in self._paints:
            try:
                self._paints[material] = self._paint(material)
            except AssetError as error:
                self.problems.append(str(error))
        return self._paints.get(material)

    def read(self, visual: Element, name: str, link: int) -> VisualGeom | None:
        try:
            shape, fields = _shape(visual)
            if shape.tag == "mesh":
                from .appearance import read_pieces

                path = _file(shape, self._morph, "visual mesh", "visualization")
                if path not in self._meshes:
                    self._meshes[path] = read_pieces(path)
                fields["pieces"] = self._meshes[path]
        except AssetError as error:
            self.problems.append(str(error))
            return None
        return VisualGeom(name=name, link=link, paint=self._paint_of(visual), **fields)


def read_visuals(robot: Element, links: list[Element], morph: URDF) -> list[VisualGeom]:
    """A look is no part of the physics, so one that cannot be read is only a warning."""
    reader = _Visuals(robot, morph)
    found = [
        reader.read(visual, visual.node.get("name") or f"{link.text('name')}_{k}", i)
        for i, link in enumerate(links)
        for k, visual in enumerate(link.all("visual"))
    ]
    if reader.problems:
        warnings.warn(
            f"{len(reader.problems)} visual shapes or materials are left out, which does not "
            f"change the physics. The first: {reader.problems[0]}",
            JaxsimWarning,
            stacklevel=2,
        )
    return [visual for visual in found if visual is not None]
