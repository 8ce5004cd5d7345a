"""Forward kinematics by pointer jumping, and the motion axes of the degrees of freedom.

Each frame starts relative to its parent. Composing it with its parent and then pointing at its
grandparent halves the way to the world, so a tree of depth d takes log2(d) whole-array rounds.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import materialize, stack, sum_over, take, where
from ..core.pytree import Struct, with_leaves
from ..core.spatial import Spatial
from ..core.vector import Pose, Quat, Vec3
from .model import RigidModel
from .state import RigidSolverState
from .topology import JointType, Topology


class Kinematics(Struct):
    """Where the links are, and how they can move.

    Spatial quantities are taken about an origin on their own tree. About the world's origin, the
    inertia of a robot that has walked away would be lost to rounding in float32.
    """

    links: Pose
    link_origin: Vec3
    axes: Spatial  # the motion for a unit rate of each degree of freedom
    dof_origin: Vec3

    def velocities(self, topology: Topology, qvel: Array) -> Spatial:
        """The motion of each link, about its `link_origin`."""
        return sum_over(topology.moves, self.axes * qvel)

    def accelerations(self, topology: Topology, qvel: Array, qacc: Array) -> Spatial:
        """The rate of `velocities`, about origins that stand still."""
        rates = materialize(self.axes * qvel)
        turning = sum_over(topology.carries, rates).cross_motion(rates)
        return sum_over(topology.moves, self.axes * qacc + turning)

    def jacobian(self, topology: Topology, link: int, point: Vec3) -> Array:
        """(6, dofs): from `qvel` to the velocity of a link at a world point, and its spin."""
        rows = jnp.stack([*self.axes.at(point - self.dof_origin), *self.axes.angular])
        return jnp.where(topology.moves[link][None], rows, 0.0)

    def link(self, row: int) -> Pose:
        return jax.tree.map(lambda component: component[row], self.links)

    def world_axes(self) -> Spatial:
        """`axes` about the world's origin, to relate one tree to another."""
        return Spatial(self.axes.angular, self.axes.at(-self.dof_origin))


def identity_poses(n: int, dtype: np.dtype) -> Array:
    """Rows of position and wxyz."""
    return jnp.zeros((n, 7), dtype).at[:, 3].set(1)


def _coordinate_table(topology: Topology) -> np.ndarray:
    """For each frame, where its translation, quaternion, slide and angle are in (qpos, 0, 1)."""
    table = np.full((9, len(topology.frames.joint)), topology.n_qs, np.int32)
    table[3] += 1
    first_row = {JointType.FREE: 0, JointType.BALL: 3, JointType.SLIDE: 7, JointType.HINGE: 8}
    for kind, frame, start in zip(topology.joint_type, topology.frames.of_joint, topology.q_start):
        table[first_row[kind] + np.arange(kind.n_qs), frame] = start + np.arange(kind.n_qs)
    return table


def _joint_motions(model: RigidModel, qpos: Array) -> Pose:
    """What its joint does to each frame: a turn about the anchor, or a translation."""
    topology, joints = model.topology, model.joints
    scalar = np.zeros(topology.n_qs, bool)
    scalar[topology.q_start[topology.joints_of_type(JointType.SLIDE, JointType.HINGE)]] = True
    values = jnp.concatenate(
        [qpos - jnp.where(scalar, joints.qpos0, 0.0), jnp.arange(2, dtype=qpos.dtype)]
    )
    x, y, z, w, i, j, k, slide, angle = jnp.unstack(values[_coordinate_table(topology)])
    anchor, axis = (
        Vec3.of(jnp.pad(rows, ((0, 1), (0, 0)))[topology.frames.joint])
        for rows in (joints.anchor, joints.axis)
    )
    cosine, sine = materialize((jnp.cos(angle / 2), jnp.sin(angle / 2)))
    turn = materialize(Quat(w * cosine, Vec3(i, j, k) + axis * sine).normalized())
    return Pose(Vec3(x, y, z) + axis * slide + anchor - turn.rotate(anchor), turn)


def _world_frames(model: RigidModel, qpos: Array, mounts: Array) -> Pose:
    frames = model.topology.frames
    links = jnp.concatenate([model.links.pos, model.links.quat], axis=1)
    offsets = jnp.concatenate([identity_poses(1, qpos.dtype), mounts, links])[frames.offset]
    offset = Pose(Vec3.of(offsets[:, :3]), Quat.of(offsets[:, 3:]).normalized())
    pose = materialize(materialize(offset) @ materialize(_joint_motions(model, qpos)))
    jumps = [frames.parent]
    while (further := jumps[-1][jumps[-1]]).any():
        jumps.append(further)

    @jax.checkpoint
    def jump(rows: Array, parent: Array) -> tuple[Array, None]:
        current = with_leaves(pose, jnp.unstack(rows))
        return stack(take(current, parent) @ current), None

    return with_leaves(pose, jnp.unstack(lax.scan(jump, stack(pose), np.stack(jumps))[0]))


def link_poses(model: RigidModel, qpos: Array, mounts: Array) -> Pose:
    return take(_world_frames(model, qpos, mounts), model.topology.frames.of_link)


def with_link_poses(model: RigidModel, state: RigidSolverState) -> RigidSolverState:
    """Bring the stored link poses up to date with `qpos`."""
    links = link_poses(model, state.qpos, state.mounts)
    return state.replace(links_pos=links.pos.array(), links_quat=links.quat.array())


def forward_kinematics(model: RigidModel, qpos: Array, mounts: Array) -> Kinematics:
    topology = model.topology
    frames = _world_frames(model, qpos, mounts)
    # No result depends on where the origins are, so they need no derivative.
    positions, tree = lax.stop_gradient(frames.pos), topology.frames.of_link[topology.link_tree]
    link_origin, dof_origin = take(positions, tree), take(positions, tree[topology.dof_link])

    joint = take(frames, topology.frames.of_joint[topology.dof_joint])
    unit = np.eye(3, dtype=qpos.dtype)[topology.dof_place % 3]
    local = Vec3.of(
        jnp.where(topology.dof_is_scalar[:, None], model.joints.axis[topology.dof_joint], unit)
    )
    axis = where(topology.dof_is_world_axis, local, joint.quat.rotate(local))
    anchor = joint.quat.rotate(Vec3.of(model.joints.anchor[topology.dof_joint]))
    axis, anchor = materialize((axis, anchor + (joint.pos - dof_origin)))
    axes = where(
        topology.dof_is_rotation, Spatial(axis, anchor.cross(axis)), Spatial(axis * 0.0, axis)
    )
    links = take(frames, topology.frames.of_link)
    return Kinematics(links, link_origin, materialize(axes), dof_origin)
