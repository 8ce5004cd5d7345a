"""Up to four contacts between any two convex shapes."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import materialize, pick, where
from ..core.vector import Vec3
from .closest import Closest, Features, closest
from .contact import FAR, Contact
from .convex import Convex, across, per_side, side
from .manifold import overlap
from .separation import Separation, separate
from .shapes import Polytopes, ShapePairs, Shapes, ShapeType, breadth
from .spanning import LEVEL, spanning
from .sweep import first_touch, with_derivative

SLOTS = 4


def as_convex(shapes: Shapes, rows: Array, polytopes: Polytopes, curved: bool) -> Convex:
    has_ball = (rows == ShapeType.SPHERE.value) | (rows == ShapeType.CAPSULE.value)
    radius = jnp.where(has_ball, shapes.size.x, 0.0)
    pos, frame, radius = materialize((shapes.pos, shapes.axes.scale(shapes.size), radius))
    return Convex(curved, pos, frame, radius, rows, polytopes)


class _Search(NamedTuple):
    found: Separation
    face: Array  # of each shape, that looks at the other
    fraction: Array  # of the sweep
    touches: Array

    @staticmethod
    def blank(like: Array) -> "_Search":
        zero, index = jnp.zeros_like(like), jnp.zeros_like(like, jnp.int32, (3, 2, len(like)))
        found = Separation(Vec3.axis(2, zero), zero + FAR, index, jnp.stack([zero + 1, zero, zero]))
        return _Search(found, index[0], zero, zero > 0)


def _search(shapes: Convex, size: Array, reach: Array, sweep: Vec3 | None) -> _Search:
    def probe(fraction: Array, going: Array) -> Separation:
        assert sweep is not None
        return separate(shapes.moved(sweep * fraction), size, jnp.where(going, reach, -jnp.inf))

    if sweep is None:
        found, fraction = separate(shapes, size, reach), jnp.zeros_like(size)
        touches = fraction > 0
    else:
        # They advance to a slight overlap. A box that slides over the seam of two others has
        # sunk by less, so it then finds the normal of their tops, and is not stopped by a side.
        found, fraction, touches = first_touch(probe, sweep, size, LEVEL * size)
    return _Search(found, shapes.facing(found.normal), fraction, touches)


def touch(
    shapes: Convex,
    size: Array,
    reach: Array,
    sweep: Vec3 | None,
    is_inner: Callable[[Closest], Array] | None = None,
) -> Contact:
    """The contacts along a first axis.

    Args:
        shapes: Near the origin, where they lose least to rounding.
        size: The length that tolerances are parts of.
        reach: As in `ShapePairs`.
        sweep: The same.
        is_inner: Tells where the first shape is part of a larger surface, which the normal that was
            found does not belong to. The normal of its first face is used there.
    """
    still, size, reach, path = lax.stop_gradient((shapes, size, reach, sweep))
    wanted, blank = reach > -FAR / 2, _Search.blank(size)
    found, face, fraction, touches = still.each(_search, wanted, blank, size, reach, path)
    features, shift = Features.of(shapes, found), None
    if sweep is not None and path is not None:
        gap = across(shapes.place(still.bulged(features.point, per_side(found.normal))))
        distance = found.normal.dot(gap + sweep * fraction) - shapes.radius.sum(axis=0)
        fraction = with_derivative(fraction, touches, distance, -found.normal.dot(path))
        shift = materialize(sweep * fraction)
        shapes = shapes.moved(shift)

    facing = materialize(shapes.normal(face))
    nearest = closest(shapes, found, features, facing, size, found.distance < reach)
    normal, trusted = nearest.normal, jnp.ones_like(nearest.on_face)
    if is_inner is not None:
        trusted = ~is_inner(lax.stop_gradient(nearest))
        normal = materialize(where(trusted, normal, side(facing, 0)))
        face = still.facing(lax.stop_gradient(normal))
        facing = materialize(shapes.normal(face))

    radii = shapes.radius.sum(axis=0)
    points, gaps, exists = overlap(shapes, face, facing, normal, size)
    # The patches miss the closest point where a shape is curved, or a face has lost corners.
    deepest = jnp.min(jnp.where(exists, gaps, jnp.inf), axis=0)
    missed = trusted & (deepest > found.distance + radii + LEVEL * size)
    points, gaps, exists = jax.tree.map(
        lambda many, one: jnp.concatenate([many, one[None]]),
        (points, gaps, exists),
        (nearest.point, nearest.distance, missed),
    )
    chosen, usable = spanning(points, gaps, exists & (gaps - radii < reach), normal, size)
    alone = trusted & ~nearest.on_face & ~usable[1] & (np.arange(SLOTS) == 0)[:, None]
    points, gaps = pick((points, gaps), jnp.where(alone, len(gaps) - 1, chosen))
    middle = points + normal * ((gaps + shapes.radius[0] - shapes.radius[1]) / 2)
    contact = Contact(gaps - radii, middle, normal, normal * 0.0, shift)
    contact = jax.tree.map(lambda x: jnp.broadcast_to(x, gaps.shape), contact)
    return contact.only_where((usable | alone) & (found.distance < reach))


def contacts(pairs: ShapePairs, *, curved: bool) -> Contact:
    assert pairs.polytopes is not None, "a model with such pairs has the tables"
    origin = lax.stop_gradient(pairs.a.pos)
    both = jax.tree.map(lambda *x: jnp.stack(x), pairs.a.moved(-origin), pairs.b.moved(-origin))
    shapes = as_convex(both, jnp.asarray(pairs.rows), pairs.polytopes, curved)
    found = touch(shapes, jnp.min(breadth(both.size), axis=0), pairs.reach, pairs.sweep)
    return found.replace(point=found.point + origin)
