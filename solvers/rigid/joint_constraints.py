"""The constraints on joints and tendons: limits, dry friction, and those that follow others."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import matmul
from ..core.pytree import Struct
from . import coordinates
from .inverse_inertia import InverseInertia
from .mechanisms import Couplings
from .model import RigidModel
from .penalties import DenseRows, DofRows
from .sites import column
from .softness import Response, response
from .state import RigidSolverState
from .tendons import Paths


class TendonResponses(Struct):
    limits: Response
    friction: Response
    couplings: Response | None
    lengths: Array  # at `qpos0`


class JointResponses(Struct):
    limits: Response
    friction: Response
    couplings: Response
    tendons: TendonResponses | None


def _selectors(couplings: tuple, owners: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """(2, couplings, owners): rows that pick each follower, and each leader if there is one."""
    return (np.asarray(couplings, int).reshape(-1, 2).T[:, :, None] == owners).astype(dtype)


def _joint_selectors(model: RigidModel, dtype: np.dtype) -> np.ndarray:
    return _selectors(model.structure.couplings, model.topology.dof_joint, dtype)


def _tendon_selectors(model: RigidModel, dtype: np.dtype) -> np.ndarray:
    specs = model.structure.mechanisms
    return _selectors(specs.tendon_couplings, np.arange(len(specs.tendons)), dtype)


def derive(model: RigidModel, inverse: InverseInertia, dt: Array) -> JointResponses:
    def coupled(own: Couplings, picks: np.ndarray, compliance: Array) -> Response:
        return response(own.softness, matmul(picks[0] + picks[1], compliance), dt)

    tendons, pairs, of_tendons = model.tendons, model.tendon_couplings, None
    if tendons is not None and inverse.tendons is not None and inverse.tendon_lengths is not None:
        picks = _tendon_selectors(model, dt.dtype)
        of_tendons = TendonResponses(
            response(tendons.limit_softness, inverse.tendons, dt),
            response(tendons.friction_softness, inverse.tendons, dt),
            None if pairs is None else coupled(pairs, picks, inverse.tendons),
            inverse.tendon_lengths,
        )
    return JointResponses(
        response(model.dofs.limit_softness, inverse.dofs, dt),
        response(model.dofs.friction_softness, inverse.dofs, dt),
        coupled(model.couplings, _joint_selectors(model, dt.dtype), inverse.dofs),
        of_tendons,
    )


def _friction(own: Response, loss: Array, rate: Array) -> tuple[Array, ...]:
    return -own.damping * rate, own.weight(own.onset), -loss, loss


def _limits(
    own: Response, limit: Array, margin: Array, position: Array, rate: Array, used: np.ndarray
) -> list[tuple[Array, ...]]:
    """The lower and the upper."""
    rows: list[tuple[Array, ...]] = []
    for sign, bound in ((1.0, limit[:, 0]), (-1.0, limit[:, 1])):
        violation = sign * (position - bound) - margin
        active = used & (violation < 0)
        target, weight = own.at(jnp.where(active, violation, 0.0), sign * rate)
        reach, zero = jnp.where(active, jnp.inf, 0 * target), jnp.zeros_like(target)
        rows.append((sign * target, weight, *((-reach, zero) if sign > 0 else (zero, reach))))
    return rows


def _tendon_rows(rows: tuple[Array, ...], paths: Paths, used: np.ndarray) -> DenseRows:
    return DenseRows(*(x[np.flatnonzero(used)] for x in (*rows, paths.jacobian)))


def frictions(
    model: RigidModel, responses: JointResponses, qvel: Array, paths: Paths | None
) -> list[DofRows | DenseRows]:
    """That of the joints, and then that of the tendons if any has some."""
    of_joints = _friction(responses.friction, model.dofs.frictionloss, qvel)
    terms: list[DofRows | DenseRows] = [DofRows(*(x[None] for x in of_joints))]
    used = column(model.structure.mechanisms.tendons, "has_friction")
    if paths is not None and responses.tendons and model.tendons and used.any():
        rate = matmul(paths.jacobian, qvel)
        rows = _friction(responses.tendons.friction, model.tendons.frictionloss, rate)
        terms.append(_tendon_rows(rows, paths, used))
    return terms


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


def _couplings(
    own: Couplings, spring: Response, picks: np.ndarray, moved: Array, rate: Array, active: Array
) -> DenseRows:
    """y = polynomial(x), for follower y and leader x. The Jacobian is by what has `moved`."""
    follower, leader = picks
    x = matmul(leader, moved)
    value = slope = jnp.zeros_like(x)
    for coefficient in jnp.unstack(own.coefficients, axis=1)[::-1]:
        value, slope = value * x + coefficient, slope * x + value
    jacobian = follower - slope[:, None] * leader
    target, weight = spring.at(matmul(follower, moved) - value, matmul(jacobian, rate))
    return DenseRows.equalities(target, jnp.where(active != 0, weight, 0.0), jacobian)


def _on_tendons(
    model: RigidModel, own: TendonResponses, state: RigidSolverState, paths: Paths
) -> list[DenseRows]:
    assert model.tendons is not None, "the model has tendons"
    tendons, rate, terms = model.tendons, matmul(paths.jacobian, state.qvel), []
    used = column(model.structure.mechanisms.tendons, "is_limited")
    if used.any() and model.structure.enable_joint_limit:
        both = _limits(own.limits, tendons.limit, tendons.limit_margin, paths.length, rate, used)
        terms += [_tendon_rows(rows, paths, used) for rows in both]
    pairs, active = model.tendon_couplings, state.tendon_couplings_active
    if pairs is not None and own.couplings is not None and active is not None:
        picks, moved = _tendon_selectors(model, rate.dtype), paths.length - own.lengths
        rows = _couplings(pairs, own.couplings, picks, moved, rate, active)
        terms.append(rows.replace(jacobian=matmul(rows.jacobian, paths.jacobian)))
    return terms


def penalties(
    model: RigidModel, responses: JointResponses, state: RigidSolverState, paths: Paths | None
) -> list[DofRows | DenseRows]:
    structure, dofs, qvel = model.structure, model.dofs, state.qvel
    position = coordinates.joint_positions(model.topology, state.qpos)
    terms = frictions(model, responses, qvel, paths)
    if structure.enable_joint_limit:
        used = model.topology.dof_is_scalar
        both = _limits(responses.limits, dofs.limit, dofs.limit_margin, position, qvel, used)
        terms += [DofRows(*(x[None] for x in rows)) for rows in both]
    if structure.limited_balls and structure.enable_joint_limit:
        terms.append(_ball_limits(model, responses.limits, position, qvel))
    if (active := state.couplings_active) is not None:
        moved = position - coordinates.joint_positions(model.topology, model.joints.qpos0)
        picks = _joint_selectors(model, qvel.dtype)
        terms.append(_couplings(model.couplings, responses.couplings, picks, moved, qvel, active))
    if paths is not None and responses.tendons is not None:
        terms += _on_tendons(model, responses.tendons, state, paths)
    return terms
