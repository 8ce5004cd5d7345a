"""Casting rays at a stage: groups of solids, meshes and blobs, as they stand at one moment.

A search finds what each ray hits, and has no derivative. The hit is then worked out again for that
one item, so distances and normals have derivatives by all that places it. Outlines have none.
"""

import functools

import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import separately, where
from ..core.vector import Vec3
from .hit import Group, Hit
from .primitives import MISS, Rays
from .tree import Found

Stage = tuple[Group, ...]


def _search(any_will_do: bool, stage: Stage, rays: Rays) -> tuple[Array, Found, Array]:
    none = jnp.full_like(rays.far, -1, jnp.int32)
    best = none, Found(rays.far, none), none
    for k, group in enumerate(stage):
        far = jnp.where(best[0] < 0, rays.far, -MISS) if any_will_do else best[1].t
        found, detail = group.search(rays._replace(far=far), any_will_do)
        best = lax.optimization_barrier(where(found.item < 0, best, (0 * none + k, found, detail)))
    return best


def _searched(any_will_do: bool, stage: Stage, rays: Rays) -> tuple[Array, Found, Array]:
    still = lax.optimization_barrier(lax.stop_gradient((stage, rays)))
    return separately(functools.partial(_search, any_will_do), *still)


def cast(stage: Stage, rays: Rays) -> Hit:
    """Each part of `rays` is a row. One that hits nothing has its `far` and a zero normal."""
    which, found, detail = _searched(False, stage, rays)
    zero = jnp.zeros_like(rays.far)
    hit = Hit.plain(rays.far, jnp.full_like(which, -1), *[Vec3(zero, zero, zero)] * 2)
    for k, group in enumerate(stage):
        own = which == k
        harmless = Found(zero, 0 * which), 0 * which
        hit = where(own, group.touch(rays, *where(own, (found, detail), harmless)), hit)
    return lax.optimization_barrier(hit)


def blocked(stage: Stage, rays: Rays) -> Array:
    return _searched(True, stage, rays)[0] >= 0


def only(stage: Stage, shown: Array) -> Stage:
    """Without the items whose labels are False in `shown`."""
    return tuple(group.only(shown) for group in stage)
