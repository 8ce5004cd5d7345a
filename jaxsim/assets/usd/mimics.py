"""Joints that follow others, as PhysX, Newton and MuJoCo each write them."""

from typing import NamedTuple

import numpy as np

from ...description import Coupling, Joint
from . import mujoco_schemas
from .joints import Axis, unit_of
from .loops import HARD
from .stage import Prim, Stage, path_of, schemas

_TURNS = ("rotX", "rotY", "rotZ")


class Mimic(NamedTuple):
    follower: Prim
    leader: Prim
    schema: str


def _key(schema: str) -> str:
    return f"physxMimicJoint:{schema.partition(':')[2]}:"


def mimics_of(stage: Stage, joint: Prim) -> list[Mimic]:
    found, applied = [], schemas(joint)
    for schema in applied if stage.flag(joint, "newton:mimicEnabled", True) else []:
        if schema.startswith("PhysxMimicJointAPI:"):
            name = _key(schema) + "referenceJoint"
        elif schema in ("NewtonMimicAPI", "MjcEqualityJointAPI"):
            name = "mjc:target" if stage.targets(joint, "mjc:target") else "newton:mimicJoint"
        else:
            continue
        leader = stage.target(joint, name)
        if leader in (None, joint):
            raise stage.error(joint, f"{schema} needs another joint to follow. Set {name}.")
        found.append(Mimic(joint, leader, "mjc" if name == "mjc:target" else schema))
    return list({own.leader: own for own in found}.values())  # a file may say it for each engine


def row_of(stage: Stage, axes: list[Axis], asker: Prim, joint: Prim, label: str = "") -> int:
    """The label chooses among the axes of a joint that has several."""
    rows = [j for j, own in enumerate(axes) if own.prim == joint and own.joint.type.n_qs == 1]
    rows = rows if len(rows) == 1 else [j for j in rows if axes[j].label == label]
    if not rows:
        raise stage.error(
            asker,
            f"it needs the position of {path_of(joint)}, which is not a hinge or slide of the "
            "bodies that are read. Name an enabled revolute or prismatic joint.",
        )
    return rows[0]


def coupling(stage: Stage, mimic: Mimic, axes: list[Axis]) -> Coupling:
    prim, key, physx = mimic.follower, _key(mimic.schema), mimic.schema.startswith("Physx")
    label = stage.word(prim, key + "referenceJointAxis", "rotX", _TURNS) if physx else ""
    rows = (
        row_of(stage, axes, prim, prim, mimic.schema.partition(":")[2]),
        row_of(stage, axes, prim, mimic.leader, label),
    )
    follower, leader = (axes[row].joint for row in rows)
    unit = unit_of(stage, follower)
    if mimic.schema == "mjc":
        terms = [stage.number(prim, f"mjc:coef{k}", k == 1) for k in range(5)]
    else:
        if physx:  # q + gearing q' + offset = 0
            offset = -stage.number(prim, key + "offset") * unit
            slope = -stage.number(prim, key + "gearing", 1) * unit / unit_of(stage, leader)
        else:
            offset = stage.number(prim, "newton:mimicCoef0") * unit
            slope = stage.number(prim, "newton:mimicCoef1", 1)
        terms = [offset + slope * leader.reference - follower.reference, slope, 0, 0, 0]
    softness = mujoco_schemas.softness(stage, prim, default=HARD)
    return Coupling(follower=rows[0], leader=rows[1], coefficients=terms, softness=softness)


def in_step(
    stage: Stage, joints: list[Joint], axes: list[Axis], couplings: list[Coupling]
) -> list[Joint]:
    """Each follower starts where its leader puts it."""
    joints = list(joints)
    for own in couplings * len(couplings):  # one round for each step of the longest chain
        follower, leader = joints[own.follower], joints[own.leader]
        moved = np.polyval(own.coefficients[::-1], leader.start - leader.reference)
        if abs(follower.reference + moved - follower.start) > 1e-4:
            joints[own.follower] = follower.replace(start=follower.reference + moved)
            stage.repaired(axes[own.follower].prim, "a mimic joint is started in step")
    return joints
