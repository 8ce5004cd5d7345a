"""The springs and dampers of joints and tendons: force = -(a x + b x^2 + c x^3), and its like."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import matmul, sum_over
from . import coordinates, tendons
from .model import RigidModel
from .state import RigidSolverState


def _stretch(model: RigidModel, qpos: Array) -> tuple[Array, Array]:
    """Of each degree of freedom, and its size. Three that turn, or move freely, share a size."""
    topology = model.topology
    x = coordinates.difference(topology, qpos, model.joints.qpos_spring)
    if model.dofs.stiffness_powers is None:
        return x, x
    triple = topology.dof_start[topology.dof_joint] + topology.dof_place // 3 * 3
    size = safe.sqrt(sum_over(triple[:, None] == triple[None], x * x))
    return x, jnp.where(topology.dof_is_scalar, x, size)


def _series(first: Array, powers: Array | None, x: Array, scales: np.ndarray) -> Array:
    if powers is None:
        return first * float(scales[0])
    a, b, c = (own * float(scale) for own, scale in zip((first, *powers.T), scales))
    return a + x * (b + x * c)


def joint_damping(model: RigidModel, qvel: Array) -> Array:
    """Minus the derivative of each joint's force by its velocity."""
    return _series(model.dofs.damping, model.dofs.damping_powers, jnp.abs(qvel), np.arange(1, 4))


def force(model: RigidModel, state: RigidSolverState, paths: tendons.Paths | None) -> Array:
    dofs, (x, size), qvel = model.dofs, _stretch(model, state.qpos), state.qvel
    total = -x * _series(dofs.stiffness, dofs.stiffness_powers, size, np.ones(3))
    total -= qvel * _series(dofs.damping, dofs.damping_powers, jnp.abs(qvel), np.ones(3))
    if paths is None:
        return total
    tension = tendons.tension(model, paths.length, matmul(paths.jacobian, qvel))
    return total - matmul(tension, paths.jacobian)


def joint_energy(model: RigidModel, qpos: Array) -> Array:
    x, size = _stretch(model, qpos)
    dofs = model.dofs
    return x * x * _series(dofs.stiffness, dofs.stiffness_powers, size, 1 / np.arange(2, 5))


def tendon_energy(model: RigidModel, length: Array) -> Array:
    assert model.tendons is not None, "a length is a tendon's"
    x, stiffness = tendons.stretch(model, length), model.tendons.stiffness
    return x * x * _series(stiffness[:, 0], stiffness[:, 1:], x, 1 / np.arange(2, 5))
