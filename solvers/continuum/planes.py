"""The half-spaces that deformable material rests on: planes, and the walls of a domain."""

from collections.abc import Iterator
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

    def with_walls(self, bounds: Bounds | None) -> "Planes":
        """Walls have no friction of their own, so they take the material's."""
        if bounds is None:
            return self
        lower, upper = np.array(bounds)
        walls = (np.vstack([np.eye(3), -np.eye(3)]), np.append(lower, -upper), np.zeros(6))
        own = jax.tree.leaves(self)
        return Planes(*(jnp.concatenate([a, b.astype(a.dtype)]) for a, b in zip(own, walls)))
