"""The half-spaces that deformable material rests on: planes, and the walls of a domain."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.pytree import Struct
from ..core.vector import Vec3

PUSH_OUT_SPEED = 1.0
"""The most speed, in m/s, at which a vertex that lies within a plane is pushed out of it."""

Bounds = tuple[tuple[float, ...], tuple[float, ...]]


class Plane(NamedTuple):
    normal: Vec3
    height: Array
    friction: Array

    def distance(self, point: Vec3) -> Array:
        return point.dot(self.normal) - self.height

    def friction_with(self, own: Array) -> Array:
        """The larger. At a tie the material's counts, so a frictionless one has its derivative."""
        return jnp.where(self.friction > own, self.friction, own)


class Planes(Struct):
    normal: Array  # (planes, 3) out of the solid side
    height: Array  # of the plane along its normal, m
    friction: Array

    @staticmethod
    def none(dtype: np.dtype) -> "Planes":
        return Planes(jnp.zeros((0, 3), dtype), jnp.zeros(0, dtype), jnp.zeros(0, dtype))

    def __len__(self) -> int:
        return len(self.height)

    def __iter__(self) -> Iterator[Plane]:
        for i in range(len(self)):
            yield Plane(Vec3.of(self.normal[i]), self.height[i], self.friction[i])

    def distances(self, pos: Vec3) -> Array:
        """(planes, points)."""
        normal = Vec3.of(self.normal[:, None])
        return Vec3(*(x[None] for x in pos)).dot(normal) - self.height[:, None]

    def with_walls(self, bounds: Bounds | None, axes: Sequence[int] = (0, 1, 2)) -> "Planes":
        """Walls have no friction of their own, so they take the material's."""
        if bounds is None:
            return self
        (lower, upper), normals = np.array(bounds)[:, list(axes)], np.eye(3)[list(axes)]
        walls = (np.vstack([normals, -normals]), np.append(lower, -upper), np.zeros(2 * len(axes)))
        own = jax.tree.leaves(self)
        return Planes(*(jnp.concatenate([a, b.astype(a.dtype)]) for a, b in zip(own, walls)))
