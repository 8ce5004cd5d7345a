"""The "mujoco" contact law: soft contact with a convex friction cone."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import take, where
from . import newton, softness
from .broad_phase import Horizon
from .cones import EllipticCones, PyramidalCones
from .contact_law import Situation, Solution
from .inverse_inertia import InverseInertia
from .kinematics import Kinematics
from .model import RigidModel
from .pair_parameters import PairParameters, precedence, with_listed
from .penalties import ContactPenalty
from .softness import Response

_MIX_SOFTNESS = {"average": softness.average, "series": softness.series}


def derive(
    model: RigidModel, pairs: PairParameters, inverse: InverseInertia, dt: Array
) -> Response:
    structure, geoms = model.structure, model.geoms
    (a, b), (tied, winner), link = structure.pair_table, precedence(model), structure.geom_links

    def soft(index: np.ndarray) -> softness.Softness:
        return jax.tree.map(lambda rows: rows[index], geoms.softness)

    mixed = _MIX_SOFTNESS[structure.softness_mixing](soft(a), soft(b))
    chosen = with_listed(model, where(tied[:, None], mixed, soft(winner)), lambda p: p.softness)

    # MuJoCo's compliance vanishes for a wheel on a fixed axle, and for a pyramid with no friction.
    # These floors keep the Hessian within what the precision can factorise.
    friction, least = pairs.friction[0], safe.eps(dt) ** 0.5
    by_turning = inverse.angular[link] * jnp.max(geoms.size, axis=1) ** 2
    by_geom = jnp.maximum(inverse.linear[link], least * by_turning)
    compliance = by_geom[a] + by_geom[b]
    if structure.cone == "pyramidal":
        rough = 2 * jnp.maximum(friction**2, least) * (1 + friction**2) / model.impratio
        # Without friction the four edges coincide, and share the weight of one row.
        compliance *= jnp.where(structure.pair_condim > 1, rough, 4.0)
    return softness.response(chosen, compliance, dt)


def horizon(
    model: RigidModel, pairs: PairParameters, kinematics: Kinematics, qvel: Array, dt: Array
) -> Horizon:
    return Horizon(() if pairs.gap is None else (jnp.max(pairs.gap),))


def _penalty(model: RigidModel, now: Situation) -> ContactPenalty:
    structure, contacts, pair = model.structure, now.contacts, now.contacts.pair
    response, friction = take((now.pairs.law, now.pairs.friction), pair)
    active = contacts.distance < 0
    normal, *slips = now.jacobian.project(now.state.qvel)
    target, weight = response.at(jnp.where(active, contacts.distance, 0.0), normal)
    targets = jnp.stack([target, *(-response.damping * slip for slip in slips)])
    terms = (targets, now.jacobian, jnp.where(active, weight, 0.0), jnp.stack(friction))
    if structure.cone == "elliptic":
        return EllipticCones(*terms, model.impratio)
    used = np.arange(1, len(targets))[:, None] < np.maximum(structure.pair_condim, 3)
    return PyramidalCones(*terms, None if used.all() else jnp.asarray(used, weight.dtype)[:, pair])


def solve(
    model: RigidModel, problem: newton.Problem, now: Situation, budget: newton.Budget
) -> Solution:
    term = _penalty(model, now)
    problem = problem.replace(penalties=(*problem.penalties, term))
    qacc, unfinished = newton.solve(problem, newton.Start(now.state.qacc), budget)
    forces = -term.gradient(term.project(qacc) - term.target)
    return Solution(qacc, qacc, unfinished, forces, None, term)
