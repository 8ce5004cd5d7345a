"""A second solve, which takes the creep out of soft friction.

Normal forces, limits and equalities keep the forces that the soft solve gave them. Friction, in
contacts, joints and tendons, becomes rigid within the same bounds. That is the problem of MuJoCo's
NoSlip solver. It is solved here by the method of multipliers: each pass is a Newton solve with
stiff springs, which start from the forces of the pass before.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.blocks import Blocks
from ..core.pytree import static
from . import newton
from .cones import EllipticCones, PyramidalCones
from .contact_law import Solution
from .penalties import ContactPenalty


class Grips(ContactPenalty):
    """s'(r) = friction y, where y is load + weight friction r, cut back to a ball or a box."""

    friction: Array  # (rows - 1, contacts)
    load: Array
    bound: Array  # the same for every row of a ball
    is_ball: bool = static()

    def _trial(self, residual: Array) -> tuple[Array, Array]:
        """y before it is cut back, and the size that is bounded."""
        y = self.load + self.weight[None] * self.friction * residual[1:]
        return y, safe.sqrt(jnp.sum(y * y, axis=0, keepdims=True)) if self.is_ball else jnp.abs(y)

    def held(self, residual: Array) -> Array:
        y, size = self._trial(residual)
        return y * safe.share_within(self.bound, size)

    def gradient(self, residual: Array) -> Array:
        return jnp.pad(self.friction * self.held(residual), ((1, 0), (0, 0)))

    def curvature(self, residual: Array) -> tuple[list[Array], ...]:
        """A stiffness for each row, less its part along the direction of a slide."""
        y, size = self._trial(residual)
        slides = size >= self.bound
        share = safe.share_within(self.bound, size) if self.is_ball else (~slides).astype(y.dtype)
        along = jnp.where(slides & self.is_ball, safe.divide(y, size), 0.0)
        return list(self.weight[None] * share * self.friction), list(self.friction), list(along)

    def apply(self, curvature: tuple[list[Array], ...], direction: Array) -> Array:
        stiffness, friction, along = curvature
        scaled = [mu * t for mu, t in zip(friction, direction[1:])]
        sliding = sum(a * z for a, z in zip(along, scaled))
        rows = [k * (z - a * sliding) for k, z, a in zip(stiffness, scaled, along)]
        return jnp.stack([0 * rows[0], *rows])


def _grips(cones: ContactPenalty, qacc: Array, gain: float) -> Grips:
    residual = cones.project(qacc) - cones.target
    gradient = cones.gradient(residual)
    if isinstance(cones, PyramidalCones):
        weight, bound = cones.weight, cones.loads(residual)
    else:
        assert isinstance(cones, EllipticCones), "the law has two cones"
        weight = safe.divide(cones.weight * cones.impratio, cones.friction[0] ** 2)
        bound = jnp.broadcast_to(-gradient[:1], cones.friction.shape)
    load, is_ball = safe.divide(gradient[1:], cones.friction), isinstance(cones, EllipticCones)
    return Grips(cones.target, cones.jacobian, gain * weight, cones.friction, load, bound, is_ball)


def _force(term: Any, qacc: Array) -> Array:
    return term.gradient(term.project(qacc) - term.target)


def refine(
    soft: Solution, mass: Blocks, frictions: Sequence[Any], passes: int, budget: newton.Budget
) -> Solution:
    """`frictions` are the rows of dry friction that the soft solve had."""
    gain, qacc = safe.eps(soft.qacc) ** -0.25, soft.qacc
    loads = [_force(rows, qacc) for rows in frictions]
    force = mass @ qacc + sum(rows.lift(load) for rows, load in zip(frictions, loads))
    grips = None if soft.cones is None else _grips(soft.cones, qacc, gain)
    if grips is not None:
        force += grips.lift(jnp.pad(grips.friction * grips.load, ((1, 0), (0, 0))))

    def run(last: Any, _: None) -> tuple[Any, Array]:
        qacc, loads, held = last
        terms = [
            r.replace(weight=gain * r.weight, target=r.target - safe.divide(load, gain * r.weight))
            for r, load in zip(frictions, loads)
        ]
        contact = [] if grips is None else [grips.replace(load=held)]
        problem = newton.Problem(mass, force, (*terms, *contact))
        qacc, unfinished = newton.solve(problem, newton.Start(qacc), budget)
        for own in contact:
            held = own.held(own.project(qacc) - own.target)
        return (qacc, [_force(term, qacc) for term in terms], held), unfinished

    start = qacc, loads, None if grips is None else grips.load
    (qacc, _, held), unfinished = lax.scan(run, start, length=passes)
    forces = soft.forces
    if grips is not None and forces is not None and held is not None:
        forces = forces.at[1:].set(-grips.friction * held)
    return Solution(qacc, qacc, jnp.maximum(soft.unfinished, unfinished[-1]), forces, None)
