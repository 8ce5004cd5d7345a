"""Moving solids, as the grid sees them: a share of each face and cell, and a velocity.

The air goes through a face at w u + (1 - w) u_solid, where w is the share that is open (Batty,
Bertails and Bridson, 2007). A pressure can free that of divergence only if each body of air keeps
its volume. Three things see to it that there always is such a pressure:

- Solids are slightly porous, so that air which is sealed in and squeezed seeps out.
- Where a solid moves within another, or behind a plane, there is no air for it to displace.
- What a solid brings into the box, all the air makes room for alike.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import one_by_one, total
from ..core.vector import Vec3
from .grid import Grid, following

Cover = Callable[[Vec3, Array, float], tuple[Array, Vec3]]
"""The share of solid round some points, and that times its velocity.

It takes the points as (tiles, points), the time into the step, and the width of a cell.
"""

_POROSITY = 1e-3
_TILE = 8  # cells along each side; a CPU skips the solids that are far from a tile


class Blockage(NamedTuple):
    open_: Vec3  # the share of each face
    flux: Vec3  # what the solids carry through it, m/s
    swelling: Array  # the divergence that is to be left in each cell, 1/s
    air: Array  # the share of each cell


def _sampled(grid: Grid, cover: Cover, time: Array) -> tuple[Array, Vec3]:
    """(4, nx, ny, nz): at the three lower faces of each cell, and at its centre."""
    counts = [-(-n // _TILE) if one_by_one() else 1 for n in grid.shape]
    sides = [-(-n // count) for n, count in zip(grid.shape, counts)]
    spare = [(0, count * side - n) for n, count, side in zip(grid.shape, counts, sides)]
    split = [n for pair in zip(counts, sides) for n in pair]

    def tiled(*values: Array) -> Array:
        padded = jnp.pad(jnp.stack(values), [(0, 0), *spare], "edge").reshape(4, *split)
        return padded.transpose(1, 3, 5, 0, 2, 4, 6).reshape(-1, 4 * sides[0] * sides[1] * sides[2])

    def whole(tiles: Array) -> Array:
        values = tiles.reshape(*counts, 4, *sides).transpose(3, 0, 4, 1, 5, 2, 6)
        nx, ny, nz = grid.shape
        return values.reshape(4, *(a * b for a, b in zip(counts, sides)))[:, :nx, :ny, :nz]

    places = jax.tree.map(tiled, *(grid.places(time.dtype, face) for face in (0, 1, 2, None)))
    share, flux = jax.tree.map(whole, cover(places, time, max(grid.spacing)))
    return share, flux


def _round_cells(grid: Grid, faces: Vec3) -> Array:
    """The sum over each cell's six faces, per width."""
    pairs = enumerate(zip(faces, grid.spacing))
    return total((x + following(x, k, 1, "constant")) / h for k, (x, h) in pairs)


def _displaced(grid: Grid, flux: Vec3) -> Array:
    """The divergence of the solids' flux, which goes on through the walls of the box."""
    parts = []
    for k, (x, n, h) in enumerate(zip(flux, grid.shape, grid.spacing)):
        within = lax.broadcasted_iota(jnp.int32, grid.shape, k) < n - 1
        parts.append(jnp.where(grid.is_inner(k) & within, following(x, k) - x, 0.0) / h)
    return total(parts)


def blockage(grid: Grid, open_: Vec3, cover: Cover, time: Array) -> Blockage:
    """`open_` is what the walls and planes leave open."""
    share, carried = _sampled(grid, cover, time)
    flux = Vec3(*(x[k] * (1 - _POROSITY) for k, x in enumerate(carried))).scale(open_)
    open_ = Vec3(*(1 - x * (1 - _POROSITY) for x in share[:3])).scale(open_)
    room, speed = _round_cells(grid, open_), _round_cells(grid, Vec3(*map(jnp.abs, flux)))
    most = 2 * max(grid.spacing) * speed * room  # which the surface of one body never reaches
    displaced = safe.clip(_displaced(grid, flux), -most, most)
    displaced -= room * safe.divide(jnp.sum(displaced), jnp.sum(room))
    found = Blockage(open_, flux, grid.divergence(flux) - displaced, 1 - share[3])
    return lax.optimization_barrier(found)
