"""A bounding volume hierarchy with no pointers, and a walk through it with no stack.

Items are put in an order that keeps neighbours together. Each run of `LEAF` items is a leaf, and
each run of four nodes has a parent. The root is node 1, and the children of node i are 4i to
4i + 3, so the boxes follow from the items by reshaping, in NumPy or under `jit`.

A ray remembers, in four bits for each level, the children that it has yet to visit. It takes the
nearest first, and drops those behind what it has hit.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import gathered, one_by_one, where
from ..core.vector import Vec3
from .primitives import MISS, Rays, box, inverse

LEAF = 4
MOST_LEAVES = 4**8
"""Eight levels fill the 32 bits that a ray remembers."""

_TILE = 64  # rays that a CPU walks in step
_STRIDES = 2  # between visits to leaves
_NOWHERE = 1e18  # both corners of an empty box


class Found(NamedTuple):
    t: Array  # the ray's `far` if nothing is
    item: Array  # or -1


def first_leaf(n_leaves: int) -> int:
    """The number that the first leaf has as a node."""
    return int(4 ** max(1, -(-(n_leaves - 1).bit_length() // 2)))


def leaf_size(n_items: int) -> int:
    return max(LEAF, -(-n_items // MOST_LEAVES))


def bounds(rows: Array) -> tuple[Vec3, Vec3]:
    """The corners of the boxes of some nodes."""
    children = rows.reshape(*rows.shape[:-1], 4, 6)
    high = jnp.where(children[..., :1] < _NOWHERE, children[..., 3:], -_NOWHERE)
    return Vec3.of(jnp.min(children[..., :3], axis=-2)), Vec3.of(jnp.max(high, axis=-2))


def passes(rays: Rays, low: Vec3, high: Vec3) -> Array:
    enter, leave = box(low, high, rays.origin, Vec3(*map(inverse, rays.direction)))
    return (low.x <= high.x) & (
        jnp.maximum(enter, rays.near) <= jnp.minimum(leave * 1.00001, rays.far)
    )


def nodes_of(xp: Any, low: Any, high: Any, leaf: int = LEAF) -> Any:
    """(nodes, 24): the boxes of each node's children, from the (items, 3) corners of the items'.

    An item whose `low` is above its `high` is absent.
    """

    def grouped(corners: Any, size: int) -> Any:
        padded = xp.pad(corners, ((0, -len(corners) % size), (0, 0)), constant_values=MISS)
        return padded.reshape(-1, size, 6)

    corners = grouped(xp.concatenate([low, -high], axis=1), leaf).min(axis=1)
    levels: list[Any] = []
    start = first_leaf(len(corners))
    while (start := start // 4) >= 1:
        children = grouped(corners, 4)
        corners, low, high = children.min(axis=1), children[..., :3], -children[..., 3:]
        empty = low[..., :1] > high[..., :1]
        rows = xp.where(empty, _NOWHERE, xp.concatenate([low, high], axis=2)).reshape(-1, 24)
        levels.append(xp.pad(rows, ((0, 3 * start - len(rows) if levels else 0), (0, 0))))
    return xp.concatenate([xp.zeros_like(levels[0][:1]), *levels[::-1]])


def median_order(centres: np.ndarray) -> np.ndarray:
    """An order for a tree that is built once: each run is halved across its longest side."""
    order, size = np.arange(len(centres)), LEAF * first_leaf(-(-len(centres) // LEAF))
    while size > LEAF:
        runs = np.pad(centres[order], ((0, -len(order) % size), (0, 0)), mode="edge")
        runs = runs.reshape(-1, size, 3)
        axis = np.ptp(runs, axis=1).argmax(axis=1)
        keys = runs[np.arange(len(runs)), :, axis]
        keys.ravel()[len(order) :] = np.inf
        places = np.argpartition(keys, size // 2, axis=1) + size * np.arange(len(runs))[:, None]
        order, size = order[places[places < len(order)]], size // 2
    return order


def morton_order(centres: Array, present: Array) -> Array:
    """An order that is quick to find anew for each picture: along a Z curve."""
    low = jnp.min(jnp.where(present[:, None], centres, MISS), axis=0, keepdims=True)
    width = jnp.max(jnp.where(present[:, None], centres - low, 0.0))
    cells = jnp.clip((centres - low) * inverse(width) * 1023, 0, 1023).astype(jnp.int32)
    for shift, mask in ((16, 0x30000FF), (8, 0x300F00F), (4, 0x30C30C3), (2, 0x9249249)):
        cells = (cells | (cells << shift)) & mask
    codes = cells[:, 0] | (cells[:, 1] << 1) | (cells[:, 2] << 2)
    return jnp.argsort(jnp.where(present, codes, 2**30)).astype(jnp.int32)


def nearest_of(distances: list[Array], first: Array, found: Found) -> Found:
    """`found`, or a nearer one of the items that are numbered from `first`."""
    for k, t in enumerate(distances):
        found = where(t < found.t, Found(t, first + k), found)
    return found


class _Place(NamedTuple):
    node: Array
    trail: Array  # the children that are left to visit: this node's in the lowest four bits
    leaf: Array  # that the ray waits to be tested against, or -1


def _stride(
    nodes: Array, root: Any, leaves: Any, rays: Rays, slowness: Vec3, far: Array, at: _Place
) -> _Place:
    row = lax.optimization_barrier(gathered(nodes, root + at.node))
    best, pending, choice = jnp.full_like(far, MISS), at.trail & ~jnp.uint32(15), 0 * at.trail
    for k in range(4):
        low, high = (Vec3(*(row[:, 6 * k + i + j] for j in range(3))) for i in (0, 3))
        enter, leave = box(low, high, rays.origin, slowness)
        hit = jnp.maximum(enter, rays.near) <= jnp.minimum(leave * 1.00001, far)
        hit &= ((at.trail >> k) & 1 != 0) & (low.x < _NOWHERE)
        pending |= hit.astype(jnp.uint32) << k
        best, choice = where(hit & (enter < best), (enter, jnp.uint32(k)), (best, choice))
    code = lax.optimization_barrier((pending & 15) | (choice << 4))
    choice, any_hit = code >> 4, code & 15 != 0
    trail = (at.trail & ~jnp.uint32(15)) | (code & 15 & ~(1 << choice))
    child = 4 * at.node + choice.astype(jnp.int32)
    descends = any_hit & (child < leaves)
    up = (lax.population_count(~trail & (trail - 1)) >> 2) & 7
    moved = _Place(
        jnp.where(descends, child, at.node >> (2 * up).astype(jnp.int32)),
        jnp.where(descends, (trail << 4) | 15, trail >> (4 * up)),
        jnp.where(any_hit & ~descends, child - leaves, -1),
    )
    return where(at.leaf < 0, moved, at)


def walk(
    nodes: Array,
    root: Any,
    leaves: Any,
    rays: Rays,
    test: Callable[[Array, Found], Found],
    any_will_do: bool,
) -> Found:
    """The nearest item along each ray.

    Args:
        nodes: Of one tree or many, as `nodes_of` gives them.
        root: For each ray, the row at which its tree starts.
        leaves: And that tree's `first_leaf`.
        rays: In their trees' frames.
        test: From each ray's leaf and what it has found, to what it has found then.
        any_will_do: Whether a ray may stop at the first item that it meets, as for a shadow.
    """
    slowness = lax.optimization_barrier(Vec3(*map(inverse, rays.direction)))
    none = jnp.full_like(rays.far, -1, jnp.int32)

    def visit(carry: tuple[_Place, Found]) -> tuple[_Place, Found]:
        at, found = carry
        stride = functools.partial(_stride, nodes, root, leaves, rays, slowness, found.t)
        at = lax.fori_loop(0, _STRIDES, lambda _, at: stride(at), at)
        found = where(at.leaf < 0, found, test(jnp.maximum(at.leaf, 0), found))
        trail = jnp.where(found.item < 0, at.trail, 0) if any_will_do else at.trail
        return _Place(at.node, trail, none), found

    start = _Place(-none, jnp.where(rays.far > rays.near, jnp.uint32(15), 0), none)
    return lax.while_loop(
        lambda c: jnp.any(c[0].trail != 0), visit, (start, Found(rays.far, none))
    )[1]


def among(wanted: Array, fn: Callable[..., Any], old: Any, *columns: Any) -> Any:
    """`old`, with `fn(*columns)` for the `wanted` rays. A CPU takes just those, a tile at a time.

    Elsewhere `fn` gets them all, so it must cost little for the rest.
    """
    n = len(wanted)
    if not one_by_one() or n <= _TILE:
        return where(wanted, fn(*columns), old)
    rank = jnp.cumsum(wanted, dtype=jnp.int32)
    slots, queue = jnp.where(wanted, rank - 1, n + _TILE), jnp.full(n + _TILE, n, jnp.int32)
    queue = queue.at[slots].set(jnp.arange(n, dtype=jnp.int32), mode="drop")
    columns = lax.optimization_barrier(columns)

    def tile(k: Array, results: Any) -> Any:
        rows = lax.dynamic_slice_in_dim(queue, k * _TILE, _TILE)
        new = fn(*lax.optimization_barrier(gathered(columns, jnp.where(rows < n, rows, rows[0]))))
        return jax.tree.map(lambda a, b: a.at[rows].set(b, mode="drop"), results, new)

    return lax.fori_loop(0, (rank[-1] + _TILE - 1) // _TILE, tile, old)
