"""The friction cones of the "mujoco" law. Row 0 is the normal, and the others are called t."""

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import stack, total
from .penalties import ContactPenalty

Coefficients = tuple[Array, list[Array], list[Array]]


class PyramidalCones(ContactPenalty):
    """s = weight / 2 * sum of min(r_n +- mu r_t, 0)^2, over the edges of the pyramid."""

    friction: Array  # (rows - 1, contacts)
    used: Array | None  # the same: 0 for the rows beyond a contact's own condim

    def _edges(self, residual: Array) -> list[tuple[Array, Array]]:
        """For each row t, its two edges, and their weights where they push."""
        normal, *tangents = residual
        edges = []
        for k, (mu, t) in enumerate(zip(self.friction, tangents)):
            weight = self.weight if self.used is None else self.weight * self.used[k]
            both = (normal + mu * t, normal - mu * t)
            edges += [(edge, jnp.where(edge < 0, weight, 0.0)) for edge in both]
        return edges

    def loads(self, residual: Array) -> Array:
        """For each row t, the part of the normal force that its two edges carry."""
        forces = [-edge * weight for edge, weight in self._edges(residual)]
        return jnp.stack([a + b for a, b in zip(forces[::2], forces[1::2])])

    def gradient(self, residual: Array) -> Array:
        forces = [edge * weight for edge, weight in self._edges(residual)]
        drags = [mu * (a - b) for mu, a, b in zip(self.friction, forces[::2], forces[1::2])]
        return jnp.stack([total(forces), *drags])

    def curvature(self, residual: Array) -> Coefficients:
        """The entries nn, nt and tt."""
        weights = [weight for _, weight in self._edges(residual)]
        rows = list(zip(self.friction, weights[::2], weights[1::2]))
        mixed = [mu * (a - b) for mu, a, b in rows]
        return total(weights), mixed, [mu * mu * (a + b) for mu, a, b in rows]

    def apply(self, curvature: Coefficients, direction: Array) -> Array:
        (along, mixed, across), (normal, *tangents) = curvature, direction
        first = total([along * normal, *(m * t for m, t in zip(mixed, tangents))])
        return stack([first, *(m * normal + c * t for m, c, t in zip(mixed, across, tangents))])


class EllipticCones(ContactPenalty):
    """Half the squared distance from r to the dual cone, in the metric of the weights.

    Let t be the length of r_t, with each row scaled by its friction over the first, mu. A contact
    separates where r_n >= mu t, and s = 0. It sticks where mu r_n + impratio t < 0, and
    s = weight (r_n^2 + impratio t^2) / 2. Between them it slides, and
    s = weight (r_n - mu t)^2 / (2 (1 + mu^2 / impratio)).
    """

    friction: Array  # (rows - 1, contacts)
    impratio: Array

    def _zones(self, residual: Array) -> tuple[Array, Array, Array, list[Array], list[Array]]:
        """The weights of sticking and of sliding, r_n - mu t, the gradient of t, and s_tt / r_t."""
        mu, (normal, *tangents) = self.friction[0], residual
        scales = [jnp.where(mu > 0, safe.divide(own, mu) ** 2, 1.0) for own in self.friction]
        t = safe.sqrt(total([scale * r * r for scale, r in zip(scales, tangents)]))
        depth, sticks = normal - mu * t, mu * normal + self.impratio * t < 0
        stick = jnp.where(sticks, self.weight, 0.0)
        slide = jnp.where(~sticks & (depth < 0), self.weight / (1 + mu**2 / self.impratio), 0.0)
        inverse = safe.divide(1.0, t)
        drag = stick * self.impratio - slide * depth * mu * inverse
        slopes = [scale * r * inverse for scale, r in zip(scales, tangents)]
        return stick, slide, depth, slopes, [drag * scale for scale in scales]

    def gradient(self, residual: Array) -> Array:
        stick, slide, depth, _, drags = self._zones(residual)
        normal, *tangents = residual
        return jnp.stack(
            [stick * normal + slide * depth, *(d * t for d, t in zip(drags, tangents))]
        )

    def curvature(self, residual: Array) -> tuple[list[Array], list[Array], list[Array]]:
        stick, slide, depth, slopes, drags = self._zones(residual)
        mu = self.friction[0]
        t = total([slope * r for slope, r in zip(slopes, residual[1:])])
        bend = slide * mu * (mu + safe.divide(depth, t))
        return [stick + slide, -slide * mu, bend], slopes, drags

    def apply(self, curvature: tuple[list[Array], ...], direction: Array) -> Array:
        ((along, mixed, bend), slopes, drags), (normal, *tangents) = curvature, direction
        outward = total([slope * t for slope, t in zip(slopes, tangents)])
        shared = mixed * normal + bend * outward
        rest = (slope * shared + drag * t for slope, drag, t in zip(slopes, drags, tangents))
        return stack([along * normal + mixed * outward, *rest])
