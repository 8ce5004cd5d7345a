"""What drives the air: jets, buoyancy, force fields, and vorticity confinement."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import matmul
from ..core.vector import Vec3
from ..fields.pull import Pull
from .grid import Grid, at_cells, at_faces
from .model import SmokeModel

_CALM = 1e-3  # 1/s: a swirl that is too slow to have a direction
_LEVEL = 0.02  # a change of swirl over a cell, as a share, that is too small to have one


def _shifted(grid: Grid, region: Array, shift: Array) -> Array:
    """By quadratic B-splines, so that the result is smooth in `shift`."""
    for axis, (n, h) in enumerate(zip(grid.shape, grid.spacing)):
        cells = jnp.arange(n, dtype=shift.dtype)
        r = jnp.abs(cells[None] - cells[:, None] - shift[axis] / h)
        weights = jnp.where(r < 0.5, 0.75 - r**2, jnp.maximum(1.5 - r, 0) ** 2 / 2)
        region = matmul(region.reshape(n, -1).T, weights if n > 1 else jnp.ones_like(weights))
    return region.reshape(grid.shape)


def jet_shares(model: SmokeModel, pos: Array, rate: Array, dt: Array) -> Array:
    """(entities, nx, ny, nz): how far each jet brings a cell to its own values in `dt`."""
    regions = jax.vmap(lambda *x: _shifted(model.structure.grid, *x))(
        model.region, pos - model.center
    )
    return -jnp.expm1(-dt * rate[:, None, None, None] * regions)


def blown(vel: Vec3, shares: Array, jet_vel: Array) -> Vec3:
    for share, jet in zip(shares, jet_vel):
        vel = Vec3(*(u + at_faces(share, k) * (jet[k] - u) for k, u in enumerate(vel)))
    return vel


def _confinement(grid: Grid, vel: Vec3) -> Vec3:
    """It gives back swirl that the grid loses (Fedkiw, Stam and Jensen, 2001)."""
    d, h = grid.central, min(grid.spacing)
    u, v, w = vel
    swirl = lax.optimization_barrier(Vec3(d(w, 1) - d(v, 2), d(u, 2) - d(w, 0), d(v, 0) - d(u, 1)))
    size = lax.optimization_barrier(jnp.sqrt(swirl.dot(swirl) + _CALM**2))
    rise = Vec3(*(d(size, axis) * h for axis in range(3)))
    return rise.cross(swirl) * (h * lax.rsqrt(rise.dot(rise) + (_LEVEL * size) ** 2))


def acceleration(
    model: SmokeModel, gravity: Vec3, pull: Pull | None, vel: Vec3, smoke: Array
) -> Vec3:
    """At faces. A field acts on air as far as it is smoky: all the air in a box could not move."""
    grid, vel = model.structure.grid, lax.optimization_barrier(at_cells(vel))
    lightness = sum(share * density for share, density in zip(model.buoyancy, smoke))
    push = _confinement(grid, vel) * model.vorticity - gravity * lightness
    if pull is not None:
        places, speeds = jax.tree.map(jnp.ravel, (grid.places(smoke.dtype), vel))
        pulled = Vec3(*(x.reshape(grid.shape) for x in pull.at(places, speeds)))
        push += pulled * jnp.tanh(sum(smoke))
    return Vec3(*(at_faces(x, k) for k, x in enumerate(lax.optimization_barrier(push))))
