"""The surface of a body of particles: a level of their blurred volume fraction, on a grid."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import gathered, materialize, total, where
from ..core.pytree import Struct
from ..core.vector import Vec3
from . import primitives, tree
from .hit import Hit
from .primitives import MISS, Rays, inverse
from .tree import Found

LEVEL = 0.4
"""Of the surface. A sheet of one particle's thickness just reaches it."""

_FINEST = 0.75  # spacings in a cell; the blur is about a cell wide
_MARGIN = 4  # cells
_STEP = 0.7  # cells


def _corners(shape: tuple[int, ...], place: Vec3) -> list[tuple[Array, Array]]:
    """The flat index and the weight of each of the eight grid points round a place."""
    cell = [jnp.clip(jnp.floor(x), 0, n - 2) for x, n in zip(place, shape)]
    share = [safe.clip(x - i, 0.0, 1.0) for x, i in zip(place, cell)]
    i, j, k = (x.astype(jnp.int32) for x in cell)
    first = (i * shape[1] + j) * shape[2] + k
    first, share = lax.optimization_barrier((first, share))
    x, y, z = ((1 - s, s) for s in share)
    return [
        (first + (a * shape[1] + b) * shape[2] + c, x[a] * y[b] * z[c])
        for a, b, c in itertools.product((0, 1), repeat=3)
    ]


def sample(values: Array, place: Vec3) -> Array:
    """Trilinear, at places that are counted in cells from the first grid point."""
    flat = values.reshape(-1)
    return total(gathered(flat, i) * weight for i, weight in _corners(values.shape, place))


class Blob(Struct):
    fraction: Array  # (n, n, n)
    low: Vec3  # its first grid point
    density: Vec3  # cells in a metre
    label: Array
    present: Array

    @staticmethod
    def of(pos: Vec3, active: Array, spacing: float, volume: float, n: int, label: int) -> "Blob":
        """The grid follows the particles, and is coarser the farther they spread."""
        still = lax.stop_gradient(pos)
        first = gathered(still, jnp.argmax(active))
        within = where(active, still, first)
        low, high = (jax.tree.map(extreme, within) for extreme in (jnp.min, jnp.max))
        cells = n - 1 - 2 * _MARGIN
        cell = Vec3(*(jnp.maximum(side / cells, _FINEST * spacing) for side in high - low))
        low, density = low - cell * _MARGIN, Vec3(*(1 / c for c in cell))
        share = jnp.where(active, volume * density.x * density.y * density.z, 0.0)
        corners = _corners((n, n, n), (pos - low).scale(density))
        index, weight = (jnp.stack(column) for column in zip(*corners))
        grid = jnp.zeros(n**3, share.dtype).at[index].add(weight * share[None]).reshape(n, n, n)
        for axis in range(3):
            padded = jnp.pad(grid, [(2, 2) if k == axis else (0, 0) for k in range(3)])
            shifted = (lax.slice_in_dim(padded, k, k + n, axis=axis) for k in range(5))
            grid = total(x * (weight / 16) for x, weight in zip(shifted, (1, 4, 6, 4, 1)))
            grid = lax.optimization_barrier(grid)
        return Blob(grid, low, density, jnp.int32(label), jnp.any(active))

    def excess(self, point: Vec3) -> Array:
        """Positive inside."""
        return sample(self.fraction, (point - self.low).scale(self.density)) - LEVEL

    def only(self, shown: Array) -> "Blob":
        return self.replace(present=self.present & shown[self.label])

    def _occupied(self) -> tuple[Vec3, Vec3]:
        inside, ends = self.fraction > LEVEL, []
        for k, (low, density) in enumerate(zip(self.low, self.density)):
            used = jnp.any(inside, axis=tuple({0, 1, 2} - {k}))
            places = low + jnp.arange(len(used), dtype=low.dtype) / density
            first, last = (jnp.min(jnp.where(used, s * places, MISS)) for s in (1, -1))
            ends.append((first - 1.5 / density, 1.5 / density - last))
        return Vec3(*(end[0] for end in ends)), Vec3(*(end[1] for end in ends))

    def search(self, rays: Rays, any_will_do: bool) -> tuple[Found, Array]:
        """March to a change of sign, then close in on it."""
        low, high = materialize(self._occupied())

        def march(rays: Rays) -> Found:
            span = primitives.box(low, high, rays.origin, Vec3(*map(inverse, rays.direction)))
            start, end = jnp.maximum(span.enter, rays.near), jnp.minimum(span.leave, rays.far)
            step = _STEP * inverse(rays.direction.scale(self.density).norm())
            start, end, step = materialize((start, jnp.where(self.present, end, -MISS), step))
            first = self.excess(rays.at(start))

            def advance(carry: Any) -> Any:
                t, value, stride, going = carry
                new = lax.optimization_barrier(self.excess(rays.at(t + stride)))
                crossed = (new > 0) != (first > 0)
                closing = crossed | (stride < step)
                done = closing & (stride < step / 12)
                hit = jnp.where(crossed, t + stride * safe.divide(value, value - new), t + stride)
                t, value = where(crossed, (t, value), (t + stride, new))
                after = jnp.where(done, hit, t), value, jnp.where(closing, stride / 2, stride)
                return *where(going, after, carry[:3]), going & ~done & (t < end)

            carry = (start, first, step, start < end)
            t, _, stride, _ = lax.while_loop(lambda c: jnp.any(c[3]), advance, carry)
            hit = (stride < step) & (t < end)
            return Found(jnp.where(hit, t, rays.far), hit.astype(jnp.int32) - 1)

        none = Found(rays.far, jnp.full_like(rays.far, -1, jnp.int32))
        found = tree.among(tree.passes(rays, low, high) & self.present, march, none, rays)
        return found, found.item

    def touch(self, rays: Rays, found: Found, detail: Array) -> Hit:
        """The normal is a central difference, which is smoother than the trilinear surface."""
        point, zero = materialize(rays.at(found.t)), 0 * found.t
        steps = [Vec3.axis(k, zero) * (1 / density) for k, density in enumerate(self.density)]
        around = [point, *(point + step for step in steps), *(point - step for step in steps)]
        here, *values = jnp.unstack(self.excess(jax.tree.map(lambda *x: jnp.stack(x), *around)))
        slope = Vec3(*(b - a for a, b in zip(values, values[3:]))).scale(self.density)
        still = lax.stop_gradient((self, rays, found.t))
        rate = jax.jvp(lambda t: still[0].excess(still[1].at(t)), (still[2],), (1 + 0 * still[2],))
        t = found.t - safe.divide(here - lax.stop_gradient(here), rate[1])
        normal = materialize(slope.direction(Vec3.axis(2, zero), 1e-9))
        hit = Hit.plain(t, jnp.full_like(detail, self.label), normal, point)
        return hit._replace(
            lift=zero + 0.25 * normal.scale(Vec3(*map(inverse, self.density))).norm()
        )
