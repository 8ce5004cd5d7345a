"""What can be read of the SPH solver, in one environment. Only active particles count."""

import jax.numpy as jnp
from jax import Array

from ..core.vector import Vec3
from ..particles import smoothing
from ..particles.neighbors import Pair, pair_sums, refreshed
from .model import SPHModel
from .state import SPHSolverState
from .tension import cohesion


def masses(model: SPHModel, state: SPHSolverState) -> Array:
    """(particles,) kg."""
    return jnp.where(state.active != 0, model.rho * model.structure.spacing**3, 0.0)


def pressures(model: SPHModel, state: SPHSolverState) -> Array:
    """(particles,) Pa: the weighted mean over its kernel, less what cohesion holds by itself."""
    s, pos, group = model.structure, Vec3.of(state.pos), (state.active != 0).astype(jnp.int32) - 1
    index, own = refreshed(s.search, state.neighbors, pos, group)[0].index, state.pressure

    def virial(pair: Pair, a: Array, b: Array) -> Array:
        return cohesion(pair, s.spacing, a, b) * pair.distance**2 / 6

    def weighted(pair: Pair, _: Array, other: Array) -> tuple[Array, Array]:
        share = smoothing.share(pair, s.spacing)
        return share, share * other

    if model.gamma is not None:
        own -= pair_sums(s.search, index, virial, pos, model.gamma)
    weight, summed = pair_sums(s.search, index, weighted, pos, own)
    return (summed + smoothing.OWN_WEIGHT * own) / (weight + smoothing.OWN_WEIGHT)
