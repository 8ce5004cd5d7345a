"""Gradients across a gap: a derivative that feels contacts which the motion never made.

The step itself is left exactly as it is. In its derivative, each gap within reach acts as a spring
that restores the width it really had: a change that would bring one body nearer moves the other
away. The springs move positions directly. As forces they would do nothing, since friction holds a
resting body against any small one. The idea follows "contacts from distance" (Paulus et al., 2025).
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from . import collision, coordinates, dynamics, newton
from .broad_phase import Horizon
from .contact_jacobian import jacobian
from .forward import Derived, budget
from .kinematics import forward_kinematics
from .model import RigidModel
from .penalties import Springs
from .state import RigidSolverState

RATE = 10.0
"""How fast the narrowest gap is restored, per second. It falls to 0 at the reach."""


def _yielded(model: RigidModel, derived: Derived, qpos: Array, mounts: Array) -> Array:
    """`qpos`, with the derivative that the springs leave."""
    assert derived.pairs is not None and derived.mobility is not None, "the model has pairs"
    assert model.gradient_reach is not None, "and a reach"
    reach, kinematics = model.gradient_reach, forward_kinematics(model, qpos, mounts)
    horizon = Horizon(lax.stop_gradient((reach / 8, reach / 2, reach)))
    shapes = collision.place_geoms(model, kinematics.links)
    contacts, _ = collision.find_contacts(model, shapes, derived.pairs.margin, horizon)
    gap = jnp.where(contacts.filled, contacts.distance, 0.0)
    fade = jnp.where(gap > 0, safe.clip(1 - gap / reach, 0.0, 1.0), 0.0)
    mass, rows, weight = lax.stop_gradient(
        (
            dynamics.mass_matrix(model, kinematics, dynamics.place_bodies(model, kinematics)),
            jacobian(model, kinematics, contacts, 1),
            safe.divide(RATE * derived.dt * fade, derived.mobility[contacts.pair]),
        )
    )
    springs, zero = Springs((lax.stop_gradient(gap) - gap)[None], rows, weight), 0 * mass.diagonal()
    problem = newton.Problem(mass, zero, (springs,))
    move, _ = newton.solve(problem, newton.Start(zero), budget(model, zero))
    return coordinates.integrate(model.topology, qpos, move)


@jax.custom_jvp
def _felt(model: RigidModel, derived: Derived, qpos: Array, mounts: Array) -> Array:
    return qpos


@_felt.defjvp
def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    return primals[2], jax.jvp(_yielded, primals, tangents)[1]


def feel(model: RigidModel, derived: Derived, state: RigidSolverState) -> RigidSolverState:
    if model.gradient_reach is None or not model.structure.pairs:
        return state
    return state.replace(qpos=_felt(model, derived.replace(pull=None), state.qpos, state.mounts))
