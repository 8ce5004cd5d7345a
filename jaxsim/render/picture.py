"""One picture of one environment, and many at once."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh

from ..sim.batching import over_devices
from ..solvers.core.arrays import materialize, one_by_one, separately, where
from ..solvers.core.pytree import Static, Struct
from ..solvers.core.vector import Vec3
from ..solvers.rays.cast import Stage, cast, only
from ..solvers.rays.figures import Figures, Posture, rods, stage_of
from ..solvers.rays.hit import Hit
from . import shading
from .denoise import denoised
from .haze import Haze
from .lens import Lens, as_image, pixels, rays_of
from .lights import Lights
from .paints import Paints
from .shading import Sample, Setting, Sky

_SHOULDER = 0.8  # brighter light is squeezed into what is left up to white
_EVEN = np.array([0.7548776662, 0.5698402910, 0.8191725134, 0.6710436067])  # steps to fill squares


class Images(NamedTuple):
    """What `Camera.render` gives. Each is None unless it was asked for, and has the top row first.

    Attributes:
        rgb: (..., height, width, 3), of uint8.
        depth: (..., height, width), in metres along the camera's axis, or for a fisheye along the
            ray. Where there is nothing, it is the camera's `far`.
        segmentation: (..., height, width), keys of `scene.segmentation_idx_dict`, or colours.
        normal: (..., height, width, 3), unit vectors in the world that face the camera, or zeros.
    """

    rgb: Any
    depth: Any
    segmentation: Any
    normal: Any


class Shot(Static):
    """What shapes the compiled program."""

    model: str
    res: tuple[int, int]
    wanted: tuple[bool, ...]  # of `Images`
    samples: int
    tracing_depth: int  # 0 for the fast renderer
    denoise: bool


class Studio(Struct):
    """All that does not change from state to state."""

    figures: Figures
    overlay: Figures | None  # seen in `rgb` alone
    paints: Paints
    lights: Lights
    sky: Sky
    haze: Haze | None
    segments: Array  # for each label, and last for none: its number, or its colour


class Arrows(NamedTuple):
    start: Array
    end: Array
    radius: Array  # 0 for one that is absent
    label: Array


class Moment(NamedTuple):
    """All that does."""

    posture: Posture
    transform: Array
    smoke: Array | None
    arrows: Arrows | None


def _screen(light: Array) -> Array:
    excess = jnp.maximum(light - _SHOULDER, 0) / (1 - _SHOULDER)
    light = jnp.clip(light, 0, _SHOULDER) + (1 - _SHOULDER) * jnp.tanh(excess)
    share = jnp.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    return (255 * share + 0.5).astype(jnp.uint8)


def _extras(studio: Studio, moment: Moment) -> Stage:
    extras = () if studio.overlay is None else stage_of(studio.overlay, moment.posture)
    if moment.arrows is None:
        return extras
    start, end, radius, label = moment.arrows
    return *extras, rods(Vec3.of(start), Vec3.of(end), radius, radius > 0, label)


def _rgb(shot: Shot, studio: Studio, lens: Lens, moment: Moment, stage: Stage, first: Any) -> Array:
    x, y = pixels(shot.res, moment.transform.dtype)
    extras, occluders = _extras(studio, moment), only(stage, studio.paints.casts_shadow)
    spread = 1 / (lens.focal * min(math.sqrt(shot.samples), 2))
    setting = Setting(stage + extras, occluders, studio.paints, studio.lights, studio.sky, spread)
    centre = rays_of(shot.model, lens, moment.transform, x, y)[0]

    def one(k: Array) -> Sample:
        key, rays = jax.random.fold_in(jax.random.key(0), k), centre
        if shot.samples > 1 or shot.model == "thinlens":
            # Pixels share their offsets, so edges are smooth. Each turns the aperture its own way.
            place = (0.5 + k.astype(x.dtype) * _EVEN.astype(x.dtype)) % 1
            turn = jax.random.uniform(jax.random.key(1), (2, len(x)), x.dtype)
            opening = (place[2:, None] + turn) % 1 if shot.model == "thinlens" else None
            moved = x + place[0] - 0.5, y + place[1] - 0.5
            rays = lax.optimization_barrier(
                rays_of(shot.model, lens, moment.transform, *moved, opening)[0]
            )
        if shot.tracing_depth:
            return shading.traced(setting, rays, key, shot.tracing_depth)
        return shading.fast(setting, rays, first if rays is centre and not extras else None)

    def add(k: Array, sums: Any) -> Any:
        own = one(k)
        own = own._replace(light=jax.tree.map(lambda c: jnp.minimum(c, 4), own.light))
        return jax.tree.map(
            lambda a, b: a + b / shot.samples, sums, (own, (own.light.sum() / 3) ** 2)
        )

    zero = Vec3(0 * x, 0 * x, 0 * x)
    sums = (Sample(zero, zero, zero), 0 * x)
    mean, square = (
        add(jnp.int32(0), sums)
        if shot.samples == 1
        else lax.fori_loop(jnp.int32(0), jnp.int32(shot.samples), add, sums)
    )

    def image(vector: Vec3) -> Array:
        return jnp.stack([as_image(c, shot.res) for c in vector])

    light = image(mean.light)
    if shot.denoise:
        variance = jnp.maximum(square - (mean.light.sum() / 3) ** 2, 0) / max(shot.samples - 1, 1)
        known = as_image(variance, shot.res) if shot.samples > 1 else None
        light = denoised(
            *lax.optimization_barrier((light, known, image(mean.albedo), image(mean.normal)))
        )
    if studio.haze is not None:
        ahead = centre._replace(far=(first or cast(stage, centre)).t)
        added, share = separately(Haze.veil, studio.haze, moment.smoke, ahead)
        light = light * as_image(share, shot.res)[None] + image(added)
    return jnp.moveaxis(lax.optimization_barrier(_screen(light)), 0, -1)


def picture(shot: Shot, studio: Studio, lens: Lens, moment: Moment) -> Images:
    """Depth, segmentation and normals are of one ray through the middle of each pixel."""
    stage, images, hit = stage_of(studio.figures, moment.posture), [None] * 4, None
    if any(shot.wanted[1:]):
        rays, depth = rays_of(shot.model, lens, moment.transform, *pixels(shot.res, lens.far.dtype))
        hit = cast(stage, lax.optimization_barrier(rays))
        images[1:] = _measured(shot.res, studio, lens, hit, rays.direction, depth)  # type: ignore[assignment]
    if shot.wanted[0]:
        images[0] = _rgb(shot, *lax.stop_gradient((studio, lens, moment, stage, hit)))  # type: ignore[call-overload]
    return Images(*(image if wanted else None for image, wanted in zip(images, shot.wanted)))


def _measured(
    res: tuple[int, int], studio: Studio, lens: Lens, hit: Hit, way: Vec3, depth: Array
) -> tuple[Array, Array, Array]:
    normal = materialize(where(hit.normal.dot(way) > 0, -hit.smooth, hit.smooth))
    return (
        as_image(jnp.where(hit.label < 0, lens.far, hit.t * depth), res),
        studio.segments[as_image(hit.label, res)],
        jnp.stack([as_image(c, res) for c in normal], axis=-1),
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def pictures(shot: Shot, mesh: Mesh | None, studio: Studio, lens: Lens, moments: Moment) -> Images:
    """With the leading axes of `moments`, which are spread over the devices of `mesh`."""
    lead = moments.transform.shape[:-2]
    if not lead:
        return picture(shot, studio, lens, moments)

    def on_device(shared: Any, batch: Moment, _: None) -> tuple[Images, None]:
        one = functools.partial(picture, shot, shared[0], shared[1])
        return (lax.map(one, batch) if one_by_one() else jax.vmap(one)(batch)), None

    flat = jax.tree.map(lambda x: x.reshape(math.prod(lead), *x.shape[len(lead) :]), moments)
    images = over_devices(on_device, mesh, (studio, lens), flat)[0]
    return jax.tree.map(lambda x: x.reshape(*lead, *x.shape[1:]), images)
