"""Hyperelastic laws: an energy for each unit of rest volume, and its derivative P by F.

All of them agree with linear elasticity at small strain, for the same Lamé parameters.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import materialize
from ..core.polar import rotation
from ..core.pytree import Struct
from ..core.vector import Mat3, Vec3

_LEAST_VOLUME = 0.01  # below this J, the logarithm of the neo-Hookean law goes on as a line
_SHORT_FIBRE, _SLACK_FIBRE = 0.75, 0.3  # the stretches at which a muscle starts and ends fading


class Lame(Struct):
    mu: Array  # the shear modulus, Pa
    la: Array

    @staticmethod
    def of(young: Array, poisson: Array) -> "Lame":
        mu = young / (2 * (1 + poisson))
        return Lame(mu, 2 * mu * poisson / (1 - 2 * poisson))

    @property
    def bulk(self) -> Array:
        return self.la + 2 * self.mu / 3

    def hooke(self, strain: Mat3) -> Mat3:
        return (strain * (2 * self.mu)).shift(self.la * strain.trace())


class Elasticity(NamedTuple):
    energy: Callable[[Mat3, Lame], Array]
    stress: Callable[[Mat3, Lame], Mat3]  # the first Piola-Kirchhoff stress


def _linear_stress(f: Mat3, m: Lame) -> Mat3:
    return m.hooke(f.symmetric().shift(-1.0))


def _linear_energy(f: Mat3, m: Lame) -> Array:
    return _linear_stress(f, m).dot(f.shift(-1.0)) / 2


def _corotated_energy(f: Mat3, m: Lame) -> Array:
    """mu |F - R|^2 + la (J - 1)^2 / 2, of Stomakhin et al., 2012."""
    strain = f - rotation(f)
    return m.mu * strain.dot(strain) + m.la / 2 * (f.determinant() - 1) ** 2


def _corotated_stress(f: Mat3, m: Lame) -> Mat3:
    (tension,) = materialize((m.la * (f.determinant() - 1),))
    return (f - rotation(f)) * (2 * m.mu) + f.cofactor() * tension


def _logarithm(volume: Array) -> tuple[Array, Array]:
    """ln J and its slope."""
    held = jnp.maximum(volume, _LEAST_VOLUME)
    return jnp.log(held) + (volume - held) / _LEAST_VOLUME, 1 / held


def _neohookean_energy(f: Mat3, m: Lame) -> Array:
    """mu (|F|^2 - 3) / 2 - mu ln J + la (ln J)^2 / 2."""
    log, _ = _logarithm(f.determinant())
    return m.mu * ((f.dot(f) - 3) / 2 - log) + m.la / 2 * log * log


def _neohookean_stress(f: Mat3, m: Lame) -> Mat3:
    log, slope = _logarithm(f.determinant())
    (tension,) = materialize(((m.la * log - m.mu) * slope,))
    return f * m.mu + f.cofactor() * tension


def _stable_energy(f: Mat3, m: Lame) -> Array:
    """Of Smith, de Goes and Kim, 2018. It is smooth through inversion, and repels F = 0."""
    square, swelling = f.dot(f) - 3, f.determinant() - 1
    volumetric = (m.la + 5 / 6 * m.mu) / 2 * swelling**2 - m.mu * swelling
    return 2 / 3 * m.mu * (square - jnp.log1p(square / 4)) + volumetric


def _stable_stress(f: Mat3, m: Lame) -> Mat3:
    square = f.dot(f)
    shear, tension = materialize(
        (
            m.mu * (4 * square / (3 * square + 3)),
            (m.la + 5 / 6 * m.mu) * (f.determinant() - 1) - m.mu,
        )
    )
    return f * shear + f.cofactor() * tension


ELASTICITY = {
    "linear": Elasticity(_linear_energy, _linear_stress),
    "corotated": Elasticity(_corotated_energy, _corotated_stress),
    "neohookean": Elasticity(_neohookean_energy, _neohookean_stress),
    "stable_neohookean": Elasticity(_stable_energy, _stable_stress),
}


class Fibres(Struct):
    """Muscle, which pulls along its direction with the nominal stress `tension`.

    As a real one does, it weakens when it is very short. Otherwise it could crush itself flat.
    """

    direction: Vec3
    tension: Array  # E times the actuation, Pa

    def stress(self, f: Mat3) -> Mat3:
        along = materialize(f @ self.direction)
        length = along.norm()
        reach = safe.clip((length - _SLACK_FIBRE) / (_SHORT_FIBRE - _SLACK_FIBRE), 0.0, 1.0)
        (pull,) = materialize((safe.divide(self.tension * reach**2 * (3 - 2 * reach), length),))
        return Mat3.outer(along * pull, self.direction)


def longest_step(stiffness: Array, damping: Array) -> Array:
    """The limit of symplectic Euler on x'' = -stiffness x - damping x'."""
    return 4 / (damping + jnp.sqrt(damping * damping + 4 * stiffness))
