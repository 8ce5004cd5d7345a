"""The constraints within joints: limits, dry friction, and joints that follow others."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import matmul
from ..core.pytree import Struct
from . import coordinates
from .model import RigidModel
from .penalties import DenseRows, DofRows, Penalty
from .softness import Response, response
from .state import RigidSolverState


class JointResponses(Struct):
    limits: Response
    friction: Response
    couplings: Response


def _selectors(model: RigidModel, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Rows (couplings, dofs) that pick each follower, and each leader if there is one."""
    joints = np.asarray(model.structure.couplings, int).reshape(-1, 2)
    picks = (joints[:, :, None] == model.topology.dof_joint).astype(dtype)
    return picks[:, 0], picks[:, 1]


def derive(model: RigidModel, inverse_inertia: Array, dt: Array) -> JointResponses:
    follower, leader = _selectors(model, dt.dtype)
    return JointResponses(
        response(model.dofs.limit_softness, inverse_inertia, dt),
        response(model.dofs.friction_softness, inverse_inertia, dt),
        response(model.couplings.softness, matmul(follower + leader, inverse_inertia), dt),
    )


def _dof_rows(
    model: RigidModel, responses: JointResponses, position: Array, qvel: Array, servos: DofRows
) -> DofRows:
    """Friction, the controllers, the lower limit and the upper limit, as one term."""
    dofs, friction = model.dofs, responses.friction
    target, weight = -friction.damping * qvel, friction.weight(friction.onset)
    rows = [
        (target, weight, -dofs.frictionloss, dofs.frictionloss),
        tuple(row[0] for row in jax.tree.leaves(servos)),
    ]
    if model.structure.enable_joint_limit:
        for sign, bound in ((1.0, dofs.limit[:, 0]), (-1.0, dofs.limit[:, 1])):
            violation = sign * (position - bound) - dofs.limit_margin
            active = model.topology.dof_is_scalar & (violation < 0)
            target, weight = responses.limits.at(jnp.where(active, violation, 0.0), sign * qvel)
            reach, zero = jnp.where(active, jnp.inf, 0 * target), jnp.zeros_like(target)
            rows.append((sign * target, weight, *((-reach, zero) if sign > 0 else (zero, reach))))
    return DofRows(*(jnp.stack(column) for column in zip(*rows)))


def _ball_limits(model: RigidModel, limits: Response, position: Array, qvel: Array) -> DenseRows:
    """A bound on the angle of rotation, whatever its axis."""
    topology, balls = model.topology, np.asarray(model.structure.limited_balls)
    first = topology.dof_start[balls]
    rotation = jnp.where(balls[:, None] == topology.dof_joint[None], position[None], 0.0)
    angle = safe.sqrt(jnp.sum(rotation**2, axis=1))
    jacobian = -safe.divide(rotation, angle[:, None])
    violation = model.dofs.limit[first, 1] - angle - model.dofs.limit_margin[first]
    active = violation < 0
    own = jax.tree.map(lambda x: x[first], limits)
    target, weight = own.at(jnp.where(active, violation, 0.0), matmul(jacobian, qvel))
    zero = jnp.zeros_like(target)
    return DenseRows(target, weight, jnp.where(active, -jnp.inf, zero), zero, jacobian)


def _couplings(model: RigidModel, couplings: Response, position: Array, qvel: Array) -> DenseRows:
    """y = polynomial(x), for follower y and leader x."""
    follower, leader = _selectors(model, position.dtype)
    moved = position - coordinates.joint_positions(model.topology, model.joints.qpos0)
    x = matmul(leader, moved)
    value = slope = jnp.zeros_like(x)
    for coefficient in jnp.unstack(model.couplings.coefficients, axis=1)[::-1]:
        value, slope = value * x + coefficient, slope * x + value
    jacobian = follower - slope[:, None] * leader
    target, weight = couplings.at(matmul(follower, moved) - value, matmul(jacobian, qvel))
    unbounded = jnp.full_like(target, jnp.inf)
    return DenseRows(target, weight, -unbounded, unbounded, jacobian)


def penalties(
    model: RigidModel, responses: JointResponses, state: RigidSolverState, servos: DofRows
) -> list[Penalty]:
    structure = model.structure
    position = coordinates.joint_positions(model.topology, state.qpos)
    terms: list[Penalty] = [_dof_rows(model, responses, position, state.qvel, servos)]
    if structure.limited_balls and structure.enable_joint_limit:
        terms.append(_ball_limits(model, responses.limits, position, state.qvel))
    if structure.couplings:
        terms.append(_couplings(model, responses.couplings, position, state.qvel))
    return terms
