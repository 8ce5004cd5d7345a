"""The <collision> and <visual> elements of a URDF file."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from ..description import Geom, Joint, Link, Paint, Piece, VisualGeom
from ..errors import AssetError, listing
from ..morphs import URDF
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rigid.topology import JointType
from .mesh_cache import cached_body, cached_look
from .mesh_file import MeshFile
from .packages import Finder
from .rigid_mesh import SHEET, RigidMesh
from .rotations import from_euler, multiply
from .urdf_remarks import Remarks
from .urdf_tree import Node
from .xml import LARGEST, Element

# PyBullet's <contact>: the field of a geom for each coefficient, and the `condim` that it needs.
_CONTACT = {
    "lateral_friction": ("friction", 3),
    "restitution": ("restitution", 3),
    "spinning_friction": ("torsional_friction", 4),
    "rolling_friction": ("rolling_friction", 6),
}


def origin_of(element: Element) -> dict[str, Any]:
    origin, zero = element.optional("origin"), (0, 0, 0)
    return {
        "pos": origin.numbers("xyz", 3, zero),
        "quat": from_euler(origin.numbers("rpy", 3, zero)),
    }


def _size(shape: Element) -> np.ndarray:
    """As `Geom.size`, but the scale of a mesh."""
    match shape.tag:
        case "box":
            return shape.numbers("size", 3) / 2
        case "sphere":
            return shape.numbers("radius", 1).repeat(3)
        case "cylinder" | "capsule" | "drake:capsule":
            return np.append(shape.numbers("radius", 1).repeat(2), shape.number("length") / 2)
        case "ellipsoid" | "drake:ellipsoid":
            return np.array([shape.number(axis) for axis in "abc"])
        case "plane":
            return np.zeros(3)
        case "mesh" if len(set(words := shape.node.get("scale", "").split())) == 1:
            return shape.numbers("scale", len(words))[:1].repeat(3)  # uniform, whatever the count
        case "mesh":
            return shape.numbers("scale", 3, (1, 1, 1))
    raise shape.error(
        f"jaxsim does not support <{shape.tag}>. Use a box, sphere, cylinder, capsule, ellipsoid, "
        "plane or mesh."
    )


def _shape(element: Element, remarks: Remarks) -> tuple[Element, dict[str, Any]] | None:
    """The shape's element, and its type, pose and size. None if it only marks a point."""
    geometry = element.required("geometry")
    shape = geometry.required("*")
    for other in geometry.all("*")[1:]:
        is_physics = element.tag == "collision" and other.tag != "material"
        remarks.ignored(other, f"<{other.tag}> after a <geometry>'s shape", is_physics=is_physics)
    size, pose = _size(shape), origin_of(element)
    kind = ShapeType[shape.tag.removeprefix("drake:").upper()]
    if kind == ShapeType.PLANE:
        x, y, z = shape.numbers("normal", 3, (0, 0, 1))
        if not (x or y or z):
            raise shape.error("the normal of <plane> is zero. Give it a direction.")
        tilt = from_euler((0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)))
        pose["quat"] = multiply(pose["quat"], tilt)
    elif kind == ShapeType.MESH:
        if np.abs(size).min() < 1 / LARGEST:
            raise shape.error(
                f"a scale of zero leaves nothing of {shape.text('filename')}. Give three nonzero "
                'numbers, such as scale="1 1 1".'
            )
    elif not size.any():
        remarks.ignored(shape, f"a <{shape.tag}> of size zero", is_physics=False)
        return None
    elif kind == ShapeType.CAPSULE and size[0] >= 1 / LARGEST and not size[2]:
        kind, size = ShapeType.SPHERE, size[:1].repeat(3)
    elif size.min() < 1 / LARGEST:
        raise shape.error(f"each size of <{shape.tag}> must be positive.")
    return shape, {"type": kind, "size": size, **pose}


def _file(element: Element, finder: Finder, what: str, switch: str) -> Path:
    if found := finder.find(filename := element.text("filename")):
        return found
    places = dict.fromkeys(map(str, finder.places(filename)))
    raise element.error(
        f"the {what} {filename} is not at {listing(places, most=40)}. "
        f"Correct the path, or pass packages={{name: folder}} or {switch}=False to the morph."
    )


def _opened(path: Path, morph: URDF) -> MeshFile:
    """ROS ignores the up axis of a COLLADA file, and so robots are drawn to suit that."""
    as_drawn = morph.file_meshes_are_zup is None and path.suffix.lower() == ".dae"
    return MeshFile(path, as_drawn or morph.file_meshes_are_zup)


class Collisions:
    """Reads each link's shapes when they are asked for, and each mesh once."""

    def __init__(
        self,
        tree: list[Node],
        links: list[Link],
        joints: list[Joint],
        morph: URDF,
        finder: Finder,
        remarks: Remarks,
    ) -> None:
        self._tree, self._morph, self._finder, self._remarks = tree, morph, finder, remarks
        self._is_one_body = all(joint.type == JointType.FREE for joint in joints)
        self._moving = {joint.link for joint in joints}
        for i, link in enumerate(links):
            if link.parent in self._moving:
                self._moving.add(i)
        self._meshes: dict[Any, RigidMesh] = {}

    def _surface(self, link: Element) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for element in link.all("contact/*"):
            if element.tag not in _CONTACT:
                self._remarks.ignored(element, f"<{element.tag}> in <contact>", is_physics=True)
                continue
            (field, condim), value = _CONTACT[element.tag], element.amount("value")
            if field == "restitution" and value > 1:
                raise element.error(f"a restitution of {value:g} adds energy. Give 0 to 1.")
            if value or field == "friction":
                fields |= {field: value, "condim": max(condim, fields.get("condim", 3))}
        return fields

    def _mesh(self, shape: Element, scale: np.ndarray, decompose: bool) -> RigidMesh | None:
        path = _file(shape, self._finder, "collision mesh", "collision")
        if (key := (path, *scale, decompose)) not in self._meshes:
            try:
                file = _opened(path, self._morph)
                if file.is_placeholder:
                    self._remarks.ignored(shape, "an empty collision mesh", is_physics=True)
                    return None
                self._meshes[key], was_flat = cached_body(file, scale, self._morph, decompose)
            except AssetError as error:
                raise shape.error(str(error)) from error
            if was_flat:
                self._remarks.repaired(shape, f"the flat mesh {path.name} is made {SHEET} m thick")
        return self._meshes[key]

    def of(self, i: int, *, whole: bool = False) -> list[Geom]:
        """The geoms of a link. With `whole` no mesh is divided, so each has its exact moments."""
        name, link = self._tree[i][:2]
        surface, geoms = self._surface(link), []
        for k, collision in enumerate(link.all("collision")):
            if not (found := _shape(collision, self._remarks)):
                continue
            (shape, fields), label = found, collision.node.get("name") or f"{name}_{k}"
            if shape.tag == "plane" and i in self._moving:
                raise shape.error("a <plane> cannot move. Use a box, or fix the link to the world.")
            if shape.tag != "mesh":
                geoms.append(Geom(name=label, link=i, **fields, **surface))
                continue
            concave = any(e.node.get("concave") in ("yes", "true") for e in (link, collision))
            decompose = not whole and self._morph._decomposes(self._is_one_body or concave)
            if mesh := self._mesh(shape, fields["size"], decompose):
                pose = {"pos": fields["pos"], "quat": fields["quat"]}
                geoms += mesh.geoms(label, link=i, **pose, **surface)
        return geoms

    def solids_of(self, link: int) -> list[Geom]:
        """To weigh it by. With `collision=False` they need not be readable."""
        with contextlib.suppress(AssetError):
            return [geom for geom in self.of(link, whole=True) if geom.type != ShapeType.PLANE]
        return []


class _Visuals:
    """Reads each file once, and notes what it cannot read."""

    def __init__(self, robot: Element, morph: URDF, finder: Finder, remarks: Remarks) -> None:
        self._morph, self._finder, self._remarks = morph, finder, remarks
        self._meshes: dict[Path, tuple[Piece, ...]] = {}
        self._paints: dict[Element, Paint | None] = {}
        defined = [
            m for m in robot.all("link/visual/material") + robot.all("material") if m.all("*")
        ]
        self._materials = {material.node.get("name"): material for material in defined}

    def _paint(self, material: Element) -> Paint | None:
        paint = None
        try:
            paint = Paint(rgba=material.optional("color").numbers("rgba", 4, (1, 1, 1, 1)))
            if material.optional("texture").node.get("filename"):
                from .appearance import read_texture

                path = _file(material.required("texture"), self._finder, "texture", "visualization")
                paint = paint.replace(texture=read_texture(path))
        except AssetError as error:
            self._remarks.unseen(error)
        return paint

    def _paint_of(self, visual: Element) -> Paint | None:
        material = visual.optional("material")
        if not material.all("*"):
            material = self._materials.get(material.node.get("name"), material)
        if material.all("*") and material not in self._paints:
            self._paints[material] = self._paint(material)
        return self._paints.get(material)

    def _pieces(self, shape: Element) -> tuple[Piece, ...]:
        from .appearance import lack_of

        path = _file(shape, self._finder, "visual mesh", "visualization")
        if path not in self._meshes:
            self._meshes[path] = cached_look(file := _opened(path, self._morph))
            if lack := lack_of(file):
                self._remarks.unseen(lack)
        return self._meshes[path]

    def read(self, visual: Element, name: str, link: int) -> VisualGeom | None:
        try:
            if not (found := _shape(visual, self._remarks)):
                return None
            shape, fields = found
            pieces = self._pieces(shape) if shape.tag == "mesh" else ()
        except AssetError as error:
            self._remarks.unseen(error)
            return None
        return VisualGeom(
            name=name, link=link, pieces=pieces, paint=self._paint_of(visual), **fields
        )


def read_visuals(
    robot: Element, tree: list[Node], morph: URDF, finder: Finder, remarks: Remarks
) -> list[VisualGeom]:
    """A look is no part of the physics, so one that cannot be read is only a remark."""
    reader = _Visuals(robot, morph, finder, remarks)
    found = [
        reader.read(visual, visual.node.get("name") or f"{node.name}_{k}", i)
        for i, node in enumerate(tree)
        for k, visual in enumerate(node.link.all("visual"))
    ]
    return [visual for visual in found if visual is not None]
