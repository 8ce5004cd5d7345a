"""Rigid links as soft material sees them: where they are going, and how readily they yield."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import gathered, materialize, members, stack, take
from ..core.pytree import Struct
from ..core.vector import Mat3, Pose, Quat, Vec3
from ..rigid.dynamics import mass_matrix, place_bodies
from ..rigid.kinematics import forward_kinematics, with_link_poses
from ..rigid.model import RigidModel
from ..rigid.state import RigidSolverState

# A spring is stable against the largest of the three mobilities of a point. This share of their sum
# is about that for a free body, and within the springs' margin for a link on one joint.
_SHARE_OF_TRACE = 0.6


class Frames(Struct):
    """Of each link, in the world."""

    pose: Pose
    vel: Vec3  # of its origin
    ang: Vec3

    @staticmethod
    def of(model: RigidModel, state: RigidSolverState) -> "Frames":
        if not model.topology.n_dofs:
            posed = with_link_poses(model, state)
            pose = Pose.of(posed.links_pos, posed.links_quat)
            return Frames(pose, pose.pos * 0.0, pose.pos * 0.0)
        found = forward_kinematics(model, state.qpos, state.mounts)
        motion = found.velocities(model.topology, state.qvel)
        vel = motion.at(found.links.pos - found.link_origin)
        return materialize(Frames(found.links, vel, motion.angular))

    def later(self, time: Array) -> "Frames":
        turned = Quat.exp(self.ang * time) @ self.pose.quat
        return self.replace(pose=materialize(Pose(self.pose.pos + self.vel * time, turned)))


class Links(NamedTuple):
    pose: Pose
    com: Vec3
    vel: Vec3  # of that
    ang: Vec3
    tree: Array

    @staticmethod
    def of(model: RigidModel, frames: Frames) -> "Links":
        arm = frames.pose.quat.rotate(Vec3.of(model.links.com))
        moving = materialize((frames.pose.pos + arm, frames.vel + frames.ang.cross(arm)))
        return Links(frames.pose, *moving, frames.ang, jnp.asarray(model.topology.link_tree))


class Mobility(Struct):
    """The inverse of the mass at a point r of each link's frame: a quadratic in r."""

    constant: Array
    slope: Vec3
    curvature: Mat3

    @staticmethod
    def of(model: RigidModel, state: RigidSolverState) -> "Mobility":
        """From the trace of J inv(M) J' in the present pose."""
        topology = model.topology
        found = forward_kinematics(model, state.qpos, state.mounts)
        inverse = mass_matrix(model, found, place_bodies(model, found)).inverse()
        table = members(topology.moves & ~np.isin(topology.dof_link, model.structure.tools)[None])
        own, dofs = table < topology.n_dofs, np.minimum(table, topology.n_dofs - 1)
        among = jnp.where(own[:, None] & own[None], inverse.entries(dofs[:, None], dofs[None]), 0.0)

        axes, offset = take(found.axes, dofs), found.links.pos - found.link_origin
        back, offset = gathered((found.links.quat.inverse(), offset), np.indices(dofs.shape)[1])
        rows = stack((back.rotate(axes.at(offset)), back.rotate(axes.angular)))
        weighted = jnp.sum(among[None] * rows[:, None], axis=2)
        w = jnp.sum(rows[:, None] * weighted[None], axis=2) * _SHARE_OF_TRACE
        linear, mixed, turning = (
            Mat3(*(Vec3(*column) for column in block))
            for block in (w[:3, :3], w[:3, 3:], w[3:, 3:])
        )
        slope = Vec3(mixed.y.z - mixed.z.y, mixed.z.x - mixed.x.z, mixed.x.y - mixed.y.x) * 2.0
        return materialize(Mobility(linear.trace(), slope, (turning * -1.0).shift(turning.trace())))

    def at(self, link: Array | np.ndarray, point: Vec3) -> Array:
        own = gathered(self, link)
        return own.constant + point.dot(own.slope + own.curvature @ point)
