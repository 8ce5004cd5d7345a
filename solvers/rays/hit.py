"""What all groups of shapes answer a ray with."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from ..core.vector import Vec3
from .primitives import Rays
from .tree import Found


class Hit(NamedTuple):
    t: Array
    label: Array  # of what was hit, or -1
    normal: Vec3  # outward
    smooth: Vec3  # the normal to shade with
    place: Vec3  # for textures: a point in a solid's frame, or a triangle's (u, v, 0)
    tint: Vec3  # from the colours of a triangle's corners
    lift: Array  # how far off the surface a further ray must start, beyond rounding

    @staticmethod
    def plain(t: Array, label: Array, normal: Vec3, place: Vec3) -> "Hit":
        one = jnp.ones_like(t)
        return Hit(t, label, normal, normal, place, Vec3(one, one, one), 0 * one)


class Group(Protocol):
    """Shapes of one make, as they stand at one moment."""

    def search(self, rays: Rays, any_will_do: bool) -> tuple[Found, Array]:
        """The nearest item, and a second number for `touch`. It has no derivative."""

    def touch(self, rays: Rays, found: Found, detail: Array) -> Hit:
        """The same again for the items that were found, with derivatives."""

    def only(self, shown: Array) -> "Group":
        """Without the items whose labels are False in `shown`."""
