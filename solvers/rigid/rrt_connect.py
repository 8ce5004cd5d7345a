"""RRT-Connect (Kuffner and LaValle, 2000), and shortening its path by random shortcuts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import where
from .free_space import FreeSpace
from .joint_space import JointSpace

_REACH = 1.5  # rad or m: the longest branch toward a random position
_LEAST_BRANCH = 0.01
_KEPT = 0.8  # of a motion that met something, so that its end has room to branch from
_TRIES = 4  # for each node there is room for
_SHORTCUTS, _PRUNINGS = 60, 30


class Path(NamedTuple):
    """Straight lines from corner to corner. Rows past the last corner mean nothing."""

    corners: Array  # (room, qs)
    last: Array

    def lengths(self, joints: JointSpace) -> Array:
        """(room,): the way along it to each corner."""
        steps = jax.vmap(joints.difference)(self.corners[1:], self.corners[:-1])
        used = jnp.arange(len(steps), dtype=jnp.int32) < self.last
        return jnp.cumulative_sum(jnp.where(used, _norm(steps), 0.0), include_initial=True)

    def at(self, joints: JointSpace, line: Array, share: Array) -> Array:
        start, end = self.corners[line], self.corners[line + 1]
        return jnp.where(share < 1, joints.moved(start, joints.difference(end, start) * share), end)


class _Forest(NamedTuple):
    """Node 0 is the start and node 1 the goal. Each is the root of the tree of its number."""

    nodes: Array
    parent: Array
    tree: Array  # -1 where there is no node yet
    newest: Array
    connecting: Array  # the other tree now reaches for the newest node
    tries: Array
    met: Array  # the node of the other tree that got there, or -1


def _norm(steps: Array) -> Array:
    return safe.sqrt(jnp.sum(steps**2, axis=-1))


def _grow(space: FreeSpace, start: Array, goal: Array, key: Array, room: int) -> _Forest:
    joints = space.joints
    whole = joints.difference(goal, start)
    middle, travel = (
        joints.moved(start, whole / 2),
        jnp.abs(whole) / 2 + jnp.maximum(_norm(whole), 1),
    )

    def branch(old: _Forest) -> _Forest:
        smaller = (jnp.sum(old.tree == 1) < jnp.sum(old.tree == 0)).astype(jnp.int32)
        tree = jnp.where(old.connecting, 1 - old.tree[old.newest], smaller)
        random = joints.sample(jax.random.fold_in(key, old.tries), middle, travel)
        target = jnp.where(old.connecting, old.nodes[old.newest], random)
        ways = jax.vmap(joints.difference, (None, 0))(target, old.nodes)
        near = jnp.argmin(jnp.where(old.tree == tree, _norm(ways), jnp.inf)).astype(jnp.int32)
        source, way = old.nodes[near], ways[near]
        way *= jnp.where(old.connecting, 1.0, _REACH / jnp.maximum(_norm(way), _REACH))
        free = space.advance(source, joints.moved(source, way))
        meets = old.connecting & (free >= 1)
        way *= jnp.where(free >= 1, 1.0, _KEPT * free)
        grows = ~meets & (_norm(way) > _LEAST_BRANCH)
        slot = jnp.where(grows, old.newest + 1, room)
        return _Forest(
            old.nodes.at[slot].set(joints.moved(source, way), mode="drop"),
            old.parent.at[slot].set(near, mode="drop"),
            old.tree.at[slot].set(tree, mode="drop"),
            jnp.where(grows, slot, old.newest),
            grows & ~old.connecting,
            old.tries + 1,
            jnp.where(meets, near, -1),
        )

    def goes_on(forest: _Forest) -> Array:
        return (forest.met < 0) & (forest.newest < room - 1) & (forest.tries < _TRIES * room)

    none = jnp.full(room, -1, jnp.int32)
    nodes, roots = jnp.tile(start, (room, 1)).at[1].set(goal), none.at[0].set(0).at[1].set(1)
    first = _Forest(nodes, none, roots, jnp.int32(1), jnp.bool_(True), jnp.int32(0), none[0])
    return lax.while_loop(goes_on, branch, first)


def find(space: FreeSpace, start: Array, goal: Array, key: Array, room: int) -> tuple[Path, Array]:
    """A path, and whether it is one. The straight way is tried first."""
    forest = _grow(space, start, goal, key, room)
    ends = jnp.stack([forest.met, forest.newest])
    ends = jnp.where(forest.tree[forest.newest] == 1, ends, ends[::-1])
    chains = lax.scan(
        lambda at, _: (jnp.where(at < 0, at, forest.parent[at]), at), ends, length=room
    )[1]
    n_first, n_second = jnp.sum(chains >= 0, axis=0, dtype=jnp.int32)
    place = jnp.arange(room, dtype=jnp.int32) - n_first
    order = jnp.where(place < 0, chains[-1 - place, 0], chains[place, 1])
    return Path(forest.nodes[order], n_first + n_second - 1), forest.met >= 0


def shortened(space: FreeSpace, path: Path, key: Array) -> Path:
    """Join random points of it where the way is free; then random corners, to have fewer."""
    joints, room = space.joints, len(path.corners)
    place = jnp.arange(room, dtype=jnp.int32)

    def cut(turn: Array, old: Path) -> Path:
        lengths, prunes = old.lengths(joints), turn >= _SHORTCUTS
        shares = jnp.sort(jax.random.uniform(jax.random.fold_in(key, turn), (2,), lengths.dtype))
        along = shares * lengths[-1]
        lines = jnp.sum(lengths[None, 1:] < along[:, None], axis=1, dtype=jnp.int32)
        corner = (shares[0] * (old.last - 1).astype(shares.dtype)).astype(jnp.int32)
        corner = jnp.where(turn % 2 == 0, corner, old.last - 2 - corner)
        lines = jnp.where(prunes, jnp.stack([corner, corner + 1]), lines)
        shares = safe.divide(along - lengths[lines], lengths[lines + 1] - lengths[lines])
        shares = jnp.where(prunes, jnp.arange(2, dtype=shares.dtype), shares)
        a, b = jax.vmap(lambda line, share: old.at(joints, line, share))(lines, shares)
        # Corners `first` and `first + 1` become a and b, and `skipped` corners are left out.
        first = lines[0] + 1 - prunes.astype(jnp.int32)
        skipped = jnp.where(prunes, 1, lines[1] - lines[0] - 2)
        corners = old.corners[
            jnp.where(place > first, jnp.minimum(place + skipped, room - 1), place)
        ]
        new = Path(corners.at[first].set(a).at[first + 1].set(b), old.last - skipped)
        helps = (old.last > 1) & (lines[0] < lines[1]) & (new.last < room)
        free = space.advance(a, jnp.where(helps, b, a))
        return where(helps & (free >= 1), new, old)

    return lax.fori_loop(jnp.int32(0), jnp.int32(_SHORTCUTS + _PRUNINGS), cut, path)
