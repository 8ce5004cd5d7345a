"""A USD joint as two frames, and the hinges, slides and balls that move one against the other."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...description import UNBOUNDED, Drive, Joint, Range
from ...solvers.rigid.topology import JointType
from . import mujoco_schemas, poses
from .contents import body_of
from .stage import Prim, Stage, schemas

DEGREE = math.pi / 180
_LOCKED = (0.0, 0.0)


class Axis(NamedTuple):
    joint: Joint  # in the frame of its connection. Its name is still a suffix
    prim: Prim
    label: str = ""  # USD's name for the freedom, such as "angular" or "rotX"
    stated: bool = False  # whether the stage gives its start, rather than the bodies' poses
    per_inertia: bool = False  # whether its drive's gains give an acceleration


class Connection(NamedTuple):
    """frame 1 = frame 0 x the motion of each axis in turn."""

    prim: Prim
    ends: tuple[Prim | None, Prim | None]  # what the joint names
    bodies: tuple[Prim | None, Prim | None]  # None is the world
    frames: tuple[np.ndarray, np.ndarray]  # each in its body
    axes: list[Axis]
    excluded: bool  # from the articulation: it would rather close a loop
    span: Range | None = None  # of a distance joint, which bounds nothing else

    def reversed(self) -> "Connection":
        """The same joint, seen from its second body. Positions keep their signs."""
        axes = [a._replace(joint=a.joint.replace(axis=-np.array(a.joint.axis))) for a in self.axes]
        return self._replace(
            ends=self.ends[::-1],
            bodies=self.bodies[::-1],
            frames=self.frames[::-1],
            axes=axes[::-1],
        )


def unit_of(stage: Stage, joint: Joint) -> float:
    """Of its position in the stage, in radians or metres."""
    return stage.metre if joint.type == JointType.SLIDE else DEGREE


def _drive(stage: Stage, axis: Axis, effort: float) -> Axis:
    """force = stiffness (target - q) + damping (target velocity - v), with angles in degrees."""
    prim, key, unit = axis.prim, f"drive:{axis.label}:physics:", unit_of(stage, axis.joint)
    per_inertia = stage.word(prim, key + "type", "force", ("force", "acceleration")) != "force"
    gain = 1.0 if per_inertia else effort / unit
    kp, kv = (stage.amount(prim, key + name) * gain for name in ("stiffness", "damping"))
    goal, speed = (stage.number(prim, f"{key}target{w}") * unit for w in ("Position", "Velocity"))
    most, drive = stage.amount(prim, key + "maxForce", math.inf) * effort, None
    if kp:
        drive = Drive(mode="position", target=goal + kv * speed / kp, kp=kp, kv=kv)
    elif kv:
        drive = Drive(mode="velocity", target=speed, kv=kv)
    joint = axis.joint.replace(drive=drive, force_range=(-most, most))
    return axis._replace(joint=joint, per_inertia=per_inertia and drive is not None)


def _axis(stage: Stage, prim: Prim, kind: JointType, label: str, **fields: Any) -> Axis:
    joint = Joint(name=label, type=kind, link=0, **fields)
    unit, lever = unit_of(stage, joint), 1.0 if kind == JointType.SLIDE else stage.metre
    inertia, effort = stage.kilogram * lever**2, stage.kilogram * stage.metre * lever
    own = f"physxJointAxis:{label}:"

    def amount(*names: str, default: float = 0.0) -> float:
        return stage.amount(prim, stage.first(prim, *names), default)

    armature = amount(own + "armature", "physxJoint:armature", "newton:armature", "mjc:armature")
    speeds = own + "maxJointVelocity", "physxJoint:maxJointVelocity", "newton:velocityLimit"
    viscous = amount(own + "viscousFrictionCoefficient", "newton:damping") * effort / unit
    dry = amount(own + "dynamicFrictionEffort", "newton:friction", "mjc:frictionloss")
    joint = joint.replace(
        armature=armature * inertia,
        damping=viscous or stage.amount(prim, "mjc:damping") * inertia,
        stiffness=stage.amount(prim, "mjc:stiffness") * inertia,
        frictionloss=dry * effort,
        rated_speed=amount(*speeds, default=math.inf) * unit or math.inf,
    )
    joint = mujoco_schemas.joint(stage, prim, joint, effort)
    if kind == JointType.BALL:
        return Axis(joint, prim)
    state = stage.first(prim, f"state:{label}:physics:position", f"newton:{label}:position")
    joint = joint.replace(start=stage.number(prim, state) * unit)
    axis = Axis(joint, prim, label, stated=stage.raw(prim, state) is not None)
    return _drive(stage, axis, effort) if f"PhysicsDriveAPI:{label}" in schemas(prim) else axis


def _range(stage: Stage, prim: Prim, low: str, high: str, unit: float) -> Range:
    """A lower limit above the upper one locks an axis."""
    lower = stage.number(prim, low, -math.inf, finite=False) * unit
    upper = stage.number(prim, high, math.inf, finite=False) * unit
    return _LOCKED if lower > upper or math.inf in (lower, -upper) else (lower, upper)


def _direction(stage: Stage, prim: Prim) -> int:
    return poses.AXES[stage.word(prim, "physics:axis", "X", poses.AXES)]


def _single(stage: Stage, prim: Prim, kind: JointType) -> list[Axis]:
    label, unit = ("angular", DEGREE) if kind == JointType.HINGE else ("linear", stage.metre)
    limit = _range(stage, prim, "physics:lowerLimit", "physics:upperLimit", unit)
    return [_axis(stage, prim, kind, label, axis=np.eye(3)[_direction(stage, prim)], limit=limit)]


def _without_gimbal_lock(stage: Stage, hinges: list[Axis]) -> list[Axis]:
    """Three hinges lose a freedom when the middle one is at a right angle."""
    if len(hinges) < 3:
        return hinges
    reach = [np.abs(axis.joint.limit).max() for axis in hinges]
    if min(reach) >= math.pi / 2 - 1e-6:
        stage.ignored(
            hinges[0].prim,
            "three turning axes with drives or limits are hinges in a row, which jam if the middle "
            "one reaches 90 degrees",
        )
    elif reach[1] >= math.pi / 2 - 1e-6:
        middle = hinges.pop(int(np.argmin(reach)))
        hinges.insert(1, middle)
    return hinges


def _spherical(stage: Stage, prim: Prim) -> list[Axis]:
    cone = [stage.number(prim, f"physics:coneAngle{k}Limit", -1, finite=False) for k in (0, 1)]
    cone = [angle * DEGREE if 0 <= angle < 180 else math.inf for angle in cone]
    main = _direction(stage, prim)
    if min(cone) == math.inf:
        return [_axis(stage, prim, JointType.BALL, "angular")]
    if cone[0] == cone[1] > 0:
        stage.repaired(prim, "a round cone limit also bounds the twist about its axis")
        return [_axis(stage, prim, JointType.BALL, "angular", limit=(0, cone[0]))]
    stage.repaired(prim, "an elliptic cone limit becomes a limit on each of two hinges")
    # Leaning towards the next axis is a turn about the one after it.
    reach = {(main + 2) % 3: cone[0], (main + 1) % 3: cone[1], main: math.inf}
    hinges = [
        _axis(stage, prim, JointType.HINGE, f"rot{'XYZ'[k]}", axis=np.eye(3)[k], limit=(-a, a))
        for k, a in reach.items()
        if a
    ]
    return _without_gimbal_lock(stage, hinges)


def _general(stage: Stage, prim: Prim) -> list[Axis] | None:
    """Slides, then hinges. Three hinges that nothing limits or drives are a ball."""
    applied, rows = schemas(prim), []
    for kind, word, unit in (
        (JointType.SLIDE, "trans", stage.metre),
        (JointType.HINGE, "rot", DEGREE),
    ):
        row = []
        for letter, direction in zip("XYZ", np.eye(3)):
            label, limit = word + letter, UNBOUNDED
            if f"PhysicsLimitAPI:{label}" in applied:
                key = f"limit:{label}:physics:"
                limit = _range(stage, prim, key + "low", key + "high", unit)
            axis = _axis(stage, prim, kind, label, axis=direction, limit=limit)
            row += [] if limit == _LOCKED else [axis]
        rows.append(row)

    def is_loose(row: list[Axis]) -> bool:
        idle = (a.joint.limit == UNBOUNDED and not a.stated for a in row)
        driven = (f"PhysicsDriveAPI:{axis.label}" in applied for axis in row)
        return len(row) == 3 and all(idle) and not any(driven)

    slides, hinges = rows
    if not is_loose(hinges):
        return slides + _without_gimbal_lock(stage, hinges)
    return None if is_loose(slides) else [*slides, _axis(stage, prim, JointType.BALL, "rot")]


def _span(stage: Stage, prim: Prim) -> Range:
    """A negative distance is no limit."""
    low, high = (
        stage.number(prim, f"physics:{end}Distance", -1, finite=False) * stage.metre
        for end in ("min", "max")
    )
    high = math.inf if high < 0 else high
    if low > high or low == math.inf:
        raise stage.error(prim, "minDistance is above maxDistance. Correct them.")
    return low if low > 0 else -math.inf, high


def _frame(stage: Stage, prim: Prim, k: int, end: Prim | None, body: Prim | None) -> np.ndarray:
    """The scale of the prim that the joint names moves the frame, but does not turn it."""
    affine = stage.transform(end or stage.top)
    pos = affine @ np.append(stage.numbers(prim, f"physics:localPos{k}", (0, 0, 0)), 1)
    turn = stage.rotation(prim, f"physics:localRot{k}")
    turn = poses.without_scale(affine)[:3, :3] @ (np.eye(3) if turn is None else turn)
    return poses.between(stage.pose(body), poses.pose(pos[:3], turn))


def read_connection(stage: Stage, prim: Prim) -> Connection | None:
    """None if it holds nothing. Its axes start where the stage has put its bodies."""
    axes: list[Axis] | None
    span = None
    match prim.GetTypeName():
        case "PhysicsFixedJoint":
            axes = []
        case "PhysicsRevoluteJoint":
            axes = _single(stage, prim, JointType.HINGE)
        case "PhysicsPrismaticJoint":
            axes = _single(stage, prim, JointType.SLIDE)
        case "PhysicsSphericalJoint":
            axes = _spherical(stage, prim)
        case "PhysicsDistanceJoint":
            span = _span(stage, prim)
            axes = None if span == UNBOUNDED else []
            if not span[1]:
                span, axes = None, [_axis(stage, prim, JointType.BALL, "angular")]
        case _:
            axes = _general(stage, prim)
    if axes is None:
        stage.ignored(prim, "a joint leaves every axis free")
        return None
    ends: Any = tuple(stage.target(prim, f"physics:body{k}") for k in (0, 1))
    bodies: Any = tuple(body_of(stage, end) if end else None for end in ends)
    frames: Any = tuple(_frame(stage, prim, k, ends[k], bodies[k]) for k in (0, 1))
    excluded = stage.flag(prim, "physics:excludeFromArticulation", False)
    own = Connection(prim, ends, bodies, frames, axes, excluded or bool(span), span)
    return own if span else _as_posed(stage, own)


def _angles(turn: np.ndarray, order: list[int]) -> list[float]:
    """About coordinate axes that turn with it. The last angle is fitted to what is left."""
    if len(order) == 1:
        quat = Rotation.from_matrix(turn).as_quat(canonical=True)
        return [2 * math.atan2(quat[order[0]], quat[3])]
    i, j, k = order if len(order) == 3 else (*order, 3 - sum(order))
    sign = 1 if (j - i) % 3 == 1 else -1
    if len(order) == 2:
        return [
            math.atan2(sign * turn[k, j], turn[j, j]),
            math.atan2(sign * turn[i, k], turn[i, i]),
        ]
    first = math.atan2(-sign * turn[j, k], turn[k, k])
    rest = Rotation.from_rotvec(-first * np.eye(3)[i]).as_matrix() @ turn
    return [first, *_angles(rest, [j, k])]


def _as_posed(stage: Stage, own: Connection) -> Connection:
    (first, second), joints = own.frames, [axis.joint for axis in own.axes]
    gap = poses.between(stage.pose(own.bodies[0]) @ first, stage.pose(own.bodies[1]) @ second)
    if not joints and None in own.bodies:  # it holds the body where it is, as in PhysX
        return own._replace(frames=(first @ gap, second))
    if any(joint.type == JointType.BALL and joint.limit == UNBOUNDED for joint in joints):
        second = second @ poses.pose(turn=gap[:3, :3].T)  # a ball starts at no rotation
    order = [int(np.argmax(joint.axis)) for joint in joints if joint.type == JointType.HINGE]
    angles, axes = _angles(gap[:3, :3], order) if order else [], []
    for axis, joint in zip(own.axes, joints):
        start, (low, high) = joint.reference, joint.limit
        if joint.type == JointType.SLIDE:
            start += gap[:3, 3] @ joint.axis
        elif joint.type == JointType.HINGE:
            turns = start + angles.pop(0) + 2 * math.pi * np.array([0, -1, 1])
            start = turns[np.abs(turns - turns.clip(low, high)).argmin()]
        axes.append(axis if axis.stated else axis._replace(joint=joint.replace(start=start)))
    return own._replace(frames=(first, second), axes=axes)
