"""What follows from the parameters of particles: their masses, their laws, and the stable step."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array

from ..continuum.elasticity import Lame, longest_step
from ..core.arrays import by_runs, materialize, runs_of
from ..core.pytree import Struct, static
from ..core.vector import Mat3
from .laws import LAWS, MOST_HARDENING, Matter, Response
from .model import MPMModel

_SAFETY = 0.7  # leaves the rest of the stable range to contact, and to material that stiffens


class Particles(Struct):
    runs: tuple[tuple[tuple[str, bool], int], ...] = static()  # (law, muscle), and a count
    mass: Array
    matter: Matter


def respond(
    kind: tuple[str, bool], f: Mat3, rate: Mat3, plastic: Array, matter: Matter, fibres: Any
) -> Response:
    """Of particles of one run."""
    response = LAWS[kind[0]](f, rate, plastic, matter)
    if not kind[1]:
        return response
    pull = materialize(fibres.stress(response.f)) @ response.f.transpose()
    return response._replace(stress=response.stress + pull)


def particles_of(model: MPMModel) -> Particles:
    s = model.structure
    own = {field.name: getattr(model, field.name) for field in dataclasses.fields(Matter)[1:]}
    return Particles(
        runs=runs_of(zip(s.laws, map(bool, s.n_groups)), s.n_particles),
        mass=model.rho * model.volume,
        matter=Matter(Lame.of(model.E, model.nu), **own),
    )


def longest_explicit_step(model: MPMModel) -> Array:
    """The fastest mode is a lone particle's breathing (Sun, Shinar and Schroeder, 2020)."""

    def of_run(kind: tuple[str, bool], m: Matter, rho: Array) -> Array:
        scale = 4 / (rho * model.structure.grid.spacing**2)
        if kind[0] == "liquid":
            return longest_step(3 * m.lame.bulk * scale, 2 * m.viscosity * scale)
        modulus = 2 * m.lame.mu + 3 * jnp.maximum(m.lame.la, 0)
        return longest_step(modulus * scale * (MOST_HARDENING if kind[0] == "snow" else 1), 0 * rho)

    particles = particles_of(model)
    return _SAFETY * jnp.min(by_runs(particles.runs, of_run, particles.matter, model.rho))
