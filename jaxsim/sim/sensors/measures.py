"""The true values of each kind of sensor, in the order of its `fields`."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...solvers.core import safe
from ...solvers.core.arrays import gathered, matmul
from ...solvers.core.vector import Pose, Vec3
from ...solvers.coupling.links import Frames, Links
from ...solvers.coupling.solids import Solids
from ...solvers.geometry.shapes import ShapeType
from .from_file import file_sensors
from .model import SensorSpec
from .scope import Scope


def _beams(scope: Scope, spec: SensorSpec) -> Array:
    return jnp.asarray(scope.sensors.beams[spec.beams.start : spec.beams.stop])


def _imu(scope: Scope, spec: SensorSpec, pose: Pose) -> Sequence[Array]:
    moving, field = scope.movement(np.array(spec.link), pose.pos), np.array(spec.numbers)
    felt = moving.acceleration - scope.gravity, moving.spin, Vec3.of(field.astype(pose.pos.x.dtype))
    return [pose.quat.inverse().rotate(vector).array() for vector in felt]


def _contact(scope: Scope, spec: SensorSpec, pose: Pose) -> Sequence[Array]:
    sizes = jnp.abs(scope.sides(np.array(spec.link))) * Vec3.of(scope.contacts.force).norm()
    return [jnp.sum(sizes) + Vec3.of(scope.soft_wrench[spec.link, :3]).norm()]


def _net_force(scope: Scope, spec: SensorSpec, pose: Pose, counted: Array | float) -> Vec3:
    rigid = matmul(scope.sides(np.array(spec.link)) * counted, scope.contacts.force)
    return pose.quat.inverse().rotate(Vec3.of(rigid + scope.soft_wrench[spec.link, :3]))


def _contact_force(scope: Scope, spec: SensorSpec, pose: Pose) -> Sequence[Array]:
    return [_net_force(scope, spec, pose, 1.0).array()]


def _joint_torque(scope: Scope, spec: SensorSpec, pose: Pose) -> Sequence[Array]:
    return [scope.joint_torque[np.array(spec.rows)]]


def _distance(scope: Scope, spec: SensorSpec, pose: Pose) -> Sequence[Array]:
    rigid, points = scope.rigid, pose.apply(Vec3.of(_beams(scope, spec)[:, :3]))
    nearest = jnp.full_like(points.x, spec.numbers[0])
    planes = [row for row in spec.rows if rigid.structure.geoms[row].type == ShapeType.PLANE]
    for row in planes:
        own = scope.pose(
            rigid.structure.geoms[row].link, rigid.geoms.pos[row], rigid.geoms.quat[row]
        )
        nearest = jnp.minimum(nearest, own.inverse().apply(points).z)
    if others := [row for row in spec.rows if row not in planes]:
        obstacles = scope.sensors.obstacles
        solids = Solids.of(obstacles, rigid, Links.of(rigid, Frames.of(rigid, scope.own)))
        places = np.array([obstacles.geoms.index(row) for row in others], np.int32)
        geom, probe = (
            x.ravel() for x in np.meshgrid(places, np.arange(len(spec.beams)), indexing="ij")
        )
        found = solids.nearest(jnp.asarray(geom), gathered(points, probe)).distance
        found = jnp.where(solids.present[geom], found, spec.numbers[0]).reshape(len(places), -1)
        nearest = jnp.minimum(nearest, jnp.min(found, axis=0))
    return [nearest]


def _tactile(scope: Scope, spec: SensorSpec, pose: Pose) -> Sequence[Array]:
    """Rays start below the pad, since what presses on it also sinks in."""
    *half, skin = spec.numbers
    depth = 2 * skin - scope.ranges(pose, _beams(scope, spec), 0.0, 2 * skin, spec.hidden)
    x, y, z = jax.tree.map(jnp.abs, pose.inverse().apply(Vec3.of(scope.contacts.point)))
    level = (z <= 2 * skin) & scope.contacts.active & (scope.sides(np.array(spec.link)) != 0)
    within = level & (x <= half[0] + skin) & (y <= half[1] + skin)
    on_pad = jnp.where(jnp.any(within), within, level)  # a face that overhangs touches at corners
    force = _net_force(scope, spec, pose, on_pad.astype(depth.dtype))
    return [depth, (force * safe.divide(depth, jnp.sum(depth))).array()]


def _rays(scope: Scope, spec: SensorSpec, pose: Pose) -> Sequence[Array]:
    near, far = spec.numbers
    ranges = scope.ranges(pose, _beams(scope, spec), near, far, spec.hidden)
    return [ranges, pose.pos.array(), pose.quat.array()]


_MEASURES: dict[str, Callable[[Scope, SensorSpec, Pose], Sequence[Array]]] = {
    "imu": _imu,
    "contact": _contact,
    "contact_force": _contact_force,
    "joint_torque": _joint_torque,
    "distance": _distance,
    "tactile": _tactile,
    "rays": _rays,
    "file": lambda scope, spec, _: file_sensors(scope, spec.file),
}


def truth(scope: Scope, index: int) -> Array:
    """(channels,) of one sensor."""
    own = scope.sensors
    spec = own.structure.specs[index]
    pose = scope.pose(spec.link, own.offset_pos[index], own.offset_quat[index])
    return jnp.concatenate([jnp.ravel(x) for x in _MEASURES[spec.kind](scope, spec, pose)])
