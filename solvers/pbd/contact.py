"""Contact of particles with planes, and with each other."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ..continuum.planes import Planes
from ..core import safe
from ..core.arrays import materialize, stored, where
from ..core.vector import Vec3
from ..particles.cells import Search
from ..particles.neighbors import Pair, pair_sums

_SHARE = 0.25  # of an overlap that a substep takes out; all of a particle's dozen act at once
_MOST_PUSH = 0.2  # of an old overlap, in sizes
_NEAREST = 0.7  # of their distance at rest, for particles that are tied together


def lifted(planes: Planes, pos: Vec3, radius: Array) -> Vec3:
    """Out of any plane, by a move that gives no speed."""
    for plane in planes:
        pos = materialize(pos + plane.normal * jnp.maximum(radius - plane.distance(pos), 0))
    return pos


def on_planes(
    planes: Planes, start: Vec3, moves: Vec3, radius: Array, friction: Array, grip: Array | None
) -> Vec3:
    """The moves that are left by exact Coulomb contact. `grip` is any static friction."""
    for plane in planes:
        push = jnp.maximum(radius - plane.distance(start) - moves.dot(plane.normal), 0)
        slip = moves.reject(plane.normal)
        push, length = materialize((push, slip.norm()))
        lost = safe.share_within(plane.friction_with(friction) * push, length)
        lost = lost if grip is None else jnp.where(grip * push > length, 1.0, lost)
        moves = materialize(moves + plane.normal * push - slip * lost)
    return moves


class Grains(NamedTuple):
    """What contact needs of each particle."""

    moves: Vec3
    lightness: Array
    size: Array
    friction: Array
    grip: Array | None
    rest_pos: Vec3 | None  # if any is tied to others
    is_tied: Array | None
    is_liquid: Array | None  # if any is


def between(search: Search, index: Array, pos: Vec3, grains: Grains) -> Vec3:
    """The moves that part particles which overlap at `pos`, with friction."""

    def of_pair(pair: Pair, a: Grains, b: Grains) -> Vec3:
        size = safe.divide(a.size**2 + b.size**2, a.size + b.size)  # about the larger, but smooth
        moved = lax.optimization_barrier(a.moves - b.moves)
        if a.rest_pos is not None and b.rest_pos is not None and a.is_tied is not None:
            near = _NEAREST * (a.rest_pos - b.rest_pos).norm()
            size = jnp.where(a.is_tied & (near < size), near, size)
        touches = pair.side != 0
        if a.is_liquid is not None and b.is_liquid is not None:
            touches &= ~(a.is_liquid & b.is_liquid)
        size = lax.optimization_barrier(jnp.where(touches, size, 0.0))
        apart = pair.distance > 1e-3 * size
        normal = where(
            apart, pair.gap * pair.inverse, Vec3(pair.side, pair.side * 0, pair.side * 0)
        )
        overlap = jnp.minimum(size - pair.distance, _MOST_PUSH * size - moved.dot(normal))
        normal, push = lax.optimization_barrier((normal, jnp.maximum(overlap, 0)))
        slip = moved.reject(normal)
        length = slip.norm()
        lost = safe.share_within((a.friction + b.friction) / 2 * push, length)
        if a.grip is not None and b.grip is not None:
            lost = jnp.where((a.grip + b.grip) / 2 * push > length, 1.0, lost)
        share = safe.divide(_SHARE * a.lightness, a.lightness + b.lightness)
        lost, share = stored((lost, share))
        return (normal * push - slip * lost) * share

    return pair_sums(search, index, of_pair, pos, grains)
