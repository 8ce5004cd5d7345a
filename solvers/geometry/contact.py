"""A contact point, and its friction frame."""

import jax
import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import materialize, where
from ..core.pytree import Struct
from ..core.vector import Mat3, Vec3

FAR = 1e9
"""The distance of a slot that holds no contact."""


class Contact(Struct):
    """Where two shapes are closest."""

    distance: Array  # negative in overlap
    point: Vec3  # midway between the surfaces
    normal: Vec3  # from the first shape to the second
    tangent: Vec3  # the preferred first friction direction; zero for none
    shift: Vec3 | None = None  # how far the second shape was moved ahead to find all this

    @staticmethod
    def slots(*contacts: "Contact") -> "Contact":
        """Along a new first axis."""
        return jax.tree.map(lambda *x: jnp.stack(x), *contacts)

    def only_where(self, valid: Array) -> "Contact":
        """Empty the slots that are not `valid`."""
        return self.replace(distance=jnp.where(valid, self.distance, FAR))

    def frame(self) -> Mat3:
        """The normal and two tangents. A pyramidal cone's edges lie along the tangents.

        With no preference the first tangent leans to world y, or to z if the normal is near y; a
        preference along the normal gives way to x. These are MuJoCo's choices.
        """
        n = self.normal
        x, y, z = (Vec3.axis(k, n.x) for k in range(3))
        default = where(jnp.abs(n.y) < 0.5, y, z)
        preferred = self.tangent.dot(self.tangent) > 0.25
        fallback = where(preferred & (jnp.abs(n.x) < 0.5), x, default)
        first = self.tangent.reject(n).direction(fallback.reject(n), safe.eps(n.x) ** 0.5)
        first = materialize(first)
        return Mat3(n, first, n.cross(first))
