"""Joint positions as a manifold: `qpos` holds quaternions, and `qvel` is its tangent."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.vector import Quat, Vec3
from .topology import JointType, Topology


def _merge(straight: Array, rotations: Array, places: tuple[np.ndarray, np.ndarray]) -> Array:
    order = np.argsort(np.concatenate([places[0], places[1].ravel()]))
    return jnp.concatenate([straight, rotations.ravel()])[order]


def integrate(topology: Topology, qpos: Array, displacement: Array) -> Array:
    """Move `qpos` along a tangent vector. Rotations are in the moving frame."""
    (qs, dofs), (quats, spins) = topology.straight, topology.quaternions
    if not len(quats):
        return qpos + displacement
    turned = (Quat.of(qpos[quats]) @ Quat.exp(Vec3.of(displacement[spins]))).normalized()
    return _merge(qpos[qs] + displacement[dofs], turned.array(), (qs, quats))


def difference(topology: Topology, qpos: Array, start: Array) -> Array:
    """The shortest tangent vector that takes `start` to `qpos`."""
    (qs, dofs), (quats, spins) = topology.straight, topology.quaternions
    if not len(quats):
        return qpos - start
    turn = (Quat.of(start[quats]).inverse() @ Quat.of(qpos[quats])).normalized()
    return _merge((qpos - start)[qs], turn.log().array(), (dofs, spins))


def tangent_rate(topology: Topology, displacement: Array, qvel: Array) -> Array:
    """The rate of the `displacement` in `integrate` that gives the velocity `qvel`.

    For a rotation vector r and a spin w it is w + r x w / 2 + r x (r x w) / 12, to fourth order.
    """
    dofs, spins = topology.straight[1], topology.quaternions[1]
    if not len(spins):
        return qvel
    r, w = Vec3.of(displacement[spins]), Vec3.of(qvel[spins])
    rate = w + r.cross(w) * 0.5 + r.cross(r.cross(w)) * (1 / 12)
    return _merge(qvel[dofs], rate.array(), (dofs, spins))


def _zero(topology: Topology, like: Array) -> Array:
    qpos = np.zeros(topology.n_qs, like.dtype)
    qpos[topology.quaternions[0][:, 0]] = 1
    return jnp.asarray(qpos)


def to_dofs(topology: Topology, qpos: Array) -> Array:
    """One position for each degree of freedom: quaternions become rotation vectors."""
    return difference(topology, qpos, _zero(topology, qpos))


def joint_positions(topology: Topology, qpos: Array) -> Array:
    """`to_dofs`, but 0 for free joints: they have no limits, and no length for an actuator."""
    if len(topology.joints_of_type(JointType.BALL)):
        position = to_dofs(topology, qpos)
    else:
        position = qpos[topology.q_start[topology.dof_joint]]
    return jnp.where(topology.dof_type == JointType.FREE, 0.0, position)


def from_dofs(topology: Topology, position: Array) -> Array:
    """The inverse of `to_dofs`."""
    return integrate(topology, _zero(topology, position), position)
