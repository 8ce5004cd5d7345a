"""What can be read of the MPM solver, in one environment. Only active particles count."""

import jax.numpy as jnp
from jax import Array

from ..continuum.entities import fibres_of
from ..core import safe
from ..core.arrays import by_runs
from ..core.vector import Mat3
from .laws import Response
from .model import MPMModel
from .particles import particles_of, respond
from .state import MPMSolverState


def _response(model: MPMModel, state: MPMSolverState) -> Response:
    fibres = fibres_of(model, model.structure.n_particles, state.actuation)
    particles, f, rate = particles_of(model), Mat3.of(state.F), Mat3.of(state.C)
    return by_runs(particles.runs, respond, f, rate, state.plastic, particles.matter, fibres)


def _present(model: MPMModel, state: MPMSolverState) -> Array:
    return model.volume * (state.active != 0).astype(model.volume.dtype)


def masses(model: MPMModel, state: MPMSolverState) -> Array:
    """(particles,) kg."""
    return model.rho * _present(model, state)


def deformations(model: MPMModel, state: MPMSolverState) -> Array:
    """(particles, 3, 3): the elastic part."""
    return _response(model, state).f.array()


def volumes(model: MPMModel, state: MPMSolverState) -> Array:
    """(particles,) m^3."""
    response = _response(model, state)
    return _present(model, state) * response.f.determinant() * jnp.exp(response.plastic)


def stresses(model: MPMModel, state: MPMSolverState) -> Array:
    """(particles, 3, 3) Cauchy's, in Pa."""
    response = _response(model, state)
    swelling = response.f.determinant() * jnp.exp(response.plastic)
    return (response.stress * safe.divide(_present(model, state), model.volume * swelling)).array()


def energies(model: MPMModel, state: MPMSolverState) -> Array:
    """(particles,) elastic, in J."""
    return _present(model, state) * _response(model, state).energy
