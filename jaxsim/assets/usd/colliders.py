"""Colliders as geoms: the approximations of meshes, and physics materials."""

from typing import Any, NamedTuple

import numpy as np
from pxr import UsdShade

from ...data import Data
from ...description import Geom
from ...solvers.geometry.mass import moments
from ...solvers.geometry.shapes import ShapeType
from .. import hulls
from ..mesh_parts import Moments
from ..rigid_mesh import RigidMesh, rigid_mesh
from . import mujoco_schemas, poses
from .contents import Collider, ancestry
from .shapes import Shape, read_shape
from .stage import Prim, Stage, path_of, schemas

_EXACT = ("none", "meshSimplification")
_CONCAVE = ("convexDecomposition", "sdf", "sphereFill")
_APPROXIMATIONS = (*_EXACT, *_CONCAVE, "convexHull", "boundingSphere", "boundingCube")
_THICKNESS = 0.01  # that a flat mesh is given, as a share of its longest side


class Solid(NamedTuple):
    collider: Collider
    geoms: list[Geom]  # at a density of 1
    moments: Moments  # in the frame of its link
    material: Prim | None


class Colliders:
    """Finds the hulls of each mesh once, however often it is instanced."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._meshes: dict[tuple[Data, Data, bool], RigidMesh] = {}

    def read(self, collider: Collider, name: str, link: np.ndarray, moves: bool) -> Solid:
        stage, prim = self._stage, collider.prim
        shape, decompose = read_shape(stage, prim, link), False
        how = stage.word(collider.settings, "physics:approximation", "none", _APPROXIMATIONS)
        if shape.type == ShapeType.MESH:
            shape = self._thick(prim, shape)
        if prim.GetTypeName() == "Mesh":
            shape, decompose = self._approximated(collider, shape, how, moves)
        if shape.type == ShapeType.PLANE:
            if moves:
                raise stage.error(prim, "a Plane is endless, so it cannot move. Use a Cube.")
            shape = shape._replace(size=np.zeros(3))
        material = _material(stage, prim)
        fields = {"link": 0, **_surface(stage, material)}
        fields |= mujoco_schemas.contact(stage, collider.settings, material)
        if shape.type == ShapeType.MESH:
            mesh = self._mesh(prim, shape, decompose)
            geoms, solid = mesh.geoms(name, 1.0, **fields, **poses.fields(shape.pose)), mesh.solid
        else:
            geoms = [Geom(name=name, density=1.0, **fields, **shape.fields)]
            solid = Moments(*moments(np, shape.type, shape.size))
        turn, pos = shape.pose[:3, :3], shape.pose[:3, 3]
        placed = Moments(solid.volume, pos + turn @ solid.centroid, turn @ solid.spread @ turn.T)
        return Solid(collider, geoms if is_enabled(stage, collider) else [], placed, material)

    def _mesh(self, prim: Prim, shape: Shape, decompose: bool) -> RigidMesh:
        key = Data(shape.vertices, np.float32), Data(shape.faces), decompose
        if key not in self._meshes:
            source = f"{self._stage.path}: mesh {path_of(prim)}"
            self._meshes[key] = rigid_mesh(
                shape.vertices, shape.faces, source, self._stage.morph, decompose
            )
        return self._meshes[key]

    def _thick(self, prim: Prim, shape: Shape) -> Shape:
        """In metres. A flat mesh, such as a floor, gets a second skin behind its faces."""
        vertices, faces = shape.vertices * shape.size, shape.faces
        faces = faces[:, :: int(np.sign(shape.size.prod()))]
        a, b, c = vertices[faces].swapaxes(0, 1)
        normals, used = np.cross(b - a, c - a), vertices[np.unique(faces)]
        if normals.any() and hulls.is_flat(used):
            normal = normals[np.abs(normals).sum(axis=1).argmax()]
            back = vertices - normal / np.linalg.norm(normal) * _THICKNESS * np.ptp(used, 0).max()
            n, edges = len(vertices), faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
            _, which, count = np.unique(
                np.sort(edges), axis=0, return_inverse=True, return_counts=True
            )
            i, j = edges[count[which.ravel()] == 1].T
            walls = np.column_stack([j, i, i + n, j, i + n, j + n]).reshape(-1, 3)
            vertices, faces = (
                np.vstack([vertices, back]),
                np.vstack([faces, n + faces[:, ::-1], walls]),
            )
            self._stage.repaired(prim, "a flat mesh is made 1% of its size thick, behind its faces")
        return shape._replace(vertices=vertices, faces=faces, size=np.ones(3))

    def _approximated(
        self, collider: Collider, shape: Shape, how: str, moves: bool
    ) -> tuple[Shape, bool]:
        """The shape that collides, and whether to divide it into convex pieces."""
        stage, points = self._stage, shape.vertices[np.unique(shape.faces)]
        if how.startswith("bounding"):
            centre = (points.min(axis=0) + points.max(axis=0)) / 2
            pose, radius = shape.pose @ poses.pose(centre), np.linalg.norm(points - centre, axis=1)
            if hulls.is_flat(points):
                raise stage.error(collider.prim, "the mesh has no area. Export it again.")
            if how == "boundingCube":
                return Shape(ShapeType.BOX, pose, np.ptp(points, axis=0) / 2), False
            return Shape(ShapeType.SPHERE, pose, np.full(3, radius.max())), False
        decompose = stage.morph._decomposes(how in _CONCAVE or (how in _EXACT and not moves))
        if how in _EXACT and moves and stage.morph.decompose is None and not decompose:
            stage.ignored(
                collider.prim,
                "any dents in a moving mesh: it collides as its hull unless decompose=True",
            )
        return shape, decompose and is_enabled(stage, collider)


def is_enabled(stage: Stage, collider: Collider) -> bool:
    own = collider.settings
    return stage.flag(own, "physics:collisionEnabled", True) and any(
        mujoco_schemas.masks(stage, own)
    )


def bound_material(stage: Stage, prim: Prim, purpose: str) -> Prim | None:
    """A binding to a material that the stage lacks is remarked on."""
    for own in ancestry(prim)[:-1]:
        stage.targets(own, f"material:binding:{purpose}".rstrip(":"), required=False)
    material, _ = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial(purpose)
    return material.GetPrim() if material else None


def _material(stage: Stage, prim: Prim) -> Prim | None:
    material = bound_material(stage, prim, "physics")
    return material if material and "PhysicsMaterialAPI" in schemas(material) else None


def _surface(stage: Stage, material: Prim | None) -> dict[str, Any]:
    if material is None:
        return {}
    sliding, static, restitution = (
        stage.amount(material, f"physics:{name}")
        for name in ("dynamicFriction", "staticFriction", "restitution")
    )
    if sliding and static and sliding != static:
        stage.ignored(material, "staticFriction: dynamicFriction holds at rest too")
    if restitution > 1:
        raise stage.error(material, f"physics:restitution is {restitution:g}. The most is 1.")
    return {"friction": sliding or static, "restitution": restitution or None}
