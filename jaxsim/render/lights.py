"""Lights as one table, and the direct light that a surface gets from them.

Light is counted so that an intensity of 1 makes a matt white surface that faces it white.
Highlights are Trowbridge and Reitz's (GGX), with Schlick's Fresnel term.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..assets.tessellation import doubled_areas
from ..build.figures import linear
from ..description import MeshLightDescription
from ..renderers import Light
from ..solvers.core.arrays import gathered, materialize, where
from ..solvers.core.pytree import Struct, static
from ..solvers.core.vector import Vec3
from ..solvers.rays.cast import Stage, blocked
from ..solvers.rays.primitives import MISS, Rays
from .paints import Material

USUAL = (
    Light(dir=(-0.35, 0.5, -0.8), directional=True, intensity=0.72, color=(1.0, 0.97, 0.93)),
    Light(dir=(0.6, -0.5, -0.35), directional=True, intensity=0.16, castshadow=False),
)
"""Of a scene that has none of its own."""

_POINTS = 256  # on each light, among which a path tracer picks
_FEW = 8  # that stand for a mesh light otherwise
_DISTANT = 1e4  # m


class Lights(Struct):
    """Each is some points that shine. Those that cast shadows come first."""

    n_shadowed: int = static()
    pos: Any  # (lights, points, 3)
    axis: Any  # (lights, points, 3) of a spot, or a mesh's normal
    power: Any  # (lights, 3)
    falloff: Any  # (lights, 2) it is divided by the first, plus the second times distance squared
    cone: Any  # the cosine of the widest angle to its axis, or -2
    flat: Any  # 1 for a mesh light, whose power goes with that cosine; 2 if on both sides


def cone_of(cutoff: float) -> float:
    """Of a mesh light, whose `cutoff` is the whole angle of its cone."""
    return float(np.cos(np.radians(cutoff / 2)))


def _row(light: Light, count: int) -> tuple[Any, ...]:
    axis = np.array(light.dir or (0, 0, -1.0))
    axis, spread = axis / np.linalg.norm(axis), np.random.default_rng(0).normal(size=(count, 3))
    spread *= light.radius * (count > 1) / np.linalg.norm(spread, axis=1, keepdims=True)
    pos = (spread - axis) * _DISTANT if light.directional else spread + np.array(light.pos)
    is_spot = light.dir is not None and not light.directional
    cone = np.cos(np.radians(light.cutoff)) if is_spot else -2
    power = linear(light.color) * light.intensity
    return pos, np.tile(axis, (count, 1)), power, (1, light.attenuation), cone, 0


def _mesh_rows(light: MeshLightDescription, rows: int, count: int) -> list[tuple[Any, ...]]:
    corners, own, n = light.corners.array.reshape(-1, 3, 3), light.settings, rows * count
    doubled = doubled_areas(corners)
    areas = np.linalg.norm(doubled, axis=1) / 2
    chosen = np.searchsorted(np.cumsum(areas), (np.arange(n) + 0.5) / n * areas.sum())
    u, v = (0.5 + np.outer((0.7548776662, 0.5698402910), np.arange(n))) % 1  # evenly spread
    weights = np.stack([1 - u**0.5, u**0.5 * (1 - v), u**0.5 * v], axis=1)
    pos, axis = np.einsum("nk,nkj->nj", weights, corners[chosen]), doubled[chosen]
    axis = axis / (2 * areas[chosen, None])
    share = areas.sum() / (np.pi * rows)
    rest = linear(own.color) * own.intensity * share, (share / count, 1), cone_of(own.cutoff)
    return [
        (*x, *rest, 1 + own.double_sided) for x in zip(np.split(pos, rows), np.split(axis, rows))
    ]


def lights_of(
    lights: Sequence[Light], meshes: Sequence[MeshLightDescription], shadow: bool, traced: bool
) -> Lights:
    """In NumPy."""
    lights, count = (lights if lights or meshes else USUAL), _POINTS if traced else 1
    rows = [row for light in meshes for row in _mesh_rows(light, 1 if traced else _FEW, count)]
    rows += [_row(light, count) for light in lights if light.castshadow]
    n_shadowed = len(rows) * shadow
    rows += [_row(light, count) for light in lights if not light.castshadow]
    return Lights(n_shadowed, *(np.array(column, float) for column in zip(*rows)))


class Spot(NamedTuple):
    """A point of a surface, from the side that a ray came from."""

    point: Vec3
    normal: Vec3  # the true one
    smooth: Vec3
    view: Vec3  # back along the ray
    material: Material
    lift: Array  # at which further rays start
    is_outside: Array

    def rays(self, direction: Vec3, far: Array) -> Rays:
        side = jnp.where(direction.dot(self.normal) < 0, -self.lift, self.lift)
        return Rays(self.point + self.normal * side, direction, 0 * far, far)

    @property
    def diffuse(self) -> Vec3:
        own = self.material
        return own.color * jnp.where((own.ior > 0) | (own.glows > 0), 0.0, 1 - own.metallic)

    def fresnel(self, cosine: Array) -> Vec3:
        own = self.material
        plain = jnp.where(own.ior > 0, ((own.ior - 1) / (own.ior + 1)) ** 2, 0.04)
        facing = jax.tree.map(lambda c: plain + (c - plain) * own.metallic, own.color)
        grazing, sheen = (1 - jnp.clip(cosine, 0, 1)) ** 5, 1 - own.roughness
        return jax.tree.map(
            lambda f: (f + (jnp.maximum(sheen, f) - f) * grazing) * (1 - own.glows), facing
        )

    def masking(self, cosine: Array) -> Array:
        """Smith's shadowing by a rough surface's own bumps, over four times both cosines."""
        half = self.material.roughness**2 / 2
        own = jnp.maximum(self.smooth.dot(self.view), 1e-3)
        return 0.25 / ((own * (1 - half) + half) * (jnp.maximum(cosine, 1e-3) * (1 - half) + half))

    def highlight(self, toward: Vec3) -> Vec3:
        half = (toward + self.view).direction(self.smooth, 1e-6)
        square = jnp.maximum(self.material.roughness, 0.14) ** 4
        lobe = square / (jnp.minimum(self.smooth.dot(half) ** 2, 1) * (square - 1) + 1) ** 2
        return self.fresnel(half.dot(self.view)) * (lobe * self.masking(self.smooth.dot(toward)))


def direct(lights: Lights, occluders: Stage, at: Spot, wanted: Array, pick: Array | None) -> Vec3:
    """What goes back along the rays. `pick`, from 0 to 1, chooses a point on each light."""
    points = lights.pos.shape[1]
    chosen = 0 if pick is None else jnp.minimum((pick * points).astype(jnp.int32), points - 1)

    def add(k: Array, light: Vec3, shadowed: bool) -> Vec3:
        own = gathered(lights, k)
        offset, axis = Vec3.of(own.pos[chosen]) - at.point, Vec3.of(own.axis[chosen])
        square = offset.dot(offset)
        toward = offset * lax.rsqrt(square + 1e-20)
        beam = -toward.dot(axis)
        beam = jnp.where(own.flat > 1, jnp.abs(beam), beam)
        edge = jnp.clip((beam - own.cone) / (0.2 * (1 - own.cone) + 1e-6), 0, 1)
        amount = jnp.where(own.flat > 0, jnp.where(beam > own.cone, beam, 0.0), edge)
        amount *= jnp.maximum(at.smooth.dot(toward), 0) / (own.falloff[0] + own.falloff[1] * square)
        toward, amount = materialize((toward, jnp.where(wanted, amount, 0.0)))
        if shadowed:
            rays = at.rays(toward, jnp.where(amount > 0, 0.999 * jnp.sqrt(square), -MISS))
            amount = jnp.where(blocked(occluders, rays), 0.0, amount)
        # A path tracer finds the reflections of a mesh light by hitting it.
        shine = at.highlight(toward) * jnp.where((own.flat > 0) & (points > 1), 0 * beam, 1.0)
        new = (at.diffuse + shine).scale(Vec3.of(own.power)) * amount
        return materialize(where(amount > 0, light + new, light))

    light = Vec3(*[jnp.zeros_like(at.lift)] * 3)
    for start, stop in ((0, lights.n_shadowed), (lights.n_shadowed, len(lights.pos))):
        if start < stop:
            shadowed = stop == lights.n_shadowed
            light = lax.fori_loop(start, stop, lambda k, x, s=shadowed: add(k, x, s), light)
    return light
