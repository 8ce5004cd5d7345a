"""The sensors of an MJCF file, as MuJoCo defines them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...solvers.core import safe
from ...solvers.core.arrays import gathered, materialize, matmul
from ...solvers.core.vector import Mat3, Pose, Quat, Vec3
from ...solvers.geometry.shapes import ShapeType
from ...solvers.rays import primitives
from ...solvers.rigid import readings, tendons
from ...solvers.rigid.sites import column
from .model import FileSensorSpec, Frame
from .scope import Movement, Scope

_ENDLESS = 1e6  # m


class _Frames:
    """Of all sensors at once, so that the program does not grow much with their number."""

    def __init__(self, scope: Scope, frames: Sequence[Frame]) -> None:
        self._scope, self._links = scope, np.array([frame.link for frame in frames])
        self.pose = scope.pose(self._links, [f.pos for f in frames], [f.quat for f in frames])

    @cached_property
    def movement(self) -> Movement:
        return self._scope.movement(self._links, self.pose.pos)


def _of_frames(scope: Scope, own: _Frames, other: _Frames, kind: str) -> Vec3 | Quat:
    back, into, offset = (
        own.pose.quat.inverse(),
        other.pose.quat.inverse(),
        own.pose.pos - other.pose.pos,
    )
    match kind:
        case "framepos":
            return into.rotate(offset)
        case "framequat":
            return into @ own.pose.quat
        case "framexaxis" | "frameyaxis" | "framezaxis":
            return getattr((into @ own.pose.quat).matrix(), kind[5])
        case "framelinvel":
            carried = other.movement.velocity + other.movement.spin.cross(offset)
            return into.rotate(own.movement.velocity - carried)
        case "frameangvel":
            return into.rotate(own.movement.spin - other.movement.spin)
        case "framelinacc":
            return own.movement.acceleration - scope.gravity
        case "frameangacc":
            return own.movement.spin_rate
        case "accelerometer":
            return back.rotate(own.movement.acceleration - scope.gravity)
    return back.rotate(own.movement.spin if kind == "gyro" else own.movement.velocity)


def _tensions(scope: Scope) -> Array:
    """Of each tendon's spring, damper and actuators."""
    model = scope.rigid
    tension = tendons.tension(model, *readings.tendon_motions(model, scope.own).T)
    if (actuation := scope.motion.actuation) is None:
        return tension
    pulls = np.arange(len(tension))[:, None] == column(
        model.structure.mechanisms.actuators, "tendon"
    )
    force = model.actuators.gear[:, 0] * actuation.force
    return tension - matmul(pulls.astype(force.dtype), force)


class _Masses:
    """Of each link, in the world."""

    def __init__(self, scope: Scope) -> None:
        links, self._scope = scope.rigid.links, scope
        self.rows, self.mass = np.arange(len(links.mass)), links.mass
        pose = scope.pose(self.rows, links.com, np.tile((1, 0, 0, 0), (len(self.rows), 1)))
        self.com, axes = pose.pos, pose.quat.matrix()
        self.inertia = materialize(axes @ Mat3.of(links.inertia) @ axes.transpose())

    def below(self, link: int) -> np.ndarray:
        """The link, and all that it carries."""
        return self._scope.rigid.topology.ancestors[:, link] if link >= 0 else self.rows >= 0

    def total(self, link: int, vector: Vec3) -> Vec3:
        return jax.tree.map(lambda c: jnp.sum(jnp.where(self.below(link), c, 0.0)), vector)

    def of_subtree(self, kind: str, link: int) -> Vec3:
        share = safe.divide(self.mass, jnp.sum(jnp.where(self.below(link), self.mass, 0.0)))
        centre = self.total(link, self.com * share)
        if kind == "subtreecom":
            return centre
        moving = self._scope.movement(self.rows, self.com)
        if kind == "subtreelinvel":
            return self.total(link, moving.velocity * share)
        orbit = (self.com - centre).cross(moving.velocity * self.mass)
        return self.total(link, self.inertia @ moving.spin + orbit)

    @cached_property
    def _needed(self) -> tuple[Vec3, Vec3]:
        """The force and the torque on each link that neither weight nor outside forces supply."""
        scope = self._scope
        qacc = scope.motion.solution.qacc if scope.rigid.topology.n_dofs else None
        moving, outer = (
            scope.movement(self.rows, self.com, qacc),
            scope.own.links_wrench + scope.soft_wrench,
        )
        force = (moving.acceleration - scope.gravity) * self.mass - Vec3.of(outer[:, :3])
        torque = self.inertia @ moving.spin_rate + moving.spin.cross(self.inertia @ moving.spin)
        torque -= Vec3.of(outer[:, 3:])
        if scope.rigid.tendons is not None:
            pull, twist = tendons.wrenches(scope.rigid, scope.kinematics, _tensions(scope))
            force -= pull
            torque -= twist + (scope.kinematics.links.pos - self.com).cross(pull)
        return materialize((force, torque))

    def from_parent(self, kind: str, link: int, point: Vec3) -> Vec3:
        (force, torque), contacts = self._needed, self._scope.contacts
        sides, touch = self._scope.sides(self.rows[self.below(link)]), Vec3.of(contacts.force)
        if kind == "torque":
            force = torque + (self.com - point).cross(force)
            touch = Vec3.of(contacts.torque) + (Vec3.of(contacts.point) - point).cross(touch)
        return self.total(link, force) - Vec3.of(matmul(sides, touch.array()))


def _touch(scope: Scope, spec: FileSensorSpec, pose: Pose) -> Array:
    """The normal forces of the contacts that are in the site, or whose normal leads through it."""
    contacts, sides, back = scope.contacts, scope.sides(np.array(spec.frame.link)), pose.inverse()
    normal, zero = Vec3.of(contacts.normal), jnp.zeros_like(sides)
    rays = primitives.Rays(
        back.apply(Vec3.of(contacts.point)), back.quat.rotate(normal * -sides), zero, zero
    )
    size, kind = Vec3(*(zero + side for side in spec.numbers[1:])), ShapeType(int(spec.numbers[0]))
    within = primitives.solid((kind,), zero, rays, size) < primitives.MISS
    return jnp.sum(jnp.where(within & (sides != 0), normal.dot(Vec3.of(contacts.force)), 0.0))


def _of_rows(scope: Scope, kind: str) -> Array:
    state = scope.own
    if kind.startswith("tendon"):
        return readings.tendon_motions(scope.rigid, state)[:, int(kind == "tendonvel")]
    if kind.startswith("actuator"):
        own: Any = scope.motion.actuation
        if kind == "actuatorvel":
            return matmul(own.moment, state.qvel)
        return own.length if kind == "actuatorpos" else own.force
    if kind == "jointactuatorfrc":
        return scope.actuator_torque
    return state.qpos if kind in ("jointpos", "ballquat") else state.qvel


def file_sensors(scope: Scope, specs: Sequence[FileSensorSpec]) -> list[Array]:
    own, other = (
        _Frames(scope, x) for x in ([s.frame for s in specs], [s.reference for s in specs])
    )
    masses, dtype = _Masses(scope), scope.state.time.dtype
    tables: dict[str, Array] = {}

    def measure(k: int, spec: FileSensorSpec) -> Array:
        kind, link, pose = spec.kind, spec.frame.link, gathered(own.pose, np.array(k))
        if kind.startswith("frame") or kind in ("accelerometer", "gyro", "velocimeter"):
            if kind not in tables:
                tables[kind] = _of_frames(scope, own, other, kind).array()
            return tables[kind][k]
        if kind.startswith("subtree"):
            return masses.of_subtree(kind, link).array()
        match kind:
            case "clock":
                return scope.state.time
            case "touch":
                return _touch(scope, spec, pose)
            case "force" | "torque":
                return pose.quat.inverse().rotate(masses.from_parent(kind, link, pose.pos)).array()
            case "magnetometer":
                return pose.quat.inverse().rotate(Vec3.of(np.array(spec.numbers, dtype))).array()
            case "rangefinder":
                found = scope.ranges(pose, jnp.eye(6, dtype=dtype)[5:], 0.0, _ENDLESS, spec.hidden)
                return jnp.where(found < _ENDLESS, found, -1.0)
        if kind not in tables:
            tables[kind] = _of_rows(scope, kind)
        found = tables[kind][spec.row :][: {"ballquat": 4, "ballangvel": 3}.get(kind, 1)]
        return Quat.of(found).normalized().array() if kind == "ballquat" else found

    values = (measure(k, spec) for k, spec in enumerate(specs))
    return [safe.clip(x, -s.cutoff, s.cutoff) if s.cutoff else x for x, s in zip(values, specs)]
