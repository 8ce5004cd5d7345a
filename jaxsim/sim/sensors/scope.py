"""One environment as sensors see it. Each part is worked out only if some sensor asks for it."""

from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...solvers.core.arrays import gathered, materialize, matmul
from ...solvers.core.vector import Pose, Vec3
from ...solvers.rays.cast import Stage, cast, only
from ...solvers.rays.figures import Posture, stage_of
from ...solvers.rays.primitives import Rays
from ...solvers.rigid import drives, queries
from ...solvers.rigid.contact_report import ContactReport
from ...solvers.rigid.forward import Motion, forward
from ...solvers.rigid.kinematics import Kinematics, forward_kinematics, with_link_poses
from ..contacts import acted_on, report_of
from ..model import Model
from ..posture import geom_table, posture_of
from ..solvers import SOLVERS
from ..state import SimState


class Movement(NamedTuple):
    """Of points that are fixed to links, in the world."""

    velocity: Vec3
    spin: Vec3
    acceleration: Vec3
    spin_rate: Vec3


class Scope:
    def __init__(self, model: Model, derived: dict[str, Any], state: SimState) -> None:
        self.model, self.derived, self.state = model, derived, state
        self.rigid: Any = model.rigid
        self.own: Any = state.rigid
        self.sensors: Any = model.sensors

    @cached_property
    def kinematics(self) -> Kinematics:
        return forward_kinematics(self.rigid, self.own.qpos, self.own.mounts)

    @cached_property
    def posture(self) -> Posture:
        fresh = {
            name: with_link_poses(getattr(self.model, name), part)
            for name in ("rigid", "kinematic")
            if (part := getattr(self.state, name))
        }
        return posture_of(self.state.replace(**fresh), geom_table(self.model))

    @property
    def gravity(self) -> Vec3:
        return Vec3.of(self.derived["rigid"].gravity)

    def pose(self, link: Any, pos: Any, quat: Any) -> Pose:
        """In the world, of frames on links."""
        rows = self.posture.links[link]
        own = Pose.of(*(jnp.asarray(x, rows.dtype) for x in (pos, quat)))
        return materialize(
            Pose.of(rows[..., :3], rows[..., 3:]) @ own.replace(quat=own.quat.normalized())
        )

    def movement(self, link: np.ndarray, point: Vec3, qacc: Array | None = None) -> Movement:
        """By default, with the accelerations of the last step."""
        if not self.rigid.topology.n_dofs:
            return Movement(*[point * 0.0] * 4)
        memory: Any = self.state.sensors
        qacc = memory.acceleration if qacc is None else qacc
        qacc, topology = 0 * self.own.qvel if qacc is None else qacc, self.rigid.topology
        motion = self.kinematics.velocities(topology, self.own.qvel)
        rate = self.kinematics.accelerations(topology, self.own.qvel, qacc)
        motion, rate, origin = gathered((motion, rate, self.kinematics.link_origin), link.clip(0))
        velocity = motion.at(point - origin)
        acceleration = rate.at(point - origin) + motion.angular.cross(velocity)
        found = Movement(velocity, motion.angular, acceleration, rate.angular)
        return materialize(jax.tree.map(lambda c: jnp.where(link >= 0, c, 0.0), found))

    @cached_property
    def _acted_on(self) -> tuple[Any, Any, Any, Array | None]:
        has_soft = any(SOLVERS[name].march for name, _ in self.model.substeps)
        return acted_on(self.model, self.derived, self.state, has_soft)

    @cached_property
    def motion(self) -> Motion:
        """Of the step that would follow. What is not read of it is not computed."""
        return forward(*self._acted_on[:3])

    @cached_property
    def contacts(self) -> ContactReport:
        has_pairs = self.rigid.structure.pairs
        return report_of(*self._acted_on[:3], self.motion if has_pairs else None)

    @property
    def soft_wrench(self) -> Array:
        """(links, 6) at each centre of mass."""
        wrench = self._acted_on[3]
        return jnp.zeros_like(self.own.links_wrench) if wrench is None else wrench

    def sides(self, links: np.ndarray) -> Array:
        """For each contact, the share of its force that acts on a set of links: 1, -1 or 0."""
        among = np.append(np.isin(self.rigid.structure.geom_links, links), False)
        first, second = jnp.unstack(
            jnp.asarray(among, self.own.qpos.dtype)[self.contacts.geoms], axis=1
        )
        return second - first

    @cached_property
    def actuator_torque(self) -> Array:
        if not len(self.own.ctrl):
            return jnp.zeros_like(self.own.qvel)
        own: Any = self.motion.actuation
        return drives.saturate(matmul(own.force, own.moment), self.rigid.dofs.actuator_force_range)[
            0
        ]

    @property
    def joint_torque(self) -> Array:
        return queries.control_force(self.rigid, self.own) + self.actuator_torque

    @cached_property
    def _stage(self) -> Stage:
        return stage_of(self.sensors.figures, self.posture)

    def ranges(
        self, pose: Pose, beams: Array, near: float, far: float, hidden: tuple[int, ...]
    ) -> Array:
        """Along rays in a frame. One that hits nothing has `far`."""
        origin, way = pose.apply(Vec3.of(beams[:, :3])), pose.quat.rotate(Vec3.of(beams[:, 3:]))
        rays = Rays(*materialize((origin, way)), *(jnp.full_like(way.x, x) for x in (near, far)))
        shown = ~np.isin(np.arange(self.sensors.structure.n_labels + 1), hidden)
        return cast(only(self._stage, jnp.asarray(shown)), rays).t
