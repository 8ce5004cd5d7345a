"""The staggered grid (Harlow and Welch, 1965).

Smoke and pressure belong to cells. Component k of the velocity belongs to each cell's lower face
along axis k. The first such face is a wall, as is the last cell's upper face, which is not stored.
"""

from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..continuum.planes import Bounds
from ..core.pytree import Static
from ..core.vector import Vec3


def following(values: Array, axis: int, by: int = 1, fill: str = "edge") -> Array:
    """The value `by` places further along one of the last three axes. `fill` is as in `jnp.pad`."""
    axis, widths = values.ndim - 3 + axis, [(0, 0)] * values.ndim
    widths[axis] = (max(-by, 0), max(by, 0))
    first = widths[axis][1]
    return lax.slice_in_dim(
        jnp.pad(values, widths, fill), first, first + values.shape[axis], 1, axis
    )


def at_faces(cells: Array, axis: int) -> Array:
    return (cells + following(cells, axis, -1)) / 2


def at_cells(vel: Vec3) -> Vec3:
    return Vec3(*((u + following(u, k, 1, "constant")) / 2 for k, u in enumerate(vel)))


class Grid(Static):
    bounds: Bounds
    shape: tuple[int, ...]

    @cached_property
    def spacing(self) -> tuple[float, ...]:
        return tuple((high - low) / n for low, high, n in zip(*self.bounds, self.shape))

    def places(self, dtype: np.dtype, face: int | None = None) -> Vec3:
        """Of the cells' centres, or of their lower faces along one axis."""
        axes = enumerate(zip(self.bounds[0], self.spacing))
        return Vec3(
            *(
                low + h * (lax.broadcasted_iota(dtype, self.shape, k) + (0 if k == face else 0.5))
                for k, (low, h) in axes
            )
        )

    def is_inner(self, face: int) -> Array:
        return lax.broadcasted_iota(jnp.int32, self.shape, face) > 0

    def divergence(self, vel: Vec3) -> Array:
        parts = [following(u, k, 1, "constant") - u for k, u in enumerate(vel)]
        return Vec3(*parts).dot(Vec3(*(1 / h for h in self.spacing)))  # type: ignore[arg-type]

    def gradient(self, cells: Array) -> Vec3:
        """At faces; 0 at walls."""
        return Vec3(*((cells - following(cells, k, -1)) / h for k, h in enumerate(self.spacing)))

    def central(self, cells: Array, axis: int) -> Array:
        """The derivative along an axis, at cells."""
        return (following(cells, axis) - following(cells, axis, -1)) / (2 * self.spacing[axis])
