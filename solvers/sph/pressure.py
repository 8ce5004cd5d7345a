"""The two pressure solves of divergence-free SPH (Bender and Koschier, 2015).

With D the derivative of crowding by position, a pressure p changes velocity by -dt D'p / rho. Each
solve finds p >= 0 such that

    excess + dt D (v - dt D'p / rho) <= p / K,    with equality wherever p > 0.

The first keeps the velocity from compressing the liquid. The second also takes out the error that
density has gathered, and only moves the particles, so it gives them no energy. The large bulk
modulus K makes the solution unique. Its derivative is that of the equalities, whatever the
iterations were.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import materialize
from ..core.krylov import conjugate_gradients
from ..core.linalg import keep
from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Vec3
from ..particles import smoothing
from ..particles.neighbors import Pair, over_list, over_pairs, total
from ..particles.tiles import untiled
from .model import SPHModel

TOLERANCE = {"float32": 1e-4, "float64": 1e-13}
MOST_ITERATIONS = 2000

_MOST_RELIEF = 0.01  # of crowding, in one substep: particles that were put in one place part gently
_LINEAR_TOLERANCE = {"float32": 1e-4, "float64": 1e-10}


class _System(Struct):
    index: Array
    pairs: Vec3  # the gradient of each pair's share of crowding
    shore: Vec3
    reach: Array  # dt / rho
    dt: Array
    give: Array  # 1 / K
    bound: Array  # about the least diagonal that exceeds the whole matrix

    @staticmethod
    def of(model: SPHModel, index: Array, shore: Vec3, pos: Vec3, dt: Array) -> "_System":
        s, reach = model.structure, dt / model.rho

        def of_pair(pair: Pair, _: Array, other: Array) -> tuple[Vec3, tuple[Array, Array]]:
            slope = smoothing.slope(pair, s.spacing)
            size = slope * pair.distance
            return pair.gap * -slope, total((size, size * other))

        pairs, sums = over_pairs(s.search, index, of_pair, pos, reach)
        size, moved = untiled(sums, len(reach))
        give = 1 / (model.rho * model.sound_speed**2)
        bound = dt * (size * moved / 3 + shore.dot(shore) * reach) + give
        return _System(index, pairs, shore, reach, dt, give, lax.stop_gradient(bound))

    def squeeze(self, vel: Vec3) -> Array:
        """dt D v."""
        vel = materialize(vel)
        sums = over_list(self.index, lambda a, b, g: total(g.dot(a - b)), vel, vel, self.pairs)
        return (untiled(sums, len(vel.x)) + self.shore.dot(vel)) * self.dt

    def kick(self, p: Array) -> Vec3:
        """-dt D'p / rho."""

        def of_tile(a: Array, b: Array, gradient: Vec3) -> Vec3:
            return total(gradient * lax.optimization_barrier(a + b))

        sums = untiled(over_list(self.index, of_tile, p, p, self.pairs), len(p))
        return (sums + self.shore * p) * -self.reach

    def times(self, p: Array) -> Array:
        return self.give * p - self.squeeze(self.kick(p))


class _Iterate(NamedTuple):
    p: Array
    slack: Array  # times(p) - rhs
    trial: Array
    age: Array  # of the momentum
    scale: Array  # of the bound
    error: Array
    round: Array


def _descend(
    system: _System, rhs: Array, guess: Array, tolerance: float, most: int
) -> tuple[Array, Array]:
    """Nesterov's projected descent, restarted when it turns uphill. One product to a round."""

    def improve(i: _Iterate) -> _Iterate:
        p, slack = i.trial, system.times(i.trial) - rhs
        step, first = p - i.p, i.round == 0
        curvature = jnp.sum(step * (slack - i.slack))
        steepness = curvature / (jnp.sum(step**2 * system.bound) + jnp.finfo(p.dtype).tiny)
        scale = jnp.where(first, i.scale, jnp.clip(1.1 * steepness, i.scale, 2 * i.scale))
        age = jnp.where(first | (jnp.sum(step * slack) > 0), 0.0, i.age + 1)
        momentum = age / (age + 3)
        ahead = slack + momentum * (slack - i.slack)
        trial = jnp.maximum(p + momentum * step - ahead / (scale * system.bound), 0)
        error = jnp.max(jnp.abs(jnp.minimum(slack, p * system.bound)))
        return _Iterate(p, slack, trial, age, scale, error, i.round + 1)

    zero = jnp.zeros_like(rhs, shape=())
    count = zero.astype(jnp.int32)
    start = _Iterate(guess, rhs, guess, zero, zero + 1.2, zero + jnp.inf, count)
    end = lax.while_loop(lambda i: (i.error > tolerance) & (i.round < most), improve, start)
    return end.trial, ~(end.error > tolerance)


@jax.custom_jvp
def _solution(system: _System, rhs: Array, p: Array) -> Array:
    """`p`, which must solve the problem, with its derivative."""
    return p


@_solution.defjvp
def _(primals: tuple[_System, Array, Array], tangents: tuple[_System, ...]) -> tuple[Array, Array]:
    system, p = primals[0], _solution(*primals)
    pressed = (p > 0).astype(p.dtype)
    unmet = jax.jvp(lambda s, rhs: rhs - s.times(p), primals[:2], tangents[:2])[1]
    tolerance = _LINEAR_TOLERANCE[p.dtype.name]
    change = lax.custom_linear_solve(
        lambda x: pressed * system.times(pressed * x) + (1 - pressed) * system.bound * x,
        pressed * unmet,
        lambda product, rhs: conjugate_gradients(
            product, lambda x: x / system.bound, rhs, tolerance, downhill=False
        ),
        symmetric=True,
    )
    return p, change


class Projected(NamedTuple):
    vel: Vec3
    stride: Vec3  # the velocity at which particles move in this substep
    pressure: Array
    status: Array


def project(
    model: SPHModel,
    index: Array,
    shore: Vec3,
    pos: Vec3,
    vel: Vec3,
    excess: Array,
    last: Array,
    dt: Array,
) -> Projected:
    """`excess` is crowding less 1, and `last` the pressure of the substep before."""
    s, system = model.structure, _System.of(model, index, shore, pos, dt)
    tolerance = s.tolerance or TOLERANCE[dt.dtype.name]
    squeeze, strain = system.squeeze(vel), last * system.give

    def solve(guess: Array, relief: Array) -> tuple[Array, tuple[Array, Vec3, Array]]:
        rhs = squeeze + jnp.minimum(excess, strain + relief)
        fixed = lax.stop_gradient((system, rhs, guess))
        p, converged = _descend(*fixed, tolerance, s.iterations or MOST_ITERATIONS)
        p = _solution(system, rhs, keep(p))
        return p, (p, vel + system.kick(p), keep(converged))

    p, v, converged = lax.scan(solve, last, jnp.array([0, _MOST_RELIEF], dt.dtype))[1]
    status = flag(Status.NOT_CONVERGED, s.iterations is None and ~jnp.all(converged))
    return Projected(Vec3(*(x[0] for x in v)), Vec3(*(x[1] for x in v)), p[0], status)
