"""An edge-avoiding wavelet filter (Dammertz et al., 2010), led by variance (Schied et al., 2017).

It blurs the light that falls on surfaces, and not their colours, so textures stay sharp.
"""

import itertools

import jax.numpy as jnp
from jax import Array, lax

from ..solvers.core.arrays import total

_LEVELS = 4
_TOLERANCE = 3.0  # standard deviations


def _taps(image: Array, gap: int) -> list[tuple[Array, float]]:
    """The image moved to each of nine places, with that place's weight."""
    height, width = image.shape[-2:]
    padded = jnp.pad(image, [(0, 0)] * (image.ndim - 2) + [(gap, gap)] * 2, mode="edge")
    return [
        (padded[..., i * gap :, j * gap :][..., :height, :width], (1 + i % 2) * (1 + j % 2) / 16)
        for i, j in itertools.product(range(3), repeat=2)
    ]


def _distance(a: Array, b: Array) -> Array:
    return total((a[k] - b[k]) ** 2 for k in range(3))


def denoised(light: Array, variance: Array | None, albedo: Array, normal: Array) -> Array:
    """Each is (3, height, width). `variance` is that of the light's mean over its channels."""
    albedo = jnp.maximum(albedo, 0.03)
    if variance is None:  # of a single sample: it is told from the neighbours
        grey = jnp.mean(light, axis=0)
        variance = total((x - grey) ** 2 * weight for x, weight in _taps(grey, 1))
    light, variance = light / albedo, variance / jnp.mean(albedo, axis=0) ** 2
    for level in range(_LEVELS):
        noise = total(x * weight for x, weight in _taps(variance, 1))
        scale = lax.optimization_barrier(1 / (3 * _TOLERANCE**2 * noise + 1e-7))
        around = [_taps(x, 2**level) for x in (light, variance, albedo, normal)]
        weights = [
            weight
            * jnp.exp(
                -_distance(x, light) * scale - 30 * _distance(a, albedo) - 40 * _distance(n, normal)
            )
            for (x, weight), _, (a, _), (n, _) in zip(*around)
        ]
        weights = lax.optimization_barrier(weights)
        shares = [weight / total(weights) for weight in weights]
        light = total(x * share[None] for (x, _), share in zip(around[0], shares))
        variance = total(x * share**2 for (x, _), share in zip(around[1], shares))
        light, variance = lax.optimization_barrier((light, variance))
    return light * albedo
