"""What can be read of the PBD solver, in one environment. Only active particles count."""

import jax.numpy as jnp
from jax import Array

from .model import PBDModel
from .state import PBDSolverState


def masses(model: PBDModel, state: PBDSolverState) -> Array:
    """(particles,) kg."""
    return jnp.where(state.active != 0, model.rho * model.measure, 0.0)
