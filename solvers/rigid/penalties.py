"""The convex terms s(J a - target) that constraints add to the problem of each step.

Every term is once differentiable, and minus its gradient is the constraint's force. A new kind of
constraint, or a new contact law, is a new `Penalty`; the solver does not change.
"""

import abc

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, matmul, one_by_one, stack
from ..core.linalg import add_diagonal
from ..core.pytree import Struct
from ..core.vector import Vec3

_FEW = 10


class Penalty(Struct, abc.ABC):
    target: Array

    @abc.abstractmethod
    def project(self, qacc: Array) -> Array:
        """J a."""

    @abc.abstractmethod
    def lift(self, gradient: Array) -> Array:
        """J^T g."""

    @abc.abstractmethod
    def gradient(self, residual: Array) -> Array:
        """s'(r)."""

    @abc.abstractmethod
    def curve(self, residual: Array, direction: Array) -> Array:
        """s''(r) d."""

    @abc.abstractmethod
    def add_hessian(self, matrix: Array, residual: Array) -> Array:
        """matrix + J^T s''(r) J."""


class _Bounded(Penalty):
    """Independent rows whose gradient, weight * r, is held between two bounds.

    Bounds of -inf and 0 make a limit, -f and f dry friction, and -inf and inf an equality.
    """

    weight: Array
    lower: Array
    upper: Array

    def gradient(self, residual: Array) -> Array:
        raw = self.weight * residual
        return jnp.where(
            raw <= self.lower, self.lower, jnp.where(raw >= self.upper, self.upper, raw)
        )

    def curvature(self, residual: Array) -> Array:
        raw = self.weight * residual
        return jnp.where((raw > self.lower) & (raw < self.upper), self.weight, 0.0)

    def curve(self, residual: Array, direction: Array) -> Array:
        return self.curvature(residual) * direction


class DofRows(_Bounded):
    """Rows (k, dofs), each on one degree of freedom: J is k identities."""

    def project(self, qacc: Array) -> Array:
        return jnp.broadcast_to(qacc, self.target.shape)

    def lift(self, gradient: Array) -> Array:
        return sum(gradient[1:], gradient[0])

    def add_hessian(self, matrix: Array, residual: Array) -> Array:
        return add_diagonal(matrix, self.lift(self.curvature(residual)))


class DenseRows(_Bounded):
    """Rows (k,) with any Jacobian."""

    jacobian: Array

    def project(self, qacc: Array) -> Array:
        return matmul(self.jacobian, qacc)

    def lift(self, gradient: Array) -> Array:
        return matmul(gradient, self.jacobian)

    def add_hessian(self, matrix: Array, residual: Array) -> Array:
        return matrix + matmul(self.jacobian.T, self.curvature(residual)[:, None] * self.jacobian)


class _Cones(Penalty):
    """Contacts. Residuals are (3, contacts): along the normal, then the two tangents."""

    jacobian: Array  # (3 * contacts, dofs)
    weight: Array
    friction: Array

    @abc.abstractmethod
    def curvature(self, residual: Array) -> tuple[Vec3, Vec3]:
        """s''(r) for each contact: its diagonal, and its entries yz, zx and xy."""

    def project(self, qacc: Array) -> Array:
        return matmul(self.jacobian, qacc).reshape(3, -1)

    def lift(self, gradient: Array) -> Array:
        return matmul(gradient.ravel(), self.jacobian)

    def curve(self, residual: Array, direction: Array) -> Array:
        return _symmetric_product(*self.curvature(residual), direction)

    def add_hessian(self, matrix: Array, residual: Array) -> Array:
        curvature = materialize(self.curvature(residual))
        rows = self.jacobian.reshape(3, -1, len(matrix))

        def add(count: int) -> Array:
            diagonal, off = jax.tree.map(lambda c: c[:count, None], curvature)
            weighted = _symmetric_product(diagonal, off, rows[:, :count])
            jacobian, weighted = (x.reshape(-1, len(matrix)) for x in (rows[:, :count], weighted))
            return matrix + matmul(jacobian.T, weighted)

        slots = len(self.weight)
        if slots < 2 * _FEW or not one_by_one():
            return add(slots)
        # Contacts fill the buffer from the front, and mostly leave the rest empty.
        return lax.cond(jnp.any(self.weight[_FEW:] > 0), lambda: add(slots), lambda: add(_FEW))


def _symmetric_product(diagonal: Vec3, off: Vec3, vector: Array) -> Array:
    v = Vec3(*vector)
    cross_terms = Vec3(
        off.z * v.y + off.y * v.z, off.z * v.x + off.x * v.z, off.y * v.x + off.x * v.y
    )
    return stack(diagonal.scale(v) + cross_terms)


class PyramidalCones(_Cones):
    """s = weight / 2 * sum of min(r_n +- mu r_t, 0)^2, over the four edges of the pyramid."""

    def _edges(self, residual: Array) -> list[Array]:
        normal, *tangents = residual
        return [normal + sign * self.friction * t for t in tangents for sign in (1.0, -1.0)]

    def gradient(self, residual: Array) -> Array:
        a, b, c, d = (jnp.where(e < 0, self.weight * e, 0.0) for e in self._edges(residual))
        return jnp.stack([a + b + c + d, self.friction * (a - b), self.friction * (c - d)])

    def curvature(self, residual: Array) -> tuple[Vec3, Vec3]:
        a, b, c, d = (jnp.where(e < 0, self.weight, 0.0) for e in self._edges(residual))
        mu = self.friction
        return (
            Vec3(a + b + c + d, mu * mu * (a + b), mu * mu * (c + d)),
            Vec3(jnp.zeros_like(a), mu * (c - d), mu * (a - b)),
        )


class EllipticCones(_Cones):
    """Half the squared distance from r to the dual cone, in the metric of the weights.

    With t = |r_t|, a contact separates where r_n >= mu t, and s = 0. It sticks where
    mu r_n + impratio t < 0, and s = weight (r_n^2 + impratio t^2) / 2. Between them it slides,
    and s = weight (r_n - mu t)^2 / (2 (1 + mu^2 / impratio)).
    """

    impratio: Array

    def _zones(self, residual: Array) -> tuple[Array, Array, Array, Array]:
        """The weights of sticking and of sliding (0 outside their zones), r_n - mu t, and 1/t."""
        normal, y, z = residual
        t = safe.sqrt(y * y + z * z)
        depth = normal - self.friction * t
        sticks = self.friction * normal + self.impratio * t < 0
        sliding = self.weight / (1 + self.friction**2 / self.impratio)
        return (
            jnp.where(sticks, self.weight, 0.0),
            jnp.where(~sticks & (depth < 0), sliding, 0.0),
            depth,
            safe.divide(1.0, t),
        )

    def gradient(self, residual: Array) -> Array:
        normal, y, z = residual
        stick, slide, depth, inverse = self._zones(residual)
        drag = stick * self.impratio - slide * depth * self.friction * inverse
        return jnp.stack([stick * normal + slide * depth, drag * y, drag * z])

    def curvature(self, residual: Array) -> tuple[Vec3, Vec3]:
        stick, slide, depth, inverse = self._zones(residual)
        y, z, mu = residual[1] * inverse, residual[2] * inverse, self.friction
        along, across = slide * mu * mu, -slide * depth * mu * inverse
        held = stick * self.impratio
        return (
            Vec3(
                stick + slide,
                held + along * y * y + across * z * z,
                held + along * z * z + across * y * y,
            ),
            Vec3((along - across) * y * z, -slide * mu * z, -slide * mu * y),
        )
