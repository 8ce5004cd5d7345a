"""Momentum to the grid, and velocity back: APIC with quadratic B-splines (Jiang et al., 2015).

A particle gives the node at offset d, in cells, the share w(d) of its mass and of `momentum + affine
d`. It takes back the sum of w(d) v, and the sum of w(d) v d' for its velocity gradient.

A CPU takes the particles a tile at a time, so that their 108 products stay in its first cache.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import most_in_batch, one_by_one, stack
from ..core.vector import Mat3, Vec3
from .grid import Stencil

_TILE = 120
_IN_BOUNDS = lax.GatherScatterMode.PROMISE_IN_BOUNDS
_stored = lax.optimization_barrier


def _weights(place: Array) -> Array:
    """(node, axis, particle)."""
    return _stored(
        jnp.stack([(1.5 - place) ** 2 / 2, 0.75 - (place - 1) ** 2, (place - 0.5) ** 2 / 2])
    )


def _tiled(rows: Array) -> Array:
    """(tiles, ..., particles of a tile), filled up with zeros."""
    n = rows.shape[-1]
    count = -(-n // _TILE) if one_by_one() else 1
    size = -(-n // count)
    rows = jnp.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, count * size - n)])
    return jnp.moveaxis(rows.reshape(*rows.shape[:-1], count, size), -2, 0)


def _recomputed(fn: Callable[..., Any]) -> Callable[..., Any]:
    return jax.checkpoint(fn, prevent_cse=False)


def _shares(place: Array, load: Array) -> Array:
    """(9 columns, particles, 3 nodes x channels) from the rows of `load`: see `exchange`."""
    w, offset = _weights(place), np.arange(3, dtype=place.dtype)
    value, *slopes = load.reshape(4, 1, 1, 1, -1, load.shape[-1])
    weight = 1.0
    for axis, slope in enumerate(slopes):
        shape = [3 if k == axis else 1 for k in range(4)]
        value = value + offset.reshape(*shape, 1) * slope
        weight = weight * w[:, axis].reshape(*shape, -1)
    return _stored(weight * value).reshape(9, -1, load.shape[-1]).swapaxes(1, 2)


def _to_grid(capacity: int, columns: Array, first: Array, place: Array, load: Array) -> Array:
    """(nodes, channels): mass, momentum, and any field."""
    width, windows = load.shape[1] // 4, lax.ScatterDimensionNumbers((2,), (), (0,))

    def add(nodes: Array, tile: tuple[Array, ...]) -> tuple[Array, None]:
        starts = width * (columns[:, None] + tile[0][None])
        shares = _recomputed(_shares)(*tile[1:])
        return lax.scatter_add(nodes, starts[..., None], shares, windows, mode=_IN_BOUNDS), None

    empty = jnp.zeros_like(load, shape=width * capacity)
    return lax.scan(add, empty, (first, place, load))[0].reshape(capacity, width)


def _from_grid(values: Array, columns: Array, first: Array, place: Array) -> Array:
    """(tiles, 4 x channels, particles): the means, and their moments about the lowest node."""
    windows, flat = lax.GatherDimensionNumbers((1,), (), (0,)), values.reshape(-1)
    width = values.shape[1]

    def gather(tile: tuple[Array, Array]) -> Array:
        starts, w = width * (columns[:, None] + tile[0][None]), _weights(tile[1])
        nodes = lax.gather(flat, starts[..., None], windows, (3 * width,), mode=_IN_BOUNDS)

        def along(axis: int, values: Array) -> tuple[Array, Array]:
            a, b, c = (
                x * lax.broadcast_to_rank(w[k, axis], x.ndim)
                for k, x in enumerate(jnp.unstack(values))
            )
            return a + b + c, b + 2 * c

        mean, by_x = _stored(along(0, _stored(nodes).reshape(3, 3, 3, width, -1)))
        (mean, by_y), by_x = _stored((along(1, mean), along(1, by_x)[0]))
        mean, by_z = along(2, mean)
        return jnp.concatenate([mean, along(2, by_x)[0], along(2, by_y)[0], by_z])

    return lax.map(_recomputed(gather), (first, place))


def _through_grid(capacity: int, columns: Array, first: Array, place: Array, load: Array) -> Array:
    nodes = _to_grid(capacity, columns, first, place, load)
    is_momentum = np.arange(1, nodes.shape[1])[None] < 4
    scale = jnp.where(is_momentum, 1 / (nodes[:, :1] + safe.eps(nodes) ** 2), 1.0)
    return _from_grid(nodes[:, 1:] * scale, columns, first, place)


def exchange(
    capacities: tuple[int, ...],
    stencil: Stencil,
    mass: Array,
    momentum: Vec3,
    affine: Mat3,
    field: Array | None,
) -> tuple[Vec3, Mat3, Array | None]:
    """Each particle's new velocity, its gradient by cells, and the sum of `field` in a cell there.

    Masses should be of order 1.
    """
    none, extra = jnp.zeros_like(mass), [] if field is None else [field]
    load = [(mass, momentum - affine @ stencil.place, extra)]
    load += [(none, column, [none] * len(extra)) for column in affine]
    tiles = map(_tiled, (stencil.first, stack(stencil.place), stack(load)))
    ways = [functools.partial(_through_grid, capacity) for capacity in capacities]
    if len(ways) == 1:
        sums = ways[0](stencil.columns, *tiles)
    else:
        least = jnp.sum(stencil.n_nodes > np.array(capacities[:-1], np.int32), dtype=jnp.int32)
        ways = [_recomputed(way) for way in ways]
        sums = lax.switch(most_in_batch(least), ways, stencil.columns, *tiles)
    rows = _stored(jnp.moveaxis(sums, 0, 1).reshape(4, 3 + len(extra), -1))[..., : len(mass)]
    velocity, *moments = (Vec3(*part[:3]) for part in rows)
    slope = (Mat3(*moments) - Mat3.outer(velocity, stencil.place)) * 4.0
    return velocity, slope, rows[0, 3] if extra else None
