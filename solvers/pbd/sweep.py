"""One Gauss-Seidel sweep over constraints, a colour at a time (Macklin et al., 2019).

XPBD moves the corners of a constraint C with the compliance a by -M^-1 C grad C / (w + a / dt^2),
where w is grad C' M^-1 grad C. A single sweep then leaves a body softer than asked, by w dt^2 / 2
for each constraint. So that much is taken off a first: the stiffness is right whatever the substep,
until a is all used up.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, stack
from ..core.checkpointing import held, recomputed
from ..core.pytree import Struct, static
from ..core.vector import Vec3
from .constraints import KINDS
from .model import PBDModel


def corners_of(table: Array, values: Array) -> Array:
    """Of `values`, which have particles along their last axis. The filling reads 0."""
    padded = jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, 1)])
    return padded.at[..., table].get(mode="promise_in_bounds")


def _at_rest(model: PBDModel, table: Array) -> list[Vec3]:
    return [Vec3(*corners_of(row, model.rest_pos.T)) for row in table]


class Ties(Struct):
    """The constraints of one kind. Arrays have colours along their first axis."""

    kind: str = static()
    table: Array  # (colours, corners, constraints)
    rest: Any
    compliance: Array

    @staticmethod
    def of(model: PBDModel, kind: str) -> "Ties":
        table = getattr(model, kind)
        corners = _at_rest(model, table)
        compliance = corners_of(table, getattr(model, KINDS[kind].compliance)).mean(axis=0)
        return Ties(kind, table.swapaxes(0, 1), KINDS[kind].at_rest(corners), compliance)

    def mobility(self, model: PBDModel) -> Array:
        """The w of each, at rest."""
        table = self.table.swapaxes(0, 1)
        corners = _at_rest(model, table)
        weights = jnp.stack(KINDS[self.kind].violation(corners, self.rest).weights)
        return jnp.sum(weights * corners_of(table, 1 / (model.rho * model.measure)), axis=0)

    def sweep(self, start: Vec3, moves: Vec3, lightness: Array, dt: Array) -> Vec3:
        """Add to `moves`. Kept apart from `start`, small ones are not lost to rounding."""
        origins = corners_of(self.table, stack(start)).swapaxes(0, 1)
        origins -= origins[:, :, :1]

        def colour(rows: Array, ties: Any) -> tuple[Array, None]:
            table, origin, rest, give, light = ties
            x = lax.optimization_barrier(rows.at[:, table].get(mode="promise_in_bounds") + origin)
            corners = [Vec3(*c) for c in held(x).swapaxes(0, 1)]
            pulls, weights = KINDS[self.kind].violation(corners, rest)
            w = sum(weight * share for weight, share in zip(weights, light))
            scale = materialize(safe.divide(-1.0, jnp.maximum(w, w / 2 + give)))
            changes = (
                jnp.stack([stack(parts) for parts in zip(*pulls)]) * (light * scale[None])[None]
            )
            return rows.at[:, table].add(changes, mode="promise_in_bounds"), None

        give, light = self.compliance / dt**2, corners_of(self.table, lightness)
        rows = jnp.pad(stack(moves), ((0, 0), (0, 1)))
        rows = lax.scan(recomputed(colour), rows, (self.table, origins, self.rest, give, light))[0]
        return Vec3(*held(rows)[:, :-1])
