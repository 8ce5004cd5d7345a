"""The rigid motions of whole entities.

Stiff material hardly does anything else, and they are what a plain Newton-CG solve is worst at:
they are its slowest modes, and a straight step along a rotation stretches the body.
"""

from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..continuum.entities import spread
from ..core.arrays import materialize, matmul, stack
from ..core.krylov import Linear
from ..core.linalg import solve_definite
from ..core.pytree import Struct, static, with_leaves
from ..core.vector import Mat3, Vec3
from .model import FEMStructure

T = TypeVar("T")


class Bodies(Struct):
    count: int = static()
    index: Array  # of each vertex's entity
    can_turn: Array  # whether that entity's stress turns with it, as all but the linear law's does

    @staticmethod
    def of(structure: FEMStructure) -> "Bodies":
        counts = structure.n_vertices
        index, laws = np.arange(len(counts), dtype=np.int32), np.array(structure.laws)
        return Bodies(len(counts), spread(index, counts), spread(laws != "linear", counts))

    def sums(self, rows: Array) -> Array:
        """(entities, k) from (k, vertices)."""
        return jax.ops.segment_sum(rows.T, self.index, self.count, indices_are_sorted=True)

    def total(self, tree: T) -> T:
        """At each vertex, the sum over its entity."""
        return with_leaves(tree, self.sums(stack(tree))[self.index].T)

    def arms(self, pos: Vec3, weight: Array) -> Vec3:
        """Positions from the weighted centre of each entity."""
        moment, whole = self.total((pos * weight, weight))
        return materialize(pos - moment * (1 / whole))

    def spin(self, arms: Vec3, mass: Array, impulse: Vec3) -> Vec3:
        """The angular velocity that `impulse` would give each entity, were it rigid."""
        moments = Mat3.outer(arms * mass, arms)
        moments, torque = self.total((moments, arms.cross(impulse)))
        scale = 1 / moments.trace()
        inertia = materialize((moments * -scale).shift(1.0))
        return materialize(inertia.cofactor() @ torque * (scale / inertia.determinant()))

    def solver(self, arms: Vec3, blocks: Mat3) -> Linear:
        """The rigid motion under an impulse, with `blocks` in the place of masses."""
        axes = [Vec3.axis(k, arms.x) for k in range(3)]
        modes = jnp.stack([mode.array() for mode in (*axes, *(a.cross(arms) for a in axes))], 1)
        products = matmul(matmul(modes, blocks.array()), modes.swapaxes(1, 2))
        matrix = self.sums(products.reshape(-1, 36).T).reshape(-1, 6, 6)
        unit = jnp.broadcast_to(jnp.eye(6, dtype=matrix.dtype), matrix.shape)
        inverse = jax.vmap(solve_definite)(matrix * (1 + 1e-5 * unit), unit)

        def motion(impulse: Array) -> Array:
            wrench = self.sums(stack((Vec3(*impulse), arms.cross(Vec3(*impulse)))))
            twist = jnp.sum(inverse * wrench[:, None], axis=2)[self.index].T
            return stack(Vec3(*twist[:3]) + Vec3(*twist[3:]).cross(arms))

        return motion


def curved(change: Vec3, spin: Vec3, arms: Vec3, dt: Array) -> Vec3:
    """`change` in velocity, bent so that its part `spin x arms` is an exact (Cayley) rotation."""
    turn = spin * dt
    scale = 1 / (1 + turn.dot(turn) / 4)
    swing = spin.cross(arms)
    return change + (turn.cross(swing) * 0.5 - swing * (turn.dot(turn) / 4)) * scale
