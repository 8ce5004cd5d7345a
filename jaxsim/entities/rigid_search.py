"""What inverse kinematics and path planning share: which joints move, and reporting a miss."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import JaxsimWarning, SceneError
from ..sim.values import as_array, count, indices, is_traced, require
from ..solvers.rigid.joint_space import Freedom
from .query import Given, Query


def _followers(entity: Any, query: Query) -> dict[int, tuple[int, int]]:
    """For each coupled joint, its row of `couplings` and its leader. Leaders come first."""
    couplings, first = entity.desc.body.couplings, query.span("couplings").start
    left = {c.follower: (first + row, c.leader) for row, c in enumerate(couplings) if c.active}
    ordered: dict[int, tuple[int, int]] = {}
    while ready := [joint for joint, (_, leader) in left.items() if leader not in left]:
        ordered |= {joint: left.pop(joint) for joint in ready}
    if len(ordered) < sum(c.active for c in couplings):
        raise SceneError(
            f"In entity {entity.name!r}, a joint follows two others, or follows itself through a "
            "circle of them. Give each coupled joint one leader in the file."
        )
    return ordered


def _warn_of_loops(entity: Any, chosen: np.ndarray) -> None:
    """A search moves the `chosen` degrees of freedom as if the entity were a tree."""
    body = entity.desc.body
    moves = np.vstack([body.topology.moves, np.zeros_like(chosen)]) & chosen  # -1 is the world
    for weld in body.welds:
        if weld.active and (moves[weld.first] != moves[weld.second]).any():
            warnings.warn(
                f"The search moves joints of {entity.name!r} that the equality {weld.name!r} ties "
                "into a loop, and does not keep it closed. Leave them out of dofs_idx_local=.",
                JaxsimWarning,
                stacklevel=5,
            )
            return


def freedom_of(
    entity: Any, query: Query, dofs_idx_local: Any, of_use: np.ndarray, limited: bool = True
) -> Freedom:
    """Those of the named degrees of freedom that are `of_use`, or lead a joint that is."""
    topology, followers = entity.desc.body.topology, _followers(entity, query)
    if is_traced(dofs_idx_local):
        raise SceneError("dofs_idx_local shapes the search, so it cannot be traced. Pass a list.")
    named = slice(None) if dofs_idx_local is None else dofs_idx_local
    named = np.isin(np.arange(topology.n_dofs), indices(named, topology.n_dofs, "dofs_idx_local"))
    of_use, start = of_use.copy(), topology.dof_start
    for joint, (_, leader) in reversed(followers.items()):
        if leader >= 0 and named[start[joint]] and not named[start[leader]]:
            raise SceneError(
                f"Joint {entity.joints[joint].name!r} follows {entity.joints[leader].name!r}. Put "
                f"that in dofs_idx_local too: it is number {start[leader]}."
            )
        if leader >= 0:
            of_use[start[leader]] |= of_use[start[joint]]
    chosen = named & of_use & ~np.isin(topology.dof_joint, list(followers))
    moving, following = set(topology.dof_joint[chosen].tolist()), []
    for joint, (row, leader) in followers.items():
        if leader in moving:
            moving.add(joint)
            following.append((row, joint, leader))
    _warn_of_loops(entity, chosen)
    q, dof = (query.span(kind).start for kind in ("qs", "dofs"))
    dofs = tuple(np.flatnonzero(chosen).tolist())
    return Freedom(topology, q, dof, dofs, tuple(following), bool(limited))


def seed_of(seed: Any) -> Given:
    if is_traced(seed):
        return Given(jnp.asarray(seed).astype(jnp.uint32).reshape(()), 0)
    seed = seed.item() if isinstance(seed, Array) and not seed.ndim else seed
    return Given(jnp.uint32(count(0 if seed is None else seed, "seed", 0) % 2**32), 0)


def setting(query: Query, value: Any, what: str, sign: str) -> Given:
    require(as_array(value, float, what), what, sign=sign)
    return query.given(value, (), what)


def warn_unless(succeeded: Array, message: Callable[..., str], *details: Any) -> None:
    """Warn with `message(succeeded, *details)` if any is false. Under `jit`, as it runs."""

    def warn(*values: Any) -> None:
        if not np.all(values[0]):
            warnings.warn(message(*map(np.asarray, values)), JaxsimWarning, stacklevel=4)

    values = jax.lax.stop_gradient((succeeded, *details))
    if is_traced(values):
        jax.lax.cond(jnp.all(succeeded), lambda: None, lambda: jax.debug.callback(warn, *values))
    else:
        warn(*values)
