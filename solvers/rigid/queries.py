"""Quantities that users read, and edits that need the kinematics, for one environment."""

import jax.numpy as jnp
from jax import Array

from ..core.vector import Quat, Vec3
from . import collision, drives, dynamics
from .kinematics import forward_kinematics, link_poses, with_link_poses
from .model import RigidModel
from .state import RigidSolverState
from .topology import JointType


def link_velocities(model: RigidModel, state: RigidSolverState) -> Array:
    """(links, 6): the velocity of each link's origin, then its spin, in world axes."""
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    motion = kinematics.velocities(model.topology, state.qvel)
    linear = motion.at(kinematics.links.pos - kinematics.link_origin)
    return jnp.concatenate([linear.array(), motion.angular.array()], axis=1)


def link_centres(model: RigidModel, state: RigidSolverState) -> Array:
    """(links, 4): each link's centre of mass in the world, then its mass."""
    centres = forward_kinematics(model, state.qpos, state.mounts).links.apply(
        Vec3.of(model.links.com)
    )
    return jnp.concatenate([centres.array(), model.links.mass[:, None]], axis=1)


def geom_poses(model: RigidModel, state: RigidSolverState) -> Array:
    """(geoms, 7): position and wxyz in the world."""
    pose = collision.geom_poses(model, forward_kinematics(model, state.qpos, state.mounts).links)
    return jnp.concatenate([pose.pos.array(), pose.quat.array()], axis=1)


def mass_matrix(model: RigidModel, state: RigidSolverState) -> Array:
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    return dynamics.mass_matrix(model, kinematics, dynamics.place_bodies(model, kinematics)).array()


def link_poses_at(
    qs: range,
    links: range,
    model: RigidModel,
    state: RigidSolverState,
    values: Array,
    which: Array | None,
) -> tuple[Array, Array]:
    """The positions and wxyz of `links`, with `values` for all of `qs` or for `which` of them."""
    place = slice(qs.start, qs.stop) if which is None else qs.start + which
    poses = link_poses(model, state.qpos.at[place].set(values), state.mounts)
    return poses.pos.array()[links.start : links.stop], poses.quat.array()[links.start : links.stop]


def jacobian(
    link: int,
    qs: range,
    dofs: range,
    model: RigidModel,
    state: RigidSolverState,
    point: Array,
    values: Array | None,
) -> Array:
    """(6, dofs): of a point in a link's frame, with any `values` for `qs`."""
    qpos = state.qpos if values is None else state.qpos.at[qs.start : qs.stop].set(values)
    kinematics = forward_kinematics(model, qpos, state.mounts)
    full = kinematics.jacobian(model.topology, link, kinematics.link(link).apply(Vec3.of(point)))
    return full[:, dofs.start : dofs.stop]


def control_force(model: RigidModel, state: RigidSolverState) -> Array:
    return drives.controllers(model, state, jnp.zeros((), state.qpos.dtype))[0]


def _free_joint_start(model: RigidModel, link: int) -> int | None:
    topology = model.topology
    free = (j for j in topology.joints_of_type(JointType.FREE) if topology.joint_link[j] == link)
    return next((int(topology.q_start[j]) for j in free), None)


def move_root(
    link: int, model: RigidModel, state: RigidSolverState, pos: Array
) -> RigidSolverState:
    """Put a root link at `pos`, by its free joint or else by its mount."""
    if (q := _free_joint_start(model, link)) is not None:
        return with_link_poses(model, state.replace(qpos=state.qpos.at[q : q + 3].set(pos)))
    mount = model.topology.mounted_links.index(link)
    arm = state.mounts[mount, :3] - with_link_poses(model, state).links_pos[link]
    return with_link_poses(model, state.replace(mounts=state.mounts.at[mount, :3].set(pos + arm)))


def turn_root(
    link: int, model: RigidModel, state: RigidSolverState, wxyz: Array
) -> RigidSolverState:
    """Turn a root link about its own origin, to the orientation `wxyz`."""
    goal = Quat.of(wxyz).normalized()
    if (q := _free_joint_start(model, link)) is not None:
        qpos = state.qpos.at[q + 3 : q + 7].set(goal.array())
        return with_link_poses(model, state.replace(qpos=qpos))
    mount, now = model.topology.mounted_links.index(link), with_link_poses(model, state)
    turn, origin = goal @ Quat.of(now.links_quat[link]).inverse(), now.links_pos[link]
    pos = origin + turn.rotate(Vec3.of(state.mounts[mount, :3] - origin)).array()
    pose = jnp.concatenate([pos, (turn @ Quat.of(state.mounts[mount, 3:])).array()])
    return with_link_poses(model, state.replace(mounts=state.mounts.at[mount].set(pose)))
