"""The background grid, and the box of it that the material is in.

Nodes are stored only for that box, in the least of a few arrays that can hold it. So a small body
in a large domain costs what it would in a small one.
"""

import math
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..continuum.planes import Bounds
from ..core import safe

from ..core.pytree import Static, Struct
from ..core.vector import Vec3

MARGIN = 3
"""Cells beyond each wall, since contact is soft and a particle reaches 1.5 cells."""

_LEAST_NODES = 4096


class Grid(Static):
    bounds: Bounds
    spacing: float  # m

    @cached_property
    def shape(self) -> tuple[int, ...]:
        cells = ((high - low) / self.spacing for low, high in zip(*self.bounds))
        return tuple(math.ceil(n - 1e-9) + 1 + 2 * MARGIN for n in cells)

    @property
    def n_nodes(self) -> int:
        return math.prod(self.shape)

    def capacities(self, n_particles: int) -> tuple[int, ...]:
        """At most three sizes of array. The first costs little beside the particles."""
        least, most = max(2 * n_particles, _LEAST_NODES), self.n_nodes
        if most <= 3 * least:
            return (most,)
        return (least, most) if most <= 24 * least else (least, math.isqrt(least * most), most)


class Stencil(Struct):
    """Each particle's 3 x 3 x 3 nodes, in a box that is stored with z fastest."""

    first: Array  # the index of its lowest node
    place: Vec3  # from that node, in cells: 0.5 to 1.5
    columns: Array  # (9,) from `first` to the start of each run of three along z
    n_nodes: Array  # in the box
    outside: Array  # whether any particle is beyond the margin, and so taken to be at its edge


def stencil_of(grid: Grid, pos: Vec3, active: Array) -> Stencil:
    lows, places, outside = [], [], jnp.zeros_like(active)
    for x, lower, count in zip(pos, grid.bounds[0], grid.shape):
        cells = (x - (lower - MARGIN * grid.spacing)) * (1 / grid.spacing)
        inside = safe.clip(cells, 0.5, count - 1.5)
        low = jnp.clip((inside - 0.5).astype(jnp.int32), 0, count - 3)
        outside |= inside != cells
        lows.append(low)
        places.append(inside - low.astype(x.dtype))
    low = lax.optimization_barrier(jnp.stack(lows))
    least = jnp.min(jnp.where(active[None], low, max(grid.shape)), axis=1)
    size = jnp.maximum(jnp.max(jnp.where(active[None], low, 0), axis=1) - least, 0) + 3
    strides = jnp.stack([size[1] * size[2], size[2]])
    i, j, k = low - least[:, None]
    across, along = np.divmod(np.arange(9, dtype=np.int32), 3)
    return Stencil(
        first=jnp.where(active, i * strides[0] + j * strides[1] + k, 0),
        place=Vec3(*places),
        columns=across * strides[0] + along * strides[1],
        n_nodes=size[0] * strides[0],
        outside=jnp.any(outside & active),
    )
