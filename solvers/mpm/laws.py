"""How each MPM material answers a trial deformation: it yields, and what is left gives a stress."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..continuum.elasticity import ELASTICITY, Lame
from ..core import safe
from ..core.arrays import materialize
from ..core.pytree import Struct
from ..core.svd import map_singular_values
from ..core.vector import Mat3, Vec3

MOST_HARDENING = 5.0
"""Packed snow gets at most this much stiffer, and torn snow this much softer."""

_CRUSHED = 0.5  # the share of its volume below which corotated material stiffens
_LEAST_STRETCH = 0.05  # plastic material that is crushed further, or inverted, yields to this


class Matter(Struct):
    """The parameters of particles, as in `MPMModel`."""

    lame: Lame
    von_mises_yield_stress: Array
    friction_angle: Array
    yield_lower: Array
    yield_higher: Array
    hardening: Array
    viscosity: Array


class Response(NamedTuple):
    f: Mat3  # after yielding
    plastic: Array
    stress: Mat3  # Kirchhoff's
    energy: Array  # for each unit of rest volume


Law = Callable[[Mat3, Mat3, Array, Matter], Response]
"""From the deformation, the velocity gradient, the plastic state and the parameters."""


def _elastic(name: str) -> Law:
    def respond(f: Mat3, _: Mat3, plastic: Array, m: Matter) -> Response:
        law = ELASTICITY[name]
        stress = materialize(law.stress(f, m.lame)) @ f.transpose()
        return Response(f, plastic, stress, law.energy(f, m.lame))

    return respond


def _corotated(f: Mat3, rate: Mat3, plastic: Array, m: Matter) -> Response:
    """With a barrier against crushing. The law alone gives way, and a flat F stays flat."""
    plain, modulus = _elastic("corotated")(f, rate, plastic, m), m.lame.la + 2 * m.lame.mu
    (crush,) = materialize((-jnp.log(safe.clip(f.determinant() / _CRUSHED, 1e-3, 1.0)),))
    stress, energy = plain.stress.shift(-modulus * crush**2), modulus / 3 * crush**3
    return plain._replace(stress=stress, energy=plain.energy + energy)


def _liquid(f: Mat3, rate: Mat3, plastic: Array, m: Matter) -> Response:
    """It remembers only its volume, as F = stretch times the identity."""
    stretch = f.trace() / 3
    volume, bulk = stretch**3, m.lame.bulk
    cauchy = (rate.symmetric().deviator() * (2 * m.viscosity)).shift(bulk * (volume - 1))
    energy = bulk / 2 * (volume - 1) ** 2
    return Response(Mat3.isotropic(stretch), plastic, cauchy * volume, energy)


_Principal = tuple[tuple[Vec3, Vec3], tuple[Array, Array]]
"""The stretches after yielding, and the stress P along them; the plastic state, and the energy."""


def _plastic(principal: Callable[[Vec3, Array, Matter], _Principal]) -> Law:
    def spectral(stretch: Vec3, given: tuple[Array, Matter]) -> _Principal:
        held = jax.tree.map(lambda s: jnp.maximum(s, _LEAST_STRETCH), stretch)
        (yielded, stress), extra = principal(held, *given)
        return (yielded - stretch, stress), extra

    def respond(f: Mat3, _: Mat3, plastic: Array, m: Matter) -> Response:
        # Only the change is added. Rebuilding F each substep would pump rounding into the strain.
        (change, stress), (plastic, energy) = map_singular_values(spectral, f, (plastic, m))
        f = materialize(f + change)
        return Response(f, plastic, stress @ f.transpose(), energy)

    return respond


def _split(stretch: Vec3) -> tuple[Array, Vec3]:
    """The trace and the deviator of the Hencky strain."""
    strain = materialize(jax.tree.map(jnp.log, stretch))
    return strain.sum(), jax.tree.map(lambda e: e - strain.sum() / 3, strain)


def _hencky(trial: Vec3, trace: Array, most: Array, plastic: Array, lame: Lame) -> _Principal:
    """Hooke's law on the Hencky strain, with this trace, and a deviator no longer than `most`."""
    old_trace, old_shear = _split(trial)
    size = old_shear.norm()
    lost = jnp.where(size >= most, 1 - safe.divide(most, size), 0.0)
    flow = materialize(old_shear * lost)
    shear, swelling = old_shear - flow, (trace - old_trace) / 3
    stretch = materialize(jax.tree.map(lambda s, e: s + s * jnp.expm1(swelling - e), trial, flow))
    stress = jax.tree.map(lambda e, s: (2 * lame.mu * e + lame.bulk * trace) / s, shear, stretch)
    return (stretch, stress), (plastic, lame.mu * shear.dot(shear) + lame.bulk / 2 * trace**2)


def _von_mises(stretch: Vec3, plastic: Array, m: Matter) -> _Principal:
    most = (2 / 3) ** 0.5 * m.von_mises_yield_stress / (2 * m.lame.mu)
    return _hencky(stretch, _split(stretch)[0], most, plastic, m.lame)


def _drucker_prager(stretch: Vec3, plastic: Array, m: Matter) -> _Principal:
    """Of Klár et al., 2016. Loosened sand bears no load until it is repacked, or it would swell.

    The cone meets Mohr and Coulomb's in triaxial compression.
    """
    trace, _ = _split(stretch)
    loose = jnp.maximum(trace + plastic, 0)
    trace, sine = trace + plastic - loose, jnp.sin(m.friction_angle)
    most = -trace * 6**0.5 * sine / (3 - sine) * m.lame.bulk / m.lame.mu
    return _hencky(stretch, trace, most, loose, m.lame)


def _snow(trial: Vec3, plastic: Array, m: Matter) -> _Principal:
    """Of Stomakhin et al., 2013: corotated within limits on each stretch, and harder if packed."""
    stretch = jax.tree.map(lambda s: safe.clip(s, 1 - m.yield_lower, 1 + m.yield_higher), trial)
    volume = stretch.x * stretch.y * stretch.z
    plastic += jnp.log(trial.x * trial.y * trial.z / volume)
    bound = math.log(MOST_HARDENING)
    packing = m.hardening * (1 - jnp.exp(jnp.minimum(plastic, 10)))
    (hardness,) = materialize((jnp.exp(safe.clip(packing, -bound, bound)),))
    mu, la = m.lame.mu * hardness, m.lame.la * hardness
    strain = jax.tree.map(lambda s: s - 1, stretch)
    stress = jax.tree.map(lambda s: 2 * mu * (s - 1) + la * (volume - 1) * volume / s, stretch)
    return (stretch, stress), (plastic, mu * strain.dot(strain) + la / 2 * (volume - 1) ** 2)


LAWS: dict[str, Law] = {
    "corotated": _corotated,
    "neohookean": _elastic("neohookean"),
    "liquid": _liquid,
    "von_mises": _plastic(_von_mises),
    "sand": _plastic(_drucker_prager),
    "snow": _plastic(_snow),
}
