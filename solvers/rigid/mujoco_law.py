"""The "mujoco" contact law: soft contact with a convex friction cone."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import take, where
from ..core.vector import Vec3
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


class Adhesion(NamedTuple):
    """It acts across a gap too, but there the contact has no friction."""

    pull: Array
    edges: Array  # that share it: those of a pyramid, or else 1
    gain: Array  # of each edge's weight, for a contact with no friction


class Coefficients(NamedTuple):
    response: Response
    slip_damping: Array | None  # where it is not that of the normal
    adhesion: Adhesion | None


def _adhesion(model: RigidModel, rough: Array | float) -> Adhesion | None:
    """Two geoms add theirs, unless one has priority. `rough` scales an edge's compliance."""
    if (own := model.geoms.adhesion) is None:
        return None
    structure = model.structure
    (a, b), (tied, winner) = structure.pair_table, precedence(model)
    pull = with_listed(model, jnp.where(tied, own[a] + own[b], own[winner]), lambda p: p.adhesion)
    count = 2 * np.maximum(structure.pair_condim, 3) - 2 if structure.cone == "pyramidal" else 1
    edges = jnp.asarray(np.broadcast_to(count, pull.shape), pull.dtype)
    return Adhesion(pull, edges, rough / edges)


def _slip_damping(
    model: RigidModel, chosen: softness.Softness, compliance: Array, dt: Array
) -> Array | None:
    listed = model.contact_pairs
    if listed is None or listed.friction_solref is None or model.structure.cone != "elliptic":
        return None
    given = with_listed(model, 0 * chosen.solref, lambda p: p.friction_solref)
    solref = jnp.where(jnp.any(given != 0, axis=1, keepdims=True), given, chosen.solref)
    return softness.response(chosen.replace(solref=solref), compliance, dt).damping


def derive(
    model: RigidModel, pairs: PairParameters, inverse: InverseInertia, dt: Array
) -> Coefficients:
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
    rough: Array | float = 1.0
    if structure.cone == "pyramidal":
        rough = 2 * jnp.maximum(friction**2, least) * (1 + friction**2) / model.impratio
        # Without friction the four edges coincide, and share the weight of one row.
        rough = jnp.where(structure.pair_condim > 1, rough, 4.0)
    compliance = (by_geom[a] + by_geom[b]) * rough
    response = softness.response(chosen, compliance, dt)
    slip_damping = _slip_damping(model, chosen, compliance, dt)
    return Coefficients(response, slip_damping, _adhesion(model, rough))


def horizon(
    model: RigidModel, pairs: PairParameters, kinematics: Kinematics, qvel: Array, dt: Array
) -> Horizon:
    return Horizon(() if pairs.gap is None else (jnp.max(pairs.gap),))


def _surface_slips(velocity: Array, now: Situation) -> list[Array]:
    """How the second surface moves over the first: along the tangents, and about the normal."""
    found, geoms = now.contacts.geometry, now.contacts.geoms
    rotation = now.shapes.axes
    motions = (rotation @ Vec3.of(velocity[:, :3]), rotation @ Vec3.of(velocity[:, 3:]))
    along, about, centre = take((*motions, now.shapes.pos), geoms)
    along += about.cross(Vec3(*(c[None] for c in found.point)) - centre)
    along, about = jax.tree.map(lambda c: c[1] - c[0], (along, about))
    normal, first, second = found.frame()
    return [first.dot(along), second.dot(along), normal.dot(about)]


def _penalty(model: RigidModel, now: Situation) -> tuple[ContactPenalty, Array | None]:
    """The term, and the pull of adhesion, by which its cones are shifted."""
    structure, contacts, pair = model.structure, now.contacts, now.contacts.pair
    (response, slip_damping, adhesion), friction = take((now.pairs.law, now.pairs.friction), pair)
    active = touches = contacts.distance < 0
    if adhesion is not None:
        gap = 0.0 if now.pairs.gap is None else now.pairs.gap[pair]
        active |= (adhesion.pull > 0) & (contacts.distance < gap)
    normal, *slips = now.jacobian.project(now.state.qvel)
    if model.geoms.surface_velocity is not None:
        moving = _surface_slips(model.geoms.surface_velocity, now)
        slips[:3] = [slip + own for slip, own in zip(slips, moving)]
    target, weight = response.at(jnp.where(active, contacts.distance, 0.0), normal)
    pull = None
    if adhesion is not None:
        friction = tuple(jnp.where(touches, mu, 0.0) for mu in friction)
        weight *= jnp.where(touches, 1.0, adhesion.gain)
        pull = jnp.where(active, adhesion.pull, 0.0)
        target += pull / (weight * adhesion.edges)
    damping = response.damping if slip_damping is None else slip_damping
    targets = jnp.stack([target, *(-damping * slip for slip in slips)])
    terms = (targets, now.jacobian, jnp.where(active, weight, 0.0), jnp.stack(friction))
    if structure.cone == "elliptic":
        return EllipticCones(*terms, model.impratio), pull
    used = np.arange(1, len(targets))[:, None] < np.maximum(structure.pair_condim, 3)
    rows = None if used.all() else jnp.asarray(used, weight.dtype)[:, pair]
    return PyramidalCones(*terms, rows), pull


def solve(
    model: RigidModel, problem: newton.Problem, now: Situation, budget: newton.Budget
) -> Solution:
    term, pull = _penalty(model, now)
    problem = problem.replace(penalties=(*problem.penalties, term))
    if pull is not None:
        pull = jnp.zeros_like(term.target).at[0].set(pull)
        problem = problem.replace(force=problem.force - term.lift(pull))
    qacc, unfinished = newton.solve(problem, newton.Start(now.state.qacc), budget)
    forces = -term.gradient(term.project(qacc) - term.target)
    return Solution(qacc, qacc, unfinished, forces if pull is None else forces - pull, None, term)
