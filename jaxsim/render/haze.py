"""Smoke: it dims what is behind it, and shines with light from above that it has not yet shaded."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..solvers.core import safe
from ..solvers.core.arrays import matmul, where
from ..solvers.core.pytree import Struct, static
from ..solvers.core.vector import Vec3
from ..solvers.rays import primitives, tree
from ..solvers.rays.blobs import sample
from ..solvers.rays.primitives import Rays, inverse
from ..solvers.smoke.grid import Grid

_THIN = 1e-3  # an optical depth that a cell may have, and count as empty


class Haze(Struct):
    grid: Grid = static()
    colors: Any  # (entities, 3)
    extinction: Any  # (entities,) in a metre at density 1

    def veil(self, density: Array, rays: Rays) -> tuple[Vec3, Array]:
        """The light that it adds along each ray, and the share that it lets through."""
        own = jnp.maximum(density, 0).reshape(len(density), -1) * self.extinction[:, None]
        thickness = jnp.sum(own, axis=0).reshape(self.grid.shape)
        above = lax.cumsum(thickness, axis=2, reverse=True) * self.grid.spacing[2]
        colors = matmul(self.colors.T, own).reshape(3, *self.grid.shape)
        shine = colors * (0.45 + 0.75 * jnp.exp(-0.5 * above))[None]
        step, low = min(self.grid.spacing), np.array(self.grid.bounds[0], density.dtype)
        cell = Vec3.of(np.array(self.grid.spacing, density.dtype))
        places, used = self.grid.places(density.dtype), thickness * step > _THIN
        first = Vec3(*(jnp.min(jnp.where(used, c, 1e9)) for c in places)) - cell
        last = Vec3(*(jnp.max(jnp.where(used, c, -1e9)) for c in places)) + cell
        fields = lax.optimization_barrier((thickness, *shine))

        def march(rays: Rays) -> tuple[Vec3, Array]:
            span = primitives.box(first, last, rays.origin, Vec3(*map(inverse, rays.direction)))
            start, end = jnp.maximum(span.enter, rays.near), jnp.minimum(span.leave, rays.far)
            end = jnp.where(first.x <= last.x, end, start)

            def advance(carry: Any) -> Any:
                t, light, share = carry
                length = jnp.clip(end - t, 0, step)
                offset = rays.at(t + length / 2) - Vec3.of(low) - cell * 0.5
                place = offset.scale(Vec3(*map(inverse, cell)))
                dense, *glow = lax.optimization_barrier([sample(x, place) for x in fields])
                kept = jnp.exp(-dense * length)
                light += Vec3(*glow) * (share * safe.divide(1 - kept, dense))
                return where(t < end, (t + step, light, share * kept), carry)

            zero = jnp.zeros_like(start)
            begun = (start, Vec3(zero, zero, zero), zero + 1)
            return lax.while_loop(lambda c: jnp.any(c[0] < end), advance, begun)[1:]

        zero = jnp.zeros_like(rays.far)
        clear = Vec3(zero, zero, zero), zero + 1
        return tree.among(tree.passes(rays, first, last), march, clear, rays)
