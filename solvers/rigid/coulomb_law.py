"""The "coulomb" contact law: nearly rigid contact, with friction that sticks, and restitution.

It asks of the velocity v' after a step that no gap d closes beyond zero: d + h v' >= 0. Contacts
are found before they touch, so nothing sinks in or passes through. The law is held by a spring far
stiffer than the bodies' inertia over h^2, which keeps the problem strongly convex.

Coulomb's friction is not convex in its own normal force. Each pass therefore solves the convex
problem whose friction bounds come from the forces of the pass before, and the first from the last
step's. Friction is a spring that remembers its load, so a stuck contact does not creep.

A bounce needs two answers: a mean velocity over the step, which carries positions to where they
should be, and the velocity at its end. Further passes give the second.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, take
from ..core.vector import Mat3, Vec3
from ..geometry.shapes import ShapeType, breadth
from . import newton
from .broad_phase import Horizon, Moves
from .collision import NO_KEY, Contacts, geom_poses
from .contact_law import Situation, Solution
from .inverse_inertia import InverseInertia
from .kinematics import Kinematics
from .model import RigidModel
from .pair_parameters import PairParameters
from .restitution import TOUCHING, Bounce
from .state import ContactMemory
from .tresca import KINDS, Tresca

PARTING_SPEED = 0.2
"""Bodies that overlap are pushed apart no faster than this, in m/s."""

_PARTING_RATE = 2.0  # rad/s: on a short lever, that speed would fling a joint
_GRIP = 0.25  # the stiffness of friction over that of the normal
_HARDENS_AT = 1e-3  # a depth, as a part of the size
_MOST_HARDENING = 40.0
_SURPRISE = 50.0  # m/s^2: contacts are sought as far as this acceleration goes in a step


class Coefficients(NamedTuple):
    weight: Array  # the spring's force for a unit of acceleration
    lever: Array  # a length that makes torques like forces
    restitution: Array | None


def mobility(model: RigidModel, inverse: InverseInertia) -> Array:
    """Roughly the inverse of the mass that a force between each pair of geoms acts on."""
    link, (a, b) = model.structure.geom_links, model.structure.pair_table
    by_turning = 0.1 * inverse.angular[link] * breadth(Vec3.of(model.geoms.size)) ** 2
    by_geom = jnp.maximum(inverse.linear[link], by_turning)
    return by_geom[a] + by_geom[b]


def derive(
    model: RigidModel, pairs: PairParameters, inverse: InverseInertia, dt: Array
) -> Coefficients:
    geoms, (a, b) = model.geoms, model.structure.pair_table
    assert model.contact_stiffness is not None, "a model with this law has it"
    size = breadth(Vec3.of(geoms.size))
    lever = jnp.where(size[a] > 0, jnp.minimum(size[a], size[b]), size[b])
    bounce = geoms.restitution
    bounce = None if bounce is None else jnp.maximum(bounce[a], bounce[b])
    return Coefficients(
        safe.divide(model.contact_stiffness, mobility(model, inverse)), lever, bounce
    )


def horizon(
    model: RigidModel, pairs: PairParameters, kinematics: Kinematics, qvel: Array, dt: Array
) -> Horizon:
    """As far as each geom is going; then as far as a push, and a blow from the fastest, would."""
    structure, size = model.structure, Vec3.of(model.geoms.size)
    motion = kinematics.velocities(model.topology, qvel * dt)
    motion, origin = take((motion, kinematics.link_origin), structure.geom_links)
    shift = motion.at(geom_poses(model, kinematics.links).pos - origin)
    is_round = np.array([geom.type == ShapeType.SPHERE for geom in structure.geoms])
    angle = jnp.minimum(motion.angular.norm(), 1.0)  # however it turns, it stays within its ball
    swing = lax.stop_gradient(jnp.where(is_round, 0.0, angle * size.norm()))
    moves = materialize(Moves(shift, motion.angular, swing))
    near, fastest = _SURPRISE * dt**2 + TOUCHING, jnp.max(moves.shift.norm() + swing)
    return Horizon(lax.stop_gradient((near / 10, near, near + 2 * fastest)), moves)


def blank_memory(slots: int, n_rows: int) -> ContactMemory:
    """On the host."""
    blank: Any = np.full(slots, NO_KEY, np.int32), np.zeros((4 if n_rows == 3 else 7, slots))
    return ContactMemory(*blank)


def _recall(memory: ContactMemory, contacts: Contacts, frame: Mat3, n_rows: int) -> Array:
    """The forces of the last step in the rows of this one, and zero for a new contact."""
    method = "compare_all" if len(memory.keys) <= 128 else "scan_unrolled"
    slot = jnp.minimum(
        jnp.searchsorted(memory.keys, contacts.key, method=method), len(memory.keys) - 1
    )
    known = (memory.keys[slot] == contacts.key) & contacts.filled
    normal, *held = jnp.where(known[None], memory.held[:, slot], 0.0)
    rows = [normal, frame.y.dot(Vec3(*held[:3])), frame.z.dot(Vec3(*held[:3]))]
    return jnp.stack(
        rows + [axis.dot(Vec3(*held[3:])) for axis, _ in zip(frame, range(n_rows - 3))]
    )


def _memorize(forces: Array, contacts: Contacts, frame: Mat3) -> ContactMemory:
    held = [forces[0], *(frame.y * forces[1] + frame.z * forces[2])]
    if len(forces) > 3:
        held += frame @ Vec3(*forces[3:], *[0 * forces[0]] * (6 - len(forces)))
    return ContactMemory(contacts.key, jnp.stack(held))


def _inelastic(now: Situation, gap: Array, rates: Array, held: Array) -> tuple[Tresca, Array]:
    """The term with no bounds yet, and the part of the step that passes before each touch."""
    h, own = now.dt, take(now.pairs.law._replace(restitution=None), now.contacts.pair)
    # A contact that carries many times its bodies' weight hardens, as a real one does.
    depth = safe.divide(h * h * held[0], own.weight * own.lever)
    hardening = jnp.sqrt(safe.clip(1 + depth / _HARDENS_AT, 1.0, _MOST_HARDENING**2))
    weight = jnp.where(now.contacts.filled, own.weight * hardening, 0.0)
    grips = [_GRIP * weight * scale for scale in (1.0, own.lever**2, own.lever**2)]
    grips = [grip for grip, rows in zip(grips, KINDS) if rows.start < len(rates)]
    # The depth that a load accounts for is always made good, and any more only gently.
    parting = jnp.minimum(PARTING_SPEED, _PARTING_RATE * now.jacobian.leverage())
    deepest = h * (parting + h * safe.divide(held[0], weight))
    targets = [-(safe.clip(gap, -deepest, jnp.inf) / h + rates[0]) / h]
    # Friction cannot stop what slides before the touch.
    ahead, fall = jnp.where(gap > 0, gap, 0.0), h * h * safe.sqrt(jnp.sum(now.gravity**2))
    early = ahead / (jnp.maximum(-h * rates[0], ahead) + fall + TOUCHING)
    for rows, grip in zip(KINDS, grips):
        targets += [
            safe.divide(force, grip) - (1 - early) * rate / h
            for force, rate in zip(held[rows], rates[rows])
        ]
    return Tresca(jnp.stack(targets), now.jacobian, weight, tuple(grips), (), None, None), early


class _Pass(NamedTuple):
    qacc: Array
    drift: Array
    forces: Array
    stopping: Array  # the normal forces of the first pass, in which nothing bounces
    push: Array  # those of the rebound


def _either(condition: Array, a: Tresca, b: Tresca) -> Tresca:
    return jax.tree.map(lambda x, y: x if x is y else jnp.where(condition, x, y), a, b)


def solve(
    model: RigidModel, problem: newton.Problem, now: Situation, budget: newton.Budget
) -> Solution:
    contacts, state, h = now.contacts, now.state, now.dt
    assert state.contacts is not None, "a state under this law has its memory"
    frame, rates = materialize(contacts.geometry.frame()), now.jacobian.project(state.qvel)
    gap = jnp.where(contacts.filled, contacts.distance, 0.0)
    held = _recall(state.contacts, contacts, frame, len(rates))
    inelastic, early = _inelastic(now, gap, rates, held)
    kinds = [rows.start - 1 for rows in KINDS[: len(inelastic.grips)]]
    friction = take([now.pairs.friction[k] for k in kinds], contacts.pair)

    passes, restitution, bounce = model.structure.friction_passes, now.pairs.law.restitution, None
    if restitution is not None:
        free = now.jacobian.project(problem.mass.solve(problem.force))[0]
        bounce = Bounce.of(gap, rates, early, free, restitution[contacts.pair], h)

    def run(last: _Pass, count: Array) -> tuple[_Pass, Array]:
        term = inelastic.replace(bounds=tuple(mu * last.forces[0] for mu in friction))
        if bounce is not None:
            ending = bounce.at_end(term, last.stopping, last.push, count == passes)
            flying = bounce.in_flight(term, last.stopping, last.forces[0])
            term = _either(count >= passes, ending, flying)
        whole = problem.replace(penalties=(*problem.penalties, term))
        # Where nothing bounces, all that the earlier passes hand on is friction's bounds.
        is_estimate = (count < passes - 1).astype(h.dtype) if bounce is None else None
        qacc, unfinished = newton.solve(whole, newton.Start(last.qacc, count, is_estimate), budget)
        forces = -term.gradient(term.project(qacc) - term.target)
        if bounce is None:
            return last._replace(qacc=qacc, drift=qacc, forces=forces), unfinished
        return _Pass(
            qacc,
            jnp.where(count < passes, qacc, last.drift),
            forces,
            jnp.where(count == 0, forces[0], last.stopping),
            jnp.where(count == passes, bounce.push(term, last.stopping, forces[0]), last.push),
        ), unfinished

    counts = jnp.arange(passes * (1 if bounce is None else 2), dtype=h.dtype)
    guess = state.qacc + 0 * problem.force  # so that it varies as the results do, in a `shard_map`
    end, unfinished = lax.scan(run, _Pass(guess, guess, held, 0 * held[0], 0 * held[0]), counts)
    kept = end.forces
    if bounce is not None:
        kept = jnp.where(bounce.hit(end.stopping)[None], 0.0, kept)
    unfinished = jnp.maximum(unfinished[passes - 1], unfinished[-1])
    return Solution(end.qacc, end.drift, unfinished, end.forces, _memorize(kept, contacts, frame))
