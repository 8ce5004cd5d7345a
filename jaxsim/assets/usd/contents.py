"""The prims of a stage that matter, sorted by what they are."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pxr import UsdGeom, UsdPhysics

from .stage import Prim, Stage, below, schemas

SHAPES = (
    "Cube",
    "Sphere",
    "Capsule",
    "Capsule_1",
    "Cylinder",
    "Cylinder_1",
    "Cone",
    "Plane",
    "Mesh",
)


class Collider(NamedTuple):
    prim: Prim
    settings: Prim  # has the CollisionAPI: the shape itself, or a group of shapes
    body: Prim | None  # None if it is static


@dataclass
class Contents:
    prims: list[Prim] = field(default_factory=list)  # all that are in scope
    bodies: dict[Prim, bool] = field(default_factory=dict)  # and whether forces move each
    colliders: list[Collider] = field(default_factory=list)
    looks: dict[Prim, Prim | None] = field(default_factory=dict)  # and the body of each
    # These are from the whole stage, since they may be written anywhere.
    joints: list[Prim] = field(default_factory=list)
    groups: list[Prim] = field(default_factory=list)
    scenes: list[Prim] = field(default_factory=list)
    actuators: list[Prim] = field(default_factory=list)


def ancestry(prim: Prim) -> list[Prim]:
    """The prim, its parent, and so on."""
    line = []
    while prim:
        line.append(prim)
        prim = prim.GetParent()
    return line


def body_of(stage: Stage, prim: Prim) -> Prim | None:
    """The nearest body at or above it. A disabled one counts only if no enabled one is above."""
    bodies = [own for own in ancestry(prim) if "PhysicsRigidBodyAPI" in schemas(own)]
    enabled = [own for own in bodies if stage.flag(own, "physics:rigidBodyEnabled", True)]
    return next(iter(enabled or bodies), None)


def _colliders(stage: Stage, prim: Prim) -> list[Collider]:
    """A CollisionAPI on a group stands for its shapes, unless any of them has its own."""
    body = body_of(stage, prim)
    if prim.GetTypeName() in SHAPES:
        return [Collider(prim, prim, body)]
    inner = [own for own in below(prim) if own != prim and body_of(stage, own) == body]
    if any("PhysicsCollisionAPI" in schemas(own) for own in inner):
        return []
    shapes = [Collider(own, prim, body) for own in inner if own.GetTypeName() in SHAPES]
    if not shapes and not prim.IsA(UsdGeom.Gprim):
        stage.ignored(prim, "a CollisionAPI has no shape at or below it", warns=True)
    return shapes


def survey(stage: Stage) -> Contents:
    found, scope = Contents(), stage.root.GetPath()
    anywhere = {
        "PhysicsCollisionGroup": found.groups,
        "PhysicsScene": found.scenes,
        "MjcActuator": found.actuators,
    }
    walk = iter(below(stage.top))
    for prim in walk:
        kind, applied = prim.GetTypeName(), schemas(prim)
        if kind == "PointInstancer":  # its children are patterns, which are not in the world
            walk.PruneChildren()
        if prim.IsA(UsdPhysics.Joint):
            found.joints.append(prim)
        anywhere.get(kind, []).append(prim)
        if not prim.GetPath().HasPrefix(scope):
            continue
        found.prims.append(prim)
        if prim.IsA(UsdGeom.Xformable):  # only this call complains of an xformOp that is missing
            UsdGeom.Xformable(prim).GetOrderedXformOps()
        if "PhysicsRigidBodyAPI" in applied and body_of(stage, prim) == prim:
            kinematic = stage.flag(prim, "physics:kinematicEnabled", False)
            found.bodies[prim] = stage.flag(prim, "physics:rigidBodyEnabled", True) > kinematic
        if "PhysicsCollisionAPI" in applied:
            found.colliders += _colliders(stage, prim)
        if kind in SHAPES:
            found.looks[prim] = body_of(stage, prim)
        elif prim.IsA(UsdGeom.Gprim) or kind == "PointInstancer":
            stage.ignored(prim, f"prims of type {kind} are not drawn")
    if (above := body_of(stage, stage.root)) not in (None, stage.root) and any(
        body == above for body in found.looks.values()
    ):
        raise stage.error(stage.root, f"it is part of the body {above.GetPath()}. Load that prim.")
    return found
