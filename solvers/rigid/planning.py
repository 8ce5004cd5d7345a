"""A path of the joints that is free of collisions, as waypoints."""

import enum
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import separately, where
from ..core.pytree import Static
from . import coordinates, rrt_connect
from .free_space import NARROW, FreeSpace, Movers
from .joint_space import JointSpace
from .model import RigidModel
from .rrt_connect import Path
from .state import RigidSolverState

TOUCH = 1e-3
"""Contacts sink in. At the start or the goal, only a deeper overlap is a collision, in metres."""

PLAY = 5e-3
"""How far the goal may be from what limits, couplings and held joints allow, in rad or m."""


class Outcome(enum.IntEnum):
    FOUND = 0
    GOAL_MOVES_HELD_JOINT = 1
    GOAL_BEYOND_LIMITS = 2
    START_COLLIDES = 3
    GOAL_COLLIDES = 4
    NO_PATH = 5
    TOO_FEW_WAYPOINTS = 6


class Request(Static):
    movers: Movers
    num_waypoints: int
    max_nodes: int
    smooth_path: bool


class Verdict(NamedTuple):
    outcome: Array
    culprit: Array  # the degree of freedom, the row of `Movers.pairs`, or the count of corners
    amount: Array  # of the excess or the overlap


def _checked(
    space: FreeSpace, ends: Array, asked: Array, margin: Array
) -> tuple[FreeSpace, Verdict]:
    """The room to keep is `margin`, but within the robot, and for pairs with less at an end."""
    joints = space.joints
    unmet = jnp.abs(coordinates.difference(joints.freedom.topology, asked, ends[1]))
    excess = jax.vmap(joints.excess)(ends)
    faults = [
        (Outcome.GOAL_MOVES_HELD_JOINT, unmet, PLAY),
        (Outcome.GOAL_BEYOND_LIMITS, excess[1], PLAY),
    ]
    space = space.replace(beyond_limits=jnp.max(excess) + 64 * safe.eps(excess))
    if len(space.movers.pairs):
        gaps = lax.map(lambda q: space.gaps(q, margin + 2 * NARROW), ends)
        faults += [
            (Outcome.START_COLLIDES, -gaps[0], TOUCH),
            (Outcome.GOAL_COLLIDES, -gaps[1], TOUCH),
        ]
        room = jnp.where(space.movers.is_own, 0, margin)
        space = space.replace(floor=jnp.minimum(room, jnp.min(gaps, axis=0) - 2 * NARROW))
    verdict = Verdict(jnp.int32(Outcome.FOUND), jnp.int32(0), jnp.zeros_like(margin))
    for outcome, amounts, allowed in reversed(faults):
        worst = Verdict(jnp.int32(outcome), jnp.argmax(amounts).astype(jnp.int32), jnp.max(amounts))
        verdict = where(worst.amount <= allowed, verdict, worst)
    return space, verdict


def _search(
    request: Request,
    model: RigidModel,
    state: RigidSolverState,
    ends: Array,
    asked: Array,
    margin: Array,
    seed: Array,
) -> tuple[Path, Verdict]:
    space, verdict = _checked(FreeSpace.of(request.movers, model, state), ends, asked, margin)
    (start, goal), keys = ends, jax.random.split(jax.random.key(seed))
    sound = verdict.outcome == Outcome.FOUND.value
    stays = Path(jnp.tile(start, (request.max_nodes, 1)), jnp.int32(1))

    def search() -> tuple[Path, Array]:
        path, found = rrt_connect.find(space, start, goal, keys[0], request.max_nodes)
        path = where(found, path, stays)
        return rrt_connect.shortened(space, path, keys[1]) if request.smooth_path else path, found

    path, found = lax.cond(sound, search, lambda: (stays, sound))
    outcome = jnp.where(
        path.last < request.num_waypoints, Outcome.FOUND.value, Outcome.TOO_FEW_WAYPOINTS.value
    )
    outcome = jnp.where(found, outcome, Outcome.NO_PATH.value).astype(jnp.int32)
    verdict = where(sound, Verdict(outcome, path.last + 1, verdict.amount), verdict)
    return where(verdict.outcome == Outcome.FOUND.value, path, stays), verdict


def _waypoints(joints: JointSpace, path: Path, count: int) -> Array:
    """About evenly spaced. Each corner is one, so that lines between them cut no corner."""
    lengths = lax.stop_gradient(path.lengths(joints))
    corners = jnp.arange(len(lengths), dtype=jnp.int32)
    shares = jnp.where(corners < path.last, safe.divide(lengths, lengths[-1]), 1.0)
    spare = (count - 1 - path.last).astype(shares.dtype)
    places = corners + jnp.round(shares * spare).astype(jnp.int32)

    def waypoint(k: Array) -> Array:
        line = jnp.minimum(jnp.sum(places[1:] <= k, dtype=jnp.int32), path.last - 1)
        done, steps = (x.astype(shares.dtype) for x in (k - places[line], jnp.diff(places)[line]))
        return path.at(joints, line, done / steps)

    return jax.vmap(waypoint)(jnp.arange(count, dtype=jnp.int32))


def plan(
    request: Request,
    model: RigidModel,
    state: RigidSolverState,
    asked: Array,
    start: Array | None,
    margin: Array,
    seed: Array,
) -> tuple[Array, Verdict]:
    """(waypoints, qs), which all stay at the start if no path is found.

    Its derivative is that of moving its two ends, while the corners between them stay.
    """
    freedom = request.movers.freedom
    joints = JointSpace.of(freedom, model)
    start = joints.coupled(state.qpos[freedom.qs] if start is None else start)
    goal = joints.coupled(jnp.where(freedom.is_chosen_q, asked, start))
    given = lax.stop_gradient((model, state, jnp.stack([start, goal]), asked, margin, seed))
    path, verdict = separately(functools.partial(_search, request), *given)
    end = jnp.where(verdict.outcome == Outcome.FOUND.value, goal, start)
    corners = jnp.where(
        freedom.is_chosen_q[None], path.corners[: request.num_waypoints], start[None]
    )
    path = Path(corners.at[0].set(start).at[path.last].set(end), path.last)
    return _waypoints(joints, path, request.num_waypoints), verdict
