"""The acceleration of a step, as the minimum of one strongly convex function.

    minimise  a^T M a / 2 - f^T a + sum of s(J a - target)

Newton's method with a line search finds it from a warm start. At the minimum the gradient
g(a, p) is zero for all parameters p, so da = -H^-1 (dg/dp) dp: one more linear solve gives the
derivative, in forward or reverse mode, however many iterations the minimum took.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, one_by_one, separately
from ..core.blocks import Blocks
from ..core.compaction import select
from ..core.krylov import conjugate_gradients
from ..core.linalg import keep
from ..core.pytree import Struct
from .penalties import ContactPenalty, Penalty

_LINE_SEARCH_STEPS = 30
_LINE_SEARCH_TOLERANCE = 0.01
# The parts of the contact buffer that a linear solve is compiled for. A pile uses about a fifth.
_SHARES = (1 / 8, 3 / 16, 1 / 4, 3 / 8, 1)
_FRONT = 32  # slots, which a robot's contacts seldom pass
_SLACK = 1000  # times the tolerance, for an estimate
_FORCING = 0.1  # by how much conjugate gradients reduce the residual of a Newton step


class Budget(NamedTuple):
    iterations: int
    tolerance: float


class Start(NamedTuple):
    qacc: Array
    solved_before: Array | None = None  # nonzero if it solved a like problem, and so may stand
    is_estimate: Array | None = None  # nonzero if a later solve only takes its bounds from this one


class Problem(Struct):
    mass: Blocks
    force: Array
    penalties: tuple[Penalty, ...]

    def residuals(self, qacc: Array) -> list[Array]:
        return [term.project(qacc) - term.target for term in self.penalties]

    def constraint_gradient(self, residuals: list[Array]) -> Array:
        terms = [term.lift(term.gradient(r)) for term, r in zip(self.penalties, residuals)]
        return sum(terms[1:], terms[0])

    def gradient(self, qacc: Array) -> Array:
        return self.mass @ qacc - self.force + self.constraint_gradient(self.residuals(qacc))

    def curvatures(self, residuals: list[Array]) -> list[Any]:
        return [term.curvature(r) for term, r in zip(self.penalties, residuals)]

    def curve(self, curvatures: list[Any], direction: Array) -> Array:
        """The Hessian times `direction`."""
        product = self.mass @ direction
        for term, curvature in zip(self.penalties, curvatures):
            product += term.lift(term.apply(curvature, term.project(direction)))
        return product

    def solve_linear(
        self, curvatures: list[Any], rhs: Array, tolerance: float
    ) -> tuple[Array, Array]:
        """H^-1 rhs, and the diagonal of H.

        Contacts between trees lie outside the blocks. Conjugate gradients then take them in, with
        the blocks as the preconditioner, at a cost that follows the count of contacts.
        """
        last = self.penalties[-1]
        if self.mass.partition.is_whole or not isinstance(last, ContactPenalty) or not one_by_one():
            return self._solve_linear(curvatures, rhs, tolerance)

        # Most slots are empty, or hold a contact that does not push. Those are left out.
        acts = last.acts(curvatures[-1])
        sizes = [math.ceil(len(acts) * share) for share in _SHARES]
        order, filled, _ = select(acts, len(acts))

        def among(size: int) -> tuple[Array, Array]:
            term, curvature = last.among(curvatures[-1], order[:size], filled[:size])
            smaller = self.replace(penalties=(*self.penalties[:-1], term))
            return smaller._solve_linear([*curvatures[:-1], curvature], rhs, tolerance)

        branch = jnp.sum(jnp.sum(acts) > jnp.array(sizes[:-1]))
        return lax.switch(branch, [functools.partial(among, size) for size in sizes])

    def _solve_linear(
        self, curvatures: list[Any], rhs: Array, tolerance: float
    ) -> tuple[Array, Array]:
        hessian = self.mass
        for term, curvature in zip(self.penalties, curvatures):
            hessian = term.add_hessian(hessian, curvature)
        if hessian.partition.is_whole:
            return hessian.solve(rhs), hessian.diagonal()
        multiply = functools.partial(self.curve, [materialize(c) for c in curvatures])
        inverse = hessian.inverse()
        step = conjugate_gradients(multiply, inverse.__matmul__, rhs, tolerance, downhill=True)
        return step, hessian.diagonal()


class _Iterate(NamedTuple):
    qacc: Array
    imbalance: Array  # M a - f
    residuals: list[Array]
    guides: list[Any]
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
            curvature += jnp.sum(change * term.apply(term.curvature(moved), change))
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


def _minimize(problem: Problem, start: Start, budget: Budget) -> tuple[Array, Array]:
    metric, terms = 1 / problem.mass.diagonal(), problem.penalties
    tolerance: Array | float = max(budget.tolerance, 4 * safe.eps(metric))
    if start.is_estimate is not None and not problem.mass.partition.is_whole:
        tolerance *= 1 + _SLACK * start.is_estimate  # with a dense factor, the last digits are free

    def is_unfinished(imbalance: Array, gradient: Array, rounding: Array | float) -> Array:
        """Until the unbalanced force is small beside the forces in play, or is only rounding."""
        allowed = tolerance * (jnp.abs(imbalance) + jnp.abs(problem.force)) + rounding
        return jnp.sum(metric * gradient**2) > jnp.sum(metric * allowed**2)

    def improve(at: _Iterate) -> _Iterate:
        curvatures = [t.guided(r, guide) for t, r, guide in zip(terms, at.residuals, at.guides)]
        step, diagonal = problem.solve_linear(curvatures, -at.gradient, _FORCING)
        pushed, changes = problem.mass @ step, [term.project(step) for term in terms]
        guides = [t.follow(*x) for t, *x in zip(terms, at.residuals, changes, curvatures)]
        length = _line_search(problem, at, step, pushed, changes)
        qacc, imbalance = at.qacc + length * step, at.imbalance + length * pushed
        residuals = [r + length * change for r, change in zip(at.residuals, changes)]
        gradient = imbalance + problem.constraint_gradient(residuals)
        rounding = diagonal * jnp.abs(qacc)
        # A wedged body, or a loop that cannot close, sums large forces that cancel.
        for term, curvature, r in zip(terms, curvatures, residuals):
            if isinstance(term, ContactPenalty):
                strain = term.largest_strain(r)
            else:
                strain = jnp.max(r * term.apply(curvature, r), initial=0)
            rounding += jnp.sqrt(diagonal * strain)
        rounding *= 4 * safe.eps(qacc)
        unfinished = is_unfinished(imbalance, gradient, rounding)
        return _Iterate(qacc, imbalance, residuals, guides, gradient, unfinished, at.steps + 1)

    imbalance, residuals = problem.mass @ start.qacc - problem.force, problem.residuals(start.qacc)
    gradient = imbalance + problem.constraint_gradient(residuals)
    guides = [t.follow(r, 0 * r, t.curvature(r)) for t, r in zip(terms, residuals)]
    # Carries are made from the inputs so that they vary with them under a caller's `shard_map`.
    zero = jnp.zeros_like(gradient[0])
    unfinished = zero == 0
    if start.solved_before is not None:
        unfinished = (start.solved_before == 0) | is_unfinished(imbalance, gradient, 0.0)
    first = _Iterate(
        start.qacc + zero, imbalance + zero, residuals, guides, gradient, unfinished, zero
    )
    end = lax.while_loop(lambda at: at.unfinished & (at.steps < budget.iterations), improve, first)
    return end.qacc, end.unfinished.astype(zero.dtype)


def _minimize_filled(problem: Problem, start: Start, budget: Budget) -> tuple[Array, Array]:
    """A long buffer of contacts is mostly empty, and then only its front is worked on."""
    *others, last = problem.penalties
    may_branch = problem.mass.partition.is_whole and one_by_one()
    if not (may_branch and isinstance(last, ContactPenalty) and len(last.weight) > 2 * _FRONT):
        return _minimize(problem, start, budget)
    return lax.cond(
        last.count() <= _FRONT,
        lambda: _minimize(problem.replace(penalties=(*others, last.first(_FRONT))), start, budget),
        lambda: _minimize(problem, start, budget),
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def solve(problem: Problem, start: Start, budget: Budget) -> tuple[Array, Array]:
    """The minimum, and 1.0 if the iterations ran out before it was reached, else 0.0."""
    return separately(lambda p, s: _minimize_filled(p, s, budget), problem, start)


@solve.defjvp
def _solve_jvp(
    budget: Budget, primals: tuple[Problem, Start], tangents: tuple[Problem, Start]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    problem, start = primals
    qacc, unfinished = keep(solve(problem, start, budget))
    _, change = jax.jvp(lambda p: p.gradient(qacc), (problem,), tangents[:1])
    curvatures = problem.curvatures(problem.residuals(qacc))
    still, tolerance = lax.stop_gradient((problem, curvatures)), budget.tolerance
    tangent = -lax.custom_linear_solve(
        lambda x: problem.curve(curvatures, x),
        change,
        lambda _, b: separately(lambda p, c, b: p.solve_linear(c, b, tolerance)[0], *still, b),
        symmetric=True,
    )
    return (qacc, unfinished), (tangent, jnp.zeros_like(unfinished))
