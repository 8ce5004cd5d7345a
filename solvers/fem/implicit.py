"""Backward Euler, by Newton's method with a line search and matrix-free conjugate gradients.

The direction of friction is a second unknown, as in Chan, Golub and Mulet's primal-dual method for
total variation; a plain Newton step overshoots wherever a vertex comes to rest. The derivative of
the solution follows from the implicit function theorem, whatever the count of iterations.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, stack, where
from ..core.krylov import Linear, conjugate_gradients
from ..core.linalg import keep
from ..core.status import Status, flag
from ..core.vector import Mat3, Vec3
from .bodies import Bodies, curved
from .motion import Motion, Setting
from .potential import CREEP, Potential

TOLERANCE = {"float32": 1e-5, "float64": 1e-11}
MOST_ITERATIONS = 400
_MOST_STALLS = 100  # iterations without progress
_FORCING = 1e-2  # the tolerance of a linear solve within Newton's method
_PINNED_WEIGHT = 1e4


def _hessian(p: Potential, v: Array, friction: Vec3) -> tuple[Array, Linear, Linear]:
    """The gradient, the product with the Hessian, and a preconditioner for it."""
    s, bodies, free = p.setting, p.bodies, ~p.setting.pinned[None]
    internal, internal_product = jax.linearize(p.internal, v)
    blocks = p.vertex_blocks(v, friction)

    def multiply(x: Array) -> Array:
        moving = jnp.where(free, x, 0.0)
        return jnp.where(free, stack(blocks @ Vec3(*moving)) + internal_product(moving), x)

    given = lax.stop_gradient((s, bodies, p.pos + Vec3(*v) * s.dt, blocks))
    return p.gradient(v, p.balanced(v, internal)), multiply, _preconditioner(*given)


def _preconditioner(s: Setting, bodies: Bodies, pos: Vec3, blocks: Mat3) -> Linear:
    """Block Jacobi, plus an exact solve among the rigid motions."""
    elements, free = s.elements, ~s.pinned[None]
    time = s.dt if elements.damping is None else s.dt + elements.damping
    springs = elements.at_vertices(elements.spring_constants() * time) * (s.dt / 6)
    diagonal = blocks.shift(springs)
    scale = 1 / diagonal.trace()
    diagonal = materialize(diagonal * scale)
    inverse = materialize(diagonal.cofactor() * (scale / diagonal.determinant()))
    anchored = blocks.shift(jnp.where(s.pinned, springs, 0.0))
    rigid = bodies.solver(bodies.arms(pos, anchored.trace()), anchored)

    def precondition(impulse: Array) -> Array:
        impulse = jnp.where(free, impulse, 0.0)
        return jnp.where(free, stack(inverse @ Vec3(*impulse)) + rigid(impulse), 0.0)

    return precondition


def _path(p: Potential, v: Array, change: Array) -> Callable[[Array], Array]:
    """The velocities at a fraction of a step. Each entity turns along it as a rigid body would."""
    s, bodies = p.setting, p.bodies
    weight = s.elements.mass * jnp.where(s.pinned, _PINNED_WEIGHT, jnp.ones((), v.dtype))
    arms = bodies.arms(p.pos + Vec3(*v) * s.dt, weight)
    spin = bodies.spin(arms, weight, Vec3(*change) * weight)
    spin *= (bodies.can_turn & ~s.pinned).astype(v.dtype)
    return lambda part: v + stack(curved(Vec3(*change) * part, spin * part, arms, s.dt))


class _Bracket(NamedTuple):
    part: Array
    low: tuple[Array, Array]  # a fraction of the step, and the slope there
    high: tuple[Array, Array]
    done: Array
    round: Array


def _line_search(p: Potential, path: Callable[[Array], Array], first_slope: Array) -> Array:
    """The whole step, or else a point of little slope. Energies would be lost in rounding."""

    def narrow(b: _Bracket) -> _Bracket:
        v, tangent = jax.jvp(path, (b.part,), (jnp.ones_like(b.part),))
        slope = jnp.sum(p.gradient(v, p.balanced(v, p.internal(v))) * tangent)
        done = (slope <= -0.2 * first_slope) & ((b.round == 0) | (slope >= 0.2 * first_slope))
        low, high = where(slope < 0, ((b.part, slope), b.high), (b.low, (b.part, slope)))
        secant = jnp.nan_to_num(low[1] / (low[1] - high[1]))
        part = low[0] + (high[0] - low[0]) * jnp.clip(secant, 0.2, 0.8)
        return _Bracket(jnp.where(done, b.part, part), low, high, done, b.round + 1)

    zero, count = jnp.zeros_like(first_slope), jnp.zeros_like(first_slope, jnp.int32)
    start = _Bracket(zero + 1, (zero, first_slope), (zero + 1, zero), ~(first_slope < 0), count)
    return lax.while_loop(lambda b: ~b.done & (b.round < 20), narrow, start).part


class _Iterate(NamedTuple):
    v: Array
    friction: Vec3
    best: Array  # the least step so far
    stalls: Array  # iterations since then
    done: Array
    round: Array


def _minimum(p: Potential, guess: Array, friction: Vec3) -> tuple[Array, Array]:
    """The velocities, and whether they have converged."""
    s, eps = p.setting, safe.eps(p.free_vel)
    tolerance = s.structure.tolerance or TOLERANCE[p.free_vel.dtype.name]
    arms = p.bodies.arms(p.pos, s.elements.mass)
    straining = jnp.max(arms.norm()) / s.dt  # the speed that would make a strain of 1

    def improve(i: _Iterate) -> _Iterate:
        gradient, multiply, precondition = _hessian(p, i.v, i.friction)
        change = conjugate_gradients(multiply, precondition, -gradient, _FORCING, downhill=True)
        path = _path(p, i.v, change)
        v = path(_line_search(p, path, jnp.sum(gradient * change)))

        direction, speed = p.slip(i.v)
        moved = Vec3(*(v - i.v)).reject(p.friction_normal) * (1 / speed)
        friction = direction + moved - i.friction * direction.dot(moved)
        friction *= lax.rsqrt(jnp.maximum(friction.dot(friction), 1))

        size, scale = jnp.max(jnp.abs(change)), jnp.max(jnp.abs(v))
        stalls = jnp.where(size < 0.7 * i.best, 0, i.stalls + 1)
        small = size <= tolerance * (scale + CREEP) + eps * straining
        stalled = (stalls >= 4) & (size <= eps**0.6 * (straining + scale))  # on rounding errors
        done = small | stalled | ~jnp.isfinite(size)
        return _Iterate(v, friction, jnp.minimum(size, i.best), stalls, done, i.round + 1)

    zero = jnp.zeros_like(straining)
    count = zero.astype(jnp.int32)
    start = _Iterate(
        guess, friction.reject(p.friction_normal), zero + jnp.inf, count, count > 0, count
    )
    most = s.structure.iterations or MOST_ITERATIONS
    end = lax.while_loop(
        lambda i: ~i.done & (i.round < most) & (i.stalls < _MOST_STALLS), improve, start
    )
    return end.v, end.done | (s.structure.iterations is not None)


@jax.custom_jvp
def _solution(p: Potential, v: Array) -> Array:
    """`v`, which must be the minimum, with its derivative by `p`."""
    return v


@_solution.defjvp
def _(primals: tuple[Potential, Array], tangents: tuple[Potential, Array]) -> tuple[Array, Array]:
    p, v = primals[0], _solution(*primals)
    pinned = p.setting.pinned[None]

    def unbalanced(p: Potential) -> Array:
        moved = jnp.where(pinned, p.free_vel, v)
        return p.gradient(moved, p.internal(moved))

    _, multiply, precondition = _hessian(p, v, p.slip(v)[0])
    tolerance = TOLERANCE[v.dtype.name]
    change = lax.custom_linear_solve(
        multiply,
        -jax.jvp(unbalanced, (p,), (tangents[0],))[1],
        lambda product, rhs: conjugate_gradients(
            product, precondition, rhs, tolerance, downhill=False
        ),
        symmetric=True,
    )
    return v, jnp.where(pinned, tangents[0].free_vel, change)


def substep(s: Setting, motion: Motion) -> tuple[Motion, Vec3]:
    """The new motion, and the acceleration that planes gave.

    With planes it solves twice, so that friction starts and ends when contact does.
    """
    frictionless = Potential.of(s, motion)

    def solve(last: tuple[Motion, Vec3], _: None) -> tuple[tuple[Motion, Vec3], Vec3]:
        p = frictionless.with_friction(last[0].support)
        v, converged = _minimum(*lax.stop_gradient((p, stack(last[0].vel), last[1])))
        v = _solution(p, keep(v))
        status = motion.status | flag(Status.NOT_CONVERGED, ~keep(converged))
        moved = Motion(motion.pos + Vec3(*v) * s.dt, Vec3(*v), p.support(v) * (1 / s.dt), status)
        held = (p.support(v) - p.slip(v)[0] * p.friction_limit) * (1 / (s.dt * s.elements.mass))
        return (moved, lax.stop_gradient(p.slip(v)[0])), held

    # The first guess leaves out gravity: in a long step, that would tear a body from its pins.
    fixed, coasting = lax.stop_gradient((frictionless, where(s.pinned, s.pinned_vel, motion.vel)))
    guess = _path(fixed, fixed.free_vel * 0, stack(coasting))(jnp.ones_like(fixed.setting.dt))
    start = motion.replace(vel=Vec3(*guess)), Vec3(*guess * 0)
    (end, _), held = lax.scan(solve, start, length=2 if len(s.planes) else 1)
    return end, Vec3(*(x[-1] for x in held))
