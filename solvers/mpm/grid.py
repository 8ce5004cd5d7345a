"""The background grid, and the box of it that the material is in.

Nodes are stored only for that box, in the least of a few arrays that can hold it. So a small body
in a large domain costs what it would in a small one.
"""

import math
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..continuum.planes import Bounds
from ..core import safe
from ..core.arrays import materialize, stack
from ..core.pytree import Static, Struct
from ..core.status import Status, flag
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
    """Each particle's 3 x 3 x 3 nodes."""

    low: tuple[Array, ...]  # the lowest, by its index along each axis
    place: Vec3  # of the particle from that node, in cells: 0.5 to 1.5
    status: Array  # whether it is beyond the margin, and so taken to be at its edge, or too fast


def stencil_of(grid: Grid, pos: Vec3, stride: Vec3) -> Stencil:
    lows, places, outside = [], [], jnp.zeros_like(pos.x, bool)
    for x, lower, count in zip(pos, grid.bounds[0], grid.shape):
        cells = (x - (lower - MARGIN * grid.spacing)) * (1 / grid.spacing)
        inside = safe.clip(cells, 0.5, count - 1.5)
        lows.append(jnp.clip((inside - 0.5).astype(jnp.int32), 0, count - 3))
        places.append(inside - lows[-1].astype(x.dtype))
        outside |= inside != cells
    too_fast = stride.dot(stride) > grid.spacing**2
    status = flag(Status.OUT_OF_BOUNDS, outside) | flag(Status.UNSTABLE, too_fast)
    *lows, status = materialize((*lows, status))
    return Stencil(tuple(lows), materialize(Vec3(*places)), status)


class Box(Struct):
    """The nodes around all active particles, stored with z fastest."""

    first: Array  # the index of each particle's lowest node
    columns: Array  # (9,) from that to the start of each run of three along z
    n_nodes: Array
    status: Array  # the worst of its particles'


def box_around(stencil: Stencil, active: Array) -> Box:
    rows = [*(-low for low in stencil.low), *stencil.low, stencil.status]
    rows = [jnp.where(active, row, -(2**20)) for row in rows]
    most = jnp.max(stack(rows).reshape(len(rows), -1), axis=1)  # one reduction compiles faster
    i, j, k = (low + most[axis] for axis, low in enumerate(stencil.low))
    nx, ny, nz = jnp.maximum(most[:3] + most[3:6], 0) + 3
    across, along = np.divmod(np.arange(9, dtype=np.int32), 3)
    first = jnp.where(active, (i * ny + j) * nz + k, 0)
    return Box(first, (across * ny + along) * nz, nx * ny * nz, jnp.maximum(most[6], 0))
