"""Momentum to the grid, and velocity back: APIC with quadratic B-splines (Jiang et al., 2015).

A particle gives the node at offset d, in cells, the share w(d) of its mass and of
`momentum + affine d`. It takes back the sum of w(d) v, and that of w(d) v d' for its gradient.

A CPU takes the particles a tile at a time, so that their 108 products stay in its first cache.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import most_in_batch, one_by_one, stack
from ..core.checkpointing import held, recomputed
from ..core.pytree import Struct
from ..core.vector import Mat3, Vec3
from . import splines
from .grid import Box

TILE = 120
_IN_BOUNDS = lax.GatherScatterMode.PROMISE_IN_BOUNDS


class Load(Struct):
    """What each particle gives to the grid. Masses should be of order 1."""

    mass: Array
    momentum: Vec3  # at its lowest node
    affine: Mat3  # the change of that from node to node
    field: Array | None  # any other quantity, to be summed over the space around each particle


def _tiled(values: Array) -> Array:
    """(tiles, particles of a tile), filled up with zeros."""
    count = -(-values.size // TILE) if one_by_one() else 1
    return jnp.pad(values.reshape(-1), (0, -values.size % count)).reshape(count, -1)


def _shares(place: Vec3, load: Load) -> Array:
    """(9 columns, particles, 3 nodes x channels)."""
    none, extra = jnp.zeros_like(load.mass), [] if load.field is None else [load.field]
    slopes = (stack((none, column, [none] * len(extra))) for column in load.affine)
    given = splines.shares(stack(place), (stack((load.mass, load.momentum, extra)), *slopes))
    return given.reshape(9, -1, len(none)).swapaxes(1, 2)


def _to_grid(capacity: int, columns: Array, first: Array, place: Vec3, load: Load) -> Array:
    """(nodes, channels): mass, momentum, and any field."""
    width, windows = 4 + (load.field is not None), lax.ScatterDimensionNumbers((2,), (), (0,))

    def add(nodes: Array, tile: tuple[Array, Vec3, Load]) -> tuple[Array, None]:
        starts = width * (columns[:, None] + tile[0][None])
        shares = recomputed(_shares)(*tile[1:])
        return lax.scatter_add(nodes, starts[..., None], shares, windows, mode=_IN_BOUNDS), None

    empty = jnp.zeros_like(load.mass, shape=width * capacity)
    return lax.scan(add, empty, (first, place, load))[0].reshape(capacity, width)


def _from_grid(values: Array, columns: Array, first: Array, place: Vec3) -> Array:
    """(tiles, 4 x channels, particles): the means, and their moments about the lowest node."""
    windows, flat = lax.GatherDimensionNumbers((1,), (), (0,)), values.reshape(-1)
    width = values.shape[1]

    def gather(tile: tuple[Array, Vec3]) -> Array:
        starts = width * (columns[:, None] + tile[0][None])
        nodes = lax.gather(flat, starts[..., None], windows, (3 * width,), mode=_IN_BOUNDS)
        nodes = lax.optimization_barrier(nodes).reshape(3, 3, 3, width, -1)
        return jnp.concatenate(splines.moments(stack(tile[1]), nodes))

    return lax.map(recomputed(gather), (first, place))


def _through_grid(capacity: int, columns: Array, first: Array, place: Vec3, load: Load) -> Array:
    nodes = _to_grid(capacity, columns, first, place, load)
    is_momentum = np.arange(1, nodes.shape[1])[None] < 4
    scale = jnp.where(is_momentum, 1 / (nodes[:, :1] + safe.eps(nodes) ** 2), 1.0)
    return _from_grid(nodes[:, 1:] * scale, columns, first, place)


def exchange(capacities: tuple[int, ...], box: Box, place: Vec3, load: Load) -> Array:
    """Sums for `received` to read, with any axis of blocks that the particles have."""
    tiles = jax.tree.map(_tiled, (box.first, place, load))
    ways: list[Any] = [functools.partial(_through_grid, capacity) for capacity in capacities]
    if len(ways) == 1:
        sums = ways[0](box.columns, *tiles)
    else:
        least = jnp.sum(box.n_nodes > np.array(capacities[:-1], np.int32), dtype=jnp.int32)
        ways = [recomputed(way) for way in ways]
        sums = lax.switch(most_in_batch(least), ways, box.columns, *tiles)
    return held(sums).reshape(*box.first.shape[:-1], -1, *sums.shape[1:])


def received(sums: Array, place: Vec3) -> tuple[Vec3, Mat3, tuple[Array, Vec3] | None]:
    """Each particle's new velocity and its gradient by cells, and the same of any filling."""
    width = sums.shape[1] // 4
    rows = lax.optimization_barrier(jnp.moveaxis(sums, 0, 1).reshape(4, width, -1))
    rows = rows[..., : len(place.x)]
    velocity, *moments = (Vec3(*part[:3]) for part in rows)
    slope = (Mat3(*moments) - Mat3.outer(velocity, place)) * 4.0
    if width == 3:
        return velocity, slope, None
    return velocity, slope, (rows[0, 3], (Vec3(*rows[1:, 3]) - place * rows[0, 3]) * 4.0)
