"""What a stage may hold that jaxsim does not simulate."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from pxr import UsdGeom

from ...errors import AssetError, listing
from .contents import SHAPES, Contents, ancestry
from .mujoco_schemas import is_affine
from .stage import Prim, Stage, below, path_of, schemas

_SCHEMAS = re.compile(
    r"\w*(Deformable(Body|Surface|Sim)|Particle(Cloth|Set)|Tendon|Vehicle|CharacterController"
    r"|ForceField|Attachment)\w*API|Physx(Force|SurfaceVelocity|Trigger)API"
)
_TYPES = re.compile(
    r"Physx\w*(Joint|Attachment|JointInstancer|ParticleSystem)|\w*Physics\w*Attachment"
    r"|NewtonActuator|MjcTendon"
)
# Each of these changes the motion if it is above this value.
_AT_MOST = {
    "physxRigidBody:linearDamping": 0.05,  # PhysX gives every body this much angular damping
    "physxRigidBody:angularDamping": 0.05,
    "physxRigidBody:lockedPosAxis": 0,
    "physxRigidBody:lockedRotAxis": 0,
    "physxJoint:jointFriction": 0.05,  # PhysX's own default
    "physxDistanceJoint:springEnabled": 0,
    "physxMaterial:compliantContactStiffness": 0,
    "newton:contactAdhesion": 0,
    "mjc:springdamper": 0,
    "mjc:dampingPoly": 0,
    "mjc:stiffnessPoly": 0,
    "mjc:inheritRange": 0,
    "mjc:shellinertia": 0,
    "mjc:option:density": 0,
    "mjc:option:viscosity": 0,
    "mjc:option:noslip_iterations": 0,
}
_WEIGHTY = ("drive:", "limit:", "mjc:flag:")
_PHYSICAL = re.compile(r"(physics|physx\w*|omniphysics|newton|mjc|drive|limit|state):")
_NEEDS_SCHEMA = re.compile(r"(drive|limit):|physics:(mass|density|diagonalInertia|centerOfMass)$")
_VELOCITY = re.compile(
    r"physics:(velocity|angularVelocity)|(state:\w+:physics|newton:\w+):velocity"
)


def _is_animated(prim: Prim) -> bool:
    frames = [UsdGeom.Xformable(own) for own in ancestry(prim) if own.IsA(UsdGeom.Xformable)]
    return any(frame.TransformMightBeTimeVarying() for frame in frames)


def _size(value: Any) -> float:
    numbers = np.asarray(value)
    return float(np.abs(numbers).max(initial=0)) if numbers.dtype.kind in "biuf" else 0.0


def _features(stage: Stage, contents: Contents, prim: Prim) -> Iterator[str]:
    kind, applied = prim.GetTypeName(), [name.partition(":")[0] for name in schemas(prim)]
    yield from filter(_SCHEMAS.fullmatch, applied)
    if _TYPES.fullmatch(kind) or (kind == "MjcActuator" and not is_affine(stage, prim)):
        yield kind
    if "PhysicsCollisionAPI" in applied and prim.IsA(UsdGeom.Gprim) and kind not in SHAPES:
        yield kind
    if kind == "PointInstancer":
        patterns = stage.targets(prim, "prototypes", required=False)
        if any("PhysicsCollisionAPI" in schemas(own) for top in patterns for own in below(top)):
            yield kind
    if "PhysicsLimitAPI:distance" in schemas(prim):
        yield "PhysicsLimitAPI:distance"
    if contents.bodies.get(prim) is False and _is_animated(prim):
        yield "timeSamples"
    for name in prim.GetAuthoredPropertyNames():
        if (
            name in _AT_MOST
            and _size(prim.GetAttribute(name).Get(stage.time)) > _AT_MOST[name] * 1.001
        ):
            yield name
        if name in ("physics:breakForce", "physics:breakTorque") and np.isfinite(
            stage.number(prim, name, np.inf, finite=False)
        ):
            yield name


def refuse_unsupported(stage: Stage, contents: Contents, prims: list[Prim]) -> None:
    found: dict[str, list[str]] = {}
    for prim in prims:
        for feature in dict.fromkeys(_features(stage, contents, prim)):
            if feature in stage.morph.ignore:
                stage.ignored(prim, f"{feature}, as ignore= asks")
                stage.consulted.add((prim, feature))
            else:
                found.setdefault(feature, []).append(path_of(prim))
    if found:
        places = "; ".join(f"{name} at {listing(paths, most=2)}" for name, paths in found.items())
        raise AssetError(
            f"{stage.path} uses features that jaxsim does not simulate: {places}. Remove them, or "
            f"load the rest with USD(ignore={[*stage.morph.ignore, *found]})."
        )


def note_unread(stage: Stage, prims: list[Prim]) -> None:
    """Remark on each physical attribute that no reader asked for, unless it says nothing."""
    for prim in prims:
        for attribute in prim.GetAuthoredAttributes():
            name = attribute.GetName()
            if not _PHYSICAL.match(name) or (prim, name) in stage.consulted:
                continue
            value = attribute.Get(stage.time)
            if value is None or (not isinstance(value, bool | str) and _is_zero(name, value)):
                continue
            if _VELOCITY.fullmatch(name):
                text = "a starting velocity: everything starts at rest, so call set_qvel"
                stage.ignored(prim, text, warns=True)
            elif _NEEDS_SCHEMA.match(name) and not _known(prim, name):
                text = "a mass, limit or drive whose schema is not in the prim's apiSchemas"
                stage.ignored(prim, text, warns=True)
            else:
                stage.ignored(prim, name, warns=name.startswith(_WEIGHTY))


def _known(prim: Prim, name: str) -> bool:
    return name in prim.GetPrimDefinition().GetPropertyNames()


def _is_zero(name: str, value: Any) -> bool:
    """A limit of zero does say something."""
    numbers = np.asarray(value)
    return numbers.dtype.kind in "iuf" and not numbers.any() and not name.startswith("limit:")
