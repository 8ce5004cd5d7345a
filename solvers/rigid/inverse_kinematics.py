"""Inverse kinematics: Levenberg-Marquardt within joint limits, with random restarts.

It minimises |r(q)|^2, where r lists how far some links are from their targets, in metres and
radians. A step solves (J^T J + lambda) d = -J^T r among the directions that no limit stops. The
damping lambda grows with |r|^2 (Sugihara, 2011), which calms it if a target is out of reach.

The derivative comes from the implicit function theorem, and is that of a call which starts at the
solution. Where the targets are met, r = 0 stays so, by the least motion: dq = -J^+ dr. Elsewhere
the gradient g = J^T r stays zero: dq = -H^+ dg. A joint on its limit stays there.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import matmul, separately, where
from ..core.linalg import keep, pseudo_inverse, solve_definite
from ..core.pytree import Static
from ..core.vector import Quat, Vec3
from . import coordinates
from .joint_space import Freedom, JointSpace
from .kinematics import link_poses
from .model import RigidModel
from .state import RigidSolverState

_LEAST_CAUTION, _FIRST_CAUTION = 0.01, 0.1  # lambda over |r|^2
_BETTER = 0.99  # a restart that misses too must come this much nearer, to replace an earlier one


class Task(Static):
    freedom: Freedom
    links: tuple[int, ...]
    wanted: tuple[tuple[bool, ...], ...]  # for each link: x, y and z; then its three axes
    max_samples: int
    max_solver_iters: int

    @property
    def axes(self) -> np.ndarray:
        return np.array(self.wanted)[:, 3:]

    @property
    def rows(self) -> np.ndarray:
        """(links, 6): the errors that count. To align one axis is to turn about the other two."""
        every = self.axes.all(axis=1, keepdims=True)
        turns = self.axes.any(axis=1, keepdims=True) & (~self.axes | every)
        return np.concatenate([np.array(self.wanted)[:, :3], turns], axis=1)


class Targets(NamedTuple):
    pos: Array  # (links, 3) in the world
    quat: Array  # (links, 4)
    point: Array  # (links, 3) that is to be at `pos`, in the link's frame


class Settings(NamedTuple):
    pos_tol: Array
    rot_tol: Array
    damping: Array
    max_step_size: Array


class _Problem(NamedTuple):
    model: RigidModel
    qpos: Array  # of the whole scene, with the first guess
    mounts: Array
    targets: Targets
    settings: Settings
    seed: Array


class _Guess(NamedTuple):
    q: Array
    residual: Array
    jacobian: Array
    cost: Array  # infinite beyond a limit
    reached: Array


def _errors(task: Task, problem: _Problem, q: Array) -> Array:
    """(links, 6): the way to each target, and the turn to it in the target's own axes."""
    poses = link_poses(problem.model, problem.qpos.at[task.freedom.qs].set(q), problem.mounts)
    pose, targets = jax.tree.map(lambda x: x[np.array(task.links)], poses), problem.targets
    turn = Quat.of(targets.quat).normalized().inverse() @ pose.quat
    if (single := task.axes.sum(axis=1) == 1).any():
        axis = Vec3.of(np.eye(3, dtype=q.dtype)[task.axes.argmax(axis=1)])
        now = turn.rotate(axis)
        halfway = (axis + now).direction(axis.perpendiculars()[0], safe.eps(q) ** 0.5)
        turn = where(single, Quat(axis.dot(halfway), axis.cross(halfway)), turn)
    way = targets.pos - pose.apply(Vec3.of(targets.point)).array()
    return jnp.where(task.rows, jnp.concatenate([way, -turn.log().array()], axis=1), 0.0)


def _is_reached(errors: Array, settings: Settings) -> Array:
    way, turn = (jnp.sum(part**2, axis=1) for part in (errors[:, :3], errors[:, 3:]))
    return jnp.all((way <= settings.pos_tol**2) & (turn <= settings.rot_tol**2))


def _residual(task: Task, problem: _Problem, q: Array, step: Array) -> Array:
    """r after a step of the chosen degrees of freedom."""
    space = JointSpace.of(task.freedom, problem.model)
    whole = jnp.zeros_like(space.lower).at[np.array(task.freedom.chosen)].set(step)
    return _errors(task, problem, space.moved(q, whole)).ravel()


def _evaluate(task: Task, problem: _Problem, space: JointSpace, q: Array) -> _Guess:
    chosen = np.array(task.freedom.chosen)
    jacobian, residual = jax.jacfwd(
        lambda step: (_residual(task, problem, q, step),) * 2, has_aux=True
    )(jnp.zeros(len(chosen), q.dtype))
    jacobian = jnp.zeros((len(residual), len(space.lower)), q.dtype).at[:, chosen].set(jacobian)
    within = space.excess(q) <= 64 * safe.eps(q)
    reached = within & _is_reached(residual.reshape(-1, 6), problem.settings)
    return _Guess(q, residual, jacobian, jnp.where(within, jnp.sum(residual**2), jnp.inf), reached)


def _improved(space: JointSpace, settings: Settings, guess: _Guess, caution: Array) -> Array:
    descent = -matmul(guess.residual, guess.jacobian)
    free = space.unblocked(guess.q, descent)
    jacobian = matmul(guess.jacobian, free)
    curvature = matmul(jacobian.T, jacobian)
    damping = settings.damping**2 + caution * jnp.sum(guess.residual**2)
    damping += 4 * safe.eps(damping) * (jnp.trace(curvature) + 1)
    step = solve_definite(
        curvature + damping * jnp.eye(len(free), dtype=free.dtype), matmul(free, descent)
    )
    step *= safe.share_within(settings.max_step_size, jnp.max(jnp.abs(step)))
    return space.clamped(space.moved(guess.q, step))


class _Search(NamedTuple):
    rounds: Array
    guess: _Guess  # the best of this sample
    caution: Array
    best: _Guess  # of all samples


def _search(task: Task, problem: _Problem) -> tuple[Array, Array]:
    """One loop runs over samples and their iterations, so the kinematics compile once."""
    space, period = JointSpace.of(task.freedom, problem.model), task.max_solver_iters + 1
    first, key = space.clamped(problem.qpos[task.freedom.qs]), jax.random.key(problem.seed)

    def iterate(old: _Search) -> _Search:
        begins = old.rounds % period == 0
        q = lax.cond(
            begins,
            lambda: jnp.where(
                old.rounds == 0,
                first,
                space.sample(jax.random.fold_in(key, old.rounds), first, 0.0),
            ),
            lambda: _improved(space, problem.settings, old.guess, old.caution),
        )
        trial = _evaluate(task, problem, space, q)
        accepted = begins | trial.reached | (trial.cost <= old.guess.cost)
        caution = jnp.where(accepted, jnp.maximum(old.caution / 3, _LEAST_CAUTION), old.caution * 5)
        guess = where(accepted, trial, old.guess)
        leads = jnp.all(old.best.q == old.guess.q) & ~begins
        replaces = (
            (old.rounds == 0) | leads | guess.reached | (guess.cost < _BETTER * old.best.cost)
        )
        caution = jnp.where(begins, _FIRST_CAUTION, jnp.minimum(caution, 1 / safe.eps(q)))
        return _Search(old.rounds + 1, guess, caution, where(replaces, guess, old.best))

    zero, rows = jnp.zeros_like(first[0]), task.rows.size
    blank = _Guess(
        first, jnp.tile(zero, rows), jnp.tile(zero, (rows, len(space.lower))), zero, zero > 0
    )
    best = lax.while_loop(
        lambda s: ~s.best.reached & (s.rounds < period * task.max_samples),
        iterate,
        _Search(jnp.int32(0), blank, zero, blank),
    ).best
    return best.q, best.reached


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solution(task: Task, problem: _Problem) -> tuple[Array, Array]:
    """The positions, and 1 if they meet the targets, or else 0."""
    q, reached = separately(functools.partial(_search, task), problem)
    return q, reached.astype(q.dtype)


@_solution.defjvp
def _(task: Task, primals: Any, tangents: Any) -> Any:
    (problem,), freedom, chosen = primals, task.freedom, np.array(task.freedom.chosen)
    q, reached = map(keep, _solution(task, problem))
    space, zero = JointSpace.of(freedom, problem.model), jnp.zeros(len(chosen), q.dtype)
    free = space.unblocked(q, None)

    def carried(changed: _Problem) -> Array:
        """The solution as the first guess and the limits take it along."""
        new = JointSpace.of(freedom, changed.model)
        both = (changed.qpos[freedom.qs], problem.qpos[freedom.qs])
        shift = coordinates.difference(freedom.topology, *both)
        shift = jnp.where(freedom.is_chosen, matmul(free, shift), shift)
        return new.moved(q, shift + space.dragged(q, new))

    def residual(changed: _Problem, step: Array) -> Array:
        return _residual(task, changed, carried(changed), step)

    def conditions(changed: _Problem, step: Array) -> tuple[Array, Array]:
        r, pull_back = jax.vjp(functools.partial(residual, changed), step)
        return r, pull_back(r)[0]

    own, tolerance = free[np.ix_(chosen, chosen)], safe.eps(q) ** (2 / 3)
    jacobian, hessian = jax.jacfwd(conditions, argnums=1)(problem, zero)
    (dr, dg), dq = jax.jvp(lambda p: (conditions(p, zero), carried(p)), primals, tangents)[1]
    by_residual = pseudo_inverse(matmul(jacobian, own), tolerance)
    by_gradient = pseudo_inverse(matmul(own, matmul(hessian, own)), tolerance)
    step = -jnp.where(reached > 0, matmul(by_residual, dr), matmul(by_gradient, dg))
    whole = jnp.zeros_like(space.lower).at[chosen].add(step)
    dq += jax.jvp(lambda s: space.moved(q, s), (jnp.zeros_like(space.lower),), (whole,))[1]
    return (q, reached), (dq, jnp.zeros_like(reached))


def solve(
    task: Task,
    model: RigidModel,
    state: RigidSolverState,
    targets: list[Targets],
    guess: Array | None,
    settings: Settings,
    seed: Array,
) -> tuple[Array, Array, Array]:
    """The entity's `qpos`; (links, 6) the way and the turn left, in the world; and success."""
    qpos = state.qpos if guess is None else state.qpos.at[task.freedom.qs].set(guess)
    stacked = jax.tree.map(lambda *rows: jnp.stack(rows), *targets)
    problem = _Problem(model, qpos, state.mounts, stacked, settings, seed)
    q, reached = _solution(task, problem)
    errors = _errors(task, problem, q)
    turn = Quat.of(stacked.quat).normalized().rotate(Vec3.of(errors[:, 3:])).array()
    return q, errors.at[:, 3:].set(turn), reached > 0
