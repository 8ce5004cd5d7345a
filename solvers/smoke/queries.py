"""What can be read of the smoke solver, in one environment."""

import math

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.vector import Vec3
from .grid import at_cells
from .model import SmokeModel
from .state import SmokeSolverState


def amounts(model: SmokeModel, state: SmokeSolverState) -> Array:
    """(entities,): density times volume, m^3."""
    return jnp.sum(state.density, axis=(1, 2, 3)) * math.prod(model.structure.grid.spacing)


def centres(model: SmokeModel, state: SmokeSolverState) -> Array:
    """(entities, 3); the origin for one that has no smoke."""
    places, axes = model.structure.grid.places(state.density.dtype), (1, 2, 3)
    moments = Vec3(*(jnp.sum(state.density * x[None], axis=axes) for x in places))
    return (moments * safe.divide(1.0, jnp.sum(state.density, axis=axes))).array()


def velocities(model: SmokeModel, state: SmokeSolverState) -> Array:
    """(nx, ny, nz, 3) at the centres of cells."""
    return at_cells(Vec3(*state.vel)).array()


def divergences(model: SmokeModel, state: SmokeSolverState) -> Array:
    """(nx, ny, nz) 1/s."""
    return model.structure.grid.divergence(Vec3(*state.vel))
