"""The acceleration of a step, as the minimum of one strongly convex function.

    minimise  a^T M a / 2 - f^T a + sum of s(J a - target)

Newton's method with a line search finds it from a warm start. At the minimum the gradient
g(a, p) is zero for all parameters p, so da = -H^-1 (dg/dp) dp: one more linear solve gives the
derivative, in forward or reverse mode, however many iterations the minimum took.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import matmul, separately
from ..core.linalg import keep, solve_definite
from ..core.pytree import Struct
from .penalties import Penalty

_LINE_SEARCH_STEPS = 30
_LINE_SEARCH_TOLERANCE = 0.01


class Problem(Struct):
    mass: Array
    force: Array
    penalties: tuple[Penalty, ...]

    def residuals(self, qacc: Array) -> list[Array]:
        return [term.project(qacc) - term.target for term in self.penalties]

    def constraint_gradient(self, residuals: list[Array]) -> Array:
        terms = [term.lift(term.gradient(r)) for term, r in zip(self.penalties, residuals)]
        return sum(terms[1:], terms[0])

    def gradient(self, qacc: Array) -> Array:
        return matmul(self.mass, qacc) - self.force + self.constraint_gradient(self.residuals(qacc))

    def curve(self, residuals: list[Array], direction: Array) -> Array:
        """The Hessian times `direction`."""
        product = matmul(self.mass, direction)
        for term, residual in zip(self.penalties, residuals):
            product += term.lift(term.curve(residual, term.project(direction)))
        return product

    def hessian(self, residuals: list[Array]) -> Array:
        matrix = self.mass
        for term, residual in zip(self.penalties, residuals):
            matrix = term.add_hessian(matrix, residual)
        return matrix


class _Iterate(NamedTuple):
    qacc: Array
    imbalance: Array  # M a - f
    residuals: list[Array]
    gradient: Array
    unfinished: Array
    steps: Array


def _line_search(
    problem: Problem, at: _Iterate, step: Array, pushed: Array, changes: list[Array]
) -> Array:
    """The length at which the slope along `step` vanishes: Newton's method within a bracket."""
    offset, inertia = jnp.sum(step * at.imbalance), jnp.sum(step * pushed)
    enough = _LINE_SEARCH_TOLERANCE * jnp.abs(jnp.sum(step * at.gradient))

    def refine(search: tuple[Array, ...]) -> tuple[Array, ...]:
        length, low, high, _, count = search
        slope, curvature = offset + length * inertia, inertia
        for term, residual, change in zip(problem.penalties, at.residuals, changes):
            moved = residual + length * change
            slope += jnp.sum(change * term.gradient(moved))
            curvature += jnp.sum(change * term.curve(moved, change))
        low, high = jnp.where(slope < 0, length, low), jnp.where(slope < 0, high, length)
        guess = length - slope / curvature
        guess = jnp.where((guess > low) & (guess < high), guess, (low + high) / 2)
        # A slope that is only rounding noise never gets small, but the steps do.
        moving = jnp.abs(guess - length) > 4 * safe.eps(length) * length
        searching = (jnp.abs(slope) > enough) & moving & jnp.isfinite(guess)
        return jnp.where(searching, guess, length), low, high, searching, count + 1

    zero = jnp.zeros_like(offset)
    start: tuple[Array, ...] = (zero + 1, zero, zero + jnp.inf, zero == 0, zero)
    return lax.while_loop(lambda s: s[3] & (s[4] < _LINE_SEARCH_STEPS), refine, start)[0]


def _minimize(
    problem: Problem, guess: Array, iterations: int, tolerance: float
) -> tuple[Array, Array]:
    metric = 1 / jnp.diagonal(problem.mass)

    def improve(at: _Iterate) -> _Iterate:
        hessian = problem.hessian(at.residuals)
        step = -solve_definite(hessian, at.gradient)
        pushed = matmul(problem.mass, step)
        changes = [term.project(step) for term in problem.penalties]
        length = _line_search(problem, at, step, pushed, changes)
        qacc, imbalance = at.qacc + length * step, at.imbalance + length * pushed
        residuals = [r + length * change for r, change in zip(at.residuals, changes)]
        gradient = imbalance + problem.constraint_gradient(residuals)
        # Done when the unbalanced force is small beside the forces in play, or is no more than
        # rounding the acceleration would cause.
        allowed = tolerance * (jnp.abs(imbalance) + jnp.abs(problem.force))
        allowed += 4 * safe.eps(qacc) * jnp.diagonal(hessian) * jnp.abs(qacc)
        unfinished = jnp.sum(metric * gradient**2) > jnp.sum(metric * allowed**2)
        return _Iterate(qacc, imbalance, residuals, gradient, unfinished, at.steps + 1)

    imbalance, residuals = matmul(problem.mass, guess) - problem.force, problem.residuals(guess)
    gradient = imbalance + problem.constraint_gradient(residuals)
    # Carries are made from the inputs so that they vary with them under a caller's `shard_map`.
    zero = jnp.zeros_like(gradient[0])
    start = _Iterate(guess + zero, imbalance + zero, residuals, gradient, zero == 0, zero)
    end = lax.while_loop(lambda at: at.unfinished & (at.steps < iterations), improve, start)
    return end.qacc, end.unfinished.astype(guess.dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def solve(problem: Problem, guess: Array, iterations: int, tolerance: float) -> tuple[Array, Array]:
    """The minimum, and 1.0 if `iterations` ran out before it was reached, else 0.0."""
    tolerance = max(tolerance, 4 * safe.eps(guess))
    return separately(lambda p, a: _minimize(p, a, iterations, tolerance), problem, guess)


@solve.defjvp
def _solve_jvp(
    iterations: int,
    tolerance: float,
    primals: tuple[Problem, Array],
    tangents: tuple[Problem, Array],
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    problem, guess = primals
    qacc, unfinished = solve(problem, guess, iterations, tolerance)
    qacc = keep(qacc)
    _, change = jax.jvp(lambda p: p.gradient(qacc), (problem,), tangents[:1])
    residuals = problem.residuals(qacc)
    still = lax.stop_gradient((problem, residuals))
    tangent = -lax.custom_linear_solve(
        lambda x: problem.curve(residuals, x),
        change,
        lambda _, b: separately(lambda p, r, b: solve_definite(p.hessian(r), b), *still, b),
        symmetric=True,
    )
    return (qacc, unfinished), (tangent, jnp.zeros_like(unfinished))
