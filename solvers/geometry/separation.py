"""The direction along which two convex shapes are farthest apart, or overlap least.

The differences b - a of their points form a convex set G, and s(n) = min of n . G is the
separation along n. The algorithm of Gilbert, Johnson and Keerthi finds the point of G closest to a
target outside it. For shapes well apart the target is the origin. For those that touch or overlap
it is held a little outside the best plane so far, and follows that plane as it improves. So one
loop serves both cases, and is well conditioned at the touch, where contact lives.

In overlap this finds a local best, so it starts from the best of the largest faces and the cross
products of the axes. For two boxes those hold the answer.
Nothing here has a derivative; `closest.py` makes one from the features that were found.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, pick, stack, where
from ..core.vector import Vec3
from .convex import Convex, across, side

_MOST_ITERATIONS = 64
_STAND_OFF = 0.02  # of the target, as a part of the size
_LARGEST_FACES = 6

# The edges and then the triangles of four points, as three indices each.
_EDGES = [(i, j, j) for i, j in itertools.combinations(range(4), 2)]
_FACETS = np.array([*_EDGES, *itertools.combinations(range(4), 3)], np.int32).T


class Separation(NamedTuple):
    normal: Vec3
    distance: Array  # with the radii taken off
    vertices: Array  # (3, 2, pairs): those of each shape that make up its closest point
    weights: Array  # (3, pairs)


class _Simplex(NamedTuple):
    """Points of G along a first axis, and the vertices that each came from."""

    points: Vec3
    first: Array
    second: Array


class _Search(NamedTuple):
    simplex: _Simplex
    weights: Array
    normal: Vec3
    separation: Array
    remoteness: Array  # of the target from the last simplex
    going: Array
    rounds: Array


def _nearest_facet(simplex: _Simplex, target: Vec3) -> tuple[Array, Array, Vec3, Array]:
    """Of four points: the three around the nearest, their weights, its direction and distance."""
    a, b, c = (Vec3(*(x[index] for x in simplex.points)) for index in _FACETS)
    ab, ac, a = materialize((b - a, c - a, a - target))
    along = safe.clip(safe.divide(-a.dot(ab), ab.dot(ab)), 0.0, 1.0)
    on_edge = a + ab * along
    # Between distant ends, rounding leaves a part along the edge that would tilt the direction.
    inner = (along > 0) & (along < 1)
    on_edge -= ab * jnp.where(inner, safe.divide(on_edge.dot(ab), ab.dot(ab)), 0.0)
    normal = ab.cross(ac)
    area = normal.dot(normal)
    u, v = (safe.divide(x.dot(normal), area) for x in (ac.cross(a), a.cross(ab)))
    inside = (u >= 0) & (v >= 0) & (u + v <= 1)
    inside &= area > 1e3 * safe.eps(area) ** 2 * ab.dot(ab) * ac.dot(ac)
    is_edge = (np.arange(len(area)) < len(_EDGES))[:, None]
    offset = where(is_edge, on_edge, normal * safe.divide(normal.dot(a), area))
    square = jnp.where(is_edge | inside, offset.dot(offset), jnp.inf)
    facets = materialize((offset, jnp.where(is_edge, along, u), jnp.where(is_edge, 0.0, v), square))
    best = jnp.argmin(facets[3], axis=0)
    offset, u, v, square = pick(facets, best[None])
    direction = Vec3(*(x[0] for x in offset * lax.rsqrt(square)))
    weights = jnp.concatenate([1 - u - v, u, v])
    return jnp.asarray(_FACETS)[:, best], weights, direction, jnp.sqrt(square[0])


def _first_guess(shapes: Convex, vertices: Vec3) -> tuple[Vec3, _Simplex, Array]:
    offset, up = across(shapes.pos), Vec3.axis(2, shapes.radius[0])
    axes = materialize(jax.tree.map(lambda *x: jnp.stack(x), *shapes.frame).direction(up, 0.0))
    both = Vec3(*(c[:, None] for c in side(axes, 0))).cross(side(axes, 1))
    both = Vec3(*(c.reshape(9, -1) for c in both * jnp.sign(both.dot(offset))))
    faces = shapes.largest_normals(_LARGEST_FACES)
    tries = jax.tree.map(
        lambda *x: jnp.concatenate(x),
        side(faces, 0),
        -side(faces, 1),
        Vec3(*(c[None] for c in offset)),
        offset.reject(Vec3(*(c[2] for c in axes))),
        both,
    )
    tries = materialize(tries.direction(up, safe.eps(up.x) ** 2))
    normal = pick(tries, jnp.argmax(shapes.separation(vertices, tries), axis=0)[None])
    index, point = shapes.support(vertices, normal)
    simplex = _Simplex(point, *jnp.unstack(index.astype(point.x.dtype), axis=1))
    return Vec3(*(c[0] for c in normal)), simplex, normal.dot(point)[0]


def precision(shapes: Convex) -> Array:
    """The distance below which `separate` tells nothing apart."""
    extent = jnp.sum(jnp.sqrt(shapes.frame.dot(shapes.frame)), axis=0)
    return max(4 * safe.eps(extent), 1e-11) * extent


def separate(shapes: Convex, size: Array, reach: Array) -> Separation:
    """The result is rough for pairs that are farther apart than `reach`."""
    vertices, tolerance, radii = shapes.vertices(), precision(shapes), shapes.radius.sum(axis=0)
    stand_off = jnp.maximum(_STAND_OFF * size, 100 * tolerance)

    def improve(old: _Search) -> _Search:
        target = old.normal * jnp.minimum(old.separation - stand_off, 0.0)
        kept, weights, normal, remoteness = _nearest_facet(old.simplex, target)
        index, point = shapes.support(vertices, normal)
        separation = normal.dot(point)
        gain = separation - old.separation
        newest = stack(_Simplex(point, *index.astype(point.x.dtype)))[:, None]
        rows = jnp.concatenate([stack(pick(old.simplex, kept)), newest], axis=1)
        loose = remoteness + normal.dot(target) - separation > tolerance
        going = (gain > tolerance) | (loose & (remoteness < old.remoteness))
        new = _Search(
            _Simplex(Vec3(*rows[:3]), *rows[3:]),
            weights,
            where(gain > 0, normal, old.normal),
            jnp.where(gain > 0, separation, old.separation),
            jnp.where(gain > 0, jnp.inf, remoteness),
            going & (separation - radii < reach),
            old.rounds,
        )
        return _Search._make((*where(old.going, new[:-1], old[:-1]), old.rounds + 1))

    normal, simplex, separation = _first_guess(shapes, vertices)
    zero = jnp.zeros_like(separation)
    start = _Search(
        jax.tree.map(lambda x: jnp.repeat(x, 4, axis=0), simplex),
        jnp.stack([zero + 1, zero, zero]),
        normal,
        separation,
        zero + jnp.inf,
        separation - radii < reach,
        zero[0],
    )
    end = lax.while_loop(lambda s: jnp.any(s.going) & (s.rounds < _MOST_ITERATIONS), improve, start)
    index = jnp.stack([end.simplex.first[:3], end.simplex.second[:3]], axis=1).astype(jnp.int32)
    return Separation(end.normal, end.separation - radii, index, end.weights)
