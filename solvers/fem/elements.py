"""Linear tetrahedra: their deformation, their stress, and the forces on their vertices.

With the edges of a tetrahedron as the columns of D, its deformation is F = D inv(D_rest). Viscous
stress is Hooke's law on the rate of the Green strain (F'F - 1) / 2, which no rigid motion changes.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ..continuum.elasticity import ELASTICITY, Fibres, Lame, longest_step
from ..continuum.entities import first_rows
from ..core.arrays import by_runs, materialize, runs_of, take
from ..core.pytree import Struct, static
from ..core.vector import Mat3, Vec3
from .model import FEMModel

_SAFETY = 0.9


class Elements(Struct):
    runs: tuple[tuple[tuple[str, bool, bool], int], ...] = static()  # (law, damped, muscle), count
    corners: Array  # (4, elements) rows of the solver's vertices
    inverse_edges: Mat3  # its rows are the gradients of the shape functions of corners 1 to 3
    volume: Array  # at rest
    lame: Lame
    damping: Array | None
    mass: Array  # (vertices,) lumped

    def gradient(self, field: Vec3) -> Mat3:
        """By the position at rest, of a field on the vertices."""
        return materialize(_edges(field, self.corners) @ self.inverse_edges)

    def at_vertices(self, value: Array) -> Array:
        """The sum over the elements around each vertex."""
        return _summed(value, self.corners, len(self.mass))

    def stress(self, f: Mat3, fibres: Fibres | None, viscous: tuple[Mat3, Mat3] | None) -> Mat3:
        """The first Piola-Kirchhoff stress. `viscous` is an F and its rate, or None if undamped."""

        def of_run(kind: Any, f: Mat3, lame: Lame, damping: Any, fibres: Any, viscous: Any) -> Mat3:
            law, damped, muscle = kind
            stress = ELASTICITY[law].stress(f, lame)
            if damped:
                strain_rate = materialize((viscous[0].transpose() @ viscous[1]).symmetric())
                stress += f @ materialize(lame.hooke(strain_rate) * damping)
            return stress + fibres.stress(f) if muscle else stress

        return by_runs(self.runs, of_run, f, self.lame, self.damping, fibres, viscous)

    def forces(self, stress: Mat3) -> Vec3:
        pulls = materialize(materialize(stress * -self.volume) @ self.inverse_edges.transpose())
        rows = jnp.zeros((len(self.mass), 3), self.mass.dtype)
        for corner, pull in zip(self.corners, (-(pulls.x + pulls.y + pulls.z), *pulls)):
            rows = rows.at[corner].add(pull.array(), mode="promise_in_bounds")
        return Vec3.of(rows)

    def spring_constants(self) -> Array:
        """For each element, no less than the largest eigenvalue of its stiffness at rest."""
        rows = self.inverse_edges.transpose()
        first = rows.x + rows.y + rows.z
        gram = rows @ self.inverse_edges + Mat3.outer(first, first)
        uneven = gram.deviator()
        largest = gram.trace() / 3 + jnp.sqrt(2 / 3 * uneven.dot(uneven))
        mu, la = self.lame.mu, jnp.maximum(self.lame.la, 0)
        return self.volume * (2 * mu * largest + la * gram.trace())

    def longest_explicit_step(self) -> Array:
        """No mode is faster than a vertex on the sum of the stiffest springs around it."""
        springs = self.spring_constants()
        stiffness, damping = (
            self.at_vertices(springs * factor) / self.mass
            for factor in (1.0, 0.0 if self.damping is None else self.damping)
        )
        return _SAFETY * jnp.min(longest_step(stiffness, damping))


def _edges(field: Vec3, corners: Array) -> Mat3:
    first, *others = (take(field, corner) for corner in corners)
    return Mat3(*(other - first for other in others))


def _summed(value: Array, corners: Array, n_vertices: int) -> Array:
    return jnp.zeros(n_vertices, value.dtype).at[corners].add(jnp.stack([value] * 4))


def elements_of(model: FEMModel) -> Elements:
    s = model.structure
    corners = model.tets.T + first_rows(s.n_vertices, s.n_elements)[None]
    edges = materialize(_edges(Vec3.of(model.rest_pos), corners))
    det = edges.determinant()
    volume = jnp.abs(det) / 6
    return Elements(
        runs=runs_of(zip(s.laws, s.damped, map(bool, s.n_groups)), s.n_elements),
        corners=corners,
        inverse_edges=edges.inverse(),
        volume=volume,
        lame=Lame.of(model.E, model.nu),
        damping=model.damping,
        mass=_summed(model.rho * volume / 4, corners, len(model.rest_pos)),
    )
