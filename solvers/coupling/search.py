"""Finding the sites in each of many boxes, at a cost that follows what is found.

Sites are sorted by body and then by cell, with z fastest, so those of a box lie in one run for each
of its columns of cells. Boxes are expanded into columns, and columns into sites, a chunk at a time.
Nothing here has a derivative.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import gathered, one_by_one, stack
from ..core.vector import Vec3
from ..geometry.contact import FAR

T = TypeVar("T")


def _chunk(most: int) -> int:
    return min(most, 256 if one_by_one() else 65536)


def _bisect(is_before: Callable[[Array], Array], length: int, like: Array) -> Array:
    """How many of `length` places, from the front, satisfy `is_before`."""

    def halve(i: Array, found: Array) -> Array:
        ahead = found + (jnp.int32(1 << length.bit_length() - 1) >> i.astype(jnp.int32))
        return jnp.where(
            (ahead <= length) & is_before(jnp.minimum(ahead, length) - 1), ahead, found
        )

    return lax.fori_loop(0, length.bit_length(), halve, jnp.zeros_like(like))


def _in_chunks(total: Array, size: int, fn: Callable[[T, Array], T], carry: T) -> T:
    """`fn(carry, places)` until the places reach `total`."""
    places = jnp.arange(size, dtype=jnp.int32)
    return lax.while_loop(
        lambda c: c[0] < total,
        lambda c: (c[0] + size, fn(c[1], c[0] + places)),
        (jnp.zeros_like(total), carry),
    )[1]


def _expand(lengths: Array, size: int, fn: Callable[[T, Array, Array, Array], T], carry: T) -> T:
    """`fn(carry, run, place in it, whether it is one)` over all places of runs of these lengths."""
    ends = jnp.cumsum(lengths, dtype=jnp.int32)

    def of_chunk(carry: T, places: Array) -> T:
        run = _bisect(lambda i: gathered(ends, i) <= places, len(ends), places)
        run, real = jnp.minimum(run, len(ends) - 1), places < ends[-1]
        place = jnp.where(real, places - gathered(ends, run) + gathered(lengths, run), 0)
        return fn(carry, *lax.optimization_barrier((run, place, real)))

    return _in_chunks(ends[-1], size, of_chunk, carry)


def _side(n_bodies: int) -> int:
    """The most cells along one axis of a body, so that a key fits in an int32."""
    return int((2**30 / n_bodies) ** (1 / 3))


class Sorted(NamedTuple):
    keys: Array  # ascending
    order: Array  # the site of each
    rank: Array  # the place of each site
    low: Vec3  # of the box round each body
    high: Vec3
    scale: Array  # cells in a metre, for each body

    @staticmethod
    def of(pos: Vec3, body: Array, present: Array, cell: Array) -> "Sorted":
        side, ids = _side(len(cell)), jnp.arange(len(body), dtype=jnp.int32)
        ends = jnp.where(present[None], stack((-pos, pos)), -FAR).T
        ends = jax.ops.segment_max(ends, body, len(cell), indices_are_sorted=True).T
        low, high = -Vec3(*ends[:3]), Vec3(*ends[3:])
        scale = 1 / jnp.maximum(cell, jnp.max(ends[:3] + ends[3:], axis=0) / (side - 1))
        boxes = Sorted(ids, ids, ids, *lax.optimization_barrier((low, high, scale)))
        keys = jnp.where(present, boxes.key(body, *boxes.cells(body, pos)), 2**30)
        keys, order = lax.sort((keys, ids), num_keys=1, is_stable=True)
        rank = jnp.zeros_like(order).at[order].set(ids, unique_indices=True)
        return boxes._replace(keys=keys, order=order, rank=rank)

    def cells(self, body: Array, pos: Vec3) -> list[Array]:
        low, high, scale = gathered((self.low, self.high, self.scale), body)
        places = ((jnp.clip(x, a, b) - a) * scale for x, a, b in zip(pos, low, high))
        return [jnp.clip(x.astype(jnp.int32), 0, _side(len(self.scale)) - 1) for x in places]

    def key(self, body: Array, i: Array, j: Array, k: Array) -> Array:
        side = _side(len(self.scale))
        return ((body * side + i) * side + j) * side + k


def find(
    sites: Sorted,
    body: Array,
    box: tuple[Vec3, Vec3],
    is_near: Callable[[Array, Array], Array],
    capacity: int,
) -> tuple[Array, Array]:
    """The count, and (2, capacity) boxes and sites of their `body` which are in them and `is_near`.

    They are in the order of the boxes, and then of `sites.rank`. The count may exceed `capacity`.
    """
    low, high = gathered((sites.low, sites.high), body)
    gaps = [*(box[0] - high), *(low - box[1])]
    first, last, meets = lax.optimization_barrier(
        (sites.cells(body, box[0]), sites.cells(body, box[1]), jnp.all(stack(gaps) <= 0, axis=0))
    )
    nx, ny = (b - a + 1 for a, b in zip(first[:2], last[:2]))
    size = _chunk(max(len(body), len(sites.keys)))

    def of_columns(found: Any, watch: Array, place: Array, real: Array) -> Any:
        own, (i, j, k), top, width = gathered((body, first, last[2], ny), watch)
        across, along = lax.div(place, jnp.maximum(width, 1)), lax.rem(place, jnp.maximum(width, 1))
        keys = jnp.stack([sites.key(own, i + across, j + along, z) for z in (k, top + 1)])
        start, stop = _bisect(lambda at: gathered(sites.keys, at) < keys, len(sites.keys), keys)

        def of_sites(found: Any, column: Array, place: Array, real: Array) -> Any:
            at = jnp.minimum(gathered(start, column) + place, len(sites.keys) - 1)
            pair = lax.optimization_barrier((gathered(watch, column), gathered(sites.order, at)))
            near = lax.optimization_barrier(real & is_near(*pair))
            slots = found[0] + jnp.cumsum(near, dtype=jnp.int32)
            rows = found[1].at[jnp.where(near, slots - 1, capacity)]
            return slots[-1], rows.set(jnp.stack(pair, axis=1), mode="drop")

        return _expand(jnp.where(real, stop - start, 0), size, of_sites, found)

    empty = jnp.zeros_like(nx, shape=()), jnp.zeros_like(nx, shape=(capacity, 2))
    count, rows = _expand(jnp.where(meets, nx * ny, 0), size, of_columns, empty)
    return count, rows.T


def recall(new: tuple[Array, Array], old: tuple[Array, Array], old_rank: Array) -> Array:
    """The slot that each pair had in an earlier result of `find`, or -1."""
    capacity = old[1].shape[1]

    def of_chunk(slots: Array, places: Array) -> Array:
        watch, site = gathered(tuple(new[1]), jnp.minimum(places, capacity - 1))
        rank = gathered(old_rank, site)

        def is_before(at: Array) -> Array:
            own, other = gathered(tuple(old[1]), at)
            earlier = (own < watch) | ((own == watch) & (gathered(old_rank, other) < rank))
            return (at < old[0]) & earlier

        at = jnp.minimum(_bisect(is_before, capacity, watch), capacity - 1)
        own, other = gathered(tuple(old[1]), at)
        same = (own == watch) & (other == site) & (at < old[0]) & (places < new[0])
        return slots.at[places].set(jnp.where(same, at, -1), mode="drop")

    return _in_chunks(new[0], _chunk(capacity), of_chunk, jnp.full_like(new[1][0], -1))
