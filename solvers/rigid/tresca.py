"""Contact whose friction is limited by a given bound, and not by its own normal force.

The normal and the friction are then separate convex terms, so sliding lifts nothing.
"""

from collections.abc import Iterator

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import stack, total
from .penalties import ContactPenalty

KINDS = (slice(1, 3), slice(3, 4), slice(4, 6))
"""The rows of sliding, twisting and rolling."""

Rows = list[Array]
Coefficients = tuple[Array, list[tuple[Array, Rows, Rows]]]


def _dot(a: Rows, b: Rows) -> Array:
    return total(x * y for x, y in zip(a, b))


class Tresca(ContactPenalty):
    """The normal force is -weight r where r < 0. Friction is -grip r, cut back to its bound.

    In a bounce, the contact also pushes wherever r < `rise`, though by no more than `cap`.
    """

    grips: tuple[Array, ...]  # for each kind of friction
    bounds: tuple[Array, ...]
    rise: Array | None
    cap: Array | None

    def _friction(self, residual: Array) -> Iterator[tuple[Rows, Array, Array, Array]]:
        """For each kind: its rows, their length, whether it slips, and force over residual."""
        for rows, grip, bound in zip(KINDS, self.grips, self.bounds):
            own = list(residual[rows])
            length = safe.sqrt(_dot(own, own))
            slips = grip * length >= bound
            yield own, length, slips, jnp.where(slips, safe.divide(bound, length), grip)

    def _normal(self, residual: Array) -> tuple[Array, Array]:
        """s' and s''."""
        curvature = jnp.where(residual < 0, self.weight, 0.0)
        if self.rise is None or self.cap is None:
            return curvature * residual, curvature
        push = self.weight * (self.rise - residual)
        extra = jnp.where((push > 0) & (push < self.cap), self.weight, 0.0)
        return curvature * residual - safe.clip(push, 0.0, self.cap), curvature + extra

    def gradient(self, residual: Array) -> Array:
        drags = [ratio * r for own, _, _, ratio in self._friction(residual) for r in own]
        return jnp.stack([self._normal(residual[0])[0], *drags])

    def curvature(self, residual: Array) -> Coefficients:
        return self.guided(residual, None)

    def guided(self, residual: Array, guide: list[Rows] | None) -> Coefficients:
        """In slip, s'' = ratio (1 - u u^T) for the direction u, so it has no hold along u.

        A Newton step then leaps over the narrow zone of sticking. The primal-dual method of Chan,
        Golub and Mulet replaces one u by a separate estimate of the force over its bound.
        """
        kinds = []
        for k, (own, length, slips, ratio) in enumerate(self._friction(residual)):
            unit = [jnp.where(slips, safe.divide(r, length), 0.0) for r in own]
            kinds.append((ratio, unit, unit if guide is None else guide[k]))
        return self._normal(residual[0])[1], kinds

    def follow(self, residual: Array, change: Array, curvature: Coefficients) -> list[Rows]:
        forces, guide = self.gradient(residual) + self.apply(curvature, change), []
        for rows, bound in zip(KINDS, self.bounds):
            own = list(forces[rows])
            scale = safe.divide(1.0, jnp.maximum(bound, safe.sqrt(_dot(own, own))))
            guide.append([force * scale for force in own])
        return guide

    def apply(self, curvature: Coefficients, direction: Array) -> Array:
        result = [curvature[0] * direction[0]]
        for rows, (ratio, unit, dual) in zip(KINDS, curvature[1]):
            own = list(direction[rows])
            by_unit, by_dual = _dot(unit, own) / 2, _dot(dual, own) / 2
            result += [ratio * (d - p * by_unit - u * by_dual) for d, u, p in zip(own, unit, dual)]
        return stack(result)
