"""The light along a ray, by the fast renderer and by path tracing."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..solvers.core import safe
from ..solvers.core.arrays import materialize, where
from ..solvers.core.pytree import Struct
from ..solvers.core.vector import Vec3
from ..solvers.rays.cast import Stage, cast
from ..solvers.rays.hit import Hit
from ..solvers.rays.primitives import MISS, Rays
from .lights import Lights, Spot, direct
from .paints import Paints, material_at

_LAYERS = 8  # the most surfaces that the fast renderer follows a ray past
_MIRROR = 0.4  # a rougher metal reflects only the sky there
_BRIGHTEST = 8.0  # that a path brings back after a bounce, which keeps sparks out


class Sky(Struct):
    horizon: Array
    zenith: Array
    ambient: Array

    def seen(self, direction: Vec3) -> Vec3:
        low, high = Vec3.of(self.horizon), Vec3.of(self.zenith)
        return low + (high - low) * jnp.sqrt(jnp.clip(direction.z, 0, 1))


class Setting(NamedTuple):
    """All that shading reads."""

    stage: Stage
    occluders: Stage
    paints: Paints
    lights: Lights
    sky: Sky
    spread: Array  # the angle of a pixel


class Sample(NamedTuple):
    """With the colour and the normal of the first surface, which guide a denoiser."""

    light: Vec3
    albedo: Vec3
    normal: Vec3


def _spot(setting: Setting, rays: Rays, hit: Hit, travelled: Array) -> Spot:
    t = jnp.where(hit.label < 0, 0.0, hit.t)
    facing = -hit.normal.dot(rays.direction)
    side = jnp.where(facing < 0, -1, 1).astype(t.dtype)
    point, normal, smooth = materialize((rays.at(t), hit.normal * side, hit.smooth * side))
    footprint = setting.spread * (travelled + t) * lax.rsqrt(jnp.abs(facing) + 1e-4)
    reach = t + jnp.abs(point.x) + jnp.abs(point.y) + jnp.abs(point.z)
    lift = hit.lift + 2e-5 * (reach + 0.5)
    material = material_at(setting.paints, hit, footprint)
    return Spot(point, normal, smooth, -rays.direction, material, lift, facing >= 0)


def _glow(at: Spot) -> Vec3:
    own = at.material
    shines = (at.is_outside | (own.two_sided > 0)) & (at.normal.dot(at.view) >= own.cone)
    return (own.emissive + own.color * own.glows) * shines.astype(own.glows.dtype)


def _mirrored(view: Vec3, normal: Vec3) -> Vec3:
    return normal * (2 * normal.dot(view)) - view


def _refracted(at: Spot, normal: Vec3) -> tuple[Vec3, Array]:
    """The way on through glass, and the share that is reflected instead."""
    ior = jnp.maximum(at.material.ior, 1.0)
    ratio, cosine = jnp.where(at.is_outside, 1 / ior, ior), jnp.clip(normal.dot(at.view), 0, 1)
    square = 1 - ratio**2 * (1 - cosine**2)
    beyond = safe.sqrt(square)
    across = safe.divide(ratio * cosine - beyond, ratio * cosine + beyond)
    along = safe.divide(cosine - ratio * beyond, cosine + ratio * beyond)
    onward = normal * (ratio * cosine - beyond) - at.view * ratio
    return onward, jnp.where(square > 0, (across**2 + along**2) / 2, 1.0)


def _tint(at: Spot) -> Vec3:
    """Of glass, half on the way in and half on the way out."""
    return jax.tree.map(jnp.sqrt, at.material.color)


class _Path(NamedTuple):
    rays: Rays
    weight: Vec3
    travelled: Array
    is_sharp: Array  # it has met nothing matt since it last sampled the lights
    found: Sample
    depth: Array


def _begun(rays: Rays) -> _Path:
    zero = jnp.zeros_like(rays.far)
    black, white = Vec3(zero, zero, zero), Vec3(*[zero + 1] * 3)
    return _Path(rays, white, zero, zero == 0, Sample(black, white, black), jnp.int32(0))


def _is_on(rays: Rays) -> Array:
    return rays.far > rays.near


def _went_on(path: _Path, hit: Hit, at: Spot, light: Vec3, way: Vec3, weight: Vec3) -> _Path:
    """With `light` from this surface or the sky, and going on along `way`."""
    on, weight = _is_on(path.rays), path.weight.scale(weight)
    light = where(on, path.found.light + path.weight.scale(light), path.found.light)
    first = (path.depth == 0) & (hit.label >= 0)
    albedo = where(at.material.glows > 0, path.found.albedo, at.material.color)
    guides = where(first, (albedo, at.smooth), path.found[1:])
    goes = on & (hit.label >= 0) & (weight.sum() > 0.01)
    rays = at.rays(way.direction(at.normal, 1e-6), jnp.where(goes, MISS / 1e20, -MISS) + 0 * hit.t)
    travelled = path.travelled + jnp.where(goes, hit.t, 0.0)
    new = _Path(rays, weight, travelled, path.is_sharp, Sample(light, *guides), path.depth + 1)
    return lax.optimization_barrier(new)


def _layer(setting: Setting, path: _Path, hit: Hit) -> _Path:
    at, sky = _spot(setting, path.rays, hit, path.travelled), setting.sky
    own, met = at.material, _is_on(path.rays) & (hit.label >= 0)
    mirror, (through, reflected) = _mirrored(at.view, at.smooth), _refracted(at, at.smooth)
    is_glass, fresnel = own.ior > 0, at.fresnel(at.smooth.dot(at.view))
    mirrors = (own.metallic > 0) & (own.roughness < _MIRROR) & (own.opacity == 1)
    mirrors |= is_glass & (reflected == 1)
    ambient = Vec3.of(sky.ambient) * (0.8 + 0.2 * at.smooth.z)
    around = sky.seen(mirror) * (0.65 + 0.35 * jnp.clip(4 * mirror.z, -1, 1))
    around += (ambient - around) * own.roughness
    sheen = where(is_glass, around * reflected, around.scale(fresnel))
    light = direct(setting.lights, setting.occluders, at, met, None) + _glow(at)
    light += at.diffuse.scale(ambient) + sheen * (~mirrors).astype(reflected.dtype)
    light = where(hit.label < 0, sky.seen(path.rays.direction), light * own.opacity)
    clear = Vec3(*[1 - own.opacity] * 3)
    passing = where(
        is_glass, (through, _tint(at) * (1 - reflected) * own.opacity + clear), (-at.view, clear)
    )
    bouncing = mirror, where(is_glass, _begun(path.rays).weight, fresnel)
    return _went_on(path, hit, at, light, *where(mirrors, bouncing, passing))


def fast(setting: Setting, rays: Rays, first: Hit | None) -> Sample:
    """Each surface sends one ray on: through it, or off it. `first` may save a cast."""
    if not setting.paints.is_layered:
        return _layer(setting, _begun(rays), first or cast(setting.stage, rays)).found
    return lax.while_loop(
        lambda path: (path.depth < _LAYERS) & jnp.any(_is_on(path.rays)),
        lambda path: _layer(setting, path, cast(setting.stage, path.rays)),
        _begun(rays),
    ).found


def _about(normal: Vec3, height: Array, turn: Array) -> Vec3:
    first, second = normal.perpendiculars()
    width, angle = safe.sqrt(1 - height**2), 2 * np.pi * turn
    return first * (width * jnp.cos(angle)) + second * (width * jnp.sin(angle)) + normal * height


def _bounce(setting: Setting, key: Array, path: _Path) -> _Path:
    hit, shape = cast(setting.stage, path.rays), (5, *path.travelled.shape)
    pick, skip, lobe, u, turn = jax.random.uniform(
        jax.random.fold_in(key, path.depth), shape, hit.t.dtype
    )
    at, sky = _spot(setting, path.rays, hit, path.travelled), setting.sky
    own, white = at.material, _begun(path.rays).weight
    stops = (hit.label >= 0) & (skip < own.opacity)
    light = direct(setting.lights, setting.occluders, at, _is_on(path.rays) & stops, pick)
    light += _glow(at) * (stops & (path.is_sharp | (own.cone < -1))).astype(u.dtype)
    beyond = where(path.is_sharp, sky.seen(path.rays.direction), Vec3.of(sky.ambient) * (1 + 0 * u))
    light = where(hit.label < 0, beyond, light)
    light = jax.tree.map(lambda c: jnp.where(path.depth > 0, jnp.minimum(c, _BRIGHTEST), c), light)

    tilt = jnp.sqrt((1 - u) / (1 + (own.roughness**4 - 1) * u))
    facet, scattered = materialize(
        (_about(at.smooth, tilt, turn), _about(at.smooth, jnp.sqrt(u), turn))
    )
    mirror, (through, reflected) = materialize((_mirrored(at.view, facet), _refracted(at, facet)))
    cosine, head_on = mirror.dot(at.smooth), jnp.maximum(facet.dot(at.view), 0)
    gloss = at.fresnel(head_on) * (
        4 * at.masking(cosine) * jnp.maximum(cosine, 0) * head_on / tilt.clip(1e-3)
    )
    usual = at.fresnel(at.smooth.dot(at.view)).sum()
    chance = jnp.where(own.ior > 0, reflected, safe.divide(usual, usual + at.diffuse.sum()))
    reflects = lobe < chance
    weight = where(
        reflects, gloss * safe.divide(1.0, chance), at.diffuse * safe.divide(1.0, 1 - chance)
    )
    weight = where(own.ior > 0, where(reflects, white, _tint(at)), weight)
    way = where(reflects, mirror, where(own.ior > 0, through, scattered))
    is_matt = stops & ~reflects & (own.ior == 0)
    after = _went_on(path, hit, at, light, *where(stops, (way, weight), (-at.view, white)))
    return after._replace(is_sharp=path.is_sharp & ~is_matt)


def traced(setting: Setting, rays: Rays, key: Array, depth: int) -> Sample:
    """One random path for each ray, which samples every light at each surface."""
    return lax.while_loop(
        lambda path: (path.depth < depth) & jnp.any(_is_on(path.rays)),
        lambda path: _bounce(setting, key, path),
        _begun(rays),
    ).found
