"""The iterative linear quadratic regulator, with bounds as in Tassa, Mansard and Todorov (2014).

Row k takes the state x to x' = A x + B u, and costs l(x', u). With z = (x', u) = M (x, u), the cost
to go has the Hessian M^T (l_zz + V_xx) M, with no negative curvature in l_zz. The gradient of l is
taken through the step, so it is right for a cost on forces too, which the tangent space lacks.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..errors import SceneError
from ..sim.batching import Devices, over_tiles
from ..sim.model import Model
from ..sim.rollout import scan
from ..sim.state import SimState
from ..sim.tangent import TangentSpace, held
from ..sim.trees import broadcast
from ..sim.values import as_array, count, require
from ..solvers.core.arrays import matmul, separately
from ..solvers.core.linalg import solve_square
from .problem import Feedback, Problem, corrected
from .solving import Search, Trial, by_start

_MOST_SIZE = 1500  # of the tangent space; the matrices are dense
_BOX_PASSES = 6


class _Path(NamedTuple):
    before: SimState  # stacked: the state to which each row is applied
    controls: Array
    cost: Array


def box_step(hessian: Array, slope: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """The least of a convex quadratic in a box round 0, by projected Newton; and what is free."""
    shares = 0.3 ** jnp.arange(6, dtype=slope.dtype)[:, None]

    def free_at(x: Array) -> tuple[Array, Array]:
        push = slope + matmul(hessian, x)
        return push, ~(((x <= lower) & (push > 0)) | ((x >= upper) & (push < 0)))

    def newton(_: int, x: Array) -> Array:
        push, free = free_at(x)
        way = _solve_among(free, hessian, push[:, None])[:, 0]
        tried = jnp.vstack([x, jnp.clip(x[None] - shares * way[None], lower[None], upper[None])])
        return tried[
            jnp.argmin(jnp.sum(tried * (slope[None] + matmul(tried, hessian) / 2), axis=1))
        ]

    x = lax.fori_loop(0, _BOX_PASSES, newton, jnp.zeros_like(slope))
    return x, free_at(x)[1]


def _solve_among(free: Array, hessian: Array, right: Array) -> Array:
    own = jnp.where(free[:, None] & free[None], hessian, jnp.eye(len(free), dtype=hessian.dtype))
    return solve_square(own, jnp.where(free[:, None], right, 0))


@dataclasses.dataclass(frozen=True, kw_only=True)
class ILQR:
    """Second-order steps with feedback. It suits few degrees of freedom and little contact.

    Attributes:
        damping: At first, what is added to the Hessian by the controls, in units of half of each
            one's range. It falls after a step that helps, and rises after one that does not.
        step_sizes: How many lengths of step are tried at once, each half the one before.
    """

    damping: float = 1e-2
    step_sizes: int = 7

    def __post_init__(self) -> None:
        require(as_array(self.damping, float, "damping"), "damping", sign="positive")
        count(self.step_sizes, "step_sizes", 1)

    def search(self, problem: Problem, shape: tuple[int, ...], devices: Devices) -> Search:
        model, dtype = problem.model, problem.start.time.dtype
        space, (starts, horizon, m) = TangentSpace(model, problem.start), shape
        (lower, upper, unit), n = problem.limits(m), space.size
        if n > _MOST_SIZE:
            raise SceneError(
                f"The state has {n:,} coordinates, and ILQR holds dense matrices of at most "
                f"{_MOST_SIZE:,}. Use Shooting."
            )
        shares = np.append(0.5 ** np.arange(self.step_sizes), 0).astype(dtype)

        def local(row: tuple[SimState, Array, Array]) -> Any:
            state, u, is_last = row

            def costs(after: SimState, u: Array) -> Array:
                ending = jnp.where(is_last, problem.end_cost(model, after), 0)
                return problem.stage_cost(model, after, u) + ending

            def stepped(z: Array) -> tuple[Array, SimState]:
                after = held(
                    model, space.add(state, z[:n]), u + z[n:], problem.control, problem.hold
                )
                moved = space.difference(after, lax.stop_gradient(after))
                return jnp.hstack([moved, z[n:], costs(after, u + z[n:])]), after

            zero = jnp.zeros(n + m, dtype)
            slopes, after = jax.jacfwd(stepped, has_aux=True)(zero)
            curve = jax.hessian(lambda z: costs(space.add(after, z[:n]), u + z[n:]))(zero)
            values, axes = separately(jnp.linalg.eigh, curve)
            return slopes[:-1], slopes[-1], matmul(axes * jnp.maximum(values, 0)[None], axes.T)

        def gains(path: _Path, damping: Array) -> tuple[Array, Array]:
            is_last = np.arange(horizon) == horizon - 1
            terms = over_tiles(local, (path.before, path.controls, jnp.asarray(is_last)))
            value = jnp.zeros(n, dtype), jnp.zeros((n, n), dtype)

            def back(value: tuple[Array, Array], row: Any) -> Any:
                (matrix, slope, curve), u = row
                q = slope + matmul(value[0], matrix[:n])
                big = matmul(matrix.T, matmul(curve.at[:n, :n].add(value[1]), matrix))
                damped = big[n:, n:] + jnp.diag(damping / unit**2)
                change, free = box_step(damped, q[n:], lower - u, upper - u)
                gain = -_solve_among(free, damped, big[n:, :n])
                both = jnp.vstack([jnp.eye(n, dtype=dtype), gain])
                v, vv = (
                    matmul(q + matmul(big[:, n:], change), both),
                    matmul(both.T, matmul(big, both)),
                )
                return (v, (vv + vv.T) / 2), (change, gain)

            found = lax.scan(back, value, (terms, path.controls), reverse=True)[1]
            return found[0], found[1]

        def forward(path: _Path, change: Array, gain: Array) -> _Path:
            """For each start, the best over the lengths of step. The last of those is none."""

            def body(model: Model, carry: Any, k: Array) -> Any:
                state, start, share = carry
                u, du, row = jax.tree.map(
                    lambda x: x[start, k], (path.controls, change, Feedback(path.before, gain))
                )
                u = corrected(space, (lower, upper), state, u + share * du, row)
                after, cost = problem.advance(model, state, u)
                return (after, start, share), (state, u, cost)

            size = starts * len(shares)
            owners = np.arange(starts, dtype=np.int32).repeat(len(shares))
            carry = broadcast(problem.start, size), owners, np.tile(shares, starts)
            rows = np.arange(horizon, dtype=np.int32)[:, None].repeat(size, axis=1)
            (final, *_), (*tried, costs) = scan(body, model, carry, rows, devices=devices)
            totals = problem.total(final, costs).reshape(starts, -1)
            best = totals.argmin(axis=1) + len(shares) * jnp.arange(starts)
            before, controls = jax.tree.map(lambda x: x.swapaxes(0, 1)[best], tried)
            return _Path(before, controls, totals.min(axis=1))

        def begin(controls: Array) -> Any:
            """The first iteration has no gains, and so only rolls the guess out."""
            before = jax.tree.map(
                lambda x: jnp.broadcast_to(x, (*shape[:2], *x.shape)), problem.start
            )
            path = _Path(before, controls, jnp.full(starts, jnp.inf, dtype))
            damping = jnp.full(starts, self.damping, dtype)
            return path, damping, damping

        def improve(carry: Any, _: Array) -> tuple[Any, Trial]:
            path, damping, least = carry
            found = lax.map(lambda own: gains(*own), (path, damping))
            is_known = jnp.isfinite(path.cost)
            has_gains = jnp.isfinite(found[0].sum(axis=(1, 2)) + found[1].sum(axis=(1, 2, 3)))
            found = by_start(is_known & has_gains, found, jax.tree.map(jnp.zeros_like, found))
            new, feedback = forward(path, *found), Feedback(path.before, found[1])
            helped = new.cost < path.cost
            fallback = path._replace(controls=jnp.clip(path.controls / 2, lower, upper))
            path = by_start(helped, new, by_start(is_known, path, fallback))
            damping = jnp.clip(jnp.where(helped, damping / 3, damping * 10), 1e-8, 1e10)
            trial = Trial(path.controls, path.cost, is_known & ~has_gains, feedback)
            return (path, damping, jnp.minimum(least, damping)), trial

        def undamped(carry: Any) -> Any:
            """Once no step helps, the damping grows and spoils the gains. So take its least."""
            path, _, least = carry
            return path, least, least

        return Search(begin, improve, len(shares) + 1, undamped)
