"""The convex terms s(J a - target) that constraints add to the problem of each step.

Every term is once differentiable, and minus its gradient is the constraint's force. A new kind of
constraint, or a new contact law, is a new `Penalty`; the solver does not change.
"""

import abc
from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import materialize, matmul, take
from ..core.blocks import Blocks
from ..core.compaction import used_length
from ..core.pytree import Struct
from .contact_jacobian import ContactJacobian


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
    def curvature(self, residual: Array) -> Any:
        """s''(r), in a form of the term's own."""

    @abc.abstractmethod
    def apply(self, curvature: Any, direction: Array) -> Array:
        """s'' d."""

    @abc.abstractmethod
    def add_hessian(self, matrix: Blocks, curvature: Any) -> Blocks:
        """matrix + the blocks of J^T s'' J."""

    def guided(self, residual: Array, guide: Any) -> Any:
        """The curvature for a step of the search. It may draw on what `follow` last gave."""
        return self.curvature(residual)

    def follow(self, residual: Array, change: Array, curvature: Any) -> Any:
        """What to remember of a full Newton step by `change`, for `guided`."""
        return None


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

    def apply(self, curvature: Array, direction: Array) -> Array:
        return curvature * direction


class DofRows(_Bounded):
    """Rows (k, dofs), each on one degree of freedom: J is k identities."""

    def project(self, qacc: Array) -> Array:
        return jnp.broadcast_to(qacc, self.target.shape)

    def lift(self, gradient: Array) -> Array:
        return sum(gradient[1:], gradient[0])

    def add_hessian(self, matrix: Blocks, curvature: Array) -> Blocks:
        return matrix.add_diagonal(self.lift(curvature))


class DenseRows(_Bounded):
    """Rows (k,) with any Jacobian."""

    jacobian: Array

    @classmethod
    def equalities(cls, target: Array, weight: Array, jacobian: Array) -> Self:
        unbounded = jnp.full_like(target, jnp.inf)
        return cls(target, weight, -unbounded, unbounded, jacobian)

    def project(self, qacc: Array) -> Array:
        return matmul(self.jacobian, qacc)

    def lift(self, gradient: Array) -> Array:
        return matmul(gradient, self.jacobian)

    def add_hessian(self, matrix: Blocks, curvature: Array) -> Blocks:
        return matrix + matrix.partition.outer(self.jacobian, curvature[:, None] * self.jacobian)


def merged(terms: Sequence[DofRows | DenseRows]) -> tuple[Penalty, ...]:
    """One term of each kind, since the solver runs some kernels for each term."""
    kinds = ([term for term in terms if type(term) is kind] for kind in (DofRows, DenseRows))
    return tuple(jax.tree.map(lambda *x: jnp.concatenate(x), *own) for own in kinds if own)


class ContactPenalty(Penalty):
    """Residuals are (rows, contacts), and each contact's term depends on its own column alone."""

    jacobian: ContactJacobian
    weight: Array  # zero in empty slots

    def project(self, qacc: Array) -> Array:
        return self.jacobian.project(qacc)

    def lift(self, gradient: Array) -> Array:
        return self.jacobian.lift(gradient)

    def add_hessian(self, matrix: Blocks, curvature: Any) -> Blocks:
        return self.jacobian.add_product(
            matrix, self.apply, materialize(curvature), self.weight > 0
        )

    def largest_strain(self, residual: Array) -> Array:
        """The most of any contact's normal force times its residual."""
        return jnp.max(jnp.abs(self.gradient(residual)[0] * residual[0]))

    def acts(self, curvature: Any) -> Array:
        """Which contacts have any curvature."""
        rows = np.sqrt(np.arange(2, 2 + len(self.target), dtype=self.target.dtype))[:, None]
        probe = jnp.broadcast_to(rows, self.target.shape)  # a direction that nothing singles out
        return jnp.any(self.apply(curvature, probe) != 0, axis=0)

    def count(self) -> Array:
        """The slots up to the last that is in use."""
        return used_length(self.weight > 0)

    def first(self, n: int) -> Self:
        """For the first slots alone."""
        own = jax.tree.map(lambda x: x[..., :n] if x.ndim else x, self.replace(jacobian=None))
        return own.replace(jacobian=self.jacobian.among(slice(n)))

    def among(self, curvature: Any, index: Array, filled: Array) -> tuple[Self, Any]:
        """A term and a curvature for some contacts, of which only the linear maps may be used."""
        own = jax.tree.map(lambda c: jnp.where(filled, c, 0.0), take(curvature, index))
        return self.replace(jacobian=self.jacobian.among(index), weight=self.weight[index]), own


class Springs(ContactPenalty):
    """Contacts that pull as well as push, along the normal alone."""

    def gradient(self, residual: Array) -> Array:
        return self.apply(self.weight, residual)

    def curvature(self, residual: Array) -> Array:
        return self.weight

    def apply(self, curvature: Array, direction: Array) -> Array:
        return (curvature * direction[0])[None]
